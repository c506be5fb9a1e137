"""The public call that finds points in images, and the plan by which it does so a frame at a time."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkWarning
from kinlink.core.parallel import Executor, Progress, lazy_map, parallel_map, report, running
from kinlink.core.points import Points, Spacing
from kinlink.core.tables import new_table
from kinlink.detection.labels import LabelFinder, flatness, is_binary
from kinlink.detection.options import Detection
from kinlink.detection.spots.calibration import calibrate
from kinlink.detection.spots.finder import Found, SpotFinder
from kinlink.formats.images.masks import MaskPoints
from kinlink.formats.images.movie import ImageSource, Movie, describe, open_movie
from kinlink.formats.images.pixels import Image, Reader
from kinlink.formats.reading import spelled

_LARGE_FRAME = 1 << 26  # voxels: from here on threads share one frame, so that memory holds only one


def detect(
    image: ImageSource,
    *,
    spacing: Spacing | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Points:
    """Return the spots of an image or movie, or with ``labels=True`` the objects of a segmentation.

    ``image`` is a TIFF, a folder of TIFFs, an OME-Zarr, an array or a list of arrays. ``axes`` (such as
    ``"ZYX"``), ``channel``, ``series``, ``spacing`` and ``frame_interval`` come from the metadata unless
    given. A spot's ``size`` (its standard deviation in voxels), ``threshold`` and whether it is ``dark`` come
    from the pixels unless given. Positions are in voxels, with the first one's centre at 0. With an
    ``executor``, such as a Dask client, its workers each read and search their own frames.

    >>> detect(np.array([[0, 4, 4], [9, 0, 0]]), labels=True).positions.tolist()
    [[0.0, 1.5], [1.0, 0.0]]
    """
    with running(workers, progress):
        return Plan.of(image, spacing=spacing, **options).run(executor)


@dataclass(frozen=True)
class FrameTask:
    """The work on one frame. It can be pickled, and it opens its own file and reads only its frame."""

    read: Reader
    find: SpotFinder | LabelFinder

    def __call__(self) -> Found:
        return self.find(self.read())


@dataclass(frozen=True)
class Plan:
    """An opened movie, and what to look for in its frames."""

    movie: Movie
    find: SpotFinder | LabelFinder
    spacing: tuple[float, ...] | None
    unit: str | None

    @classmethod
    def of(
        cls, image: ImageSource, *, spacing: Spacing | None = None, timed: bool | None = None, **options: Any
    ) -> Self:
        """Read the metadata and learn from a sample. ``timed`` is as for :func:`open_movie`."""
        known = [each.name for each in fields(Detection)]
        if unknown := [name for name in options if name not in known]:
            raise InvalidOption(
                f"{spelled(unknown[0])} is not an option for images. Use: {', '.join(known)}."
            )
        asked = Detection(**options)
        movie = open_movie(
            image,
            axes=asked.axes,
            channel=asked.channel,
            series=asked.series,
            labels=asked.labels,
            timed=timed,
        )
        if timed and len(movie) == 1:
            remedy = (
                f"If its planes are time, give {spelled('axes')} TYX"
                if movie.space == "ZYX"
                else "Give a movie"
            )
            raise InvalidInput(
                f"{movie.name} is one frame of shape {movie.shape}, with nothing to track. {remedy}."
            )
        if asked.frame_interval is not None:
            movie = replace(
                movie, pixels=replace(movie.pixels, interval=asked.frame_interval, interval_note=None)
            )
        unit = "um" if spacing is None and movie.spacing else None
        nowhere = Points(np.empty((0, len(movie.shape))), np.empty(0, np.int64), spacing=movie.spacing)
        sizes = nowhere.with_spacing(spacing).spacing
        return cls(movie, _label_finder(movie) if asked.labels else _spot_finder(movie, asked), sizes, unit)

    def task(self, place: int) -> FrameTask:
        return FrameTask(self.movie.reader(place), self.find)

    def run(self, executor: Executor | None = None) -> Points:
        """Find the points of every frame, by ``executor`` or on the threads of the enclosing ``running``."""
        count = len(self.movie)
        if executor is None and math.prod(self.movie.shape) < _LARGE_FRAME:
            found = parallel_map(lambda place: self.task(place)(), range(count), "Detecting")
        else:
            found, tasks = [], map(self.task, range(count))
            for each in (task() for task in tasks) if executor is None else lazy_map(tasks, executor):
                found.append(each)
                report("Detecting", len(found), count)
        return self.points(found, self.movie.frames)

    def points(self, found: Sequence[Found], frames: Ints) -> Points:
        """Join what the tasks of ``frames`` returned."""
        each_frame = np.repeat(frames, [len(each["x"]) for each in found])
        columns = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
        interval = self.movie.pixels.interval if len(self.movie) > 1 else None
        clock = {} if interval is None else {"time": each_frame * interval}
        known: dict[str, Any] = {
            "positions": np.column_stack([columns[axis] for axis in self.movie.space.lower()]),
            "frames": each_frame,
            "source_table": new_table({"frame": each_frame} | clock | columns),
            "times": clock.get("time"),
            "spacing": self.spacing,
            "unit": self.unit,
            "recorded_frames": frames,
            "group_by": (),
            "sources": tuple(path.resolve() for path in self.movie.pixels.files),
            "notes": tuple(self.describe()),
        }
        if isinstance(self.find, LabelFinder):
            return MaskPoints(**known, masks=self.movie, binary=self.find.binary)
        return Points(**known)

    def describe(self) -> list[str]:
        """Return what was read from the metadata and learnt from the pixels."""
        pixels, lines = self.movie.pixels, describe(self.movie)
        if self.spacing is not None:
            lines.append(f"voxel size: {_product(self.spacing, 4)} {self.unit or '(as given)'}")
            if self.unit and self.spacing[:-2] == (1,):
                lines.append("a z step of 1 is also ImageJ's default for none; check it")
        else:
            missing = [axis.lower() for axis in self.movie.space if axis not in pixels.voxel]
            lines.append(f"voxel size: not stated for {', '.join(missing)}, so lengths are in voxels")
        if len(self.movie) > 1:
            lines.append(
                "frame interval: " + (f"{pixels.interval:.6g} s" if pixels.interval else "not stated")
            )
            lines += [pixels.interval_note] if pixels.interval_note else []
        if isinstance(self.find, LabelFinder):
            return [
                *lines,
                "objects: connected pieces of a binary mask" if self.find.binary else "objects: labels",
            ]
        size = _product(self.find.widths[-len(self.movie.shape) :], 2)
        kind = "dark" if self.find.dark else "bright"
        return [*lines, f"spots: {kind}, size {size} voxels, threshold {self.find.threshold:.2g}"]


def _samples(movie: Movie) -> Iterator[Image]:
    """Yield the middle, first and last frame. Movies often start blank or end bleached."""
    return map(movie.read, dict.fromkeys((len(movie) // 2, 0, len(movie) - 1)))


def _label_finder(movie: Movie) -> LabelFinder:
    first = movie.read(len(movie) // 2)
    if (flat := flatness(first)) is not None and flat < 0.4:
        _doubt(
            f"{movie.name} looks like a photograph, not labels. To find spots, leave out {spelled('labels')}."
        )
    return LabelFinder(is_binary([first]) and is_binary(list(_samples(movie))))


def _spot_finder(movie: Movie, asked: Detection) -> SpotFinder:
    if min(movie.shape[-2:]) < 4:
        raise InvalidInput(
            f"{movie.name} has frames of shape {movie.shape}, too small for spots. Check its axes."
        )
    widths = None
    if asked.size is not None:
        sizes = np.ravel(asked.size)
        if len(sizes) not in (1, len(movie.shape)) or (sizes > movie.shape).any():
            raise InvalidOption(
                f"{spelled('size')} is {asked.size}, and a frame has shape {movie.shape}. Give one size in "
                "voxels, or one for each axis, that fits in it."
            )
        widths = np.zeros(3)
        widths[-len(movie.shape) :] = sizes
    return calibrate(_checked(movie), widths, asked.dark, asked.threshold)


def _checked(movie: Movie) -> Iterator[Image]:
    for frame in _samples(movie):
        if frame.min() == 0 and (flatness(frame) or 0) > 0.9:
            _doubt(f"{movie.name} looks like a segmentation. If it is one, give {spelled('labels')}.")
        yield frame


def _doubt(message: str) -> None:
    warnings.warn(message, KinlinkWarning, stacklevel=2)


def _product(sizes: Sequence[float], digits: int) -> str:
    return " x ".join(f"{size:.{digits}g}" for size in sizes)
