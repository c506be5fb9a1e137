"""Opens kinlink's files as layers, and saves a Tracks layer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kinlink.api.saved import load_result
from kinlink.core.errors import MissingColumn
from kinlink.core.tracks import Tracks
from kinlink.formats.files import format_of
from kinlink.formats.sources import read_points
from kinlink.view.napari.layers import (
    LayerData,
    at_scale,
    points_layer,
    shown_by,
    tracks_layer,
    vectors_layer,
)

type Paths = str | list[str]


def reader_for(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    """Return ``None``, as napari asks, for what is not ours: it also offers every folder of images."""
    return _read if all(map(_is_ours, _listed(path))) else None


def save_layer(path: str, data: Any, keywords: dict[str, Any]) -> list[str]:
    at_scale(shown_by(data, keywords).tracks, keywords).save(path)
    return [path]


def _listed(paths: Paths) -> list[Path]:
    return list(map(Path, paths if isinstance(paths, list) else [paths]))


def _is_ours(path: Path) -> bool:
    """An OME-Zarr ends like a GEFF, but has no nodes."""
    return format_of(path) is not None and (path.suffix.lower() != ".zarr" or (path / "nodes").is_dir())


def _read(paths: Paths) -> list[LayerData]:
    return [_layer_of(path) for path in _listed(paths)]


def _layer_of(path: Path) -> LayerData:
    try:
        result = load_result(path)
    except MissingColumn:  # it has no links, so it may be a table that is still to be tracked
        return points_layer(read_points(path))
    return tracks_layer(result) if isinstance(result, Tracks) else vectors_layer(result)
