"""What the public calls accept, for type checkers and editors. tests/test_types.py keeps it in step."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Protocol, TypedDict

from kinlink.core.parallel import Progress
from kinlink.core.points import Points, Spacing
from kinlink.core.tracks import Tracks


class MethodGiving[Result: Tracks](Protocol):
    """A method, seen as the kind of tracks that its ``track`` returns."""

    def track(self, points: Points) -> Result: ...


class _Shaped(Protocol):
    """An array or data frame that cannot be iterated, as those of Zarr and pyarrow."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


class _LazyFrame(Protocol):
    def collect(self) -> Any: ...


type ImageInput = str | PathLike[str] | Iterable[Any] | _Shaped
type Input = ImageInput | Points | _LazyFrame


class TableKeywords(TypedDict, total=False):
    """The options of ``Reading``, but for ``spacing``, which most calls name themselves."""

    x_column: str | None
    y_column: str | None
    z_column: str | None
    time_column: str | None
    column_names: Sequence[str] | None
    frame_step: float | None
    first_frame: int | None
    group_by: str | Sequence[str] | None
    sheet: str | None
    encoding: str | None
    single_frame: bool


class ImageKeywords(TypedDict, total=False):
    """The options of ``Detection``."""

    labels: bool | None
    intensity: Any
    axes: str | None
    channel: int | str | None
    series: int | str | None
    frame_interval: float | None
    nuclei: bool | None
    size: float | Sequence[float] | None
    threshold: float | None
    dark: bool | None


class ReadKeywords(TableKeywords, total=False):
    """Those of :func:`kinlink.read_points`."""

    spacing: Spacing | None


class LinkKeywords(ReadKeywords, total=False):
    """Those of :func:`kinlink.read_tracks`."""

    parent_column: str | None
    id_column: str | None
    track_column: str | None
    find_parents: bool


class InputKeywords(TableKeywords, ImageKeywords):
    """Those of a call that takes a table or an image."""


class TrackKeywords(InputKeywords, total=False):
    """Those of :func:`kinlink.track` that do not change the kind of its result."""

    spacing: Spacing | None
    workers: int | None
    progress: Progress | None
