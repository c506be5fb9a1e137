"""Label images on the way out: the masks that were tracked, with each object numbered by its track."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.arrays import Ints, as_ints, group_by
from kinlink.core.errors import OutputRefused
from kinlink.core.parallel import parallel_map, report, slices, worker_count
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.images.image_points import PositionPoints
from kinlink.formats.images.label_runs import Runs
from kinlink.formats.images.movie import Movie
from kinlink.formats.images.origins import check_objects, reopen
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
    points = with_masks(tracks.points)
    return np.stack(parallel_map(points.painter(_numbers(tracks)), range(points.n_frames)))


def save(tracks: Tracks, path: Path) -> None:
    """Write what :func:`relabel` returns as an OME-TIFF, a few frames at a time."""
    import tifffile

    points = with_masks(tracks.points)
    paint, count, shape = points.painter(_numbers(tracks)), points.n_frames, points.masks.shape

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
        software="kinlink",
        compression="zlib",
        compressionargs={"level": 1},
        metadata={"axes": "T" + points.masks.space} | _scale(points),
    )


def with_masks(points: Points) -> MaskPoints:
    """Return the points with their masks, which for a saved result are opened again and checked."""
    if isinstance(points, MaskPoints):
        return points
    if isinstance(points, PositionPoints):
        raise OutputRefused(
            "These tracks are of several positions, and masks hold one. Put {name} in the output's name, or "
            "track one with series (--series)."
        )
    if points.origin is None or points.origin.masks is None:
        raise OutputRefused(
            "Only tracks made from a label image have masks. Track the masks with labels (--labels), or save "
            "as .csv."
        )
    own = {each.name: getattr(points, each.name) for each in fields(Points)}
    masked = MaskPoints(**own, masks=points.origin.masks_in(reopen(points)), **points.origin.masks)
    check_objects(masked, masked.painter(np.arange(len(points)) + 1))
    return masked


def _numbers(tracks: Tracks) -> Ints:
    """Objects that the user dropped as false become background."""
    numbers = tracks.track_ids + 1
    numbers[np.asarray(tracks.settings.get("dropped", ()), np.int64)] = 0
    return numbers


def _scale(points: MaskPoints) -> dict[str, float]:
    """OME's default units are micrometres and seconds."""
    sizes = zip(points.masks.space, points.spacing or (), strict=False) if points.unit == "um" else ()
    interval = points.masks.pixels.interval
    return {f"PhysicalSize{axis}": size for axis, size in sizes} | (
        {"TimeIncrement": interval} if interval else {}
    )
