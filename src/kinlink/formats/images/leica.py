"""The pixels of a Leica LIF file, read by liffile. It is a project, with any number of images."""

from functools import partial
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from kinlink.formats.images.handles import Handle
from kinlink.formats.images.pixels import (
    POSITION,
    Image,
    Pixels,
    by_plane,
    each_position,
    in_micrometres,
    in_seconds,
)

# M is the tiles and marked positions. Any other axis, such as wavelength, is chosen from as a channel is.
_AXES = {"T": "T", "Z": "Z", "Y": "Y", "X": "X", "M": POSITION}


def open_images(path: Path) -> list[Pixels]:
    handle = Handle(liffile.LifFile, path)
    with handle.use() as file:
        images = [
            _pixels(handle, number, image) for number, image in enumerate(file.images) if not image.is_flim
        ]
        if not images:
            raise ValueError("it holds no image")
    return [each for image in images for each in each_position(image)]


def _pixels(handle: Handle, number: int, image: Any) -> Pixels:
    axes = tuple(image.sizes)
    outer = axes[: -3 if axes[-1] == "S" else -2]
    coordinates = {axis: values for axis, values in image.coords.items() if axis in _AXES and len(values) > 1}
    steps = {axis: abs(float(values[1] - values[0])) for axis, values in coordinates.items()}
    return Pixels(
        image.shape,
        image.dtype,
        "".join(_AXES.get(axis, "C") for axis in axes),
        by_plane(partial(_read, handle, number, outer), image.shape[: len(outer)]),
        voxel={axis: size for axis in "ZYX" if (size := in_micrometres(steps.get(axis), "m"))},
        interval=in_seconds(steps.get("T"), "s"),
        name=image.path,
        is_photo=axes[-1] == "S",
    )


def _read(handle: Handle, number: int, outer: tuple[str, ...], place: tuple[int, ...]) -> Image:
    with handle.use() as file:
        return np.asarray(file.images[number].frame(**dict(zip(outer, place, strict=True))))
