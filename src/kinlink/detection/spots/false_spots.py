"""How often noise alone makes a peak, and the threshold that follows from that.

A peak's significance is its quality on the scale of normal noise: both are passed equally often.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from kinlink.core.arrays import Floats
from kinlink.detection.spots.band_pass import BandPass

LEAST_SIGNIFICANCE = 3.0

_LEVELS = np.arange(LEAST_SIGNIFICANCE, 9, 0.05)
_FALSE_A_FRAME = 0.02  # where there are no spots
_FALSE_AMONG_CLEAR = 0.001  # of the spots, where they stand well above the noise
_FALSE_AMONG_FAINT = 0.2  # at most, where they do not
_BY_CHANCE = 6  # peaks, which trying several filters may find in pure noise
_SPIKES = 0.7  # skewed noise has this many more peaks for each unit of skewness, as measured for an EMCCD
_ABOVE_NOISE = 1.25  # times the deepest hollow but one


class Level(NamedTuple):
    significance: float
    gain: float
    """The true spots above it, less the false ones."""


def quality_for(significance: ArrayLike, skewness: ArrayLike) -> Floats:
    """Return the quality of that significance in skewed noise, taken as gamma (Wilson and Hilferty 1931)."""
    bend = _bend(skewness)
    return np.asarray(((1 - bend**2 + bend * np.asarray(significance)) ** 3 - 1) / (3 * bend))


def significance_of(quality: Floats, skewness: ArrayLike) -> Floats:
    """Undo :func:`quality_for`."""
    bend = _bend(skewness)
    return np.asarray((np.cbrt(1 + 3 * bend * quality) - 1) / bend + bend)


def strict_significance(band: BandPass, skewness: float, frame_size: int, spots_a_frame: float) -> float:
    """Return what noise passes once in fifty frames, or once for a thousand spots."""
    allowed = max(_FALSE_A_FRAME, _FALSE_AMONG_CLEAR * spots_a_frame)
    return float(_LEVELS[np.count_nonzero(_chance_peaks(band, skewness, frame_size)[:-1] > allowed)])


def best_level(band: BandPass, skewness: float, voxels: int, peaks: Floats, hollows: Floats) -> Level:
    """Return the level that leaves the fewest missed plus false spots, or with no spots, one above the noise.

    ``peaks`` and ``hollows`` are the significances of the maxima and minima in ``voxels``. No spot makes a
    hollow, so they show where the noise is worse than its model.
    """
    found, mirrored = (len(each) - np.searchsorted(np.sort(each), _LEVELS) for each in (peaks, hollows))
    false = np.maximum(_chance_peaks(band, skewness, voxels), mirrored - 2 * np.sqrt(mirrored))
    # The root keeps a chance run of noise peaks from passing for a gain.
    gains = np.where(
        false <= _FALSE_AMONG_FAINT * (found - _BY_CHANCE), found - 2 * false - np.sqrt(false), 0
    )
    if gains.max() <= 0:
        return Level(_ABOVE_NOISE * float(np.sort(np.append(hollows, [0, 0]))[-2]), 0.0)
    return Level(float(_LEVELS[gains.argmax()]), float(gains.max()))


def _bend(skewness: ArrayLike) -> Floats:
    return np.asarray(np.minimum(np.maximum(np.divide(skewness, 6), 1e-4), 1))


def _chance_peaks(band: BandPass, skewness: float, voxels: int) -> Floats:
    """Return the expected maxima above each level in a smooth normal field (Adler 1981)."""
    widths = band.widths[band.widths > 0] * band.scales[0]
    a_voxel = np.minimum(1, 1.1 * _LEVELS[:, None] / (2 * np.sqrt(np.pi) * widths)).prod(axis=1)
    return np.asarray(voxels * (1 + _SPIKES * min(skewness, 2)) * a_voxel * ndtr(-_LEVELS))
