"""The pixels of a Zeiss CZI file, read by Zeiss's pylibCZIrw. The tiles of a scene are put together."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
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

# B is the blocks of an experiment. Rotations, illuminations, phases and views count as channels.
_LOOPS = {"T": "T", "B": POSITION, "Z": "Z"} | dict.fromkeys("CRIHV", "C")
_TYPES = {
    "Gray8": "u1",
    "Gray16": "u2",
    "Gray32Float": "f4",
    "Bgr24": "u1",
    "Bgr48": "u2",
    "Bgr96Float": "f4",
}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


class _Scene(NamedTuple):
    number: int | None
    box: tuple[int, int, int, int]
    """x, y, width and height."""
    loops: dict[str, list[int]]
    """The coordinates that it has on each axis. Those of a subset need not start at 0."""
    dtype: np.dtype[Any]


def open_images(path: Path) -> list[Pixels]:
    handle = Handle(czi.open_czi, path)
    with handle.use() as file:
        coordinates, kinds = _survey(file)
        boxes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
        root = ElementTree.fromstring(file.raw_metadata)
        names = {each.get("Index"): each.get("Name") for each in root.iterfind(f"{_DIMENSIONS}//Scene")}
        dtype, is_photo = (
            np.result_type(*(_TYPES[kind] for kind in kinds)),
            any("Bgr" in kind for kind in kinds),
        )
        stated, images = _calibration(root), []
        for number, box in boxes.items():
            loops = {
                axis: sorted(coordinates[number][axis]) for axis in _LOOPS if axis in coordinates[number]
            }
            lengths, times = [len(each) for each in loops.values()], loops.get("T", [0])
            pixels = Pixels(
                (*lengths, box.h, box.w, *[3] * is_photo),
                dtype,
                "".join(_LOOPS[axis] for axis in loops) + "YX" + "C" * is_photo,
                by_plane(partial(_read, handle, _Scene(number, tuple(box), loops, dtype)), lengths),
                numbers=tuple(time - times[0] for time in times) if len(times) > 1 else None,
                name=names.get(str(number)) or "",
                is_photo=is_photo,
                **stated,
            )
            images += each_position(pixels)
    return images


def _survey(file: Any) -> tuple[dict[int | None, dict[str, set[int]]], set[str]]:
    """Return the coordinates that each scene has on each axis, and the types of pixel."""
    coordinates: dict[int | None, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    kinds = set()

    def note(_: int, block: Any) -> bool:
        place = block.coordinate.to_dict()
        for axis, value in place.items():
            coordinates[place.get("S")][axis].add(value)
        kinds.add(block.pixelType.name)
        return True

    file.enumerate_subblocks(note)
    return coordinates, kinds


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


def _read(handle: Handle, scene: _Scene, place: tuple[int, ...]) -> Image:
    where = {axis: values[n] for (axis, values), n in zip(scene.loops.items(), place, strict=True)}
    with handle.use() as file:
        plane = np.array(file.read(scene.box, where, scene.number), scene.dtype)
    return plane[..., 0] if plane.shape[-1] == 1 else plane[..., ::-1]  # colours are stored blue first
