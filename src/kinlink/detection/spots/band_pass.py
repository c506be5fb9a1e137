"""The filter that brings out spots of one size from noise and background."""

from functools import lru_cache

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.detection.spots.filters import Volume, in_tiles

# The two Gaussians of a filter, in widths of the spot.
SHARP = (0.8, 1.6)
"""Parts close pairs and ignores clouds. Narrower ones would split flat-topped spots."""
MATCHED = (1.15, 3.2)
"""Close to the spot's own shape, which lifts it a fifth further above the noise."""

_AT_ONCE = 4  # taps in one pass over a row


class BandPass:
    """A difference of two Gaussians, suited to spots with a standard deviation of ``widths`` voxels."""

    def __init__(self, widths: Floats, scales: tuple[float, float] = SHARP) -> None:
        self.widths = widths
        self.scales = scales

    def apply(self, image: Volume) -> Volume:
        response = np.zeros(image.shape, np.float32)
        for scale, sign in zip(self.scales, (1, -1), strict=True):
            along_z, along_y, along_x = (_taps(scale * width) for width in self.widths.tolist())
            in_tiles(_add_blur, image, response, along_z, along_y, along_x * np.float32(sign))
        return response

    @property
    def spot_gain(self) -> float:
        """The response at the centre of a spot of height 1."""
        return float(self.spot_response(np.zeros(1))[0])

    def spot_response(self, distances: Floats) -> Floats:
        """Return the response at ``distances``, in widths, from a spot of height 1."""
        power = -np.count_nonzero(self.widths) / 2
        narrow, wide = ((1 + s * s) ** power * np.exp(-0.5 * distances**2 / (1 + s * s)) for s in self.scales)
        return np.asarray(narrow - wide)

    @property
    def skew_gain(self) -> float:
        """The skewness of the response to noise of skewness 1."""
        return _skew_gain(tuple(self.widths.tolist()), self.scales)

    def noise_gain(self, shape: tuple[int, ...], voxels: Ints | None = None) -> Floats:
        """Return the response to noise of spread 1, by default at the centre. Mirrored borders raise it."""
        if voxels is None:
            return _central_gain(tuple(self.widths.tolist()), self.scales, shape)
        products = np.ones((3, len(voxels)))
        for n, at, width in zip(shape, voxels.T, self.widths.tolist(), strict=True):
            short = min(n, 2 * len(_taps(self.scales[1] * width)) - 1)  # voxels further in are all alike
            overlaps = _overlaps(width, self.scales, short)
            products *= overlaps[:, np.minimum(np.minimum(at, n - 1 - at), short // 2)]
        return np.asarray(np.sqrt(np.maximum(products[0] - 2 * products[1] + products[2], 1e-12)))


def blurred(image: Volume, widths: Floats) -> Volume:
    """Return the image under a Gaussian of ``widths`` voxels, with its borders mirrored."""
    result = np.zeros(image.shape, np.float32)
    in_tiles(_add_blur, image, result, *map(_taps, widths.tolist()))
    return result


@lru_cache(maxsize=64)
def _central_gain(widths: tuple[float, ...], scales: tuple[float, float], shape: tuple[int, ...]) -> Floats:
    return BandPass(np.array(widths), scales).noise_gain(shape, np.array([shape]) // 2)


@lru_cache(maxsize=64)
def _skew_gain(widths: tuple[float, ...], scales: tuple[float, float]) -> float:
    """Sum the powers of the difference by the binomial theorem, since each Gaussian is a product of axes."""
    sums = np.ones((4, 4))
    for width in widths:
        narrow, wide = (_taps(scale * width).astype(float) for scale in scales)
        narrow = np.append(narrow, np.zeros(len(wide) - len(narrow)))
        narrow[0], wide[0] = 2 * narrow[0], 2 * wide[0]
        terms = (narrow ** np.arange(4)[:, None])[:, None] * wide ** np.arange(4)[:, None]
        sums *= 2 * terms.sum(axis=2) - terms[..., 0]
    cubes = sums[3, 0] - 3 * sums[2, 1] + 3 * sums[1, 2] - sums[0, 3]
    return float(cubes / max(sums[2, 0] - 2 * sums[1, 1] + sums[0, 2], 1e-12) ** 1.5)


@lru_cache(maxsize=64)
def _taps(width: float) -> Volume:
    """Return one side of a Gaussian, whose two sides sum to 1 since each has half of the centre."""
    count = int(2.8 * width + 0.5) + 1
    side = np.exp(-0.5 * (np.arange(count + -count % _AT_ONCE) / max(width, 0.1)) ** 2)
    side[0] /= 2
    side[side < 1e-6] = 0  # denormal numbers are slow
    return np.asarray(side / (2 * side.sum()), np.float32)


@lru_cache(maxsize=64)
def _overlaps(width: float, scales: tuple[float, float], n: int) -> Floats:
    """Return the three dot products of the narrow and the wide blur, at each voxel of a line of ``n``."""
    blurs, rows = [], np.arange(n)[:, None, None]
    for taps in (_taps(scale * width) for scale in scales):
        wrapped = (rows + np.arange(len(taps)) * np.array([[-1], [1]])) % (2 * n)
        cells = rows * n + np.minimum(wrapped, 2 * n - 1 - wrapped)
        blurs.append(np.bincount(cells.ravel(), np.tile(taps, 2 * n), n * n).reshape(n, n))
    narrow, wide = blurs
    return np.asarray(np.sum([narrow * narrow, narrow * wide, wide * wide], axis=2))


@kernel
def _add_blur(
    image: Volume,
    total: Volume,
    along_z: Volume,
    along_y: Volume,
    along_x: Volume,
    z0: int,
    z1: int,
    y0: int,
    y1: int,
) -> None:
    """Blur along z, y and x a plane at a time, which keeps the work in the cache and in vector registers."""
    depth, height, width = image.shape
    top, bottom = max(y0 - len(along_y), 0), min(y1 + len(along_y), height)
    reach = len(along_x)
    planes, rows = image.reshape(-1), total.reshape(-1)
    flat, padded = np.empty((bottom - top) * width, np.float32), np.empty(width + 2 * reach, np.float32)
    for z in range(z0, z1):
        if depth == 1:
            flat = planes[top * width : bottom * width]
        else:
            _clear(flat)
            _add_lines(flat, planes, along_z, z, depth, height * width, top * width)
        out = rows[(z * height + y0) * width : (z * height + y1) * width]
        _add_plane(out, flat, along_y, along_x, y0 - top, padded)


@lean_kernel
def _add_plane(
    total: Volume, plane: Volume, along_y: Volume, along_x: Volume, first: int, padded: Volume
) -> None:
    """Add the blur of a flat plane's rows from ``first`` on. ``padded`` is room for a row and its mirrors."""
    reach = len(along_x)
    width = len(padded) - 2 * reach
    row = padded[reach : reach + width]
    for y in range(len(total) // width):
        _clear(row)
        _add_lines(row, plane, along_y, first + y, len(plane) // width, width, 0)
        for k in range(reach):
            padded[reach - 1 - k] = row[_mirror(-1 - k, width)]
            padded[reach + width + k] = row[_mirror(width + k, width)]
        _add_lines(total[y * width : (y + 1) * width], padded, along_x, reach, 2 * reach, 1, 0)


@lean_kernel
def _clear(values: Volume) -> None:
    for i in range(len(values)):
        values[i] = 0


@lean_kernel
def _add_lines(total: Volume, source: Volume, taps: Volume, at: int, n: int, stride: int, start: int) -> None:
    """Add the blur across ``n`` lines, of which line i begins at ``start + i * stride``, for line ``at``."""
    for k in range(0, len(taps), _AT_ONCE):
        a0, a1 = source[start + _mirror(at - k, n) * stride :], source[start + _mirror(at + k, n) * stride :]
        b0, b1 = (
            source[start + _mirror(at - k - 1, n) * stride :],
            source[start + _mirror(at + k + 1, n) * stride :],
        )
        c0, c1 = (
            source[start + _mirror(at - k - 2, n) * stride :],
            source[start + _mirror(at + k + 2, n) * stride :],
        )
        d0, d1 = (
            source[start + _mirror(at - k - 3, n) * stride :],
            source[start + _mirror(at + k + 3, n) * stride :],
        )
        a, b, c, d = taps[k], taps[k + 1], taps[k + 2], taps[k + 3]
        for i in range(len(total)):
            total[i] += (a * (a0[i] + a1[i]) + b * (b0[i] + b1[i])) + (
                c * (c0[i] + c1[i]) + d * (d0[i] + d1[i])
            )


@lean_kernel
def _mirror(index: int, n: int) -> int:
    while index < 0 or index >= n:
        index = -1 - index if index < 0 else 2 * n - 1 - index
    return index
