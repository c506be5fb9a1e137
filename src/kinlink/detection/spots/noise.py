"""The camera's noise: its spread in each part of a frame, its skew, and how it grows with the light."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.detection.compact import compact
from kinlink.detection.spots.filters import Volume, in_tiles, medians, values_at
from kinlink.detection.spots.fitting import Fits

CAMERA_ALONE = (1.1, 1.25)
"""The crowding at which the noise is surely the camera's alone, and surely not."""

_NOISE_BLOCK = (8, 32, 32)
_BLOCK_CHANCE = 0.1  # a block that differs less than this from its neighbours shares their noise
_PIXELS_STUDIED = 30_000
_WILDEST = 30.0  # spreads: a pixel further out is a cosmic ray, and counts as this
_PATCH = np.array([[[0, j, i] for i in range(-2, 3)] for j in range(-2, 3)])


class Noise(NamedTuple):
    """What is learnt once of a movie's noise. Its spread is measured in each frame."""

    grain: float = 1.0
    """How much stronger the noise is at the size of a spot than the noise of single pixels suggests."""
    skew: float = 0.0
    """The third moment over the variance, in counts. It is 0 for normal noise, the counts that a photon
    gives for Poisson noise, and three times those for an EMCCD, whatever the level of light."""
    gain: float = 0.0
    """The variance that each count of a spot's own light adds."""
    least: float = 0.0
    """A floor under the filtered noise, without which a clean image would show every ripple as a spot."""
    registered: bool = False
    """Whether the frames were interpolated, which smooths the noise of each by another amount."""


def least_pixel_noise(frame: NDArray[Any]) -> float:
    """Return one count for an image of counts, since lone photons would otherwise pass for spots."""
    return float(frame.dtype.kind in "iu" and frame.max() > 1)


def pixel_noise(image: Volume, least: float) -> Floats:
    """Return the spread of the noise from pixel to pixel, in blocks (Immerkær 1996). See :func:`noise_at`."""
    counts = [max(1, n // size) for n, size in zip(image.shape, _NOISE_BLOCK, strict=True)]
    blocks, shared = np.empty(counts), np.empty(counts)
    in_tiles(
        lambda _, *tile: _roughness(image, blocks, np.empty(image.shape[2] - 2, np.float32), *tile), image
    )
    _share(blocks, shared)
    # The stencil's weights have a norm of 6, and a normal deviate's mean size is sqrt(2 / pi).
    return np.asarray(np.maximum(shared * (math.sqrt(math.pi / 2) / 6), least))


def noise_at(blocks: Floats, voxels: Ints, shape: tuple[int, ...]) -> Floats:
    return np.asarray(
        blocks[tuple(at * count // n for at, count, n in zip(voxels.T, blocks.shape, shape, strict=True))]
    )


def noise_shape(image: Volume, blocks: Floats) -> tuple[float, float]:
    """Return the skew of the noise, and by how much its long tails raise its spread above ``blocks``."""
    skew, long_tails, crowding = noise_moments(image, blocks)
    trust = float(np.interp(crowding, CAMERA_ALONE, (1, 0)))
    return trust * skew, 1 + trust * (long_tails - 1)


def noise_moments(image: Volume, blocks: Floats) -> tuple[float, float, float]:
    """Return the skew, the spread over ``blocks`` and the crowding.

    The crowding is the ratio of two variances, which is 1 for a camera's noise. Spots raise it.
    """
    count, squares, cubes, rough, scaled = _moments(image, blocks, image.size // _PIXELS_STUDIED + 1)
    if squares == 0 or rough == 0:
        return 0.0, 1.0, np.inf
    # A pixel less the mean of four neighbours has 5/4 of its variance and 15/16 of its third moment.
    return max(0.0, cubes / squares * 4 / 3), max(1.0, math.sqrt(scaled / count)), squares * 4 / 5 / rough


def photon_gain(residual: Volume, fits: Fits, spreads: Floats) -> float:
    """Return the variance for each count of light, from the roughness that is left under fitted spots."""
    patches = values_at(residual, np.rint(fits.centres).astype(np.int64)[:, None, None] + _PATCH)
    variances = (np.diff(np.diff(patches.astype(float), 2, axis=1), 2, axis=2) ** 2).mean(axis=(1, 2)) / 36
    # Those differences weigh the pixels about as a Gaussian of width 1 would.
    light = fits.heights * (fits.widths[:, 1:] / np.hypot(fits.widths[:, 1:], 1)).prod(axis=1)
    gains = (variances - spreads**2) / light
    return max(0.0, float(np.minimum(gains, 10 * medians(abs(gains))).mean()))


@lean_kernel
def _moments(image: Volume, blocks: Floats, stride: int) -> tuple[float, float, float, float, float]:
    """Sum powers of the noise over some rows, where the image is flat.

    Flatness is judged from other pixels than those measured, so that it leaves out spots but no noise.
    """
    compact()
    depth, height, width = image.shape
    count = squares = cubes = rough = scaled = 0.0
    for line in range(0, depth * (height - 10), stride):
        z, y = line // (height - 10), line % (height - 10) + 5
        plane = image[z]
        spreads = blocks[z * blocks.shape[0] // depth, y * blocks.shape[1] // height]
        for x in range(5, width - 5):
            spread = spreads[x * len(spreads) // width]
            near = plane[y - 2, x] + plane[y + 2, x] + plane[y, x - 2] + plane[y, x + 2]
            far = plane[y - 5, x] + plane[y + 5, x] + plane[y, x - 5] + plane[y, x + 5]
            if abs(near - far) < 3 * spread:
                sides = plane[y - 1, x] + plane[y + 1, x] + plane[y, x - 1] + plane[y, x + 1]
                corners = (
                    plane[y - 1, x - 1] + plane[y - 1, x + 1] + plane[y + 1, x - 1] + plane[y + 1, x + 1]
                )
                excess = min(max(plane[y, x] - sides / 4, -_WILDEST * spread), _WILDEST * spread)
                count, squares, cubes = count + 1, squares + excess**2, cubes + excess**3
                second = min(abs(4 * plane[y, x] - 2 * sides + corners) / 6, _WILDEST * spread)
                rough, scaled = rough + second**2, scaled + (second / spread) ** 2
    return count, squares, cubes, rough, scaled


@lean_kernel
def _share(blocks: Floats, shared: Floats) -> None:
    """Average each block with its neighbours, if they differ by chance."""
    compact()
    deep, high, wide = blocks.shape
    for k in range(deep):
        for j in range(high):
            for i in range(wide):
                own, around = blocks[k, j, i], 0.0
                for row in range(j - 1, j + 2):
                    line = blocks[k, min(max(row, 0), high - 1)]
                    around += (line[max(i - 1, 0)] + line[i] + line[min(i + 1, wide - 1)]) / 9
                shared[k, j, i] = around if abs(own - around) < _BLOCK_CHANCE * around else own


@lean_kernel
def _roughness(image: Volume, blocks: Floats, sums: Volume, z0: int, z1: int, y0: int, y1: int) -> None:
    """Average the size of the second difference along both y and x, in the blocks of one tile."""
    compact()
    (depth, height, _), (deep, high, wide) = image.shape, blocks.shape
    for k in range(z0 * deep // depth, z1 * deep // depth):
        for j in range(y0 * high // height, y1 * high // height):
            n_rows = 0
            for z in range(-(-k * depth // deep), -(-(k + 1) * depth // deep)):
                for y in range(-(-j * height // high), -(-(j + 1) * height // high)):
                    _add_bends(sums, image[z], min(max(y, 1), height - 2), n_rows > 0)
                    n_rows += 1
            for i in range(wide):
                first, stop, total = i * len(sums) // wide, (i + 1) * len(sums) // wide, 0.0
                for x in range(first, stop):
                    total += sums[x]
                blocks[k, j, i] = total / (n_rows * (stop - first))


@lean_kernel
def _add_bends(sums: Volume, plane: Volume, y: int, begun: bool) -> None:
    above, row, below = plane[y - 1], plane[y], plane[y + 1]
    for x in range(len(sums)):
        left = (above[x] - row[x]) + (below[x] - row[x])
        middle = (above[x + 1] - row[x + 1]) + (below[x + 1] - row[x + 1])
        right = (above[x + 2] - row[x + 2]) + (below[x + 2] - row[x + 2])
        size = abs((left - middle) + (right - middle))
        sums[x] = sums[x] + size if begun else size
