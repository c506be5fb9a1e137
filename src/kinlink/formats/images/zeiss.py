"""The pixels of a Zeiss CZI file, read by Zeiss's pylibCZIrw. The tiles of a scene are put together."""

from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw import czi

from kinlink.formats.images.handles import Handle
from kinlink.formats.images.pixels import (
    PLANNED_NOTE,
    POSITION,
    Image,
    Pixels,
    by_plane,
    each_position,
    in_micrometres,
    in_seconds,
    usual_interval,
)

# B is the blocks of an experiment. Any other axis, such as a view, is chosen from as a channel is.
_AXES = {"T": "T", "Z": "Z", "B": POSITION}
_TYPES = {
    "Gray8": "u1",
    "Gray16": "u2",
    "Gray32Float": "f4",
    "Bgr24": "u1",
    "Bgr48": "u2",
    "Bgr96Float": "f4",
}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def open_images(path: Path) -> list[Pixels]:
    handle = Handle(czi.open_czi, path)
    with handle.use() as file:
        ranges = file.total_bounding_box_no_pyramid
        loops = {axis: stop for axis, (_, stop) in ranges.items() if axis not in "XY" and stop > 1}
        kinds = set(file.pixel_types.values())
        dtype, is_photo = (
            np.result_type(*(_TYPES[kind] for kind in kinds)),
            any("Bgr" in kind for kind in kinds),
        )
        scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        root = ElementTree.fromstring(file.raw_metadata)
        names = {
            int(each.attrib["Index"]): each.get("Name")
            for each in root.iterfind(f"{_DIMENSIONS}//Scene[@Index]")
        }
        images = [
            Pixels(
                (*loops.values(), box.h, box.w, *[3] * is_photo),
                dtype,
                "".join(_AXES.get(axis, "C") for axis in loops) + "YX" + "C" * is_photo,
                by_plane(
                    partial(_read, handle, scene, tuple(box), tuple(loops), dtype), list(loops.values())
                ),
                name=names.get(scene) or "",
                is_photo=is_photo,
                **_calibration(root),
            )
            for scene, box in scenes.items()
        ]
    return [each for image in images for each in each_position(image)]


def _calibration(root: ElementTree.Element) -> dict[str, Any]:
    """Lengths are in metres, whatever unit the file shows them in."""
    sizes = {axis: root.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "ZYX"}
    return {
        "voxel": {
            axis: size for axis, text in sizes.items() if (size := in_micrometres(float(text or 0), "m"))
        },
        "channels": tuple(each.get("Name", "") for each in root.iterfind(f"{_DIMENSIONS}/Channels/Channel")),
    } | _interval(root)


def _interval(root: ElementTree.Element) -> dict[str, Any]:
    offsets = (root.findtext(f"{_DIMENSIONS}/T/Positions/List/Offsets") or "").split()
    increment = float(root.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment") or 0)
    if real := usual_interval(dict(enumerate(map(float, offsets)))) or in_seconds(increment, "s"):
        return {"interval": real}
    for setup in root.iterfind("Metadata/Experiment//TimeSeriesSetup"):
        value, unit = (setup.findtext(f"Interval/TimeSpan/{name}") for name in ("Value", "DefaultUnitFormat"))
        if setup.get("IsActivated") != "false" and (planned := in_seconds(float(value or 0), unit)):
            return {"interval": planned, "interval_note": PLANNED_NOTE}
    return {}


def _read(
    handle: Handle,
    scene: int | None,
    box: tuple[int, ...],
    loops: tuple[str, ...],
    dtype: np.dtype[Any],
    place: tuple[int, ...],
) -> Image:
    with handle.use() as file:
        plane = np.array(file.read(box, dict(zip(loops, place, strict=True)), scene), dtype)
    return plane[..., 0] if plane.shape[-1] == 1 else plane[..., ::-1]  # colours are stored blue first
