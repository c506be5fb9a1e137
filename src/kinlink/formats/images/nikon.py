"""The pixels of a Nikon ND2 file, read by the nd2 package."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from kinlink.formats.images.handles import Handle
from kinlink.formats.images.pixels import (
    POSITION,
    UNKNOWN,
    Image,
    Pixels,
    by_plane,
    each_position,
    in_micrometres,
    in_seconds,
    usual_interval,
)

_AXES = {"T": "T", "Z": "Z", "C": "C", "S": "C", "Y": "Y", "X": "X", "P": POSITION}
_WITHIN_A_PLANE = "CYXS"
_FRAMES_TO_TIME = 25


def open_images(path: Path) -> list[Pixels]:
    handle = Handle(nd2.ND2File, path)
    with handle.use() as file:
        sizes = dict(file.sizes)
        loops = {axis: length for axis, length in sizes.items() if axis not in _WITHIN_A_PLANE}
        if list(loops)[:1] == ["T"]:  # an acquisition that was stopped still states its planned length
            planes_a_frame = math.prod(loops.values()) // loops["T"]
            sizes["T"] = loops["T"] = min(loops["T"], max(1, file.attributes.sequenceCount // planes_a_frame))
        volume = {} if file.is_legacy else file.metadata.channels[0].volume
        is_calibrated = getattr(volume, "axesCalibrated", (False,) * 3)
        stated = zip("XYZ", file.voxel_size(), is_calibrated, strict=True)
        pixels = Pixels(
            tuple(sizes.values()),
            file.dtype,
            "".join(_AXES.get(axis, UNKNOWN) for axis in sizes),
            by_plane(partial(_read, handle, tuple(loops.values())), list(loops.values())),
            voxel={
                axis: size for axis, raw, known in stated if known and (size := in_micrometres(raw, "um"))
            },
            interval=_interval(file, loops),
            channels=() if file.is_legacy else tuple(each.channel.name for each in file.metadata.channels),
            is_photo="S" in sizes,
        )
        points = [
            point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points
        ]
        return each_position(pixels, [point.name for point in points if point.name])


def _interval(file: Any, loops: dict[str, int]) -> float | None:
    """Each plane has its time. The planned period, which is 0 for no delay, is all that old files have."""
    if "T" not in loops:
        return None
    if file.is_legacy:
        periods = (loop.parameters.periodMs for loop in file.experiment if loop.type == "TimeLoop")
        return in_seconds(next(periods, None), "ms")
    starts = {}
    for frame in range(min(loops["T"], _FRAMES_TO_TIME)):
        plane = np.ravel_multi_index([frame * (axis == "T") for axis in loops], list(loops.values()))
        starts[frame] = file.frame_metadata(int(plane)).channels[0].time.relativeTimeMs / 1000
    return usual_interval(starts)


def _read(handle: Handle, loops: tuple[int, ...], place: tuple[int, ...]) -> Image:
    with handle.use() as file:
        # A copy, since the package gives a view of its mapped file.
        return np.array(file.read_frame(np.ravel_multi_index(place, loops) if loops else 0))
