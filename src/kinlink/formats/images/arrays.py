"""Images that NumPy saved, alone (``.npy``) or in an archive (``.npz``). Nothing is ever unpickled."""

import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from kinlink.core.errors import InvalidInput
from kinlink.formats.file_series import frames_in_names
from kinlink.formats.images.handles import Handle
from kinlink.formats.images.pixels import (
    UNKNOWN,
    Image,
    Index,
    Pixels,
    mapped,
    on_demand,
    stacked,
)
from kinlink.formats.limits import parsing

_LABELS = re.compile(r"(masks?|labels?|seg(mentations?)?)", re.IGNORECASE)
_NARROWEST_IMAGE = 5  # smaller arrays beside an image are its calibration, or tables


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_transposed: bool
    dtype: np.dtype[Any]
    start: int


def open_images(path: Path) -> list[Pixels]:
    with parsing(path, "an image"):
        if path.suffix.lower() == ".npz":
            return _open_archive(path)
        with path.open("rb") as stream:
            header = _header(stream)
    if header.dtype.hasobject:
        raise _pickled(path)
    return [Pixels(header.shape, header.dtype, UNKNOWN * len(header.shape), on_demand(_read, path, header))]


def _pickled(path: Path) -> InvalidInput:
    return InvalidInput(
        f"{path} holds pickled objects, which could run code when opened. Save the masks as images "
        "(in Cellpose, --save_png or --save_tif, or File > Save masks), and give those."
    )


def _header(stream: IO[bytes]) -> _Header:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    return _Header(*read(stream), stream.tell())


def _read(path: Path, header: _Header, index: Index) -> Image:
    if header.is_transposed:
        return mapped(path, header.dtype, header.start, header.shape[::-1], index[::-1]).T
    return mapped(path, header.dtype, header.start, header.shape, index)


def _open_archive(path: Path) -> list[Pixels]:
    """Numbered arrays of one shape are the frames of one movie, unless each could be a movie itself."""
    handle, images, is_pickled = Handle(_members, path), [], False
    with zipfile.ZipFile(path) as archive:
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as stream:
                header = _header(stream)
            shape, name = header.shape, member.removesuffix(".npy")
            is_pickled |= header.dtype.hasobject
            if len(shape) > 1 and sorted(shape)[-2] >= _NARROWEST_IMAGE and not header.dtype.hasobject:
                packed = len(shape) if header.is_transposed else len(shape) - 1
                part = on_demand(_read_member, handle, member, header)
                pixels = Pixels(shape, header.dtype, UNKNOWN * len(shape), part, packed)
                images.append(replace(pixels, name=name, is_labels=bool(_LABELS.fullmatch(name))))
    if not images:
        raise _pickled(path) if is_pickled else InvalidInput(f"{path} holds no image. Save points as .csv.")
    timing = frames_in_names([each.name for each in images])
    if len(images) > 1 and timing and {each.shape for each in images} == {images[0].shape[:2]}:
        movie = stacked(images[0], [images[place].part for place in np.argsort(timing.frames)], "T")
        return [replace(movie, numbers=tuple(sorted(timing.frames.tolist())))]
    return images


@contextmanager
def _members(path: str) -> Iterator[Any]:
    """Yield the call that opens a member. It stays open, since unpacking can only go on from where it is."""
    with zipfile.ZipFile(path) as archive, ExitStack() as streams:
        yield cache(lambda name: streams.enter_context(archive.open(name)))


def _read_member(handle: Handle, member: str, header: _Header, index: Index) -> Image:
    shape, start = header.shape, header.start
    if isinstance(index[0], int) and not header.is_transposed:
        shape, start = shape[1:], start + index[0] * math.prod(shape[1:]) * header.dtype.itemsize
        index = index[1:]
    with handle.use() as stream_of:
        (stream := stream_of(member)).seek(start)
        flat = np.frombuffer(stream.read(math.prod(shape) * header.dtype.itemsize), header.dtype)
        array = flat.reshape(shape, order="F" if header.is_transposed else "C")
    return np.array(array[index], header.dtype.newbyteorder("="))
