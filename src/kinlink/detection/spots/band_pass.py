"""The filter that brings out spots of one size from noise and background."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.detection.compact import compact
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
            _add_blur(image, response, (along_z, along_y, along_x * np.float32(sign)))
        return response

    @property
    def spot_gain(self) -> float:
        """The response at the centre of a spot of height 1."""
        return _spot_gain(tuple(self.widths.tolist()), self.scales)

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
        along_z, along_y, along_x = (
            _overlaps(width, self.scales, n).take(at, axis=1)
            for n, at, width in zip(shape, voxels.T, self.widths.tolist(), strict=True)
        )
        narrow, both, wide = along_z * along_y * along_x
        return np.asarray(np.sqrt(np.maximum(narrow - 2 * both + wide, 1e-12)))


def blurred(image: Volume, widths: Floats) -> Volume:
    """Return the image under a Gaussian of ``widths`` voxels, with its borders mirrored."""
    result = np.zeros(image.shape, np.float32)
    _add_blur(image, result, [_taps(width) for width in widths.tolist()])
    return result


@lru_cache(maxsize=64)
def _spot_gain(widths: tuple[float, ...], scales: tuple[float, float]) -> float:
    return float(BandPass(np.array(widths), scales).spot_response(np.zeros(1))[0])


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
    short = min(n, 2 * len(_taps(scales[1] * width)) - 1)  # voxels further in are all alike
    blurs, rows = [], np.arange(short)[:, None, None]
    for taps in (_taps(scale * width) for scale in scales):
        places = len(taps) + rows + np.arange(len(taps)) * np.array([[-1], [1]])
        cells = rows * short + _mirrored(short, len(taps))[places]
        blurs.append(np.bincount(cells.ravel(), np.tile(taps, 2 * short), short**2).reshape(short, short))
    narrow, wide = blurs
    from_border = np.minimum(np.minimum(np.arange(n), np.arange(n)[::-1]), short // 2)
    return np.asarray(np.sum([narrow * narrow, narrow * wide, wide * wide], axis=2)[:, from_border])


@lru_cache(maxsize=256)
def _mirrored(n: int, reach: int) -> Ints:
    """Return the voxel of a line of ``n`` that stands at each place from ``-reach`` to ``n + reach``."""
    wrapped = np.arange(-reach, n + reach) % (2 * n)
    return np.asarray(np.minimum(wrapped, 2 * n - 1 - wrapped))


def _add_blur(image: Volume, total: Volume, taps: Sequence[Volume]) -> None:
    (depth, height, width), (along_z, along_y, along_x) = image.shape, taps
    planes, rows = _mirrored(depth, len(along_z)), _mirrored(height, len(along_y))
    mirrors = planes * (height * width), rows * width, _mirrored(width, len(along_x))
    places = np.arange(2 * len(along_x) + 1)

    def blur(_: Volume, z0: int, z1: int, y0: int, y1: int) -> None:
        top, bottom = max(y0 - len(along_y), 0), min(y1 + len(along_y), height)
        room = (
            np.empty((bottom - top) * width * (depth > 1), np.float32),
            np.empty(len(mirrors[2]), np.float32),
        )
        _blur_tile(
            image.reshape(-1), total, (along_z, along_y, along_x), mirrors, places, room, top, z0, z1, y0, y1
        )

    in_tiles(blur, image)


@lean_kernel
def _blur_tile(
    voxels: Volume,
    total: Volume,
    taps: tuple[Volume, Volume, Volume],
    mirrors: tuple[Ints, Ints, Ints],
    places: Ints,
    room: tuple[Volume, Volume],
    top: int,
    z0: int,
    z1: int,
    y0: int,
    y1: int,
) -> None:
    """Blur along z, y and x a plane at a time, which keeps the work in the cache and in vector registers.

    ``room`` is for a plane from the row ``top`` on, and for a row with its mirrored ends.
    """
    compact()
    (along_z, along_y, along_x), (planes, rows, columns), (plane, padded) = taps, mirrors, room
    width, reach = total.shape[2], len(along_x)
    row, first = padded[reach : reach + width], np.int64(top * width)
    for z in range(z0, z1):
        source, start = voxels, np.int64(0)
        if len(total) > 1:
            _clear(plane)
            _add_lines(plane, voxels, along_z, planes[z:], first)
            source, start = plane, -first
        for y in range(y0, y1):
            _clear(row)
            _add_lines(row, source, along_y, rows[y:], start)
            for k in range(reach):
                padded[k], padded[-1 - k] = row[columns[k]], row[columns[-1 - k]]
            _add_lines(total[z, y], padded, along_x, places, np.int64(0))


@lean_kernel
def _clear(values: Volume) -> None:
    compact()
    for i in range(len(values)):
        values[i] = 0


@lean_kernel
def _add_lines(total: Volume, source: Volume, taps: Volume, lines: Ints, start: np.int64) -> None:
    """Add the blur across the lines that begin at ``start + lines``. The middle one is at ``len(taps)``."""
    middle = len(taps)
    for k in range(0, len(taps), _AT_ONCE):
        a0, a1 = source[start + lines[middle - k] :], source[start + lines[middle + k] :]
        b0, b1 = source[start + lines[middle - k - 1] :], source[start + lines[middle + k + 1] :]
        c0, c1 = source[start + lines[middle - k - 2] :], source[start + lines[middle + k + 2] :]
        d0, d1 = source[start + lines[middle - k - 3] :], source[start + lines[middle + k + 3] :]
        a, b, c, d = taps[k], taps[k + 1], taps[k + 2], taps[k + 3]
        for i in range(len(total)):
            inner = a * (a0[i] + a1[i]) + b * (b0[i] + b1[i])
            total[i] += inner + (c * (c0[i] + c1[i]) + d * (d0[i] + d1[i]))
