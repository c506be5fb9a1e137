"""The pixels of an OME-Zarr image (versions 0.3 to 0.5) at full resolution, or of a bare Zarr array."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.extras import needs_extra
from kinlink.formats.images.pixels import (
    UNKNOWN,
    Image,
    Index,
    Pixels,
    in_micrometres,
    in_seconds,
    reading_image,
)
from kinlink.formats.reading import spelled
from kinlink.formats.tables.column_names import listed

_KINDS = {"time": "T", "channel": "C"}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def open_zarr(path: Path, series: int | None = None, labels: bool = False) -> Pixels:
    """Return the image of a group. With ``labels``, return its segmentation if it has one."""
    with needs_extra("zarr"):
        import zarr

    with reading_image(path):
        node = zarr.open(path, mode="r")
        if isinstance(node, zarr.Array):
            return _pixels(path, node)
        attributes = _attributes(node)
        if "bioformats2raw.layout" in attributes:
            return open_zarr(_only(path, [name for name in node if name.isdigit()], series), labels=labels)
        if labels and "labels" in node and (names := _attributes(node["labels"]).get("labels")):
            return open_zarr(_only(path / "labels", names, series))
        if "multiscales" not in attributes:
            raise InvalidInput(
                f"{path} is a Zarr group without an image. Give the folder of one image in it."
            )
        pyramid = attributes["multiscales"][0]
        finest = pyramid["datasets"][0]
        pixels = _pixels(path / finest["path"], node[finest["path"]])
        channels = tuple(
            str(each.get("label", "")) for each in attributes.get("omero", {}).get("channels", ())
        )
        return replace(pixels, files=(path,), channels=channels, **_calibration(pyramid, len(pixels.shape)))


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _only(folder: Path, names: list[str], series: int | None) -> Path:
    names = sorted(names, key=lambda name: (len(name), name))
    if len(names) != 1 if series is None else series >= len(names):
        raise InvalidOption(
            f"{folder} holds {len(names)} images ({listed(names)}). Give the folder of one, or its place "
            f"from 0 as {spelled('series')}."
        )
    return folder / names[series or 0]


def _pixels(path: Path, array: Any) -> Pixels:
    read = partial(_read, path.absolute())
    axes = UNKNOWN * array.ndim
    return Pixels(array.shape, array.dtype, axes, lambda index: partial(read, index), files=(path,))


def _calibration(pyramid: dict[str, Any], ndim: int) -> dict[str, Any]:
    axes: list[Any] = [
        {"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", "tczyx"[-ndim:])
    ]
    scale = np.ones(ndim)
    for owner in (pyramid["datasets"][0], pyramid):
        for step in owner.get("coordinateTransformations", ()):
            scale *= step.get("scale", 1)
    letters, voxel, interval = "", {}, None
    for axis, size in zip(axes, scale.tolist(), strict=True):
        letter = _KINDS.get(axis.get("type"), axis["name"].upper())
        letters += letter if letter in tuple("TCZYX") else UNKNOWN
        if letter == "T":
            interval = in_seconds(size, axis.get("unit"))
        elif length := in_micrometres(size, axis.get("unit")):
            voxel[letter] = length
    return {"axes": letters, "voxel": voxel, "interval": interval}


def _read(path: Path, index: Index) -> Image:
    import zarr

    with reading_image(path):
        return np.asarray(zarr.open_array(path, mode="r")[index])
