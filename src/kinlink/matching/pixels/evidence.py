"""What the pixels say of the displacement in each box, weighted by the noise that is found around it."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.quantiles import weighted_quantile
from kinlink.matching.pixels.filters import Singles, as_singles, blurred, box_sums, times
from kinlink.matching.pixels.linearise import BoxSums

_WINDOW = 1.5  # boxes, over which the noise is measured
_BEAD, _BEAD_SHARE = 0.5, 0.7  # a narrower window, and the least share of its residual that counts as noise
_LEAST_NOISE = 0.15  # of the usual variance
_FINEST = 0.01  # pixels: a shift that interpolation cannot tell
_EMPTY = 1.1  # a window is empty if its squared slopes are less than so many times those of noise
_QUANTILE, _NORMAL_SQUARE = 0.75, 1.323  # a quantile, and its value for the square of a normal deviate
_SAMPLE = 4000
_TINY = np.float32(1e-12)


class Evidence(NamedTuple):
    """The normal equations of each box, for a change of its displacement."""

    information: Singles
    """(d, d, *boxes)"""
    pull: Singles
    """(d, *boxes)"""

    @property
    def diagonal(self) -> Singles:
        return as_singles(np.einsum("ii...->i...", self.information))

    def in_units(self, sizes: Floats) -> Evidence:
        """Convert from pixels to a unit in which they have ``sizes``."""
        scale = as_singles(1 / sizes).reshape(-1, *(1,) * len(sizes))
        return Evidence(self.information * (scale * scale[:, None]), self.pull * scale)

    def after(self, change: Singles) -> Evidence:
        return Evidence(self.information, self.pull - times(self.information, change))

    def times(self, factor: float | Singles) -> Evidence:
        return Evidence(as_singles(self.information * factor), as_singles(self.pull * factor))

    def dispersion(self) -> float:
        """Return how much more the usual box scatters than it should, as when the noise is not white."""
        pairs = (2,) * len(self.pull)
        larger = box_sums(self.pull, pairs), box_sums(self.diagonal, pairs)
        return max(1.0, _usual_score(self.pull, self.diagonal), _usual_score(*larger))


def _usual_score(pull: Singles, information: Singles) -> float:
    every = pull.size // _SAMPLE | 1
    weights = information.ravel()[::every] + _TINY
    scores = np.square(pull.ravel()[::every]) / weights
    return weighted_quantile(scores, _QUANTILE, weights) / _NORMAL_SQUARE


def weigh(sums: BoxSums) -> Evidence:
    """Trust a window less if the images disagree in it, and not at all if its slopes are noise."""
    evidence = Evidence(sums.information, sums.pull)
    if not sums.cover.any():
        return evidence
    totals = np.stack((sums.cover, sums.squares, np.trace(sums.information), sums.noise_slopes))
    totals = blurred(totals, _WINDOW, (1,) * sums.cover.ndim)
    noise, signal, noise_slopes = totals[1:] / (totals[0] + _TINY)
    seen = noise[sums.cover > 0]
    typical = np.median(seen[:: len(seen) // _SAMPLE | 1])
    noise = (noise + _LEAST_NOISE * typical) / (1 + _LEAST_NOISE)
    noise += _FINEST**2 * signal.mean() + _TINY
    filled = np.maximum(1 - _EMPTY * noise_slopes * noise / (signal + _TINY), 0)
    # Wiener's filter has already allowed for the noise of the usual window.
    usual = np.average(filled, weights=signal / noise + _TINY)
    # What a stray bead leaves is no white noise, and would count too much if spread over a window.
    cover, squares = blurred(np.stack((sums.cover, sums.squares)), _BEAD, (1,) * sums.cover.ndim)
    noise = np.maximum(noise, _BEAD_SHARE * squares / (cover + _TINY))
    return evidence.times(np.minimum(filled / (usual + _TINY), 1) / noise)
