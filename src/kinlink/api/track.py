"""The public call that tracks a movie."""

from functools import partial
from typing import TYPE_CHECKING, Any, Unpack, overload

from kinlink.api.inputs import points_of
from kinlink.api.movies import track_each_movie
from kinlink.core.keywords import Input, MethodGiving, TrackKeywords
from kinlink.core.method import Method
from kinlink.core.parallel import Executor, Progress, running
from kinlink.core.points import Spacing
from kinlink.core.tracks import Tracks
from kinlink.tracking.methods import as_tracker

if TYPE_CHECKING:
    from kinlink.tracking.auto.explain.result import AutoTracks


@overload
def track(
    points: Input, method: None = None, *, executor: None = None, **keywords: Unpack[TrackKeywords]
) -> "AutoTracks": ...
@overload
def track[Result: Tracks](
    points: Input,
    method: MethodGiving[Result],
    *,
    executor: None = None,
    **keywords: Unpack[TrackKeywords],
) -> Result: ...
@overload
def track(
    points: Input,
    method: Method | None = None,
    *,
    executor: Executor | None = None,
    **keywords: Unpack[TrackKeywords],
) -> Tracks: ...
def track(
    points: Input,
    method: Any = None,
    *,
    spacing: Spacing | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Tracks:
    """Link the points of a movie into tracks and lineages.

    ``points`` is a path, an image, a data frame, or a list with one (n, 2|3) array a frame in (z,) y, x
    order. ``spacing`` is the physical size of a unit on each axis. The work is done on ``workers`` threads,
    by default one a core, or by an ``executor``, such as a Dask client. ``progress(stage, done, total)`` is
    told how far it is. Other keywords, such as ``frame_step``, go to :func:`read_points`, or for an image,
    such as ``labels``, to :func:`detect`.

    >>> import kinlink as kl
    >>> kl.track([[[0, 0], [0, 9]], [[1, 9], [1, 0]]], kl.Assignment(max_distance=3)).edges.tolist()
    [[0, 3], [1, 2]]
    """
    method = as_tracker(method)
    with running(workers, progress):
        read = points_of(points, executor, spacing=spacing, **reading)
        if executor is None:
            return track_each_movie(read, method)
        from kinlink.streaming.run import track_on

        return track_each_movie(read, method, partial(track_on, executor))
