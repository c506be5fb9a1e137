"""Reads an image at displaced pixels, by a cubic B-spline."""

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import parallel_map, slices
from kinlink.matching.pixels.filters import Singles

_PIXELS_A_TASK = 1 << 19
_SIXTH, _ONE = np.float32(1 / 6), np.float32(1)


def warp(coefficients: Singles, steps: Singles, affine: Floats) -> tuple[Singles, Singles]:
    """Return the spline at ``affine`` of each pixel plus its step, and 1 where that is in the image.

    ``steps`` is (d, *shape), and ``affine`` is a matrix of homogeneous coordinates.
    """
    volume = coefficients.reshape(-1, *coefficients.shape[-2:])
    fields = steps.reshape(len(steps), -1, *steps.shape[-2:])
    matrix = np.eye(4)
    matrix[-len(affine) :, -len(affine) :] = affine
    values, inside = np.zeros((2, *fields.shape[1:]), np.float32)
    parts = slices(values.size // values.shape[2], max(1, _PIXELS_A_TASK // values.shape[2]))
    parallel_map(lambda part: _warp(volume, fields, matrix, values, inside, part.start, part.stop), parts)
    return values.reshape(steps.shape[1:]), inside.reshape(steps.shape[1:])


@lean_kernel
def _warp(
    volume: Singles, steps: Singles, matrix: Floats, values: Singles, inside: Singles, start: int, stop: int
) -> None:
    depth, height, width = volume.shape
    zz, zy, zx, z0 = matrix[0, 0], matrix[0, 1], matrix[0, 2], matrix[0, 3]
    yz, yy, yx, y0 = matrix[1, 0], matrix[1, 1], matrix[1, 2], matrix[1, 3]
    xz, xy, xx, x0 = matrix[2, 0], matrix[2, 1], matrix[2, 2], matrix[2, 3]
    for row in range(start, stop):
        plane, line = divmod(row, values.shape[1])
        for column in range(values.shape[2]):
            k = plane + steps[0, plane, line, column] if len(steps) == 3 else 0.0
            j, i = line + steps[-2, plane, line, column], column + steps[-1, plane, line, column]
            z, y, x = (
                zz * k + zy * j + zx * i + z0,
                yz * k + yy * j + yx * i + y0,
                xz * k + xy * j + xx * i + x0,
            )
            if not (1 <= y < height - 2 and 1 <= x < width - 2 and -0.5 < z < depth - 0.5):
                continue
            top, left = int(y), int(x)
            down, across = _weights(y - top), _weights(x - left)
            if len(steps) == 2:
                total = _in_plane(volume, 0, top, left, down, across)
            else:  # a stack has few planes to spare, so its ends are repeated
                near, total = int(z + 1) - 1, np.float32(0)
                for offset, weight in enumerate(_weights(z - near)):
                    layer = min(max(near + offset - 1, 0), depth - 1)
                    total += weight * _in_plane(volume, layer, top, left, down, across)
            values[plane, line, column], inside[plane, line, column] = total, 1


Weights = tuple[np.float32, np.float32, np.float32, np.float32]


@lean_kernel
def _weights(fraction: float) -> Weights:
    t = np.float32(fraction)
    first, last = (_ONE - t) * (_ONE - t) * (_ONE - t) * _SIXTH, t * t * t * _SIXTH
    second = np.float32(2 / 3) - t * t + np.float32(3) * last
    return first, second, _ONE - first - second - last, last


@lean_kernel
def _in_plane(volume: Singles, z: int, y: int, x: int, down: Weights, across: Weights) -> np.float32:
    total = np.float32(0)
    for j in range(4):
        line = np.float32(0)
        for i in range(4):  # unsigned indices spare the test for a negative one
            line += across[i] * volume[np.uint64(z), np.uint64(y + j - 1), np.uint64(x + i - 1)]
        total += down[j] * line
    return total
