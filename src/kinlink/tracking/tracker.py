"""The public call that tracks a movie."""

from typing import Any

from kinlink.core.errors import InvalidOption
from kinlink.core.method import Method
from kinlink.core.parallel import Progress, running
from kinlink.core.points import Spacing
from kinlink.core.tracks import Tracks
from kinlink.detection.inputs import points_of
from kinlink.formats.groups import track_each_movie
from kinlink.formats.sources import Source
from kinlink.tracking.methods import DEFAULT_TRACKER, tracker_named


def track(
    points: Source,
    method: Method | None = None,
    *,
    spacing: Spacing | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Tracks:
    """Link the points of a movie into tracks and lineages.

    ``points`` is a path, an image, a data frame, or a list with one (n, 2|3) array a frame in (z,) y, x order.
    ``spacing`` is the physical size of a unit on each axis. ``workers`` threads are used, by default one a
    core, and ``progress(stage, done, total)`` is told how far they are. Other keywords, such as
    ``frame_step``, go to :func:`read_points`, or for an image, such as ``labels``, to :func:`detect`.

    >>> import kinlink as kl
    >>> kl.track([[[0, 0], [0, 9]], [[1, 9], [1, 0]]], kl.Assignment(max_distance=3)).edges.tolist()
    [[1, 2], [0, 3]]
    """
    method = tracker_named(DEFAULT_TRACKER)() if method is None else method
    if not isinstance(method, Method):
        raise InvalidOption(f"method is {method!r}. Give a method with its brackets, such as kinlink.Flow().")
    with running(workers, progress):
        return track_each_movie(points_of(points, spacing=spacing, **reading), method)
