"""Finds the likeliest mixture, and the number of populations that the steps support."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from kinlink.analysis.fits.mixture import Mixture, Own, Shared, Steps
from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.parallel import checkpoint, parallel_map

MOST_POPULATIONS = 5

_STEPS_TO_CHOOSE_BY = 50_000  # more would only find the small ways in which any model is wrong
_SMALLEST_SHARE = 0.02  # of the steps
_LEAST_CONTRAST = 1.5  # between the mean squared steps of two populations
_NEW_SHARE = 0.1
_SPLIT = 1.5  # the factor by which the halves of a population move apart
_N_PLACES = 12  # at which a new population is tried
_RANGE_OF_PLACES = (0.02, 0.99)  # quantiles of the pieces' mean squared steps
_FIRST_RATE, _LEAST_RATE = 0.005, 1e-6
_MOST_SWITCHING, _MOST_STRAYS = 0.5, 0.1
_FIRST_ERROR = 0.1  # of the median squared step
_LEAST_ERROR = 1e-4  # keeps the density of a step of exactly 0 finite
_MOST_ROUNDS, _MOST_HALVINGS = 60, 8
_SETTLED = 0.01  # in log likelihood, where one standard error is 0.5
_SETTLED_TO_CHOOSE = 0.1
_REMEMBERED = 5  # rounds
_LEAST_CURVATURE = 0.01  # of the expected one
_NUDGE = 1e-6
_PRIOR_PRECISION = 0.1
_EXPOSURES = (-0.5, 1.5)
"""In frames. Real exposures lie on the ends of 0 to 1, where a bound would bias the fit, and the larger
localisation error of fast molecules acts as a negative one."""
_EXPOSURE_PRECISION = 3.0  # that of a uniform distribution over that range


@dataclass(frozen=True)
class Fit:
    mixture: Mixture
    log_likelihood: float
    free: Bools
    covariance: Floats
    """Of the free parameters."""
    covariance_by_track: Floats
    """The same from the scatter of whole tracks, whose pieces share their molecule's population."""


@dataclass(frozen=True)
class Limits:
    """The bounds of the shared parameters. One whose bounds are equal is not fitted."""

    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, steps: Steps, exposed_share: float | None) -> Self:
        lower, upper = np.zeros((2, len(Shared)))
        rates = [Shared.SWITCHING, Shared.STRAYS]
        lower[rates], upper[rates] = math.log(_LEAST_RATE), np.log([_MOST_SWITCHING, _MOST_STRAYS])
        exposures = _EXPOSURES if exposed_share is None else (exposed_share, exposed_share)
        lower[Shared.EXPOSURE], upper[Shared.EXPOSURE] = exposures
        for is_axial, varies in zip(steps.is_axial, np.ptp(steps.stated, axis=0) > 0, strict=True):
            lower[Shared.LATERAL_ERROR + is_axial] = _LEAST_ERROR
            upper[Shared.LATERAL_ERROR + is_axial] = np.inf
            upper[Shared.LATERAL_STATED + is_axial] = np.inf if varies else 0
        return cls(lower, upper)

    def bounds(self, n_populations: int) -> tuple[Floats, Floats]:
        lower, upper = (
            Mixture(np.append(shared, np.full(n_populations * len(Own), own)))
            for shared, own in ((self.lower, -np.inf), (self.upper, np.inf))
        )
        lower.own[:, Own.VARIANCE] = 0
        lower.own[0, Own.LOG_WEIGHT :] = upper.own[0, Own.LOG_WEIGHT :] = (
            0  # weights are relative to the first
        )
        if n_populations == 1:
            upper.shared[Shared.SWITCHING] = lower.shared[Shared.SWITCHING]
        return lower.values, upper.values


def best_mixture(steps: Steps, exposed_share: float | None, n_populations: int | None) -> Fit:
    """Add populations one at a time, while each is distinct and earns its parameters (by the BIC)."""
    limits, sample = Limits.of(steps, exposed_share), steps.sample(_STEPS_TO_CHOOSE_BY)
    squares = sample.mean_squares()
    slowest, fastest = np.maximum(np.quantile(squares, _RANGE_OF_PLACES), _LEAST_ERROR)
    places = np.log1p(np.geomspace(slowest, fastest, _N_PLACES))
    start = Mixture(np.zeros(len(Shared) + len(Own)))
    start.own[0, Own.VARIANCE] = math.log1p(squares.mean())
    start.shared[Shared.LATERAL_ERROR :] = math.log1p(np.median(squares) * _FIRST_ERROR)
    start.shared[[Shared.SWITCHING, Shared.STRAYS]] = math.log(_FIRST_RATE)
    fit = maximise(start, sample, limits)
    while len(fit.mixture) < (n_populations or MOST_POPULATIONS):
        larger = maximise(_with_one_more(fit.mixture, places, sample), sample, limits)
        price = (larger.free.sum() - fit.free.sum()) / 2 * math.log(sample.counts.sum())
        is_better = larger.log_likelihood > fit.log_likelihood + price and _is_distinct(
            larger.mixture, sample
        )
        if not (is_better or n_populations):
            break
        fit = larger
    return maximise(fit.mixture.slowest_first(), steps, limits, _SETTLED)


def gain_of_rates(fit: Fit, steps: Steps) -> float:
    """Return the log likelihood that switching and wrong links add."""
    plain = Mixture(fit.mixture.values.copy())
    plain.shared[[Shared.SWITCHING, Shared.STRAYS]] = math.log(_LEAST_RATE)
    return fit.log_likelihood - float(plain.log_likelihoods(steps).sum())


def maximise(start: Mixture, steps: Steps, limits: Limits, settled: float = _SETTLED_TO_CHOOSE) -> Fit:
    """Climb by Newton steps whose curvature is the scatter of the pieces' gradients (Berndt et al. 1974)."""
    from scipy.optimize import lsq_linear

    lower, upper = limits.bounds(len(start))
    values, free = np.clip(start.values, lower, upper), lower < upper
    prior = np.full(len(values), _PRIOR_PRECISION)
    prior[Shared.EXPOSURE] = _EXPOSURE_PRECISION
    terms = Mixture(values).log_likelihoods(steps)
    path: list[tuple[Floats, Floats]] = []
    for _ in range(_MOST_ROUNDS):
        gradients = _gradients(values, free, terms, steps)
        gradient, information = gradients.sum(axis=1), gradients @ gradients.T + np.diag(prior[free])
        path.append((values[free], gradient))
        root = np.linalg.cholesky(_corrected(information, path[-_REMEMBERED:]))
        reach = np.maximum(lower - values, -1)[free], np.minimum(upper - values, 1)[free]
        move = np.zeros(len(values))
        move[free] = lsq_linear(root.T, np.linalg.solve(root, gradient), reach, "bvls").x
        before = terms.sum()
        values, terms = _line_search(values, move, float(gradient @ move[free]), terms, steps, lower, upper)
        if terms.sum() - before < settled:
            break
    covariance = as_floats(np.linalg.inv(information))
    pulls = covariance @ np.add.reduceat(gradients, np.flatnonzero(np.diff(steps.tracks, prepend=-1)), axis=1)
    return Fit(Mixture(values), float(terms.sum()), free, covariance, pulls @ pulls.T)


def _corrected(curvature: Floats, path: list[tuple[Floats, Floats]]) -> Floats:
    """Make the curvature agree with how the gradient changed (BFGS), since the model may be wrong."""
    for (start, gradient), (end, next_gradient) in pairwise(path):
        move, change = end - start, gradient - next_gradient
        expected = curvature @ move
        if change @ move > _LEAST_CURVATURE * (expected @ move):
            curvature = curvature + np.outer(change, change) / (change @ move)
            curvature -= np.outer(expected, expected) / (expected @ move)
    return curvature


def _gradients(values: Floats, free: Bools, terms: Floats, steps: Steps) -> Floats:
    nudged = [Mixture(values + nudge) for nudge in _NUDGE * np.eye(len(values))[free]]
    return np.array(parallel_map(lambda mixture: (mixture.log_likelihoods(steps) - terms) / _NUDGE, nudged))


def _line_search(
    values: Floats, move: Floats, slope: float, terms: Floats, steps: Steps, lower: Floats, upper: Floats
) -> tuple[Floats, Floats]:
    """Go to the top of a parabola along ``move``, or nearer until something is gained."""
    best, length = (values, terms), 1.0
    for attempt in range(_MOST_HALVINGS):
        checkpoint()
        tried = np.clip(values + length * move, lower, upper)
        found = Mixture(tried).log_likelihoods(steps)
        if found.sum() > best[1].sum():
            best = tried, found
        if attempt and best[1] is not terms:
            break
        shortfall = slope * length - (found.sum() - terms.sum())
        length *= float(np.clip(slope * length / (2 * shortfall), 1 / 4, 4)) if shortfall > 0 else 4
    return best


def _with_one_more(mixture: Mixture, places: Floats, steps: Steps) -> Mixture:
    """Return the best start for a larger mixture: a newcomer at one of ``places``, or a population split.

    The rates that stood in for the missing population start afresh.
    """
    shared, weights = mixture.shared.copy(), mixture.own[:, Own.LOG_WEIGHT]
    shared[[Shared.SWITCHING, Shared.STRAYS]] = math.log(_FIRST_RATE)
    options = []
    for place in places:
        own = np.vstack((mixture.own, mixture.own[weights.argmax()]))
        own[-1, : Own.LENGTH_TREND] = place, np.logaddexp.reduce(weights) + math.log(_NEW_SHARE)
        options.append(own)
    for population, variance in enumerate(mixture.variances):
        own = np.vstack((mixture.own, mixture.own[population]))
        own[[population, -1], Own.VARIANCE] = np.log1p(variance * np.array([1 / _SPLIT, _SPLIT]))
        own[[population, -1], Own.LOG_WEIGHT] -= math.log(2)
        options.append(own)
    starts = [Mixture(np.append(shared, own)).slowest_first() for own in options]
    return starts[np.argmax(parallel_map(lambda start: start.log_likelihoods(steps).sum(), starts))]


def _is_distinct(mixture: Mixture, steps: Steps) -> bool:
    shares = steps.counts @ mixture.priors[steps.run_lengths] / steps.counts.sum()
    squares = np.sort(mixture.variances)
    return bool(shares.min() >= _SMALLEST_SHARE and (squares[1:] >= _LEAST_CONTRAST * squares[:-1]).all())
