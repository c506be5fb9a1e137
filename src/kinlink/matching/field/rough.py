"""Follows a flow so rough that no patch keeps its shape, as long as its steps are about a spacing.

No bead commits itself. Each tells its neighbours a mean and a variance for its step, from all its candidates,
and hears theirs, until the flow comes into focus. This is expectation propagation.
"""

from functools import partial

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import parallel_map, slices
from kinlink.matching.field.cloud import Cloud, Neighbours, evenly
from kinlink.matching.field.growth import Growth
from kinlink.matching.field.likelihood import clutter_density
from kinlink.matching.field.probabilities import MatchProbabilities, prior_odds

type Messages = tuple[Floats, Floats, Floats, Floats, Neighbours]
"""Of every bead: its position, the step it tells, the variance of that, its radius and its neighbours."""

_TRIAL_BEADS = 256
_STEP_SPREAD = 0.9  # the spread of a step along an axis, in spacings
_TRIAL_ROUNDS, _ROUNDS = 10, 24
_LEAST_EVIDENCE = 0.3
_CANDIDATES = 10
_LEAST_PRIOR = 20.0
_NOISE = 0.025  # of the variance of a step
_SWEEPS = 12
_VARIANCE_LEFT = 1e-4, 0.9  # the least and most of a step's variance that its candidates leave
_EDDY_SHARPNESS, _BROAD_EDDY = 1.15, 3
_BEADS_A_TASK = 1 << 11


def follow_rough_flow(growth: Growth) -> MatchProbabilities | None:
    """Weigh all candidates afresh, if a trial where ``growth`` left beads open explains them better."""
    before, after, (starts, _) = growth.before, growth.after, growth.open_beads()
    if min(len(starts), len(after)) < _TRIAL_BEADS / 2:
        return None
    known = growth.steps[evenly(np.flatnonzero(growth.anchored), _TRIAL_BEADS)]
    drift = np.median(known, axis=0) if len(known) else np.zeros(before.ndim)
    places = before.positions[starts]
    centre = places[[np.linalg.norm(places - np.median(places, axis=0), axis=1).argmin()]]
    members = before.forest.nearest(centre, min(_TRIAL_BEADS, len(before)))[0][0]
    trial = Cloud.of(before.positions[members])
    step_spread = _STEP_SPREAD * float(np.median(before.spacings(members)))
    found = _propagate(
        trial, before, members[trial.rows], after, drift, step_spread, _TRIAL_ROUNDS
    ).evidence()
    if found < max(_LEAST_EVIDENCE, growth.probabilities.evidence(members) / 2):
        return None
    return _propagate(before, before, np.arange(len(before)), after, drift, step_spread, _ROUNDS)


def _propagate(
    before: Cloud, whole: Cloud, members: Ints, after: Cloud, drift: Floats, step_spread: float, n_rounds: int
) -> MatchProbabilities:
    """Run on ``before``, whose beads are the ``members`` of the whole first frame."""
    n, ndim = before.positions.shape
    clutter = clutter_density(
        whole.forest.positions, whole.neighbours, members, np.full((n, ndim), _NOISE * step_spread**2)
    )
    steps, variances = np.zeros((n, ndim)), np.full(n, step_spread**2)
    means, uncertainties, prior = np.zeros((n, ndim)), np.full(n, np.inf), _LEAST_PRIOR
    for _ in range(n_rounds):
        expected = before.positions + drift + steps
        candidates, squared = after.forest.nearest(expected, _CANDIDATES)
        peaks = (2 * np.pi * variances) ** (-ndim / 2) / clutter
        probabilities = MatchProbabilities(
            candidates, peaks[:, None] * np.exp(-squared / (2 * variances[:, None])), len(after), prior
        )
        probabilities.propagate(np.arange(n), _SWEEPS)
        prior = max(prior_odds(1 - probabilities.chances.sum() / (n + 2)), _LEAST_PRIOR)
        pulls = np.einsum(
            "qc,qca->qa", probabilities.chances, after.positions[candidates] - expected[:, None]
        )
        spreads = ((probabilities.chances * squared).sum(axis=1) - (pulls**2).sum(axis=1)) / ndim
        left = np.clip(spreads / variances + 1 - probabilities.chances.sum(axis=1), *_VARIANCE_LEFT)
        # What a bead tells leaves out what it has heard, and moves only halfway, so that nothing swings.
        new_means, doubt = steps + pulls / (1 - left[:, None]), variances * left / (1 - left)
        means += (new_means - means) / (1 + doubt / uncertainties)[:, None]
        uncertainties = np.where(np.isinf(uncertainties), doubt, np.sqrt(doubt * uncertainties))
        messages = (
            before.positions,
            means,
            uncertainties / step_spread**2,
            whole.radii[members],
            before.neighbours,
        )
        parallel_map(partial(_combine_part, messages, steps, variances), slices(n, _BEADS_A_TASK))
        variances *= step_spread**2
    return probabilities


def _combine_part(messages: Messages, steps: Floats, variances: Floats, part: slice) -> None:
    _combine(messages, part.start, steps[part], variances[part])


@kernel
def _combine(messages: Messages, first: int, steps: Floats, variances: Floats) -> None:
    """Krige the beads from ``first`` on, in a field of unit variance. Each is a factor's last row."""
    positions, means, uncertainties, radii, neighbours = messages
    depth = neighbours.shape[1]
    factor, innovations = np.empty((depth + 1, depth + 1)), np.empty((depth + 1, steps.shape[1]))
    for query in range(len(steps)):
        bead = first + query
        for row in range(depth + 1):
            one = neighbours[bead, row] if row < depth else bead
            variance = 1 + _NOISE
            for axis in range(steps.shape[1]):
                steps[query, axis] = 0.0
            for column in range(row):
                entry = _covariance(positions[one], positions[neighbours[bead, column]], radii[bead])
                for earlier in range(column):
                    entry -= factor[row, earlier] * factor[column, earlier]
                factor[row, column] = entry = entry * factor[column, column]
                variance -= entry * entry
                for axis in range(steps.shape[1]):
                    steps[query, axis] += entry * innovations[column, axis]
            variances[query], factor[row, row] = variance, 1 / np.sqrt(variance + uncertainties[one])
            for axis in range(steps.shape[1]):
                innovations[row, axis] = (means[one, axis] - steps[query, axis]) * factor[row, row]


@lean_kernel
def _covariance(one: Floats, other: Floats, radius: float) -> float:
    """Half of the flow is in eddies of about a spacing, and half in eddies three times as wide."""
    squared = 0.0
    for axis in range(len(one)):
        squared += (one[axis] - other[axis]) ** 2
    squared *= _EDDY_SHARPNESS / (radius * radius)
    fine, broad = 1 / (1 + squared) ** 2, 1 / (1 + squared / _BROAD_EDDY**2) ** 2
    return (fine * fine + broad * broad) / 2
