"""Opens any image as a movie of (z,) y, x frames, which are read one at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.times import number_frames
from kinlink.formats.files import format_of
from kinlink.formats.images.axes import settle_axes
from kinlink.formats.images.folder import TIFF_ENDINGS, open_folder, tiffs_in
from kinlink.formats.images.ome_zarr import is_zarr, open_zarr
from kinlink.formats.images.pixels import (
    UNKNOWN,
    Image,
    Pixels,
    Reader,
    in_memory,
    mapped,
    reading_image,
    stacked,
)
from kinlink.formats.reading import spelled
from kinlink.formats.tables.column_names import listed

MOST_VOXELS = 1 << 31
MOST_FRAMES = 10_000_000

ImageSource = Any
"""A path, an array (NumPy, Dask or Zarr), or a list with one array a frame."""

_FOREIGN = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".avi", ".mp4", ".nd2", ".czi", ".lif", ".ims", ".oib")
_WIDEST_TABLE = 15


@dataclass(frozen=True, eq=False)
class Movie:
    """One channel of an image, with its axes settled."""

    name: str
    pixels: Pixels
    axes: str
    channel: int = 0
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.length("T")

    def length(self, axis: str) -> int:
        return self.pixels.shape[self.axes.index(axis)] if axis in self.axes else 1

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

    @property
    def frames(self) -> Ints:
        """The number of each frame: its place, or in a folder what its name says, counted from 0."""
        if self.pixels.numbers is None or self.axes[0] != "T":
            return np.arange(len(self))
        frames = number_frames(np.array(self.pixels.numbers, float), counted=True)[0]
        return frames - int(frames[0])

    def reader(self, place: int) -> Reader:
        """Return a picklable call that reads one frame and nothing else."""
        picks = {"T": int(place), "C": self.channel}
        index = tuple(slice(None) if axis in self.space else picks.get(axis, 0) for axis in self.axes)
        stored = [axis for axis in self.axes if axis in self.space]
        return partial(_arranged, self.pixels.part(index), [stored.index(axis) for axis in self.space])

    def read(self, place: int) -> Image:
        return self.reader(place)()


def is_image(source: Any) -> bool:
    """Tell images from tables, lists of points and saved tracks, without reading any pixels.

    >>> is_image("movie.ome.tif"), is_image("spots.csv"), is_image(np.zeros((5, 64, 64)))
    (True, False, True)
    """
    if isinstance(source, str | PathLike):
        path = Path(source).expanduser()
        if not path.is_dir():
            return path.name.lower().endswith(TIFF_ENDINGS + _FOREIGN)
        if is_zarr(path):
            return not (path / "nodes").exists()
        n_tables = sum(format_of(each) not in (None, "masks") for each in path.iterdir() if each.is_file())
        return format_of(path) is None and len(tiffs_in(path)) > n_tables
    if isinstance(source, list | tuple):
        return len(source) > 0 and _is_array(source[0]) and is_image(source[0])
    if not _is_array(source) or len(shape := source.shape) < 2:
        return False
    return bool(min(shape) > _WIDEST_TABLE if len(shape) == 2 else len(shape) > 3 or shape[-1] > 3)


def open_movie(
    source: ImageSource,
    *,
    axes: str | None = None,
    channel: int | str | None = None,
    series: int | None = None,
    labels: bool = False,
    timed: bool | None = None,
) -> Movie:
    """Open an image without reading it. ``timed`` says whether the job needs several frames or just one."""
    name = str(source) if isinstance(source, str | PathLike) else "The array"
    pixels = _open(source, series, labels)
    if pixels.dtype.kind not in "buif" or 0 in pixels.shape:
        raise InvalidInput(
            f"{name} has shape {pixels.shape} and type {pixels.dtype}. Give an image of numbers."
        )
    letters, notes = settle_axes(pixels, name, axes, timed)
    movie = Movie(name, pixels, letters, notes=(*pixels.notes, *notes))
    _check_size(movie)
    if "T" in letters[len(letters) - pixels.packed_axes :]:
        # Each frame would unpack the whole file again.
        whole = pixels.part((slice(None),) * len(letters))()
        movie = replace(movie, pixels=replace(pixels, part=in_memory(whole).part))
    return replace(movie, channel=_channel(movie, channel))


def describe(movie: Movie) -> list[str]:
    """Return the axes, channel and scale, so that a misreading shows before the work starts."""
    lengths = ", ".join(f"{axis} {movie.length(axis):,}" for axis in movie.axes if axis != UNKNOWN)
    lines = [f"axes: {movie.axes.replace(UNKNOWN, '')} ({lengths}), {movie.pixels.dtype.name}"]
    if (count := movie.length("C")) > 1:
        names = movie.pixels.channels
        lines.append(
            f"channel: {movie.channel} {names[movie.channel] if len(names) == count else ''}".rstrip()
        )
    return [*lines, *movie.notes]


def _is_array(source: Any) -> bool:
    return hasattr(source, "shape") and hasattr(source, "dtype")


def _open(source: ImageSource, series: int | None, labels: bool) -> Pixels:
    if _is_array(source):
        return in_memory(source)
    if isinstance(source, list | tuple) and source and all(map(_is_array, source)):
        return _open_list(source)
    if not isinstance(source, str | PathLike):
        raise InvalidInput(
            f"A {type(source).__name__} is no image. Give a path, an array or a list of arrays."
        )
    path = Path(source).expanduser()
    if not path.exists():
        raise InvalidInput(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return open_zarr(path, series, labels) if is_zarr(path) else open_folder(path, series)
    if path.stat().st_size == 0:
        raise InvalidInput(f"{path} is empty. Export it again.")
    if path.suffix.lower() == ".npy":
        return _open_npy(path.absolute())
    if not path.name.lower().endswith(TIFF_ENDINGS):
        raise InvalidInput(
            f"{path} is not an image that kinlink reads. Give a TIFF, a folder of TIFFs or OME-Zarr; "
            "Fiji converts most others."
        )
    from kinlink.formats.images.tiff import open_tiff

    return open_tiff(path, series)


def _open_list(arrays: Sequence[Any]) -> Pixels:
    if len(shapes := {tuple(array.shape) for array in arrays}) > 1:
        raise InvalidInput(f"The frames have the shapes {listed(sorted(shapes), 4)}. Give all the same one.")
    pixels = stacked(
        in_memory(arrays[0]), len(arrays), lambda place, index: in_memory(arrays[place]).part(index)
    )
    return replace(pixels, axes="T" + pixels.axes[1:])


def _open_npy(path: Path) -> Pixels:
    with reading_image(path):
        array = np.load(path, mmap_mode="r")
    pixels = replace(in_memory(array), files=(path,))
    if not array.flags.c_contiguous:
        return pixels
    whole = partial(mapped, path, array.dtype, array.offset, array.shape)
    return replace(pixels, part=lambda index: partial(whole, index))


def _check_size(movie: Movie) -> None:
    if math.prod(movie.shape) > MOST_VOXELS or len(movie) > MOST_FRAMES:
        raise InvalidInput(
            f"{movie.name} has {len(movie):,} frames of shape {movie.shape}; the limits are {MOST_FRAMES:,} "
            f"frames and {MOST_VOXELS:,} voxels a frame. Crop it, or check {spelled('axes')}."
        )


def _channel(movie: Movie, wanted: int | str | None) -> int:
    count = movie.length("C")
    names = [name.casefold() for name in movie.pixels.channels] if len(movie.pixels.channels) == count else []
    if isinstance(wanted, str) and names.count(wanted.casefold()) == 1:
        return names.index(wanted.casefold())
    if wanted is not None and str(wanted).isdecimal() and int(wanted) < count:
        return int(wanted)
    if wanted is None and (count == 1 or _is_grey(movie)):
        return 0
    known = f" or by name ({listed(movie.pixels.channels)})" if any(names) else ""
    raise InvalidOption(
        f"{movie.name} has {count} channel{'s' * (count > 1)}, as {movie.axes.replace(UNKNOWN, '')}. Give "
        f"{spelled('channel')} from 0 to {count - 1}{known}, or {spelled('axes')} if those are wrong."
    )


def _is_grey(movie: Movie) -> bool:
    """A grey picture that was saved in colour has the same red, green and blue."""
    if movie.length("C") not in (3, 4) or not movie.axes.endswith("C"):
        return False
    red, *others = (replace(movie, channel=channel).read(0) for channel in range(3))
    return bool(red.any()) and all(np.array_equal(red, other) for other in others)


def _arranged(read: Reader, order: list[int]) -> Image:
    return read().transpose(order)
