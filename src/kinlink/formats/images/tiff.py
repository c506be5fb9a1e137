"""The pixels of a TIFF file: plain, ImageJ, OME, or any other kind that tifffile knows."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.extras import needs_extra
from kinlink.formats.images.pixels import (
    UNKNOWN,
    Image,
    Index,
    Pixels,
    Reader,
    mapped,
    reading_image,
    stacked,
)
from kinlink.formats.images.tiff_metadata import calibration
from kinlink.formats.reading import spelled

_AXES = {"T": "T", "Z": "Z", "Y": "Y", "X": "X", "C": "C", "S": "C"}  # S: the samples of a colour pixel


class _Page(NamedTuple):
    """Where a page's data lies, so that reading it needs no walk through the pages before it."""

    path: Path
    layout: int
    """The place in the file of the directory that tells how the data is coded."""
    offsets: tuple[int, ...]
    counts: tuple[int, ...]


def open_tiff(path: Path, series: int | None = None) -> Pixels:
    """Return the file's only image, or the one numbered ``series``. A file that is cut short is refused."""
    with reading_image(path), _refusing_damage(), tifffile.TiffFile(path) as file:
        every = file.series
        if not every:
            raise ValueError("it holds no image")
        if series is None and _written_frame_by_frame(every):
            parts = [_pixels(each, path) for each in every]
            pixels = stacked(parts[0], len(parts), lambda place, index: parts[place].part(index))
        elif len(every) > 1 if series is None else series >= len(every):
            shapes = ", ".join(f"{number}: {each.shape}" for number, each in enumerate(every[:6]))
            raise InvalidOption(
                f"{path} holds {len(every)} images ({shapes}). Choose with {spelled('series')}."
            )
        else:
            pixels = _pixels(every[series or 0], path)
        return replace(pixels, **calibration(file, series or 0))


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """tifffile logs a broken chain of pages and goes on with those before it, which would shorten a movie."""
    thread, errors = threading.get_ident(), []

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR and "TiffTag" not in str(record.msg):
            errors.append(record)
        return record.thread != thread

    tifffile.logger().addFilter(note)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(note)
    if errors:
        raise ValueError("it is cut short or damaged")


def _written_frame_by_frame(every: Sequence[tifffile.TiffPageSeries]) -> bool:
    """Each call of tifffile's ``write`` makes a series of its own."""
    return len(every) > 1 and {(each.kind, each.shape) for each in every} == {("shaped", every[0].shape)}


def _pixels(series: tifffile.TiffPageSeries, path: Path) -> Pixels:
    shape, path = tuple(series.shape), path.absolute()
    axes = "".join(_AXES.get(letter, UNKNOWN) for letter in series.axes)
    file = series.keyframe.parent
    if series.kind == "shaped" and "axes" not in (file.shaped_metadata or ({},))[0]:
        axes = UNKNOWN * len(shape)  # a bare array, whose axes tifffile only guesses
    if not series.is_multifile and (start := series.dataoffset) is not None:
        if start + series.nbytes > path.stat().st_size:
            raise ValueError("it is cut short")
        dtype = series.dtype.newbyteorder(file.byteorder)
        whole = partial(mapped, path, dtype, start, shape)
        return Pixels(shape, series.dtype, axes, lambda index: partial(whole, index), files=(path,))

    if series.keyframe.compression not in tifffile.TIFF.DECOMPRESSORS:
        with needs_extra("tiff-codecs"):
            import imagecodecs  # noqa: F401
    pages = _locate(series, path)
    outer = next(n for n in range(len(shape) + 1) if math.prod(shape[n:]) == series.keyframe.size)
    numbers = np.arange(len(pages)).reshape(shape[:outer])

    def part(index: Index) -> Reader:
        chosen = numbers[index[:outer]]
        return partial(_read, [pages[n] for n in chosen.flat], chosen.shape, shape[outer:], index[outer:])

    files = tuple(dict.fromkeys(page.path for page in pages))
    return Pixels(shape, series.dtype, axes, part, len(shape) - outer, files=files)


def _locate(series: tifffile.TiffPageSeries, path: Path) -> list[_Page]:
    pages = []
    files: dict[Any, Path] = {}
    for page in series:
        if page is None or page.keyframe is None:
            raise InvalidInput(
                f"{path} lists planes that are missing. Keep all files of an OME set together, under their "
                "first names, or export it again."
            )
        handle = page.parent.filehandle
        ends = (sum(each) for each in zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > handle.size:
            raise ValueError("it is cut short")
        if handle not in files:
            files[handle] = Path(handle.path)
        pages.append(_Page(files[handle], page.keyframe.offset, page.dataoffsets, page.databytecounts))
    return pages


def _read(pages: list[_Page], outer: tuple[int, ...], inner: tuple[int, ...], index: Index) -> Image:
    planes = []
    for (path, place), group in groupby(pages, lambda page: page[:2]):
        with reading_image(path), tifffile.TiffFile(path) as file:
            layout = file.pages.first
            if layout.offset != place:
                file.filehandle.seek(place)
                layout = tifffile.TiffPage(file, 0)
            for page in group:
                data = tifffile.TiffFrame(
                    file, 0, keyframe=layout, dataoffsets=page.offsets, databytecounts=page.counts
                )
                planes.append(data.asarray(maxworkers=1).reshape(inner)[index])
    return np.stack(planes).reshape(outer + planes[0].shape)
