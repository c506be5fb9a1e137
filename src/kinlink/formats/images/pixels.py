"""Pixels as a file or an array holds them, with what is said of their axes, to be read on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.numbers import is_positive
from kinlink.formats.limits import parsing
from kinlink.formats.tables.column_names import unit_named

type Image = NDArray[Any]
type Index = tuple[int | slice, ...]
type Reader = Callable[[], Image]
"""Reads one part of an image. It can be pickled, and reads nothing else."""

UNKNOWN = "?"
POSITION = "P"
PLANNED_NOTE = "the frame interval is the planned one; check that the microscope kept to it"

_MICROMETRES = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_SECONDS = {"ms": 1e-3, "millisecond": 1e-3, "us": 1e-6, "μs": 1e-6, "microsecond": 1e-6}
_SECONDS |= {"s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "day": 86400.0}


@dataclass(frozen=True)
class Pixels:
    """An array of any number of axes, somewhere."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    """T, C, Z, Y, X, ``POSITION`` or ``UNKNOWN`` for each axis."""
    part: Callable[[Index], Reader]
    """Returns the reader of an index, which has one number or whole slice an axis. It can be pickled."""
    packed_axes: int = 0
    """How many of the last axes are stored in one piece, so that reading a part of them costs the whole."""
    voxel: Mapping[str, float] = field(default_factory=dict)
    """In micrometres, for those of Z, Y and X that are stated."""
    interval: float | None = None
    """In seconds."""
    interval_note: str | None = None
    """A reason to doubt the interval."""
    channels: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    numbers: tuple[int, ...] | None = None
    """The frame number, from 0, of each place on the first axis, if that runs over files or may skip some."""
    notes: tuple[str, ...] = ()
    name: str = ""
    """What tells it from the other images of its file or folder, such as a stage position or a well."""
    is_photo: bool = False
    """Whether its channels are the red, green and blue of one picture."""
    is_lossy: bool = False
    """Whether compression has changed its values."""
    is_labels: bool = False
    """Whether its name says that it is a segmentation."""
    unsure: str | None = None
    """Why it cannot be read unless the axes are given."""


def on_demand(read: Callable[..., Image], *arguments: Any) -> Callable[[Index], Reader]:
    """Return the ``part`` of pixels that ``read(*arguments, index)`` loads."""
    return partial(partial, read, *arguments)


def by_plane(read: Callable[[tuple[int, ...]], Image], outer: Sequence[int]) -> Callable[[Index], Reader]:
    """Return the ``part`` of pixels that are read a plane at a time, by its place on the ``outer`` axes."""
    return on_demand(_planes, read, tuple(outer))


def in_memory(array: Any) -> Pixels:
    """Return the pixels of a NumPy array, or of one that loads on indexing, as those of Dask and Zarr do."""
    part = partial(_view, array) if isinstance(array, np.ndarray) else on_demand(_load, array)
    return Pixels(tuple(array.shape), np.dtype(array.dtype), UNKNOWN * len(array.shape), part)


def stacked(first: Pixels, parts: Sequence[Callable[[Index], Reader]], axis: str = UNKNOWN) -> Pixels:
    """Return images like ``first``, each given by its ``part``, along a new first axis."""
    shape, axes = (len(parts), *first.shape), axis + first.axes
    return replace(first, shape=shape, axes=axes, part=partial(_part_of_stack, parts))


def each_position(pixels: Pixels, names: Sequence[str] = ()) -> list[Pixels]:
    """Return one image for each stage position. They are named by number unless ``names`` has one each."""
    places = [place for place, axis in enumerate(pixels.axes) if axis == POSITION]
    if not places:
        return [pixels]
    picks = list(np.ndindex(*(pixels.shape[place] for place in places)))
    if len(names) != len(picks):
        names = [f"{pixels.name} {n}".strip() if len(picks) > 1 else pixels.name for n in range(len(picks))]
    one = replace(
        pixels,
        shape=tuple(length for place, length in enumerate(pixels.shape) if place not in places),
        axes=pixels.axes.replace(POSITION, ""),
    )
    return [
        replace(one, name=name, part=partial(_part_at, pixels.part, dict(zip(places, pick, strict=True))))
        for pick, name in zip(picks, names, strict=True)
    ]


def mapped(path: Path, dtype: np.dtype[Any], offset: int, shape: Sequence[int], index: Index) -> Image:
    """Read a part of an array that lies uncompressed in a file."""
    with parsing(path, "an image"):
        return np.array(np.memmap(path, dtype, "r", offset, tuple(shape))[index], dtype.newbyteorder("="))


def in_micrometres(size: Any, unit: object) -> float | None:
    """Return a length, or ``None`` if it is absent or in no unit of a microscope, such as inches."""
    factor = _MICROMETRES.get(unit_named(str(unit)) or "")
    return float(size) * factor if factor and is_positive(size) else None


def in_seconds(time: Any, unit: object) -> float | None:
    factor = _SECONDS.get(unit_named(str(unit)) or str(unit).casefold())
    return float(time) * factor if factor and is_positive(time) else None


def usual_interval(seconds: Mapping[int, float]) -> float | None:
    """Return the median time from one frame to the next, given the clock at some frames."""
    frames = sorted(seconds)
    steps = np.diff([seconds[frame] for frame in frames]) / np.diff(frames)
    return in_seconds(float(np.median(steps)), "s") if len(steps) else None


def playback_note(rate: float) -> str:
    return f"the frame interval is from the playback rate of {rate:.4g} a second; check it"


def _load(array: Any, index: Index) -> Image:
    return np.asarray(array[index])


def _view(array: Image, index: Index) -> Reader:
    return partial(np.asarray, array[index])  # so that only this part is pickled


def _planes(read: Callable[[tuple[int, ...]], Image], outer: tuple[int, ...], index: Index) -> Image:
    wanted = [range(n) if isinstance(i, slice) else [i] for i, n in zip(index, outer, strict=False)]
    planes = np.stack([read(place)[index[len(outer) :]] for place in product(*wanted)])
    kept = [n for i, n in zip(index, outer, strict=False) if isinstance(i, slice)]
    return planes.reshape(*kept, *planes.shape[1:])


def _part_at(part: Callable[[Index], Reader], picks: Mapping[int, int], index: Index) -> Reader:
    rest = iter(index)
    return part(tuple(picks[n] if n in picks else next(rest) for n in range(len(index) + len(picks))))


def _part_of_stack(parts: Sequence[Callable[[Index], Reader]], index: Index) -> Reader:
    if isinstance(place := index[0], int):
        return parts[place](index[1:])
    return partial(_stack, [part(index[1:]) for part in parts])


def _stack(readers: Sequence[Reader]) -> Image:
    return np.stack([read() for read in readers])
