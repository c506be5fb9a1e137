"""Opens any image as a movie of (z,) y, x frames, which are read one at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.formats.images.axes import settle_axes
from kinlink.formats.images.label_coding import LabelCoding, colours_as_labels
from kinlink.formats.images.pixels import UNKNOWN, Image, Pixels, Reader, in_memory
from kinlink.formats.images.sources import images_of, name_of, paths_of
from kinlink.formats.reading import spelled
from kinlink.formats.tables.column_names import listed

MOST_VOXELS = 1 << 31
MOST_FRAMES = 10_000_000

ImageSource = Any
"""A path, a pattern, a list of paths, an array (NumPy, Dask or Zarr), or a list with one array a frame."""


@dataclass(frozen=True, eq=False)
class Movie:
    """One channel of an image, with its axes settled."""

    name: str
    pixels: Pixels
    axes: str
    channel: int | None = 0
    """``None`` stands for red, green and blue together."""
    notes: tuple[str, ...] = ()
    coding: LabelCoding | None = None
    """How a segmentation is stored. Its frames are read with 0 as background and objects above 0."""
    paths: tuple[str, ...] = ()
    opening: Mapping[str, Any] = field(default_factory=dict)
    """The keywords with which :func:`open_movie` makes this movie of ``paths`` again."""

    def __len__(self) -> int:
        return self.length("T")

    def length(self, axis: str) -> int:
        return self.pixels.shape[self.axes.index(axis)] if axis in self.axes else 1

    @property
    def is_labels(self) -> bool:
        return self.coding is not None

    @property
    def space(self) -> str:
        """The axes of a frame. A stack of one plane is a plane."""
        return "ZYX" if self.length("Z") > 1 else "YX"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a frame."""
        return tuple(map(self.length, self.space))

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The voxel size in micrometres, if it is stated for every axis."""
        voxel = self.pixels.voxel
        return tuple(voxel[axis] for axis in self.space) if set(self.space) <= set(voxel) else None

    @cached_property
    def frames(self) -> Ints:
        """The number of each frame: its place, or in a folder what its name says, counted from 0."""
        if self.pixels.numbers is None or self.axes[0] != "T":
            return np.arange(len(self))
        return np.array(self.pixels.numbers, np.int64)

    def reader(self, place: int) -> Reader:
        """Return a picklable call that reads one frame and nothing else."""
        wanted = self.space + "C" * (self.channel is None)
        picks = {"T": int(place), "C": self.channel or 0}
        index = tuple(slice(None) if axis in wanted else picks.get(axis, 0) for axis in self.axes)
        stored = [axis for axis in self.axes if axis in wanted]
        order = [stored.index(axis) for axis in wanted]
        return partial(_frame, self.pixels.part(index), order, self.channel is None, self.coding)

    def read(self, place: int) -> Image:
        return self.reader(place)()


def open_movies(
    source: ImageSource,
    *,
    axes: str | None = None,
    channel: int | str | None = None,
    series: int | str | None = None,
    labels: bool | None = False,
    timed: bool | None = None,
) -> list[Movie]:
    """Open every stage position, scene or well of an image, or the one that ``series`` names.

    ``timed`` says whether the job needs several frames or just one. If ``labels`` is ``None``, a
    segmentation is known by its name.
    """
    name, images = name_of(source), images_of(source, labels)
    several, notes = len(images) > 1, list[str]()
    if series is not None:
        images = [_chosen(images, series, source)]
    elif (
        timed
        and axes is None
        and 0 < len(movies := [each for each in images if could_be_a_movie(each)]) < len(images)
    ):
        stills = [each.name for each in images if not could_be_a_movie(each)]
        images, notes = movies, [f"left out, since they are not movies: {listed(stills)}"]
    if timed is False and len(images) > 1:
        raise _one_of_several(source, images)
    opened, paths = [], paths_of(source)
    for pixels in images:
        movie = _settled(f"{name} ({pixels.name})" if several else name, pixels, axes, timed)
        is_labels = pixels.is_labels if labels is None else labels
        chosen = _channel(movie, channel, is_labels)
        opening = {"axes": axes, "channel": chosen, "labels": is_labels, "timed": timed}
        opening["series"] = pixels.name if several else None
        movie = replace(movie, channel=chosen, notes=(*movie.notes, *notes), paths=paths, opening=opening)
        opened.append(_as_labels(movie) if is_labels else movie)
    return opened


def open_movie(source: ImageSource, **options: Any) -> Movie:
    """Open an image that holds one movie. The options are those of :func:`open_movies`."""
    first, *others = movies = open_movies(source, **options)
    if others:
        raise _one_of_several(source, [each.pixels for each in movies])
    return first


def describe(movie: Movie) -> list[str]:
    """Return the axes, channel and scale, so that a misreading shows before the work starts."""
    lengths = ", ".join(f"{axis} {movie.length(axis):,}" for axis in movie.axes if axis != UNKNOWN)
    lines = [f"axes: {movie.axes.replace(UNKNOWN, '')} ({lengths}), {movie.pixels.dtype.name}"]
    if movie.channel is None:
        lines.append("channel: red, green and blue together")
    elif (count := movie.length("C")) > 1 and not movie.pixels.is_photo:
        names = movie.pixels.channels
        lines.append(
            f"channel: {movie.channel} {names[movie.channel] if len(names) == count else ''}".rstrip()
        )
    return [*lines, *movie.notes]


def could_be_a_movie(pixels: Pixels) -> bool:
    return any(axis in ("T", UNKNOWN) and n > 1 for axis, n in zip(pixels.axes, pixels.shape, strict=True))


def _chosen(images: list[Pixels], series: int | str, source: ImageSource) -> Pixels:
    """A name comes before a number, since positions may be named 1, 2 and 3."""
    if named := [each for each in images if each.name == series]:
        return named[0]
    if str(series).isdecimal() and int(series) < len(images):
        return images[int(series)]
    raise _one_of_several(source, images)


def _one_of_several(source: ImageSource, images: list[Pixels]) -> InvalidOption:
    """Return the refusal that asks which image is meant."""
    names = listed([each.name for each in images])
    return InvalidOption(
        f"{name_of(source)} holds {len(images)} image{'s' * (len(images) > 1)} ({names}). "
        f"Choose with {spelled('series')}, by name or by number from 0."
    )


def check_trackable(source: ImageSource, movies: list[Movie]) -> None:
    if any(len(each) > 1 for each in movies):
        return
    first = movies[0]
    what = f"{name_of(source)} holds {len(movies)} positions, each" if movies[1:] else f"{first.name} is"
    remedy = f"If its planes are time, give {spelled('axes')} TYX" if first.space == "ZYX" else "Give a movie"
    raise InvalidInput(f"{what} one frame of shape {first.shape}, with nothing to track. {remedy}.")


def _settled(name: str, pixels: Pixels, axes: str | None, timed: bool | None) -> Movie:
    if pixels.dtype.kind not in "buif" or 0 in pixels.shape:
        raise InvalidInput(
            f"{name} has shape {pixels.shape} and type {pixels.dtype}. Give an image of numbers."
        )
    if pixels.unsure and axes is None:
        raise InvalidInput(pixels.unsure)
    letters, notes = settle_axes(pixels, name, axes, timed)
    movie = Movie(name, pixels, letters, notes=(*pixels.notes, *notes))
    _check_size(movie)
    if "T" in letters[len(letters) - pixels.packed_axes :]:
        # Each frame would unpack the whole file again.
        whole = pixels.part((slice(None),) * len(letters))()
        movie = replace(movie, pixels=replace(pixels, part=in_memory(whole).part))
    return movie


def _as_labels(movie: Movie) -> Movie:
    if movie.pixels.is_lossy:
        raise InvalidInput(
            f"{movie.name} is compressed in a way that changes pixels, so it holds no labels. Save the masks "
            "as PNG or TIFF."
        )
    plain = replace(movie, coding=LabelCoding())
    coding, notes = LabelCoding.of(map(plain.read, dict.fromkeys((len(movie) // 2, 0, len(movie) - 1))))
    return replace(movie, coding=coding, notes=(*movie.notes, *notes))


def _check_size(movie: Movie) -> None:
    if math.prod(movie.shape) > MOST_VOXELS or len(movie) > MOST_FRAMES:
        raise InvalidInput(
            f"{movie.name} has {len(movie):,} frames of shape {movie.shape}; the limits are {MOST_FRAMES:,} "
            f"frames and {MOST_VOXELS:,} voxels a frame. Crop it, or check {spelled('axes')}."
        )


def _channel(movie: Movie, wanted: int | str | None, is_labels: bool) -> int | None:
    count = movie.length("C")
    names = [name.casefold() for name in movie.pixels.channels] if len(movie.pixels.channels) == count else []
    if isinstance(wanted, str) and names.count(wanted.casefold()) == 1:
        return names.index(wanted.casefold())
    if wanted is not None and str(wanted).isdecimal() and int(wanted) < count:
        return int(wanted)
    if wanted is None and (count == 1 or _is_grey(movie)):
        return 0
    if wanted is None and (movie.pixels.is_photo or (is_labels and _is_colour(movie))):
        return None
    known = f" or by name ({listed(movie.pixels.channels)})" if any(names) else ""
    raise InvalidOption(
        f"{movie.name} has {count} channel{'s' * (count > 1)}, as {movie.axes.replace(UNKNOWN, '')}. Give "
        f"{spelled('channel')} from 0 to {count - 1}{known}, or {spelled('axes')} if those are wrong."
    )


def _is_colour(movie: Movie) -> bool:
    return movie.length("C") in (3, 4) and movie.axes.endswith("C") and movie.pixels.dtype == np.uint8


def _is_grey(movie: Movie) -> bool:
    """A grey picture that was saved in colour has the same red, green and blue."""
    if movie.length("C") not in (3, 4) or not movie.axes.endswith("C"):
        return False
    red, *others = (replace(movie, channel=channel).read(len(movie) // 2) for channel in range(3))
    return bool(red.any()) and all(np.array_equal(red, other) for other in others)


def _frame(read: Reader, order: list[int], in_colour: bool, coding: LabelCoding | None) -> Image:
    frame = read().transpose(order)
    if coding is not None:
        return coding.decoded(colours_as_labels(frame) if in_colour else frame)
    return (frame[..., 0].astype(np.float32) + frame[..., 1] + frame[..., 2]) / 3 if in_colour else frame
