"""A folder of numbered TIFF files, as one image whose first axis runs over the files."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from kinlink.core.errors import InvalidInput
from kinlink.formats.images.pixels import Image, Index, Pixels, stacked
from kinlink.formats.tables.column_names import listed

TIFF_ENDINGS = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk")

_NUMBER = re.compile(r"\d+")


def tiffs_in(folder: Path) -> list[Path]:
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in visible if path.name.lower().endswith(TIFF_ENDINGS)]


def open_folder(folder: Path, series: int | None = None) -> Pixels:
    """Only the first file is opened here. A number that is skipped is a frame without points."""
    from kinlink.formats.images.tiff import open_tiff

    if not (paths := tiffs_in(folder)):
        raise InvalidInput(f"{folder} holds no TIFF files. Give one file a frame, such as t0.tif, t1.tif.")
    first = open_tiff(paths[0], series)
    if len(first.files) >= len(paths):  # a lone file, or an OME set, whose first file describes all
        return first
    numbers, files = zip(*sorted(zip(_numbers(paths), map(Path.absolute, paths), strict=True)), strict=True)
    shape = first.shape
    pixels = stacked(
        first, len(files), lambda place, index: partial(_read, files[place], series, shape, index)
    )
    note = f"{len(files):,} files, from {files[0].name} to {files[-1].name}"
    return replace(pixels, files=(folder, *files), numbers=numbers, notes=(note,))


def _numbers(paths: list[Path]) -> list[int]:
    """Return the one number in which the names differ."""
    kinds = {_NUMBER.sub("0", path.stem.lower()): path.name for path in paths}
    if len(kinds) == 1:
        places = zip(*([int(number) for number in _NUMBER.findall(path.stem)] for path in paths), strict=True)
        varying = [place for place in places if len(set(place)) > 1]
        if len(varying) == 1 and len(set(varying[0])) == len(paths):
            return list(varying[0])
    examples = list(kinds.values()) if len(kinds) > 1 else [path.name for path in paths]
    raise InvalidInput(
        f"The files {listed(examples, 4)} are not one numbered series. Keep the frames of each movie and "
        "channel in a folder of their own, with names that differ in just one number."
    )


def _read(path: Path, series: int | None, shape: tuple[int, ...], index: Index) -> Image:
    from kinlink.formats.images.tiff import open_tiff

    pixels = open_tiff(path, series)
    if pixels.shape != shape:
        raise InvalidInput(f"{path} has shape {pixels.shape}, unlike the first file's {shape}. Move it away.")
    return pixels.part(index)()
