"""The local maxima of a filtered image that look like spots."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.detection.filters import Volume, in_tiles

_RIDGE_LEVEL = 0.6  # of a peak's height: what a ridge keeps for three widths to either side


def find_peaks(response: Volume, floors: Floats, widths: Floats) -> tuple[Ints, Floats]:
    """Return the (n, 3) voxels and heights of the maxima that are not on a ridge, highest first.

    ``floors`` divides the image into equal blocks, and gives the height that a peak must pass in each.
    """
    angles = np.arange(8) * np.pi / 8
    directions = np.column_stack((np.sin(angles), np.cos(angles))) * widths[1:]
    lines = np.rint(directions[:, None] * np.array([3, -3, 2, -2, 1, -1])[:, None]).astype(np.int64)
    places = np.concatenate(in_tiles(_peaks, response, floors.astype(np.float32), lines))
    heights = response.ravel()[places].astype(np.float64)
    order = np.argsort(-heights, kind="stable")
    return np.column_stack(np.unravel_index(places[order], response.shape)), heights[order]


@kernel
def _peaks(response: Volume, floors: Volume, lines: Ints, z0: int, z1: int, y0: int, y1: int) -> Ints:
    depth, height, width = response.shape
    blocks = floors.shape[2]
    places = np.empty((z1 - z0) * ((y1 - y0 + 1) // 2) * ((width + 1) // 2), np.int64)  # maxima never touch
    count = 0
    for z in range(z0, z1):
        for y in range(y0, y1):
            row_floors = floors[z * floors.shape[0] // depth, y * floors.shape[1] // height]
            for block in range(blocks):
                start, floor = block * width // blocks, row_floors[block]
                part = response[z, y, start : (block + 1) * width // blocks]
                for offset in range(len(part)):
                    if part[offset] > floor and _is_peak(response, lines, z, y, start + offset):
                        places[count] = (z * height + y) * width + start + offset
                        count += 1
    return places[:count]


@lean_kernel
def _is_peak(response: Volume, lines: Ints, z: int, y: int, x: int) -> bool:
    """Of equal neighbours, the last one is the peak."""
    depth, height, width = response.shape
    value = response[z, y, x]
    if response[z, y, max(x - 1, 0)] > value or response[z, y, min(x + 1, width - 1)] > value:
        return False
    later = False
    for k in range(max(z - 1, 0), min(z + 2, depth)):
        for j in range(max(y - 1, 0), min(y + 2, height)):
            for i in range(max(x - 1, 0), min(x + 2, width)):
                if response[k, j, i] > value or (later and response[k, j, i] == value):
                    return False
                later |= k == z and j == y and i == x
    for line in range(len(lines)):
        level = True
        for step in range(lines.shape[1]):
            j, i = y + lines[line, step, 0], x + lines[line, step, 1]
            if 0 <= j < height and 0 <= i < width and response[z, j, i] < _RIDGE_LEVEL * value:
                level = False
                break
        if level:
            return False
    return True
