"""Fits the random walk to the believed links: a first estimate, and a step of expectation-maximisation."""

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.random_walk.chance import beyond_chance
from kinlink.tracking.auto.random_walk.likelihood import Expectation
from kinlink.tracking.auto.random_walk.model import LEAST_VARIANCE, Divisions, RandomWalk, Steps
from kinlink.tracking.auto.random_walk.turnover import with_turnover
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
_FIRST_SHARES = (0.33, 0.33, 0.28, 0.06)
_FIRST_REAL = (0.02, 0.99)  # bounds on the share of true detections
_FIRST_SURVIVAL = {False: (0.3, 0.97), True: (0.3, 0.7)}  # in a sparse movie the guess joins strangers
_FIRST_EXITS, _FIRST_DIVISIONS, _FIRST_SWITCHING = 0.01, 0.005, 0.2
_SWITCHING = (0.01, 0.95)
_FASTER, _ON_TRIAL = 10.0, 0.15  # a ratio of variances, and a share
_NARROWER = 2.0  # the ratio of variances by which a population that fails is tried again
_DISTINCT = 1.8  # the least ratio of the variances of two populations
_MOST_ANISOTROPY = 4.0
_LEAST_GROWTH, _MOST_GROWTH = 0.1, 1.5
_FEWEST_FOR_DRIFT = 8  # links in a frame
_SIGNIFICANT = 3.0  # standard errors
_FIRST_GAPS, _GAP_DECAY = 0.05, 0.4


def first_walk(scene: Scene, guess: Beliefs, n_gaps: int, *, divisions: bool) -> RandomWalk:
    ndim = len(scene.axes)
    likely = sample_of(np.flatnonzero(guess.moves > 0.3))
    likely = likely[scene.misses(guess.sources[likely], guess.targets[likely]) == 0]
    moves = scene.moves(guess.sources[likely], guess.targets[likely])
    drift = moves.sum(axis=1, keepdims=True) / max(len(likely), 1)
    drift *= len(likely) ** 2 * (drift**2).sum() > _SIGNIFICANT**2 * (moves**2).sum()
    squared = dot(moves - drift, moves - drift) if len(likely) else np.ones(1)
    variances = (np.quantile(squared, _QUANTILES) / _CHI_SQUARED[ndim]).clip(min=_least_variance(scene))
    variances, shares = np.sort(variances).astype(np.float32), np.array(_FIRST_SHARES, np.float32)
    real = np.clip(1 - np.mean(guess.starts(scene.n) * guess.ends(scene.n)), *_FIRST_REAL)
    survival = np.clip(guess.moves.sum() / (real * scene.has_after.sum()), *_FIRST_SURVIVAL[scene.is_sparse])
    born = real * (1 - survival) / (1 - real * survival)
    gaps = np.append(1 - _FIRST_GAPS, _FIRST_GAPS * (1 - _GAP_DECAY) * _GAP_DECAY ** np.arange(n_gaps))
    spread = float(np.sqrt(np.median(variances)))
    walk = RandomWalk(
        variances,
        np.ones_like(shares),
        np.full_like(shares, survival),
        shares * np.float32(born),
        shares * np.float32(real),
        _FIRST_SWITCHING,
        gaps.astype(np.float32),
        _FIRST_EXITS,
        np.ones((ndim, 1), np.float32),
        drift * (scene.movie.groups - scene.movie.groups[0]),
        Divisions(_FIRST_DIVISIONS, spread**2, 3 * spread, 2 * spread) if divisions else None,
        np.array([[1 - survival], [born]], np.float32).repeat(scene.n, axis=1),
    )
    return _merged(walk)


def refit(scene: Scene, walk: RandomWalk, found: Expectation) -> RandomWalk:
    """Return the likeliest walk, given what the last one found."""
    steps, beliefs, residuals, shares = found.steps, found.beliefs, found.residuals, found.shares
    kept = beyond_chance(scene, walk, found)
    ndim, counts = len(residuals), shares.sum(axis=1)
    spreads = dot(residuals, residuals) / ndim - walk.excess_variance(steps)
    stretches = 1 + walk.growth[:, None] * steps.extra_frames
    variances = ((shares * spreads / stretches).sum(axis=1) + walk.variances) / (counts + 1)
    variances = variances.clip(min=_least_variance(scene))
    in_gaps = shares * (steps.extra_frames > 0)
    grown = dot((spreads / variances[:, None] - 1).T, in_gaps.T)
    growth = ((grown + 10) / (dot(in_gaps.T, steps.extra_frames[:, None]) + 10)).clip(
        _LEAST_GROWTH, _MOST_GROWTH
    )

    precisions = (shares / (variances[:, None] * stretches)).sum(axis=0)
    by_axis = (dot((residuals**2).T, precisions[:, None]) + 20) / (counts.sum() + 20)
    scales = (walk.axis_scales / np.sqrt(by_axis)[:, None]).clip(1 / _MOST_ANISOTROPY, _MOST_ANISOTROPY)
    walk = with_turnover(scene, walk, found)._replace(
        variances=variances.astype(np.float32),
        growth=growth.astype(np.float32),
        switching=_switching(scene, walk, found),
        gaps=_gaps(steps.misses, beliefs.probabilities, len(walk.gaps)),
        axis_scales=(scales / np.exp(np.log(scales).mean())).astype(np.float32),
        travelled=_drift(scene, walk, steps, precisions),
        divisions=walk.divisions and _divisions(scene, walk.divisions, found),
        unlinked=found.populations.unlinked(walk),
    )
    kept[np.argmin(variances)] |= not kept.any()
    # A population that is too wide to tell from chance may still hide a narrower one.
    if not kept[-1] and walk.variances[-1] > _NARROWER * _DISTINCT * walk.variances[kept].max():
        walk.variances[-1] /= _NARROWER
        kept[-1] = True
    return _merged(_only(walk, np.flatnonzero(kept)))


def with_a_faster_population(walk: RandomWalk) -> RandomWalk:
    """Add one on trial. A fast minority is easily lost while the others are still being found."""
    trial = _only(walk, np.append(np.arange(len(walk.variances)), -1))
    trial.variances[-1] *= _FASTER
    for shares in (trial.births, trial.occupancy):
        shares[-1] = _ON_TRIAL * shares[:-1].sum()
        shares[:-1] *= 1 - _ON_TRIAL
    return trial


def _least_variance(scene: Scene) -> float:
    """Rounding to whole pixels adds a twelfth of a pixel squared at each end of a step."""
    return max(LEAST_VARIANCE, scene.grain**2 / 6)


def _switching(scene: Scene, walk: RandomWalk, found: Expectation) -> float:
    """Take two steps at once, since this estimate is slow to settle."""
    weights = found.beliefs.moves * (1 - found.beliefs.ends(scene.n))[found.beliefs.targets]
    factor = mean(found.switches.clip(max=1 / walk.switching), weights, 1)
    return float(np.clip(walk.switching * factor**2, *_SWITCHING))


def _gaps(misses: NDArray[np.int32], probabilities: Array, size: int) -> Array:
    """Lean on a geometric law, so that no gap becomes impossible."""
    counts = np.bincount(misses.clip(max=size), probabilities, size + 1)[:size]
    counts += np.append(1, (0.3 + 0.02 * counts[1:].sum()) * _GAP_DECAY ** np.arange(size - 1))
    return np.asarray(counts / counts.sum(), np.float32)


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
    if excess.sum() > _SIGNIFICANT * np.sqrt(2 * len(pulls) * max(1, int(full.sum()))):
        by_frame = pulls * full / (weight + len(pulls) * weight[full].sum() / excess.sum())
    return np.pad(np.cumsum((overall + by_frame) / walk.axis_scales, axis=1), ((0, 0), (1, 0)))


def _divisions(scene: Scene, old: Divisions, found: Expectation) -> Divisions:
    pairs = found.beliefs.pairs
    weights = found.beliefs.divisions * (found.steps.extra_frames[pairs].sum(axis=0) == 0)
    one, other = (pick(found.residuals, each) for each in pairs)
    reaches, middles = length(one - other) / 2, (one + other) / 2
    # Before the propagation has settled, several mothers claim one daughter.
    beliefs = found.beliefs
    claims = totals(beliefs.targets, beliefs.probabilities, scene.n).clip(min=1)[beliefs.targets[pairs]]
    n_divisions = (beliefs.divisions / (claims[0] * claims[1])).sum()
    reach = mean(reaches, weights, old.reach)
    return Divisions(
        float(n_divisions + 0.1) / int(scene.has_after.sum()),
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
