"""Binning, erosion and distances on (z, y, x) images, for the short reaches that a binned nucleus needs.

At such reaches, plain vector loops are several times faster than SciPy's general filters.
"""

import math

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.core.parallel import checkpoint
from kinlink.detection.spots.filters import Volume
from kinlink.formats.images.pixels import Image


def binned(image: Image, factors: Ints) -> Volume:
    """Return the means of blocks of ``factors`` voxels. What is left over at the far borders is dropped."""
    for axis, factor in enumerate(factors.tolist()):
        if factor > 1:
            lines = image.swapaxes(0, axis)
            end = len(lines) // factor * factor
            total = lines[:end:factor].astype(np.float32)
            for start in range(1, factor):
                total += lines[start:end:factor]
            image = total.swapaxes(0, axis)
    return np.ascontiguousarray(image * np.float32(1 / factors.prod()), np.float32)


def enlarged(image: Volume, factors: Ints, shape: tuple[int, ...]) -> Volume:
    """Undo :func:`binned` by linear interpolation."""
    for axis in np.flatnonzero(factors > 1)[::-1]:
        places = ((np.arange(shape[axis]) + 0.5) / factors[axis] - 0.5).clip(0, image.shape[axis] - 1)
        below = places.astype(np.int64)
        steps = np.diff(image, axis=axis, append=image.take([-1], axis)).take(below, axis)
        steps *= (places - below).astype(np.float32).reshape(-1, *(1,) * (2 - axis))
        image = np.add(steps, image.take(below, axis), out=steps)
    return image


def eroded(image: Volume, reach: Floats) -> Volume:
    """Return the least value within ``reach`` voxels along each axis."""
    for axis, steps in enumerate(np.rint(reach).astype(int).tolist()):
        image = _erode_along(image, axis, np.zeros(steps))
    return image


def dilated(image: Volume, reach: Floats) -> Volume:
    return -eroded(-image, reach)


def depths(inside: Bools, radii: Floats, most: float) -> Volume:
    """Return the distance to the nearest voxel outside, in ``radii``, up to ``most``."""
    squared = inside * np.float32(most**2)
    for axis, radius in enumerate(radii.tolist()):
        squared = _erode_along(squared, axis, (np.arange(1, int(most * radius) + 1) / max(radius, 1e-9)) ** 2)
    return np.asarray(np.sqrt(squared))


def _erode_along(image: Volume, axis: int, costs: Floats) -> Volume:
    if len(costs := costs[: image.shape[axis] - 1]) == 0:
        return image
    checkpoint()
    lines = np.ascontiguousarray(image).reshape(math.prod(image.shape[:axis]), -1)
    return _erode(lines, math.prod(image.shape[axis + 1 :]), costs.astype(np.float32)).reshape(image.shape)


@kernel
def _erode(lines: Volume, stride: int, costs: Volume) -> Volume:
    """Lower each value to that of one k strides away in its line, plus the k-th cost."""
    result, length, piece = np.empty_like(lines), lines.shape[1], 4096  # a piece stays in the cache
    for line in range(len(lines)):
        for start in range(0, length, piece):
            stop = min(start + piece, length)
            out, source = result[line, start:stop], lines[line, start:stop]
            for i in range(len(out)):
                out[i] = source[i]
            for k in range(2 * len(costs)):
                shift, cost = (k // 2 + 1) * stride * (1 - k % 2 * 2), costs[k // 2]
                first, last = max(start, -shift), min(stop, length - shift)
                if first < last:
                    out, source = result[line, first:last], lines[line, first + shift : last + shift]
                    for i in range(len(out)):
                        value = source[i] + cost
                        out[i] = value if value < out[i] else out[i]
    return result
