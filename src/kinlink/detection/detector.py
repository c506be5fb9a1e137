"""The public call that finds points in images, and the plan by which it does so a frame at a time."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidOption
from kinlink.core.keywords import ImageInput, ImageKeywords
from kinlink.core.parallel import Executor, Progress, lazy_map, parallel_map, report, running
from kinlink.core.points import Origin, Points, Spacing
from kinlink.core.tables import new_table
from kinlink.detection.content import Finder, finder_for, finders_for
from kinlink.detection.intensities import open_channels
from kinlink.detection.labels import LabelFinder
from kinlink.detection.nuclei.finder import NucleusFinder, NucleusOrigin
from kinlink.detection.options import Detection
from kinlink.detection.spots.finder import Found
from kinlink.detection.spots.rings import RingFinder
from kinlink.formats.images.image_points import ImagePoints, PositionPoints
from kinlink.formats.images.masks import MaskPoints
from kinlink.formats.images.movie import ImageSource, Movie, check_trackable, describe, open_movies
from kinlink.formats.images.pixels import Reader
from kinlink.formats.reading import spelled
from kinlink.formats.tables.column_names import listed

_LARGE_FRAME = 1 << 26  # voxels: from here on threads share one frame, so that memory holds only one


def detect(
    image: ImageInput,
    *,
    spacing: Spacing | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **options: Unpack[ImageKeywords],
) -> Points:
    """Return the spots or nuclei of an image or movie, or with ``labels=True`` the objects of its masks.

    ``image`` is a file, a folder, a pattern, a list of paths, an array or a list of arrays. ``axes`` (such as
    ``"ZYX"``), ``channel``, ``spacing`` (in µm) and ``frame_interval`` come from the metadata unless given.
    Stage positions and wells are told apart in a ``movie`` column, unless ``series`` picks one.
    Whether it shows ``nuclei``, and a spot's ``size`` (its standard deviation in voxels), ``threshold`` and
    whether it is ``dark``, come from the pixels unless given. Positions are in voxels, with the first one's
    centre at 0. With an ``executor``, such as a Dask client, its workers each read and search their frames.

    >>> detect(np.array([[0, 4, 4], [9, 0, 0]]), labels=True).positions.tolist()
    [[0.0, 1.5], [1.0, 0.0]]
    """
    with running(workers, progress):
        return run_plans(Plan.each(image, spacing=spacing, **options), executor)


@dataclass(frozen=True)
class FrameTask:
    """The work on one frame. It can be pickled, and it opens its own file and reads only its frame."""

    read: Reader
    find: Finder

    def __call__(self) -> Found:
        return self.find(self.read())


@dataclass(frozen=True)
class Plan:
    """An opened movie, and what to look for in its frames."""

    movie: Movie
    find: Finder
    spacing: tuple[float, ...] | None
    unit: str | None
    channels: Mapping[str, Movie] = field(default_factory=dict)
    """The images in which labelled objects are measured, by name."""

    @classmethod
    def each(
        cls, image: ImageSource, *, spacing: Spacing | None = None, timed: bool | None = None, **options: Any
    ) -> list[Self]:
        """Return a plan for each position, scene or well. ``timed`` is as for :func:`open_movies`."""
        asked = Detection.of(options)
        labels = bool(asked.wants_labels) if timed is False else asked.wants_labels
        movies = open_movies(
            image, axes=asked.axes, channel=asked.channel, series=asked.series, labels=labels, timed=timed
        )
        if timed:
            check_trackable(image, movies)
        finders = finders_for(movies, asked)
        return [cls.of(movie, asked, spacing, find) for movie, find in zip(movies, finders, strict=True)]

    @classmethod
    def of(
        cls, movie: Movie, asked: Detection, spacing: Spacing | None = None, find: Finder | None = None
    ) -> Self:
        """Learn from a sample of the frames, unless ``find`` is given."""
        if asked.frame_interval is not None:
            movie = replace(
                movie, pixels=replace(movie.pixels, interval=asked.frame_interval, interval_note=None)
            )
        nowhere = Points(np.empty((0, len(movie.shape))), np.empty(0, np.int64), spacing=movie.spacing)
        sizes = nowhere.with_spacing(spacing).spacing
        unit = None if sizes is None else "um"
        find = find or finder_for(movie, asked)
        if isinstance(find, LabelFinder):
            return cls(
                movie, replace(find, spacing=sizes), sizes, unit, open_channels(asked.intensity, movie)
            )
        if asked.intensity is not None:
            raise InvalidOption(
                f"{spelled('intensity')} is measured inside masks. Give the masks, with {spelled('labels')}."
            )
        return cls(movie, find, sizes, unit)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the tasks read."""
        movies = self.movie, *self.channels.values()
        return tuple(dict.fromkeys(path for movie in movies for path in movie.pixels.files))

    @cached_property
    def _sources(self) -> tuple[Path, ...]:
        return tuple(path.resolve() for path in self.files)

    def task(self, place: int) -> FrameTask:
        find = self.find
        if isinstance(find, LabelFinder):
            find = replace(find, channels={name: each.reader(place) for name, each in self.channels.items()})
        return FrameTask(self.movie.reader(place), find)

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
            "sources": self._sources,
            "time_unit": "s" if interval else None,
            "notes": tuple(self.describe()),
        }
        shape = [int(self.movie.frames[-1]) + 1, *self.movie.shape]
        origin = Origin(self.movie.paths, shape, self.movie.opening)
        if isinstance(self.find, NucleusFinder):
            origin = replace(NucleusOrigin(**vars(origin)), masks={}, segmenter=asdict(self.find.segmenter))
            return MaskPoints(**known, origin=origin, masks=origin.masks_in(self.movie))
        if isinstance(self.find, LabelFinder):
            origin = replace(origin, masks={"binary": self.find.binary})
            return MaskPoints(**known, origin=origin, masks=self.movie, binary=self.find.binary)
        return ImagePoints(**known, origin=origin, movie=self.movie)

    def describe(self) -> list[str]:
        """Return what was read from the metadata and learnt from the pixels."""
        pixels, lines = self.movie.pixels, describe(self.movie)
        if self.spacing is not None:
            lines.append(f"voxel size: {_product(self.spacing, 4)} µm")
            if self.spacing == self.movie.spacing and self.spacing[:-2] == (1,):
                lines.append("a z step of 1 is also ImageJ's default for none; check it")
        else:
            missing = [axis.lower() for axis in self.movie.space if axis not in pixels.voxel]
            lines.append(f"voxel size: not stated for {', '.join(missing)}, so lengths are in voxels")
        if len(self.movie) > 1:
            lines.append(
                "frame interval: " + (f"{pixels.interval:.6g} s" if pixels.interval else "not stated")
            )
            lines += [pixels.interval_note] if pixels.interval_note else []
        lines.append(_learnt(self.find, len(self.movie.shape)))
        return lines + ([f"intensity: measured in {_channels(self.channels)}"] if self.channels else [])


def run_plans(plans: Sequence[Plan], executor: Executor | None = None) -> Points:
    """Return the points of one movie, or of several in one table whose ``movie`` tells them apart."""
    if len(plans) == 1:
        return plans[0].run(executor)
    names = [plan.movie.pixels.name for plan in plans]
    if not are_alike(plans):
        raise InvalidOption(
            f"The images {listed(names)} differ in their axes or voxel size, so one table cannot hold them. "
            f"Choose one with {spelled('series')}."
        )
    return PositionPoints.of(names, [plan.run(executor) for plan in plans])


def are_alike(plans: Sequence[Plan]) -> bool:
    """Whether their points fit in one table."""
    return len({(plan.movie.space, plan.spacing) for plan in plans}) == 1


def _learnt(find: Finder, ndim: int) -> str:
    if isinstance(find, NucleusFinder):
        radii = _product(find.segmenter.radii[-ndim:], 3)
        return f"nuclei: radius {radii} voxels (to find spots instead, give {spelled('size')})"
    if isinstance(find, LabelFinder):
        return "objects: connected pieces of a binary mask" if find.binary else "objects: labels"
    if isinstance(find, RingFinder):
        return f"spots: rings, radius {find.radius:.3g} voxels"
    finders = [find, find.larger] if find.larger else [find]
    sizes = " and ".join(_product(each.widths[-ndim:], 2) for each in finders)
    return f"spots: {'dark' if find.dark else 'bright'}, size {sizes} voxels, threshold {find.threshold:.2g}"


def _channels(names: Collection[str]) -> str:
    return "1 channel" if len(names) == 1 else f"{len(names)} channels ({', '.join(names)})"


def _product(sizes: Sequence[float], digits: int) -> str:
    return " x ".join(f"{size:.{digits}g}" for size in sizes)
