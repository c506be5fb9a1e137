"""What the pixels say of the displacement in each box, weighted by the noise that is found around it."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.matching.pixels.filters import Singles, as_singles, blurred
from kinlink.matching.pixels.linearise import BoxSums

_WINDOW = 1.5  # boxes, over which the noise is measured
_LEAST_NOISE = 0.15  # of the usual variance
_FINEST = 0.01  # pixels: a shift that interpolation cannot tell
_EMPTY = 1.4  # a window is empty if its squared slopes are less than so many times those of noise
_MEDIAN_SQUARE = 0.455  # of a normal deviate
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

    def in_units(self, sizes: Floats) -> "Evidence":
        """Convert from pixels to a unit in which they have ``sizes``."""
        scale = as_singles(1 / sizes).reshape(-1, *(1,) * len(sizes))
        return Evidence(self.information * (scale * scale[:, None]), self.pull * scale)

    def after(self, change: Singles) -> "Evidence":
        return Evidence(self.information, self.pull - np.einsum("ij...,j...->i...", self.information, change))

    def times(self, factor: float | Singles) -> "Evidence":
        return Evidence(as_singles(self.information * factor), as_singles(self.pull * factor))

    def dispersion(self) -> float:
        """Return how much more the usual box scatters than it should, as when the noise is not white."""
        every = self.pull.size // _SAMPLE | 1
        weights = self.diagonal.ravel()[::every] + _TINY
        scores = np.square(self.pull.ravel()[::every]) / weights
        usual = np.quantile(scores, 0.5, weights=weights, method="inverted_cdf")
        return max(1.0, float(usual) / _MEDIAN_SQUARE)


def weigh(sums: BoxSums) -> Evidence:
    """Trust a window less if the images disagree in it, and not at all if its slopes are noise."""
    evidence = Evidence(sums.information, sums.pull)
    if not sums.cover.any():
        return evidence
    totals = np.stack((sums.cover, sums.squares, np.trace(sums.information), sums.noise_slopes))
    totals = blurred(totals, _WINDOW, (1,) * sums.cover.ndim)
    noise, signal, noise_slopes = totals[1:] / (totals[0] + _TINY)
    seen = noise[sums.cover > 0]
    noise = (noise + _LEAST_NOISE * np.median(seen[:: len(seen) // _SAMPLE | 1])) / (1 + _LEAST_NOISE)
    noise += _FINEST**2 * signal.mean() + _TINY
    filled = np.maximum(1 - _EMPTY * noise_slopes * noise / (signal + _TINY), 0)
    # Wiener's filter has already allowed for the noise of the usual window.
    usual = np.average(filled, weights=signal / noise + _TINY)
    return evidence.times(np.minimum(filled / (usual + _TINY), 1) / noise)
