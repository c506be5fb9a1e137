"""Reads an image at displaced pixels, by a cubic B-spline."""

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats
from kinlink.core.kernel import fused_kernel
from kinlink.matching.pixels.filters import Singles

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
    length = steps.shape[-1]
    row = np.empty(length), np.zeros((3, length), np.int32), np.empty((3, 4, length), np.float32)
    _warp(volume.ravel(), volume.shape, fields, matrix, *row, values, inside)
    return values.reshape(steps.shape[1:]), inside.reshape(steps.shape[1:])


@fused_kernel
def _warp(
    flat: Singles,
    shape: tuple[int, ...],
    steps: Singles,
    matrix: Floats,
    places: Floats,
    corners: NDArray[np.int32],
    weights: Singles,
    values: Singles,
    inside: Singles,
) -> None:
    """Each row's corners and weights are worked out first, in loops that can be vectorised."""
    ndim, length = len(steps), values.shape[2]
    width, area = np.uint64(shape[2]), np.uint64(shape[1] * shape[2])
    for row in range(values.size // length):
        plane, line = divmod(row, values.shape[1])
        seen, out = inside[plane, line], values[plane, line]
        for x in range(length):
            seen[x] = 1
        for axis in range(3 - ndim, 3):
            origin = matrix[axis, 0] * plane + matrix[axis, 1] * line + matrix[axis, 3]
            for x in range(length):
                places[x] = origin + matrix[axis, 2] * x
            for other in range(3 - ndim, 3):
                share, step = matrix[axis, other], steps[other - 3, plane, line]
                for x in range(length):
                    places[x] += share * step[x]
            # A stack has few planes to spare, so its ends are repeated.
            low, high = (1.0, shape[axis] - 2.0) if axis else (-0.5, shape[0] - 0.5)
            _weigh(places, low, high, corners[axis], weights[axis], seen)
        for x in range(length):
            if seen[x]:
                corner = np.uint64(corners[1, x]) * width + np.uint64(corners[2, x])
                if ndim == 2:
                    out[x] = _in_plane(flat, corner, width, weights, x)
                    continue
                for k in range(4):
                    layer = np.uint64(min(max(corners[0, x] + k, 0), shape[0] - 1))
                    out[x] += weights[0, k, x] * _in_plane(flat, corner + layer * area, width, weights, x)


@fused_kernel
def _weigh(
    places: Floats, low: float, high: float, corners: NDArray[np.int32], weights: Singles, seen: Singles
) -> None:
    for x in range(len(places)):
        seen[x] *= np.float32((places[x] >= low) & (places[x] < high))
        whole = np.floor(places[x])
        corners[x], weights[1, x] = np.int32(whole) - 1, places[x] - whole
    for x in range(len(places)):
        t = weights[1, x]
        first, last = (_ONE - t) * (_ONE - t) * (_ONE - t) * _SIXTH, t * t * t * _SIXTH
        second = np.float32(2 / 3) - t * t + np.float32(3) * last
        weights[0, x], weights[1, x], weights[2, x], weights[3, x] = (
            first,
            second,
            _ONE - first - second - last,
            last,
        )


@fused_kernel
def _in_plane(flat: Singles, corner: np.uint64, width: np.uint64, weights: Singles, x: int) -> np.float32:
    total = np.float32(0)
    for j in range(4):
        at = corner + np.uint64(j) * width  # unsigned indices spare the test for a negative one
        left = weights[2, 0, x] * flat[at] + weights[2, 1, x] * flat[at + np.uint64(1)]
        right = weights[2, 2, x] * flat[at + np.uint64(2)] + weights[2, 3, x] * flat[at + np.uint64(3)]
        total += weights[1, j, x] * (left + right)
    return total
