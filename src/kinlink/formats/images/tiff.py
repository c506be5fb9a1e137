"""The pixels of a TIFF file: plain, ImageJ, OME, Micro-Manager, LSM, or any other that tifffile knows."""

import logging
import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.extras import needs_extra
from kinlink.formats.images import micro_manager
from kinlink.formats.images.pixels import (
    POSITION,
    UNKNOWN,
    Image,
    Index,
    Pixels,
    Reader,
    each_position,
    mapped,
    on_demand,
    stacked,
)
from kinlink.formats.images.tiff_metadata import calibration, companion_name
from kinlink.formats.limits import parsing
from kinlink.formats.reading import spelled

# tifffile's letters. S is the samples of a colour pixel; E, H, A and L are wavelength, lifetime, angle and
# exposure; R, M, P, J and K are positions, tiles, and a plate's columns and rows.
_AXES = (
    dict(zip("TZYX", "TZYX", strict=True)) | dict.fromkeys("CSEHAL", "C") | dict.fromkeys("RMPJK", POSITION)
)
_COUNTED_KINDS = ("shaped", "imagej", "ome")  # which state their number of pages
_BLANK_BYTES = 32  # no compressed page, and no directory, ends in so many zeros
_NO_DAMAGE = re.compile("TiffTag|MMStack is missing")  # an odd tag; an acquisition that was stopped early


class _Page(NamedTuple):
    """Where a page's data lies, so that reading it needs no walk through the pages before it."""

    path: Path
    layout: int
    """The place in the file of the directory that tells how the data is coded."""
    offsets: tuple[int, ...]
    counts: tuple[int, ...]


def open_images(path: Path) -> list[Pixels]:
    """Return the images of a file, or of the set that it belongs to. A damaged file is refused."""
    with parsing(path, "an image"), _refusing_damage(), _opened(path) as file:
        every = [each for each in file.series if each is file.series[0] or not each.keyframe.is_reduced]
        if not every:
            raise ValueError("it holds no image")
        _check_end(file)
        if _written_frame_by_frame(every):
            parts = [_pixels(each, path)[0] for each in every]
            whole = stacked(parts[0], [each.part for each in parts])
            return [replace(whole, **calibration(file, 0))]
        images = []
        for number, series in enumerate(every):
            stated = calibration(file, number)
            images += [replace(each, **stated) for each in _pixels(series, path)]
        if missing := companion_name(file):
            unsure = (
                f"{path} is a part of a set whose axes are stated in {missing}, which is missing. Put that "
                f"file beside it, or give {spelled('axes')}."
            )
            return [replace(each, unsure=unsure) for each in images]
        return images


def _opened(path: Path) -> tifffile.TiffFile:
    """Open a file, with the metadata of its OME set if another file holds that."""
    if not path.name.lower().endswith(".ome"):
        file = tifffile.TiffFile(path)
        if not (name := companion_name(file)) or not path.with_name(name).is_file():
            return file
        file.close()
        if not name.lower().endswith(".ome"):
            return tifffile.TiffFile(path.with_name(name))
        path = path.with_name(name)
    root = ElementTree.parse(path).getroot()
    if (first := root.find(".//{*}TiffData/{*}UUID[@FileName]")) is None:
        raise ValueError("it names no TIFF file")
    root.set("UUID", first.text or "")  # by which tifffile knows the file that it has opened
    xml = ElementTree.tostring(root, "unicode")
    return tifffile.TiffFile(path.parent / first.attrib["FileName"], omexml=xml, is_shaped=False)


def _check_end(file: tifffile.TiffFile) -> None:
    """Refuse a file whose copying stopped after its room was set aside: zeros end the chain of pages."""
    handle, first = file.filehandle, file.series[0]
    handle.seek(max(0, handle.size - _BLANK_BYTES))
    if any(handle.read(_BLANK_BYTES)) or first.kind in ("mmstack", "ndtiff", "lsm"):  # these may be padded
        return
    last = file.pages[-1].aspage()
    data_end = max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=True)))
    if last.compression != tifffile.COMPRESSION.NONE:
        handle.seek(data_end - min(_BLANK_BYTES, last.databytecounts[-1]))
        if not any(handle.read(min(_BLANK_BYTES, last.databytecounts[-1]))):
            raise ValueError("its end is overwritten with zeros")
    if first.kind not in _COUNTED_KINDS or _written_frame_by_frame(file.series) or first.ndim < 3:
        tags_end = max(tag.valueoffset + tag.valuebytecount for tag in last.tags)
        if handle.size - max(data_end, tags_end) >= max(2 * _BLANK_BYTES, sum(last.databytecounts) // 2):
            raise ValueError("its end is overwritten with zeros")


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """tifffile logs a broken chain of pages and goes on with those before it, which would shorten a movie."""
    thread, errors = threading.get_ident(), []

    def note(record: logging.LogRecord) -> bool:
        is_damage = record.levelno >= logging.ERROR and not _NO_DAMAGE.search(str(record.msg))
        if record.thread == thread and is_damage:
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
    are_alike = {(each.kind, each.shape) for each in every} == {("shaped", every[0].shape)}
    return len(every) > 1 and are_alike and "T" not in every[0].axes


def _pixels(series: tifffile.TiffPageSeries, path: Path) -> list[Pixels]:
    """Return the image of each stage position of a series."""
    shape, file = tuple(series.shape), series.keyframe.parent
    axes = "".join(_AXES.get(letter, UNKNOWN) for letter in series.axes)
    if series.kind == "shaped" and "axes" not in (file.shaped_metadata or ({},))[0]:
        axes = UNKNOWN * len(shape)  # a bare array, whose axes tifffile only guesses
    is_acquisition = series.kind in ("mmstack", "ndtiff")
    names = micro_manager.position_names(file) if is_acquisition else ()
    if not (series.is_multifile or is_acquisition) and (start := series.dataoffset) is not None:
        home = Path(file.filehandle.path)
        if start + series.nbytes > home.stat().st_size:
            raise ValueError("it is cut short")
        part = on_demand(mapped, home, series.dtype.newbyteorder(file.byteorder), start, shape)
        return each_position(Pixels(shape, series.dtype, axes, part, files=(home,), name=series.name))

    if series.keyframe.compression not in tifffile.TIFF.DECOMPRESSORS:
        with needs_extra("tiff-codecs"):
            import imagecodecs  # noqa: F401
    pages = list(_locate(series))
    outer = next(n for n in range(len(shape) + 1) if math.prod(shape[n:]) == series.keyframe.size)
    numbers = np.arange(len(pages)).reshape(shape[:outer])
    is_there = np.array([page is not None for page in pages]).reshape(numbers.shape)
    notes: tuple[str, ...] = ()
    if is_acquisition and "T" in axes and not is_there.all():
        whole = np.moveaxis(is_there, time := axes.index("T"), 0).reshape(shape[time], -1).all(axis=1)
        if count := int(whole.sum()):
            notes = (f"the acquisition stopped after {count:,} of {shape[time]:,} frames",)
            numbers, is_there = (each.take(range(count), time) for each in (numbers, is_there))
    if not is_there.all():
        raise InvalidInput(
            f"{path} lists planes that are missing. Keep all files of a set together, under their first "
            "names, or export it again."
        )
    part = partial(_part, pages, numbers, shape[outer:])
    files = tuple(dict.fromkeys(page.path for page in pages if page))
    pixels = Pixels(numbers.shape + shape[outer:], series.dtype, axes, part, len(shape) - outer, files=files)
    return each_position(replace(pixels, name=series.name, notes=notes), names)


def _locate(series: tifffile.TiffPageSeries) -> Iterator[_Page | None]:
    files: dict[Any, Path] = {}
    for page in series:
        if page is None or page.keyframe is None:
            yield None
            continue
        handle = page.parent.filehandle
        ends = (sum(each) for each in zip(page.dataoffsets, page.databytecounts, strict=True))
        if not 0 < max(ends) <= handle.size:
            raise ValueError("it is cut short")
        if handle not in files:
            files[handle] = Path(handle.path)
        yield _Page(files[handle], page.keyframe.offset, page.dataoffsets, page.databytecounts)


def _part(pages: list[Any], numbers: Ints, inner: tuple[int, ...], index: Index) -> Reader:
    chosen = numbers[index[: numbers.ndim]]
    return partial(_read, [pages[n] for n in chosen.flat], chosen.shape, inner, index[numbers.ndim :])


def _read(pages: list[_Page], outer: tuple[int, ...], inner: tuple[int, ...], index: Index) -> Image:
    planes = []
    for (path, place), group in groupby(pages, lambda page: page[:2]):
        with parsing(path, "an image"), tifffile.TiffFile(path) as file:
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
