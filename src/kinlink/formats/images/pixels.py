"""Pixels as a file or an array holds them, with what is said of their axes, to be read on demand."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.core.numbers import is_positive
from kinlink.formats.tables.column_names import unit_named

Image = NDArray[Any]
Index = tuple[int | slice, ...]
Reader = Callable[[], Image]
"""Reads one part of an image. It can be pickled, holds no open file, and reads nothing else."""

UNKNOWN = "?"

_MICROMETRES = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_SECONDS = {"ms": 1e-3, "millisecond": 1e-3, "us": 1e-6, "μs": 1e-6, "microsecond": 1e-6}
_SECONDS |= {"s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0, "day": 86400.0}


@dataclass(frozen=True)
class Pixels:
    """An array of any number of axes, somewhere."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    axes: str
    """T, C, Z, Y, X or ``UNKNOWN`` for each axis."""
    part: Callable[[Index], Reader]
    """Returns the reader of an index, which has one number or whole slice an axis."""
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
    """The frame number of each file, if the first axis runs over files."""
    notes: tuple[str, ...] = ()


def in_memory(array: Any) -> Pixels:
    """Return the pixels of a NumPy array, or of one that loads on indexing, as those of Dask and Zarr do."""

    def part(index: Index) -> Reader:
        if isinstance(array, np.ndarray):
            return partial(np.asarray, array[index])  # a view, so that only it is pickled
        return partial(_load, array, index)

    return Pixels(tuple(array.shape), np.dtype(array.dtype), UNKNOWN * len(array.shape), part)


def stacked(first: Pixels, count: int, part_of: Callable[[int, Index], Reader]) -> Pixels:
    """Return ``count`` images like ``first`` along a new first axis. ``part_of`` is told which one."""

    def part(index: Index) -> Reader:
        if isinstance(place := index[0], int):
            return part_of(place, index[1:])
        return partial(_stack, [part_of(each, index[1:]) for each in range(count)])

    return replace(first, shape=(count, *first.shape), axes=UNKNOWN + first.axes, part=part)


def mapped(path: Path, dtype: np.dtype[Any], offset: int, shape: Sequence[int], index: Index) -> Image:
    """Read a part of an array that lies uncompressed in a file."""
    with reading_image(path):
        return np.array(np.memmap(path, dtype, "r", offset, tuple(shape))[index], dtype.newbyteorder("="))


def in_micrometres(size: Any, unit: object) -> float | None:
    """Return a length, or ``None`` if it is absent or in no unit of a microscope, such as inches."""
    factor = _MICROMETRES.get(unit_named(str(unit)) or "")
    return float(size) * factor if factor and is_positive(size) else None


def in_seconds(time: Any, unit: object) -> float | None:
    factor = _SECONDS.get(unit_named(str(unit)) or str(unit).casefold())
    return float(time) * factor if factor and is_positive(time) else None


@contextmanager
def reading_image(path: Path) -> Iterator[None]:
    """Turn whatever a parser or codec raises in the block into one line. They promise no types."""
    try:
        yield
    except (KinlinkError, MemoryError):
        raise
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120]
        raise InvalidInput(
            f"{path} cannot be read as an image ({cause}). Check that it is whole and has the right ending."
        ) from error


def _load(array: Any, index: Index) -> Image:
    return np.asarray(array[index])


def _stack(readers: Sequence[Reader]) -> Image:
    return np.stack([read() for read in readers])
