"""The light of the nuclei alone: a frame smoothed, and less its uneven background."""

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.detection.nuclei.morphology import binned, dilated, enlarged, eroded
from kinlink.detection.spots.band_pass import blurred
from kinlink.detection.spots.filters import Volume
from kinlink.detection.spots.noise import pixel_noise

_REACH = 2.6  # radii: no clump of nuclei covers a square that reaches this far
_SWELL = 2.0  # radii
_EMPTY = 0.2  # of the usual nucleus's height
_TREND_POINTS = 24  # along each axis
_TREND_ROUNDS = 3
_WITHIN_NOISE = 2.5  # spreads


def own_light(image: Volume, radii: Floats, smoothing: float, usual: float) -> tuple[Volume, Volume, float]:
    """Return the light under a Gaussian of ``smoothing`` radii, its background, and the noise in it."""
    widths = np.where(radii > 0, np.maximum(smoothing * radii, 0.5), 0)
    light = blurred(image, widths)
    pooled = np.maximum(2 * np.sqrt(np.pi) * widths, 1).prod()
    noise = float(np.median(pixel_noise(image, 0)) / np.sqrt(pooled))

    cells = np.minimum(radii // 2, image.shape).clip(1).astype(np.int64)
    coarse, reach = binned(light, cells), _REACH * radii / cells * (0, 1, 1)
    trend = trend_of(coarse.min(axis=0))  # an opening alone would leave the top of a slope at the border
    plain, levelled = (dilated(eroded(each, reach), reach) for each in (coarse, coarse - trend))
    low = blurred(np.maximum(levelled, plain - trend), reach / 6) + trend
    low += _most_common(coarse - low, noise)  # an opening runs along the troughs of the noise

    # It also cuts off the tops of swells, which the mean of what is left between the nuclei restores.
    rest, between = coarse - low, _SWELL * radii / cells * (0, 1, 1)
    empty = eroded(
        (rest < max(_EMPTY * usual, _WITHIN_NOISE * noise)).astype(np.float32), np.array([0, 1, 1])
    )
    low += blurred(rest * empty, between) / (blurred(empty, between) + np.float32(0.05))
    light -= (background := enlarged(low, cells, image.shape))
    return light, background, noise


def _most_common(values: Volume, noise: float) -> np.float32:
    """Return the middle of the lowest crowd of values."""
    sample = np.sort(values.ravel()[:: values.size // 5000 | 1])
    level: np.float32 = sample[len(sample) // 20]
    for _ in range(3):
        level = sample[(np.searchsorted(sample, level + _WITHIN_NOISE * noise, "right") - 1) // 2]
    return level


def trend_of(plane: Volume) -> Volume:
    """Return the quadratic surface that fits the lower half of a plane."""
    down, along = (np.vander(np.linspace(-1, 1, n), 3) for n in plane.shape)
    rows, columns = (slice(None, None, n // _TREND_POINTS + 1) for n in plane.shape)
    used = np.add.outer(np.arange(3), np.arange(3)) >= 2  # the powers that add up to at most 2
    terms = (down[rows, None, :, None] * along[None, columns, None])[..., used].reshape(-1, used.sum())
    values, weights = plane[rows, columns].ravel(), np.zeros((3, 3))
    low = np.ones(len(values), bool)
    for _ in range(_TREND_ROUNDS):
        normal = terms[low].T @ terms[low] + 1e-6 * np.eye(used.sum())
        weights[used] = np.linalg.solve(normal, values[low] @ terms[low])
        excess = values - terms @ weights[used]
        low = excess <= np.sort(excess)[len(excess) // 2]
    return np.asarray(down @ weights @ along.T, np.float32)
