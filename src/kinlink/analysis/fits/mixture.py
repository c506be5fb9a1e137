"""The likelihood of tracks under several diffusing populations.

Within a population, steps are normal, and successive ones covary through the localisation error and the blur
of the point that they share (Berglund 2010). A molecule may switch population, and a step may be a wrong
link; without these two, a few mistakes in linking would pass for one more population.
"""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from kinlink.analysis.fits.imaging import BLUR
from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.kernel import kernel

LONGEST_PIECE = 30
"""In steps. Longer runs are cut, so that even a few tracks give many terms whose scatter can be measured."""

_ENOUGH_PIECES, _SHORTEST_CUT = 40, 4  # a very small movie is cut finer
_TREND_STEPS = 5  # a trend is the change in log weight over so many steps
_SMALL_STEPS = 0.1  # the quantile of step lengths that sets the scale of the fit


@dataclass(frozen=True)
class Steps:
    """The steps from one frame to the very next, in runs without a gap, which are cut into pieces.

    Links across gaps are left out: they are the likeliest to be wrong, or to be limited by a search radius.
    """

    vectors: Floats
    """From each point of the paths to the next one, in units of ``scale``."""
    stated: Floats
    """Each point's relative localisation variance on each axis."""
    is_axial: Ints
    scale: float
    stray_density: float
    """Of a wrong link, which may end anywhere within the longest step."""
    runs: Ints
    """The number of steps in each run."""
    firsts: Ints
    """The first step of each piece."""
    counts: Ints
    run_lengths: Ints
    """Of each piece's run, up to ``LONGEST_PIECE``."""
    tracks: Ints

    @classmethod
    def of(cls, paths: Paths, stated: Floats | None) -> Self:
        vectors = np.diff(paths.positions[:, paths.moving_axes], axis=0)
        is_step = (np.diff(paths.frames) == 1) & (np.diff(paths.track_ids) == 0)
        starts, stops = np.flatnonzero(np.diff(is_step, prepend=False, append=False)).reshape(-1, 2).T
        runs = stops - starts
        n_pieces = -(-runs // np.clip(runs.sum() // _ENOUGH_PIECES, _SHORTEST_CUT, LONGEST_PIECE))
        run = np.repeat(np.arange(len(runs)), n_pieces)
        place = np.arange(len(run)) - (np.cumsum(n_pieces) - n_pieces)[run]
        firsts, ends = (starts[run] + runs[run] * (place + side) // n_pieces[run] for side in (0, 1))
        lengths = np.linalg.norm(vectors[is_step], axis=1)
        lengths = lengths[lengths > 0] if lengths.any() else np.ones(1)
        scale, ndim = float(np.quantile(lengths, _SMALL_STEPS)), vectors.shape[1]
        ball = math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * (lengths.max() / scale) ** ndim
        return cls(
            as_floats(vectors / scale),
            np.ones((len(paths.rows), ndim)) if stated is None else stated,
            as_ints(paths.moving_axes == paths.positions.shape[1] - 3),
            scale,
            float(1 / ball),
            runs,
            as_ints(firsts),
            as_ints(ends - firsts),
            as_ints(np.minimum(runs, LONGEST_PIECE)[run]),
            paths.track_ids[firsts],
        )

    def window_starts(self, n_steps: int) -> Ints:
        """Return the first step of each stretch of ``n_steps`` within a piece."""
        counts = np.maximum(self.counts + 1 - n_steps, 0)
        return as_ints(np.repeat(self.firsts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum()))

    def mean_squares(self) -> Floats:
        """Return each piece's mean squared step along one axis."""
        squares = np.mean(self.vectors[self.window_starts(1)] ** 2, axis=1)
        return as_floats(np.add.reduceat(squares, np.cumsum(self.counts) - self.counts) / self.counts)

    def sample(self, n_steps: int) -> Self:
        """Return about ``n_steps``, in pieces from all over the movie."""
        n_pieces = round(len(self.counts) * min(1, n_steps / self.counts.sum()))
        kept = np.linspace(0, len(self.counts) - 1, n_pieces).round().astype(np.int64)
        firsts, counts, lengths, tracks = (
            each[kept] for each in (self.firsts, self.counts, self.run_lengths, self.tracks)
        )
        return replace(self, firsts=firsts, counts=counts, run_lengths=lengths, tracks=tracks)


class Shared(IntEnum):
    """The parameters that all populations share."""

    SWITCHING = 0
    STRAYS = 1
    EXPOSURE = 2
    LATERAL_ERROR = 3
    AXIAL_ERROR = 4
    LATERAL_STATED = 5
    AXIAL_STATED = 6


class Own(IntEnum):
    """The parameters of each population."""

    VARIANCE = 0
    LOG_WEIGHT = 1
    LENGTH_TREND = 2


@dataclass(frozen=True)
class Mixture:
    """A vector of parameters, each on a scale where a change by 1 is large but not absurd.

    Rates are stored as ``log(rate)`` and variances as ``log(1 + variance)``, which lets them reach 0.
    """

    values: Floats

    @property
    def shared(self) -> Floats:
        return self.values[: len(Shared)]

    @property
    def own(self) -> Floats:
        """One row a population."""
        return self.values[len(Shared) :].reshape(-1, len(Own))

    def __len__(self) -> int:
        return len(self.own)

    @property
    def variances(self) -> Floats:
        """Of each population's true step, along one axis."""
        return np.expm1(self.own[:, Own.VARIANCE])

    @property
    def switching(self) -> float:
        """The chance in each frame that the population is drawn afresh."""
        return math.exp(self.shared[Shared.SWITCHING]) if len(self) > 1 else 0.0

    @property
    def strays(self) -> float:
        return math.exp(self.shared[Shared.STRAYS])

    @property
    def blur(self) -> float:
        return float(BLUR * self.shared[Shared.EXPOSURE])

    @property
    def errors(self) -> Floats:
        """The localisation variance that all points have, and that in proportion to the stated one.

        The columns are for the lateral axes and the axial one.
        """
        return np.expm1(self.shared[Shared.LATERAL_ERROR :]).reshape(2, 2)

    @property
    def priors(self) -> Floats:
        """Each population's share of the runs of each length. Fast molecules leave the focus sooner."""
        lengths = np.arange(LONGEST_PIECE + 1)[:, None] / _TREND_STEPS
        logs = self.own[:, Own.LOG_WEIGHT] + lengths * self.own[:, Own.LENGTH_TREND]
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        return as_floats(weights / weights.sum(axis=1, keepdims=True))

    def slowest_first(self) -> Mixture:
        own = self.own[np.argsort(self.variances)]
        own[:, Own.LOG_WEIGHT :] -= own[0, Own.LOG_WEIGHT :].copy()
        return Mixture(np.append(self.shared, own))

    def only(self, population: int) -> Mixture:
        return Mixture(np.append(self.shared, self.own[population]))

    def log_likelihoods(self, steps: Steps) -> Floats:
        """Return that of each piece."""
        pieces = steps.firsts, steps.counts, steps.run_lengths
        rates = self.switching, self.strays, steps.stray_density, self.blur
        errors = as_floats(self.errors[:, steps.is_axial])
        result = np.empty(len(steps.firsts))
        _filter(steps.vectors, steps.stated, pieces, self.variances, self.priors, errors, rates, result)
        return result


@kernel
def _filter(
    vectors: Floats,
    stated: Floats,
    pieces: tuple[Ints, Ints, Ints],
    variances: Floats,
    priors: Floats,
    errors: Floats,
    rates: tuple[float, float, float, float],
    log_likelihoods: Floats,
) -> None:
    """Run a Kalman filter for each population, and weigh them as a hidden Markov model does.

    A filter trusts its last step as far as the molecule was in its population then. With no switching and no
    wrong links, this is the exact likelihood.
    """
    firsts, counts, run_lengths = pieces
    switching, strays, stray_density, blur = rates
    n_populations, n_axes = len(variances), vectors.shape[1]
    normal = (1 - strays) / (2 * math.pi) ** (n_axes / 2)
    chances = np.empty(n_populations)
    residuals, precisions = np.zeros((n_populations, n_axes)), np.zeros((n_populations, n_axes))
    for piece in range(len(firsts)):
        for population in range(n_populations):
            chances[population] = 0.0
        afresh, total, log_likelihood = 1.0, 1.0, 0.0
        for step in range(firsts[piece], firsts[piece] + counts[piece]):
            before, total = 1 / total, strays * stray_density
            for population in range(n_populations):
                was, share = chances[population] * before, priors[run_lengths[piece], population]
                prior = was * (1 - switching) + afresh * share
                trust = was * (1 - switching + switching * share) / prior if prior > 0 else 0.0
                blurred, squared, volume = blur * variances[population], 0.0, 1.0
                for axis in range(n_axes):
                    covariance = blurred - errors[0, axis] - errors[1, axis] * stated[step, axis]
                    at_end = blurred - errors[0, axis] - errors[1, axis] * stated[step + 1, axis]
                    gain = trust * covariance * precisions[population, axis]
                    precision = 1 / (variances[population] - covariance - at_end - gain * covariance)
                    residual = vectors[step, axis] - gain * residuals[population, axis]
                    residuals[population, axis], precisions[population, axis] = residual, precision
                    squared += residual * residual * precision
                    volume *= precision
                chances[population] = prior * normal * math.sqrt(volume) * math.exp(-squared / 2)
                total += chances[population]
            afresh = switching + (1 - switching) * strays * stray_density / total
            log_likelihood += math.log(total)
        log_likelihoods[piece] = log_likelihood
