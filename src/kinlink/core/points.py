"""Detections: where and when each point was seen, and the table that it came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.errors import InvalidInput, InvalidScale, NonFiniteCoordinate
from kinlink.core.numbers import is_positive
from kinlink.core.tables import Table, new_table, read_numbers, wrap

type Spacing = float | Sequence[float]
PIXELS = "px"


@dataclass(frozen=True)
class Origin:
    """The image in which points were found. Saved results hold it, so all its values fit in JSON."""

    paths: Sequence[str]
    """The file or folder that was opened, or the files of a list. An array has none."""
    shape: Sequence[int]
    """(t, (z,) y, x)."""
    opening: Mapping[str, Any] = field(default_factory=dict)
    """The keywords that open it again as the same movie."""
    masks: Mapping[str, Any] | None = None
    """How its objects are told apart, if it is a segmentation."""
    voxel: Sequence[float] = ()
    """The size of a voxel, if the positions are physical and not in voxels."""
    segmenter: Mapping[str, Any] | None = None
    """What was learnt of its nuclei, if their masks were made from its pixels."""

    def masks_in(self, movie: Any) -> Any:
        """Return the opened image as a movie of labels."""
        if self.segmenter is not None:
            raise InvalidInput("A table does not hold the masks of nuclei. Open it with kinlink.load.")
        return movie


@dataclass(frozen=True, eq=False)
class Points:
    """The detections of a movie, in the order of the input's rows."""

    positions: Floats
    """(n, 2|3) in (z,) y, x order, as the input has them."""
    frames: Ints
    source_table: Table | None = field(default=None, repr=False)
    """The input's own table, if it was one."""
    position_columns: tuple[str, ...] = ()
    """The columns of ``table`` that hold ``positions``."""
    time_column: str | None = "frame"
    frame_step: float = 1.0
    """How much the time column grows from one frame to the next."""
    times: Floats | None = field(default=None, repr=False)
    """The input's clock reading for each point, where it has one."""
    spacing: tuple[float, ...] | None = None
    """The physical size of one unit of ``positions``, for each axis."""
    unit: str | None = None
    """The unit of physical lengths, where the input states it."""
    recorded_frames: Ints | None = field(default=None, repr=False)
    """The frames that exist, empty ones included, where the input tells empty from absent."""
    group_by: tuple[str, ...] | None = None
    """The columns that tell the table's movies apart: none for one movie, ``None`` if not yet settled."""
    sources: tuple[Path, ...] = ()
    """The files that were read, which no output may replace."""
    notes: tuple[str, ...] = ()
    """What the reader decided or left out, for the user to see."""
    time_unit: str | None = None
    """The unit of ``times``, where the input states it."""
    numbering: Sequence[Sequence[int]] = ()
    """Pairs of a frame and its image's index, if they differ. Frames between two pairs are evenly spaced."""
    origin: Origin | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.position_columns:
            object.__setattr__(self, "position_columns", self.axes)
        if not np.isfinite(self.positions).all():
            row, axis = np.argwhere(~np.isfinite(self.positions))[0].tolist()
            frame = int(self.frames[row])
            index = int(np.count_nonzero(self.frames[:row] == frame))
            raise NonFiniteCoordinate(
                f"Row {row} (counting from 0; frame {frame}, point {index}) has {self.positions[row, axis]} "
                f"for {self.position_columns[axis]}. Give it a finite position or remove it.",
                row,
                frame,
                index,
            )

    @classmethod
    def from_frames(cls, frames: Iterable[ArrayLike]) -> Self:
        """Join one (n, 2|3) array a frame. A frame without points is an empty array or list."""
        arrays = [_as_frame(frame, number) for number, frame in enumerate(frames)]
        widths = {array.shape[1] for array in arrays if len(array)}
        if len(widths) > 1:
            raise InvalidInput("Some frames are 2D and some are 3D. Give all of them the same axes.")
        stated = (array.shape[1] for array in arrays if array.shape[1:] in ((2,), (3,)))
        width = widths.pop() if widths else next(stated, 3)
        positions = np.concatenate([np.empty((0, width))] + [array for array in arrays if len(array)])
        return cls(positions, np.repeat(np.arange(len(arrays)), [len(array) for array in arrays]))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def axes(self) -> tuple[str, ...]:
        return ("z", "y", "x")[-self.positions.shape[1] :]

    @property
    def physical(self) -> Floats:
        """The positions times the spacing: what all distances are measured in."""
        return self.positions if self.spacing is None else self.positions * self.spacing

    def image_indices(self, frames: Ints | None = None) -> Ints:
        """Return the image of each point, or of each of ``frames``, counted from 0 as viewers count them."""
        return _converted(self.frames if frames is None else frames, self.numbering)

    def frames_of_images(self, images: Ints) -> Ints:
        """Undo :meth:`image_indices`."""
        return _converted(images, [pair[::-1] for pair in self.numbering])

    @cached_property
    def table(self) -> Table:
        """The input's table, or a polars one of ``frame``, (``z``,) ``y`` and ``x`` if it had none."""
        if self.source_table is not None:
            return self.source_table
        return new_table({"frame": self.frames} | dict(zip(self.axes, self.positions.T, strict=True)))

    def column(self, name: str) -> Floats:
        """Return a numeric column of the table, with NaN for empty cells."""
        return as_floats(read_numbers(self.table, name))

    def take(self, rows: Ints) -> Self:
        """Return the points in ``rows``, with their part of the table."""
        return replace(
            self,
            positions=self.positions[rows],
            frames=self.frames[rows],
            source_table=None if self.source_table is None else wrap(self.source_table)[rows].to_native(),
            times=None if self.times is None else self.times[rows],
        )

    def with_spacing(self, spacing: Spacing | None) -> Self:
        """Return these points with another spacing: one number for all axes, or one for each.

        It is in micrometres, unless the positions have a physical unit. Then only the user knows the new one.
        """
        if spacing is None:
            return self
        sizes = np.ravel(np.asarray(spacing, object)).tolist()
        if len(sizes) not in (1, len(self.axes)) or not all(map(is_positive, sizes)):
            raise InvalidScale(
                f"spacing is {spacing!r}. Give a finite number above 0 for each of {', '.join(self.axes)}."
            )
        if max(sizes) > 1 and not np.isfinite(
            float(np.abs(self.positions).max(initial=0)) * float(max(sizes))
        ):
            raise InvalidScale(f"spacing {spacing!r} makes a position infinite. Use larger units.")
        in_pixels = self.spacing is not None or self.unit in (None, PIXELS)
        each = tuple(map(float, sizes * (len(self.axes) // len(sizes))))
        return replace(self, spacing=each, unit="um" if in_pixels else None)


def _converted(numbers: Ints, pairs: Sequence[Sequence[int]]) -> Ints:
    """Interpolate between the pairs, and count on by ones beyond them."""
    if not pairs:
        return numbers
    old, new = np.transpose(pairs)
    return numbers + as_ints(np.rint(np.interp(numbers, old, new - old)))


def _as_frame(values: ArrayLike, number: int) -> Floats:
    try:
        array = as_floats(values)
    except TypeError, ValueError:
        raise InvalidInput(f"Frame {number} is not an array of numbers. Give one row a point.") from None
    if array.shape[1:] not in ((2,), (3,)) and array.shape[:1] != (0,):
        raise InvalidInput(
            f"Frame {number} has shape {array.shape}. Give one array a frame, of shape (n, 2) for y, x "
            "or (n, 3) for z, y, x."
        )
    return array
