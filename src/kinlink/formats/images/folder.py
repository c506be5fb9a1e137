"""Many image files, in a folder or a list, as movies whose first axes run over the files."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kinlink.core.errors import InvalidInput
from kinlink.formats.file_series import frames_in_names
from kinlink.formats.images.file_names import fields_in_names, in_natural_order
from kinlink.formats.images.pixels import UNKNOWN, Image, Index, Pixels, on_demand, stacked
from kinlink.formats.images.readers import CELLPOSE_MASKS, IMAGE_FORMATS, image_format_of, open_file
from kinlink.formats.tables.column_names import listed

_PREVIEWS_AN_IMAGE = 3  # a format that is earlier in the table wins, unless it is so much rarer
_MASKS = re.compile(r"_masks\.\w+$", re.IGNORECASE)
_BY_PRODUCTS = re.compile(
    r"_(cp_)?(masks|flows|dp|cellprob|outlines|output)(_\w+)?\.\w+$|_seg\.npy$", re.IGNORECASE
)


def images_in(folder: Path) -> list[Path]:
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [path for path in visible if image_format_of(path)]


def open_folder(folder: Path, labels: bool | None) -> list[Pixels]:
    """Return the movies in a folder, or else those in its folders."""
    if image_format_of(folder):
        return open_file(folder)
    paths = images_in(folder) or [
        path for inner in sorted(folder.iterdir()) if inner.is_dir() for path in images_in(inner)
    ]
    if not paths:
        raise InvalidInput(f"{folder} holds no images. Give one file a frame, such as t0.tif, t1.tif.")
    return [replace(each, files=(folder, *each.files)) for each in open_files(paths, labels)]


def open_files(paths: Sequence[Path], labels: bool | None, in_given_order: bool = False) -> list[Pixels]:
    """Return the movies that files make up. Of each numbered series, only the first file is opened.

    ``in_given_order`` allows names that hold no order, as in a list that the user wrote.
    """
    paths = [each for path in paths for each in (_contents(path) if path.is_dir() else [path])]
    wanted, notes = _wanted(paths, labels) if paths else ([], [])
    paths, notes = (paths, []) if in_given_order and len(wanted) == 1 else (wanted, notes)
    if not paths:
        raise InvalidInput("The folders hold no images. Give one file a frame, such as t0.tif, t1.tif.")
    paths, first = _one_of_each_set(paths)
    if len(paths) == 1:
        images = first
    elif all("T" in each.axes and each.shape[each.axes.index("T")] > 1 for each in first):
        names = _short_names(paths)
        images = [_within(names[path], each) for path in _sorted(paths) for each in open_file(path)]
    else:
        images = [
            _within(name, each)
            for name, files in _positions(paths).items()
            for each in _series(files, in_given_order)
        ]
    return [replace(each, notes=(*each.notes, *notes)) for each in images]


def _contents(folder: Path) -> list[Path]:
    return [folder] if image_format_of(folder) else images_in(folder)


def _wanted(paths: Sequence[Path], labels: bool | None) -> tuple[list[Path], list[str]]:
    """Choose between Cellpose's masks and the images beside them, and leave out previews and the like."""
    paths = [path for path in paths if image_format_of(path)] or list(paths)
    masks = [path for path in paths if (_MASKS if labels else CELLPOSE_MASKS).search(path.name)]
    pickled = [path for path in paths if path.name.endswith("_seg.npy")]
    if labels and pickled and not masks:
        return pickled, []  # to be refused, with the remedy
    is_segmented = bool(pickled) or any(_MASKS.search(path.name) for path in paths)
    others = [path for path in paths if not (is_segmented and _BY_PRODUCTS.search(path.name))]
    chosen = (others or masks if labels is False else masks or others) or paths
    counts = Counter(map(image_format_of, chosen))
    kind = next(
        (each for each in IMAGE_FORMATS if _PREVIEWS_AN_IMAGE * counts[each] >= max(counts.values())), None
    )
    chosen = [path for path in chosen if image_format_of(path) == kind]
    left = sorted({path.name for path in paths} - {path.name for path in chosen})
    return chosen, [f"left out: {listed(left, 3)}"] if left else []


def _one_of_each_set(paths: list[Path]) -> tuple[list[Path], list[Pixels]]:
    """Any file of an OME or Micro-Manager set opens it all. Return such files, and the first's images."""
    first = open_file(paths[0])
    if len(_files(first)) == 1:
        return paths, first
    leaders, covered = paths[:1], _files(first)
    for path in paths:
        if path.resolve() not in covered:
            files = _files(open_file(path))
            leaders += [path] * files.isdisjoint(covered)
            covered |= files
    return leaders, first


def _files(images: list[Pixels]) -> set[Path]:
    return {file.resolve() for file in {file for each in images for file in each.files}}


def _sorted(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: in_natural_order(str(path)))


def _short_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Return each path from the folder that all share, without its ending."""
    root = os.path.commonpath([path.absolute().parent for path in paths])
    return {
        path: path.absolute().relative_to(root).with_suffix("").as_posix().removesuffix(".ome")
        for path in paths
    }


def _within(name: str, pixels: Pixels) -> Pixels:
    return replace(pixels, name=f"{name} {pixels.name}".strip())


def _positions(paths: list[Path]) -> dict[str, list[Path]]:
    """Group files by the well or position in their names, and by their folder if each has several."""
    names = _short_names(paths)
    places = [name.rpartition("/")[0] for name in names.values()]
    are_frames = len(set(places)) == len(paths) or all(
        re.fullmatch(r"(?i)t[a-z_]*\d+", each) for each in places
    )
    texts = list(names.values()) if are_frames else [name.rpartition("/")[2] for name in names.values()]
    fields = fields_in_names(texts, "P")[0]
    if not are_frames and len(set(zip(places, fields, strict=True))) == len(set(places)):
        fields = [""] * len(paths)  # the folders say it all
    groups: dict[str, list[Path]] = {}
    for path, place, field in zip(names, places, fields, strict=True):
        groups.setdefault(field if are_frames else f"{place} {field}".strip(), []).append(path)
    return {name: groups[name] for name in sorted(groups, key=in_natural_order)}


def _series(paths: list[Path], in_given_order: bool) -> list[Pixels]:
    """Return the images of one position, with an axis for each of time, depth and channel that is named."""
    if len(paths) == 1:
        return open_file(paths[0])
    names = list(_short_names(paths).values())
    channels, rest = fields_in_names(names, "C")
    planes, rest = fields_in_names(rest, "Z")
    times = list(dict.fromkeys(rest))
    if (timing := frames_in_names(times)) is None and not in_given_order:
        raise InvalidInput(
            f"The files {listed([path.name for path in paths[:: max(1, len(paths) // 3)]], 4)} are not one "
            "numbered series. Give the files of one movie and channel as a pattern, such as 'gfp_*.tif'."
        )
    frames = dict(zip(times, range(len(times)) if timing is None else timing.frames.tolist(), strict=True))
    numbers = sorted(frames.values())
    grid = {(frames[t], z, c): path for t, z, c, path in zip(rest, planes, channels, paths, strict=True)}
    depths, colours = (sorted(set(each), key=in_natural_order) for each in (planes, channels))
    if len(grid) != len(numbers) * len(depths) * len(colours):
        raise InvalidInput(
            f"The files beside {paths[0]} lack some planes or channels of some frames. Move the incomplete "
            "frames away, or give one channel as a pattern, such as '*_c1.tif'."
        )
    ordered = [grid[t, z, c] for t in numbers for z in depths for c in colours]
    images = []
    for number, first in enumerate(open_file(ordered[0])):
        parts = [on_demand(_read, path.absolute(), number, first.shape) for path in ordered]
        image = first
        for axis, count in (("C", len(colours)), ("Z", len(depths)), (UNKNOWN, len(numbers))):
            if count > 1:
                stacks = [stacked(image, parts[n : n + count], axis) for n in range(0, len(parts), count)]
                image, parts = stacks[0], [each.part for each in stacks]
        interval = (timing and timing.interval) or _recorded_interval(ordered[0])
        images.append(
            replace(
                image,
                files=tuple(ordered),
                numbers=tuple(numbers) if len(numbers) > 1 else None,
                channels=tuple(colours) if len(colours) > 1 else first.channels,
                notes=(f"{len(ordered):,} files, from {ordered[0].name} to {ordered[-1].name}", *first.notes),
                interval=interval or first.interval,
                interval_note=None if interval else first.interval_note,
            )
        )
    return images


def _recorded_interval(path: Path) -> float | None:
    from kinlink.formats.images.micro_manager import interval_beside

    return interval_beside(path)


def _read(path: Path, number: int, shape: tuple[int, ...], index: Index) -> Image:
    images = open_file(path)
    if number >= len(images):
        raise InvalidInput(f"{path} holds fewer images than the first file. Move it away.")
    pixels = images[number]
    if pixels.shape != shape:
        raise InvalidInput(f"{path} has shape {pixels.shape}, unlike the first file's {shape}. Move it away.")
    return pixels.part(index)()
