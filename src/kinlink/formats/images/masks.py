"""Label images on the way out: the masks that were tracked, with each object numbered by its track."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.arrays import Ints, as_ints, group_by
from kinlink.core.errors import OutputRefused
from kinlink.core.parallel import parallel_map, report, slices, worker_count
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.images.label_runs import Runs
from kinlink.formats.images.movie import Movie
from kinlink.formats.images.pixels import Image


@dataclass(frozen=True, eq=False)
class MaskPoints(Points):
    """Points that remember the label image in which they were measured. The table has their ``label``."""

    masks: Movie = field(kw_only=True, repr=False)
    binary: bool = False

    @property
    def n_frames(self) -> int:
        return int(self.masks.frames[-1]) + 1

    def painter(self, numbers: Ints) -> Callable[[int], Image]:
        """Return a call that gives a frame's mask with each point's object as its number, and no others."""
        numbers = numbers.astype(np.uint16 if numbers.max(initial=0) < 1 << 16 else np.uint32)
        labels = as_ints(self.table["label"].to_numpy())
        order, starts = group_by(self.frames, self.n_frames)
        places = {frame: place for place, frame in enumerate(self.masks.frames.tolist())}

        def paint(frame: int) -> Image:
            rows = order[starts[frame] : starts[frame + 1]]
            if len(rows) == 0:
                return np.zeros(self.masks.shape, numbers.dtype)
            runs = Runs.of(self.masks.read(places[frame]), self.binary)
            return runs.painted(labels[rows], numbers[rows])

        return paint


def relabel(tracks: Tracks) -> Image:
    """Return the masks that were tracked, as (t, (z,) y, x), with each object as its ``track_id`` plus 1."""
    points = _with_masks(tracks)
    return np.stack(parallel_map(points.painter(tracks.track_ids + 1), range(points.n_frames)))


def save(tracks: Tracks, path: Path) -> None:
    """Write what :func:`relabel` returns as an OME-TIFF, a few frames at a time."""
    import tifffile

    points = _with_masks(tracks)
    paint, count, shape = points.painter(tracks.track_ids + 1), points.n_frames, points.masks.shape

    def planes() -> Any:
        for batch in slices(count, worker_count()):
            for mask in parallel_map(paint, range(count)[batch]):
                yield from mask.reshape(-1, *shape[-2:])
            report("Writing masks", batch.stop, count)

    dtype = paint(0).dtype
    tifffile.imwrite(
        path,
        planes(),
        shape=(count, *shape),
        dtype=dtype,
        ome=True,
        bigtiff=count * int(np.prod(shape)) * dtype.itemsize > 1 << 31,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        metadata={"axes": "T" + points.masks.space} | _scale(points),
    )


def _with_masks(tracks: Tracks) -> MaskPoints:
    if not isinstance(tracks.points, MaskPoints):
        raise OutputRefused(
            "Only tracks made from a label image have masks. Track the masks with labels (--labels), or save "
            "as .csv."
        )
    return tracks.points


def _scale(points: MaskPoints) -> dict[str, float]:
    """OME's default units are micrometres and seconds."""
    sizes = zip(points.masks.space, points.spacing or (), strict=False) if points.unit == "um" else ()
    interval = points.masks.pixels.interval
    return {f"PhysicalSize{axis}": size for axis, size in sizes} | (
        {"TimeIncrement": interval} if interval else {}
    )
