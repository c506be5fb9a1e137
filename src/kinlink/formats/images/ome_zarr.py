"""The pixels of an OME-Zarr image (versions 0.3 to 0.5) at full resolution, or of a bare Zarr array."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.errors import InvalidInput
from kinlink.core.extras import needs_extra
from kinlink.formats.images.pixels import (
    UNKNOWN,
    Image,
    Index,
    Pixels,
    in_micrometres,
    in_seconds,
    on_demand,
)
from kinlink.formats.limits import parsing

_KINDS = {"time": "T", "channel": "C"}


def open_images(path: Path) -> list[Pixels]:
    """Return the image of a group and its segmentations, or those of each series or well in it."""
    with needs_extra("zarr"):
        import zarr

    with parsing(path, "an image"):
        node = zarr.open(path, mode="r")
        if isinstance(node, zarr.Array):
            return [_pixels(path, node)]
        attributes = _attributes(node)
        if members := _members(attributes, node):
            return [image for member in members for image in _within(path, member, len(members) > 1)]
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
        image = replace(pixels, files=(path,), channels=channels, **_calibration(pyramid, len(pixels.shape)))
        names = _attributes(node["labels"]).get("labels", ()) if "labels" in node else ()
        masks = [each for name in names for each in _within(path / "labels", name, len(names) > 1)]
        return [image, *(replace(each, is_labels=True) for each in masks)]


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _members(attributes: dict[str, Any], group: Any) -> list[str]:
    """Return the paths of a plate's wells, of a well's fields of view, or of a converted file's series."""
    for kind, members in (("plate", "wells"), ("well", "images")):
        if kind in attributes:
            return [each["path"] for each in attributes[kind][members]]
    if "bioformats2raw.layout" in attributes:
        return sorted((name for name in group if name.isdigit()), key=int)
    return []


def _within(folder: Path, member: str, is_one_of_several: bool) -> list[Pixels]:
    prefix = member.replace("/", "") if is_one_of_several else ""
    return [replace(each, name=f"{prefix} {each.name}".strip()) for each in open_images(folder / member)]


def _pixels(path: Path, array: Any) -> Pixels:
    part = on_demand(_read, path.absolute())
    return Pixels(array.shape, array.dtype, UNKNOWN * array.ndim, part, files=(path,))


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

    with parsing(path, "an image"):
        return np.asarray(zarr.open_array(path, mode="r")[index])
