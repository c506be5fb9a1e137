"""Whole-image passes: tiles for threads, look-ups, and hot pixels.

Every image here is (z, y, x) in single precision. A plane has one z, and a width of 0 along it.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import checkpoint, parallel_map, slices

type Volume = NDArray[np.float32]

_ROWS_A_TILE = 512
_VOXELS_A_TILE = 1 << 20
_PATCH = np.argwhere(np.ones((1, 3, 3))) - (0, 1, 1)
_RINGS = [_PATCH[abs(_PATCH).sum(axis=1) == steps] for steps in range(3)]
_LEAST_SKIRT = 0.07  # of its height, half of what the narrowest spot has beside its top


def in_tiles(work: Callable[..., Any], image: Volume, *arguments: Any) -> list[Any]:
    """Call ``work(image, *arguments, z0, z1, y0, y1)`` on pieces that threads share and Ctrl-C can part."""
    depth, height, width = image.shape
    planes = max(1, _VOXELS_A_TILE // (min(height, _ROWS_A_TILE) * width))
    if image.size <= _VOXELS_A_TILE:  # threads would cost as much as they save
        checkpoint()
        return [work(image, *arguments, 0, depth, 0, height)]
    tiles = list(product(slices(depth, planes), slices(height, _ROWS_A_TILE)))
    return parallel_map(
        lambda t: work(image, *arguments, t[0].start, t[0].stop, t[1].start, t[1].stop), tiles
    )


def values_at(image: NDArray[Any], voxels: Ints) -> NDArray[Any]:
    """Return the image at ``voxels``, whose last axis is z, y, x. Beyond a border it is as on the border."""
    places = np.ravel_multi_index(tuple(voxels.T), image.shape, mode="clip")
    return np.asarray(image.ravel()[places].T)


def medians(values: NDArray[Any]) -> Floats:
    """Return the median along the first axis. For a frame's few spots, NumPy's takes ten times as long."""
    ranked = np.sort(values, axis=0)
    return np.asarray((ranked[(len(values) - 1) // 2] + ranked[len(values) // 2]) / 2)


def cleaned(frame: NDArray[Any], width: float = 0.6) -> Volume:
    """Return a 2D or 3D frame without hot or dead pixels, and with its median in place of NaNs.

    A pixel is hot if it stands out from its eight neighbours twice as far as the top of a spot of ``width``.
    """
    image = np.require(frame, np.float32, ["C", "W", "A", "E"]).reshape(-1, *frame.shape[-2:])
    if frame.dtype.kind == "f" and not (known := np.isfinite(image)).all():
        image = np.where(known, image, np.median(image[known]) if known.any() else np.float32(0))
    result = np.empty_like(image)
    in_tiles(_despeckle, image, result, np.float32(2 * np.exp(0.5 / max(width, 0.4) ** 2)))
    return result


def without_spikes(image: Volume) -> Volume:
    """Level the lesser hot pixels too, unless those beside them are raised, as they are in narrow spots."""
    levelled = cleaned(image, np.inf)
    if len(spikes := np.argwhere(image > levelled)) == 0:
        return image
    tops, sides, corners = (values_at(image, spikes[:, None] + steps).mean(axis=1) for steps in _RINGS)
    return levelled if medians((sides - corners) / (tops - corners)) < _LEAST_SKIRT else image


@lean_kernel
def _despeckle(image: Volume, result: Volume, most: np.float32, z0: int, z1: int, y0: int, y1: int) -> None:
    """Level a pixel that stands out from its eight neighbours by more than ``most`` times their range."""
    _, height, width = image.shape
    for z in range(z0, z1):
        for y in range(y0, y1):
            above, row, below = (
                image[z, abs(y - 1)],
                image[z, y],
                image[z, y + 1 if y + 1 < height else y - 1],
            )
            out = result[z, y]
            for x in range(width - 2):
                out[x + 1] = _levelled(above, row, below, most, x, x + 1, x + 2)
            for x, inner in ((0, 1), (width - 1, width - 2)):
                out[x] = _levelled(above, row, below, most, inner, x, inner)


@lean_kernel
def _levelled(
    above: Volume, row: Volume, below: Volume, most: np.float32, left: int, x: int, right: int
) -> np.float32:
    ring = above[left], above[x], above[right], row[left], row[right], below[left], below[x], below[right]
    low, high, value = min(ring), max(ring), row[x]
    margin = most * (high - low)
    return np.float32(high if value > high + margin else low if value < low - margin else value)
