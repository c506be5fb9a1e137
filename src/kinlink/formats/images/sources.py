"""Tells images from tables, and finds the images that a path, a pattern, a list or an array holds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from kinlink.core.errors import InvalidInput
from kinlink.formats.file_series import files_of
from kinlink.formats.files import format_of
from kinlink.formats.images.folder import images_in, open_files, open_folder
from kinlink.formats.images.pixels import Pixels, in_memory, stacked
from kinlink.formats.images.readers import CELLPOSE_MASKS, UNREAD_ENDINGS, image_format_of, open_file
from kinlink.formats.tables.column_names import listed

_WIDEST_TABLE = 15


def is_image(source: Any) -> bool:
    """Tell images from tables, lists of points and saved tracks, without reading any pixels.

    >>> import numpy as np
    >>> is_image("movie.ome.tif"), is_image("spots.csv"), is_image(np.zeros((5, 64, 64)))
    (True, False, True)
    """
    if (paths := files_of(source)) is not None:
        return _are_images(paths)
    if isinstance(source, str | PathLike):
        return _is_image_path(Path(source).expanduser())
    if isinstance(source, list | tuple):
        return len(source) > 0 and _is_array(source[0]) and is_image(source[0])
    if not _is_array(source) or len(shape := source.shape) < 2:
        return False
    return bool(min(shape) > _WIDEST_TABLE if len(shape) == 2 else len(shape) > 3 or shape[-1] > 3)


def name_of(source: Any) -> str:
    """Return what messages call the source."""
    if isinstance(source, str | PathLike):
        return str(source)
    if paths := files_of(source):
        return str(paths[0]) if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1:,} more"
    return "The array"


def paths_of(source: Any) -> tuple[str, ...]:
    """Return the file or folder of a source, or the files of a list or a pattern. An array has none."""
    paths = files_of(source) or ([Path(source).expanduser()] if isinstance(source, str | PathLike) else [])
    return tuple(str(path.absolute()) for path in paths)


def images_of(source: Any, labels: bool | None) -> list[Pixels]:
    """Return each image under a name of its own.

    Where there are both raw images and segmentations, the latter are returned unless ``labels`` is false.
    """
    images = _open(source, labels)
    images = [each for each in images if each.is_labels == (labels is not False)] or images
    uses = Counter(each.name for each in images)
    return [
        each if each.name and uses[each.name] == 1 else replace(each, name=f"{each.name} {number}".strip())
        for number, each in enumerate(images)
    ]


def _is_image_path(path: Path) -> bool:
    if not path.is_dir():
        if path.suffix.lower() == ".npy":  # mostly a table
            return path.name.lower().endswith("_seg.npy")
        return image_format_of(path) is not None or path.name.lower().endswith(UNREAD_ENDINGS)
    if image_format_of(path):
        return not (path / "nodes").exists()
    return format_of(path) is None and _are_images(sorted(path.iterdir()))


def _are_images(paths: Sequence[Path]) -> bool:
    """Microscopes and segmenters leave tables beside their images, and trackers pictures beside tables."""
    files = [path for path in paths if not path.is_dir() and not path.name.startswith(".")]
    if any(CELLPOSE_MASKS.search(path.name) for path in files):
        return True
    images = Counter(map(_is_image_path, files))[True]
    tables = sum(format_of(path) is not None and not _is_image_path(path) for path in files)
    if images or tables > 1:
        records = sum(path.name.lower().endswith(("metadata.txt", "comments.txt")) for path in files)
        return images > tables - records
    return any(image_format_of(path) or images_in(path) for path in paths if path.is_dir())


def _is_array(source: Any) -> bool:
    return hasattr(source, "shape") and hasattr(source, "dtype")


def _open(source: Any, labels: bool | None) -> list[Pixels]:
    if _is_array(source):
        return [in_memory(source)]
    if isinstance(source, list | tuple) and source and all(map(_is_array, source)):
        if len(shapes := {tuple(array.shape) for array in source}) > 1:
            raise InvalidInput(
                f"The frames have the shapes {listed(sorted(shapes), 4)}. Give all the same one."
            )
        return [stacked(in_memory(source[0]), [in_memory(array).part for array in source], "T")]
    if (paths := files_of(source)) is not None:
        return open_files(paths, labels, in_given_order=not isinstance(source, str | PathLike))
    if not isinstance(source, str | PathLike):
        raise InvalidInput(
            f"A {type(source).__name__} is no image. Give a path, an array or a list of arrays."
        )
    path = Path(source).expanduser()
    return open_folder(path, labels) if path.is_dir() else open_file(path)
