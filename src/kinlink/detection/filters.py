"""Whole-image passes: hot pixels, the local noise, and the band-pass filter that brings out spots.

Every image here is (z, y, x) in single precision. A plane has one z, and a width of 0 along it.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import parallel_map, slices

Volume = NDArray[np.float32]

# The two Gaussians of the filter, in widths of the spot. Narrower ones would part closer pairs, at the
# cost of faint spots and of splitting flat-topped ones.
_NARROW, _WIDE = 0.8, 1.6
_NOISE_BLOCK = np.array([8, 32, 32])
_ROWS_A_TILE = 512
_VOXELS_A_TILE = 1 << 20


def in_tiles(work: Callable[..., Any], image: Volume, *arguments: Any) -> list[Any]:
    """Call ``work(image, *arguments, z0, z1, y0, y1)`` on pieces that threads share and Ctrl-C can part."""
    depth, height, width = image.shape
    planes = max(1, _VOXELS_A_TILE // (min(height, _ROWS_A_TILE) * width))
    tiles = list(product(slices(depth, planes), slices(height, _ROWS_A_TILE)))
    return parallel_map(
        lambda t: work(image, *arguments, t[0].start, t[0].stop, t[1].start, t[1].stop), tiles
    )


def cleaned(frame: NDArray[Any]) -> Volume:
    """Return a 2D or 3D frame without hot or dead pixels, and with its median in place of NaNs."""
    image = np.require(frame, np.float32, ["C", "W", "A", "E"]).reshape(-1, *frame.shape[-2:])
    if frame.dtype.kind == "f" and not (known := np.isfinite(image)).all():
        image = np.where(known, image, np.median(image[known]) if known.any() else np.float32(0))
    result = np.empty_like(image)
    in_tiles(_despeckle, image, result)
    return result


def pixel_noise(image: Volume) -> Floats:
    """Return the spread of the noise from pixel to pixel, in blocks (Immerkær 1996). See :func:`noise_at`."""
    sums = np.empty((*image.shape[:2], max(1, image.shape[2] // _NOISE_BLOCK[2])))
    in_tiles(_roughness, image, sums)
    for axis in (0, 1):
        n = image.shape[axis]
        count = max(1, n // _NOISE_BLOCK[axis])
        starts = np.arange(count) * n // count
        lengths = np.diff(starts, append=n).reshape(-1, *(1,) * (2 - axis))
        sums = np.add.reduceat(sums, starts, axis) / lengths
    # The stencil's weights have a norm of 6, and a normal deviate's mean size is sqrt(2 / pi).
    return np.asarray(sums * np.sqrt(np.pi / 2) / 6)


def noise_at(blocks: Floats, voxels: Ints, shape: tuple[int, ...]) -> Floats:
    return np.asarray(blocks[tuple((voxels * blocks.shape // shape).T)])


class BandPass:
    """A difference of two Gaussians, suited to spots with a standard deviation of ``widths`` voxels."""

    def __init__(self, widths: Floats) -> None:
        self.widths = widths
        self._narrow, self._wide = (tuple(_taps(width) for width in widths * by) for by in (_NARROW, _WIDE))

    def apply(self, image: Volume) -> Volume:
        response = np.zeros_like(image)
        in_tiles(_add_blur, image, response, self._narrow, np.float32(1))
        in_tiles(_add_blur, image, response, self._wide, np.float32(-1))
        return response

    @property
    def spot_gain(self) -> float:
        """The response at the centre of a spot of height 1."""
        ndim = np.count_nonzero(self.widths)
        return float((1 + _NARROW**2) ** (-ndim / 2) - (1 + _WIDE**2) ** (-ndim / 2))

    def noise_gain(self, shape: tuple[int, ...], voxels: Ints | None = None) -> Floats:
        """Return the response to noise of spread 1, by default at the centre. Mirrored borders raise it."""
        voxels = np.array([shape]) // 2 if voxels is None else voxels
        products = np.ones((3, len(voxels)))
        for n, at, *taps in zip(shape, voxels.T, self._narrow, self._wide, strict=True):
            short = min(n, 2 * len(taps[1]) - 1)  # all voxels further from a border are alike
            narrow, wide = (_blur_matrix(each, short) for each in taps)
            from_border = np.minimum(np.minimum(at, n - 1 - at), short // 2)
            products *= np.sum([narrow * narrow, narrow * wide, wide * wide], axis=2)[:, from_border]
        return np.sqrt(np.maximum(products[0] - 2 * products[1] + products[2], 1e-12))


def _taps(width: float) -> Volume:
    """Return the centre and one side of a Gaussian that sums to 1."""
    side = np.exp(-0.5 * (np.arange(int(2.8 * width + 0.5) + 1) / max(width, 0.1)) ** 2)
    return np.asarray(side / (2 * side.sum() - side[0]), np.float32)


def _blur_matrix(taps: Volume, n: int) -> Floats:
    offsets = np.arange(1 - len(taps), len(taps))
    rows = np.arange(n)[:, None]
    wrapped = (rows + offsets) % (2 * n)
    cells = rows * n + np.minimum(wrapped, 2 * n - 1 - wrapped)
    return np.bincount(cells.ravel(), np.tile(taps[abs(offsets)], n), n * n).reshape(n, n).astype(float)


@lean_kernel
def _mirror(index: int, n: int) -> int:
    while index < 0 or index >= n:
        index = -1 - index if index < 0 else 2 * n - 1 - index
    return index


@lean_kernel
def _add_pair(total: Volume, one: Volume, other: Volume, weight: np.float32) -> None:
    for x in range(len(total)):
        total[x] += weight * (one[x] + other[x])


@kernel
def _add_blur(
    image: Volume,
    total: Volume,
    taps: tuple[Volume, ...],
    sign: np.float32,
    z0: int,
    z1: int,
    y0: int,
    y1: int,
) -> None:
    """Blur along z, y and x a row at a time, which keeps the work in the cache and in vector registers."""
    depth, height, width = image.shape
    along_z, along_y, along_x = taps
    reach_y, reach_x = len(along_y) - 1, len(along_x) - 1
    top = max(y0 - reach_y, 0)
    plane = np.empty((min(y1 + reach_y, height) - top, width), np.float32)
    padded = np.empty(width + 2 * reach_x, np.float32)
    _blur_tile(image, total, along_z, along_y, along_x, sign, plane, padded, top, z0, z1, y0, y1)


@lean_kernel
def _blur_tile(image, total, along_z, along_y, along_x, sign, plane, padded, top, z0, z1, y0, y1):
    depth, height, width = image.shape
    reach = len(along_x) - 1
    row = padded[reach : reach + width]
    half = np.float32(0.5)
    for z in range(z0, z1):
        for y in range(len(plane)):
            for x in range(width):
                plane[y, x] = along_z[0] * image[z, top + y, x]
            for k in range(1, len(along_z)):
                _add_pair(
                    plane[y],
                    image[_mirror(z - k, depth), top + y],
                    image[_mirror(z + k, depth), top + y],
                    along_z[k],
                )
        for y in range(y0, y1):
            for x in range(width):
                row[x] = along_y[0] * plane[y - top, x]
            for k in range(1, len(along_y)):
                _add_pair(
                    row, plane[_mirror(y - k, height) - top], plane[_mirror(y + k, height) - top], along_y[k]
                )
            for k in range(reach):
                padded[reach - 1 - k] = row[_mirror(-1 - k, width)]
                padded[reach + width + k] = row[_mirror(width + k, width)]
            for k in range(reach + 1):
                _add_pair(
                    total[z, y],
                    padded[reach - k :],
                    padded[reach + k :],
                    sign * along_x[k] * (half if k == 0 else np.float32(1)),
                )


@lean_kernel
def _despeckle(image: Volume, result: Volume, z0: int, z1: int, y0: int, y1: int) -> None:
    """Level a pixel that stands out from its eight neighbours by three times their range: no lens does that."""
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
                out[x + 1] = _levelled(above, row, below, x, x + 1, x + 2)
            for x, inner in ((0, 1), (width - 1, width - 2)):
                out[x] = _levelled(above, row, below, inner, x, inner)


@lean_kernel
def _levelled(above: Volume, row: Volume, below: Volume, left: int, x: int, right: int) -> np.float32:
    ring = above[left], above[x], above[right], row[left], row[right], below[left], below[x], below[right]
    low, high, value = min(ring), max(ring), row[x]
    margin = np.float32(3) * (high - low)
    return high if value > high + margin else low if value < low - margin else value


@kernel
def _roughness(image: Volume, means: Floats, z0: int, z1: int, y0: int, y1: int) -> None:
    """Average the size of the second difference along both y and x, over each block of each row."""
    _, height, width = image.shape
    blocks, inner = means.shape[2], width - 2
    bend, sizes = np.empty(width, np.float32), np.empty(inner, np.float32)
    for z in range(z0, z1):
        for y in range(y0, y1):
            middle = min(max(y, 1), height - 2)
            above, row, below = image[z, middle - 1], image[z, middle], image[z, middle + 1]
            for x in range(width):
                bend[x] = (above[x] - row[x]) + (below[x] - row[x])
            for x in range(inner):
                sizes[x] = abs((bend[x] - bend[x + 1]) + (bend[x + 2] - bend[x + 1]))
            for block in range(blocks):
                part = sizes[block * inner // blocks : (block + 1) * inner // blocks]
                total = np.float32(0)
                for x in range(len(part)):
                    total += part[x]
                means[z, y, block] = total / len(part)
