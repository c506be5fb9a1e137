"""The lengths of the jumps beside those that a mixture predicts, and what in the data contradicts it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.analysis.fits.mixture import Mixture, Steps
from kinlink.analysis.fits.search import MOST_POPULATIONS
from kinlink.analysis.fits.shares import count_windows
from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.formats.reading import spelled

LAGS = (1, 2, 3)
_N_BINS = 60
_LONGEST_SHOWN = 0.998  # a quantile
_N_ERROR_LEVELS = 16
_BEYOND_CHANCE = 4.0  # standard errors
_CHANCE_DISTANCE = 2.0  # over the root of the count: what Kolmogorov's distance exceeds once in 1,500
_COSINES_OVERLAP = 1.5  # neighbouring cosines covary, by at most a quarter on each side
_SLIGHT_DISTANCE = 0.03
_SLIGHT_COSINE = 0.02
_SLIGHT_SWITCHING = 0.03
_SLIGHT_STRAYS = 0.02


@dataclass(frozen=True)
class JumpLengths:
    """A histogram of the lateral jumps over one lag, as shares of them all."""

    lag: int
    edges: Floats
    observed: Floats
    predicted: Floats
    """One row a population."""
    n_independent: float

    @classmethod
    def of(cls, mixture: Mixture, steps: Steps, lag: int) -> Self:
        from scipy.special import gammainc

        starts, lateral = steps.window_starts(lag), np.flatnonzero(steps.is_axial == steps.is_axial.min())
        jumps = sum(steps.vectors[starts + step] for step in range(lag))
        lengths = np.linalg.norm(np.asarray(jumps)[:, lateral], axis=1)
        edges = np.linspace(0, np.quantile(lengths, _LONGEST_SHOWN) or 1, _N_BINS + 1)
        common, proportional = mixture.errors[:, steps.is_axial.min()]
        stated = steps.stated[starts, lateral[0]] + steps.stated[starts + lag, lateral[0]]
        levels = np.quantile(stated, (np.arange(_N_ERROR_LEVELS) + 0.5) / _N_ERROR_LEVELS)
        variances = mixture.variances[:, None] * (lag - 2 * mixture.blur) + 2 * common + proportional * levels
        within = gammainc(len(lateral) / 2, edges**2 / (2 * variances[..., None])).mean(axis=1)
        counts = count_windows(mixture, steps, lag)
        predicted = np.diff(within) * (counts / counts.sum())[:, None]
        observed = np.histogram(lengths, edges)[0] / len(lengths)
        return cls(lag, edges * steps.scale, observed, as_floats(predicted), len(lengths) / lag)

    def misfit(self, strays: float) -> float:
        """Return the greatest gap between the cumulative shares, or 0 if chance and strays explain it."""
        distance = float(abs(np.cumsum(self.observed - self.predicted.sum(axis=0))).max())
        allowed = max(_SLIGHT_DISTANCE, _CHANCE_DISTANCE / self.n_independent**0.5) + self.lag * strays
        return distance if distance > allowed else 0

    def columns(self) -> dict[str, Floats | Ints]:
        width = self.edges[1]
        return {
            "lag": np.full(_N_BINS, self.lag),
            "length": self.edges[1:] - width / 2,
            "density": self.observed / width,
            "fit": self.predicted.sum(axis=0) / width,
        } | {f"fit_{population}": shares / width for population, shares in enumerate(self.predicted)}


def switching_rate(mixture: Mixture, steps: Steps) -> float:
    """Return the share of steps after which a molecule is in another population."""
    stay = np.sum(mixture.priors**2, axis=1)[steps.run_lengths]
    return mixture.switching * float(np.average(1 - stay, weights=steps.counts))


def find_doubts(mixture: Mixture, steps: Steps, histograms: list[JumpLengths], gain: float) -> Iterator[str]:
    """Yield what contradicts the fit. ``gain`` is the log likelihood that switching and wrong links add."""
    is_sure = gain > _BEYOND_CHANCE**2 / 2
    if switches := is_sure and (rate := switching_rate(mixture, steps)) > _SLIGHT_SWITCHING:
        yield (
            f"Tracks change population after {rate:.0%} of their steps. Either the molecules switch, or "
            "links join different molecules."
        )
    if is_sure and mixture.strays > _SLIGHT_STRAYS:
        yield f"{mixture.strays:.0%} of the steps fit no population, and were taken for wrong links."
    if cosine := _persistence(steps):
        habit = "keep their direction, as in flow or drift" if cosine > 0 else "turn back, as if confined"
        yield f"The molecules {habit}. The coefficients hold only over a frame or two."
    # A molecule that switches within a longer jump belongs to no one population.
    misfit, lag = max(
        (each.misfit(mixture.strays), each.lag) for each in histograms[: 1 if switches else None]
    )
    if misfit:
        yield (
            f"The fit misplaces {misfit:.0%} of the jumps at a lag of {lag}. The diffusion is not free, long "
            "links are missing, or positions are rounded. Look at the plot of jump lengths."
        )
    if len(mixture) >= MOST_POPULATIONS:
        yield (
            "So many populations suggest a continuous range of coefficients. Compare the share of slow "
            f"molecules, or give {spelled('n_populations')}."
        )


def _persistence(steps: Steps) -> float:
    """Return the mean cosine between a step and the next but one, or 0 if it may be chance.

    These share no point, so neither localisation error nor blur nor a mixture relates their directions.
    """
    starts = steps.window_starts(3)
    one, other = steps.vectors[starts], steps.vectors[starts + 2]
    norms = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    cosines = np.sum(one * other, axis=1)[norms > 0] / norms[norms > 0]
    if len(cosines) == 0:
        return 0.0
    chance = _BEYOND_CHANCE * math.sqrt(_COSINES_OVERLAP * np.mean(cosines**2) / len(cosines))
    return float(cosines.mean()) if abs(cosines.mean()) > max(_SLIGHT_COSINE, chance) else 0.0
