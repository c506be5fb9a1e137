"""Fits the random walk to the believed links: a first estimate, and a step of expectation-maximisation."""

from typing import Any, NamedTuple

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.random_walk.model import LEAST_VARIANCE, Divisions, RandomWalk, Steps
from kinlink.tracking.auto.random_walk.populations import Populations
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.propagation import Beliefs
from kinlink.tracking.auto.vectors import Array, dot, length, mean, pick, sample_of, totals

# Populations start at these quantiles of the steps. The table has chi-squared there, by dimension.
_QUANTILES = (0.1, 0.35, 0.7, 0.97)
_CHI_SQUARED = {
    1: (0.0158, 0.206, 1.074, 4.709),
    2: (0.211, 0.862, 2.408, 7.013),
    3: (0.584, 1.642, 3.665, 8.947),
}
_DISTINCT = 1.8  # the least ratio of the variances of two populations
_FEWEST_LINKS = 3.0  # in a population
_VAGUE = 0.4  # the mean probability of a population's links, below which chance explains them as well
_MOST_ANISOTROPY = 4.0
_LEAST_GROWTH, _MOST_GROWTH = 0.1, 1.5
_FEWEST_FOR_DRIFT = 8  # links in a frame
_SIGNIFICANT = 3.0  # standard errors
_FIRST_GAPS, _GAP_DECAY = 0.05, 0.4
_RARE = 1e-4  # the least chance of any event


class Expectation(NamedTuple):
    """What one walk makes of a movie's candidate links."""

    steps: Steps
    beliefs: Beliefs
    residuals: Array
    shares: Array
    """(populations, m): the probability that a link is a step of each. Leaps belong to none."""
    populations: Populations
    at_border: Array
    unseen: Array
    """The chance that each point's track goes on unseen: past the movie's end, or out of the field."""


def first_walk(scene: Scene, guess: Beliefs, n_gaps: int, *, divisions: bool) -> RandomWalk:
    ndim = len(scene.axes)
    likely = sample_of(np.flatnonzero(guess.moves > 0.3))
    likely = likely[scene.misses(guess.sources[likely], guess.targets[likely]) == 0]
    moves = scene.moves(guess.sources[likely], guess.targets[likely])
    squared = dot(moves, moves) if len(likely) else np.ones(1)
    variances = (np.quantile(squared, _QUANTILES) / _CHI_SQUARED[ndim]).clip(min=LEAST_VARIANCE)
    variances, shares = np.sort(variances).astype(np.float32), np.float32([0.3, 0.3, 0.25, 0.05])
    survival = np.clip(guess.moves.sum() / scene.has_after.sum(), 0.3, 0.7 if scene.is_sparse else 0.97)
    gaps = np.append(1 - _FIRST_GAPS, _FIRST_GAPS * (1 - _GAP_DECAY) * _GAP_DECAY ** np.arange(n_gaps))
    spread = float(np.sqrt(np.median(variances)))
    walk = RandomWalk(
        variances,
        np.ones_like(shares),
        np.full_like(shares, survival),
        shares,
        shares,
        gaps.astype(np.float32),
        0.01,
        np.ones((ndim, 1), np.float32),
        np.zeros((ndim, scene.n_frames)),
        Divisions(0.005, spread**2, 3 * spread, 2 * spread) if divisions else None,
    )
    return _merged(walk)


def refit(scene: Scene, walk: RandomWalk, found: Expectation, widest: float) -> RandomWalk:
    """Return the likeliest walk, given what the last one found. Only the slowest may exceed ``widest``."""
    steps, beliefs, residuals, shares = found.steps, found.beliefs, found.residuals, found.shares
    ndim, counts = len(residuals), shares.sum(axis=1)
    spreads = dot(residuals, residuals) / ndim - walk.excess_variance(steps)
    stretches = 1 + walk.growth[:, None] * steps.extra_frames
    variances = ((shares * spreads / stretches).sum(axis=1) + walk.variances) / (counts + 1)
    variances = variances.clip(min=LEAST_VARIANCE)
    in_gaps = shares * (steps.extra_frames > 0)
    grown = dot((spreads / variances[:, None] - 1).T, in_gaps.T)
    growth = ((grown + 10) / (dot(in_gaps.T, steps.extra_frames[:, None]) + 10)).clip(
        _LEAST_GROWTH, _MOST_GROWTH
    )

    precisions = (shares / (variances[:, None] * stretches)).sum(axis=0)
    by_axis = (dot((residuals**2).T, precisions[:, None]) + 20) / (counts.sum() + 20)
    scales = (walk.axis_scales / np.sqrt(by_axis)[:, None]).clip(1 / _MOST_ANISOTROPY, _MOST_ANISOTROPY)
    walk = walk._replace(
        variances=variances.astype(np.float32),
        growth=growth.astype(np.float32),
        gaps=_gaps(steps.misses, beliefs.probabilities, len(walk.gaps)),
        axis_scales=(scales / np.exp(np.log(scales).mean())).astype(np.float32),
        travelled=_drift(scene, walk, steps, precisions),
        divisions=walk.divisions and _divisions(scene, walk.divisions, found),
        **_turnover(scene, walk, found),
    )
    sureness = dot(shares.T, beliefs.probabilities[:, None]) / (counts + 1e-9)
    kept = (counts > _FEWEST_LINKS) & (sureness > _VAGUE) & (variances < widest)
    kept[np.argmin(variances)] |= not kept.any()
    return _merged(_only(walk, np.flatnonzero(kept)))


def _turnover(scene: Scene, walk: RandomWalk, found: Expectation) -> dict[str, Any]:
    beliefs, (past, future, _) = found.beliefs, found.populations
    starts = (1 - totals(beliefs.targets, beliefs.probabilities, scene.n)).clip(min=0) * scene.has_before
    ends = (1 - totals(beliefs.sources, beliefs.moves + beliefs.daughters / 2, scene.n)).clip(min=0)
    ends = ends / found.populations.end_chances
    births = np.append(walk.births, 1 - walk.births.sum())
    born = births * dot(future.T, starts[:, None])
    died = (1 - walk.survival) * dot(past[:-1].T, ends[:, None])
    moved = found.shares.sum(axis=1)
    hidden = walk.survival * dot(past[:-1].T, (ends * found.unseen)[:, None])
    present = np.append(moved + died + hidden, born[-1] * scene.n / scene.has_before.sum())
    leaving = dot(walk.survival[:, None], past[:-1]) * ends * found.at_border * walk.exits
    exposed = (found.at_border * (1 - past[-1])).sum()
    prior = np.append(walk.occupancy, 0.1)
    return {
        "survival": ((moved + 1) / (moved + died + 1.5)).clip(max=1 - _RARE).astype(np.float32),
        "births": _as_shares(born + 2 * prior)[:-1],
        "occupancy": _as_shares(present + 1)[:-1],
        "exits": float((leaving.sum() + 0.1) / (exposed + 20)),
    }


def _as_shares(counts: Array) -> Array:
    shares = (counts / counts.sum()).clip(min=_RARE)
    return np.asarray(shares / shares.sum(), np.float32)


def _gaps(misses: Ints, probabilities: Array, size: int) -> Array:
    """Lean on a geometric law, so that no gap becomes impossible."""
    counts = np.bincount(misses.clip(max=size), probabilities, size + 1)[:size]
    counts += np.append(1, (0.3 + 0.02 * counts[1:].sum()) * _GAP_DECAY ** np.arange(size - 1))
    return (counts / counts.sum()).astype(np.float32)


def _drift(scene: Scene, walk: RandomWalk, steps: Steps, precisions: Array) -> Array:
    """Return the drift of the whole movie and of each frame, each as far as it exceeds chance."""
    weights = precisions * (scene.frame_index[steps.targets] == scene.frame_index[steps.sources] + 1)
    sums = totals(
        scene.frame_index[steps.sources], np.vstack((weights, weights * steps.moves)), scene.n_frames
    )
    weight, pulls = sums[0, :-1].astype(np.float64), sums[1:, :-1] * walk.axis_scales.astype(np.float64)
    overall = pulls.sum(axis=1, keepdims=True) / (weight.sum() + 1e-9)
    overall *= (overall**2).sum() * weight.sum() > _SIGNIFICANT**2 + len(pulls)
    pulls -= overall * weight
    full = (scene.counts[:-1] >= _FEWEST_FOR_DRIFT) & (weight > 0)
    excess = dot(pulls, pulls)[full] / weight[full] - len(pulls)
    by_frame = np.zeros_like(pulls)
    if excess.sum() > _SIGNIFICANT * np.sqrt(2 * len(pulls) * max(1, full.sum())):
        by_frame = pulls * full / (weight + len(pulls) * weight[full].sum() / excess.sum())
    return np.pad(np.cumsum((overall + by_frame) / walk.axis_scales, axis=1), ((0, 0), (1, 0)))


def _divisions(scene: Scene, old: Divisions, found: Expectation) -> Divisions:
    pairs = found.beliefs.pairs
    weights = found.beliefs.divisions * (found.steps.extra_frames[pairs].sum(axis=0) == 0)
    one, other = (pick(found.residuals, each) for each in pairs)
    reaches, middles = length(one - other) / 2, (one + other) / 2
    reach = mean(reaches, weights, old.reach)
    return Divisions(
        float(found.beliefs.divisions.sum() + 0.1) / int(scene.has_after.sum()),
        max(mean(dot(middles, middles) / len(one), weights, old.centre_variance, 3), LEAST_VARIANCE),
        reach,
        float(np.sqrt(mean((reaches - reach) ** 2, weights, old.reach_spread**2, 3) + LEAST_VARIANCE)),
    )


def _only(walk: RandomWalk, populations: Ints) -> RandomWalk:
    """Keep some populations, slowest first. The newcomers of the others count as false detections."""
    order = populations[np.argsort(walk.variances[populations])]
    names = "variances", "growth", "survival", "births", "occupancy"
    return walk._replace(**{name: getattr(walk, name)[order] for name in names})


def _merged(walk: RandomWalk) -> RandomWalk:
    """Join the populations that are too alike to be told apart."""
    while len(ratios := walk.variances[1:] / walk.variances[:-1]) and ratios.min() < _DISTINCT:
        groups = np.arange(len(walk.variances))
        groups[ratios.argmin() + 1 :] -= 1
        births, occupancy = (totals(groups, each, len(ratios)) for each in (walk.births, walk.occupancy))
        averaged = np.stack((walk.variances, walk.growth, walk.survival)) * walk.occupancy
        variances, growth, survival = totals(groups, averaged, len(ratios)) / occupancy
        walk = walk._replace(
            variances=variances, growth=growth, survival=survival, births=births, occupancy=occupancy
        )
    return walk
