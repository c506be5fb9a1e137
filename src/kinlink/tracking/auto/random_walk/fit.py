"""Fits the random walk to the believed links: a first estimate, and a step of expectation-maximisation."""

from functools import partial

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.random_walk.chance import beyond_chance
from kinlink.tracking.auto.random_walk.likelihood import Expectation
from kinlink.tracking.auto.random_walk.model import LEAST_VARIANCE, Divisions, RandomWalk, Steps
from kinlink.tracking.auto.random_walk.turnover import with_turnover
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.tasks import at_once
from kinlink.tracking.auto.vectors import Array, dot, length, mean, pick, run_totals, sample_of, totals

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
_FEWEST_STEPS = 12  # of such a population; fewer could never be told from chance
_DISTINCT = 1.8  # the least ratio of the variances of two populations
_MOST_ANISOTROPY = 4.0
_LEAST_GROWTH, _MOST_GROWTH = 0.1, 1.5
_FOR_GROWTH, _FOR_AN_AXIS = 10, 20  # the steps that each estimate needs to outweigh its prior
_FEWEST_FOR_DRIFT = 8  # links in a frame
_SIGNIFICANT = 3.0  # standard errors
_POSSIBLE = 1e-5  # the probability from which a division counts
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
    motion, kept, walk, switching, gaps, divisions, unlinked = at_once(
        len(found.steps.sources),
        partial(_motion, scene, walk, found),
        partial(beyond_chance, scene, walk, found),
        partial(with_turnover, scene, walk, found),
        partial(_switching, walk, found),
        partial(_gaps, found, len(walk.gaps)),
        partial(_divisions, scene, walk.divisions, found),
        partial(found.populations.unlinked, walk),
    )
    walk = walk._replace(**motion, switching=switching, gaps=gaps, divisions=divisions, unlinked=unlinked)
    kept[np.argmin(walk.variances)] |= not kept.any()
    # A population that is too wide to tell from chance may still hide a narrower one.
    may_hide = not kept[-1] and found.shares[-1].sum() >= _FEWEST_STEPS
    if may_hide and walk.variances[-1] > _NARROWER * _DISTINCT * walk.variances[kept].max():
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


def _motion(scene: Scene, walk: RandomWalk, found: Expectation) -> dict[str, Array]:
    """Return the walk's fields that describe a step."""
    steps, residuals, shares = found.steps, found.residuals, found.shares
    ndim, counts = len(residuals), shares.sum(axis=1)
    spreads = dot(residuals, residuals) / ndim - walk.excess_variance(steps)
    weights = shares / (1 + walk.growth[:, None] * steps.extra_frames)
    variances = (dot(weights.T, spreads[:, None]) + walk.variances) / (counts + 1)
    variances = variances.clip(min=_least_variance(scene))
    in_gaps = shares * (steps.extra_frames > 0)
    grown = dot(in_gaps.T, spreads[:, None]) / variances - in_gaps.sum(axis=1)
    growth = (grown + _FOR_GROWTH) / (dot(shares.T, steps.extra_frames[:, None]) + _FOR_GROWTH)

    precisions = dot(weights, 1 / variances[:, None])
    del spreads, weights, in_gaps
    by_axis = (np.einsum("am,am,m->a", residuals, residuals, precisions) + _FOR_AN_AXIS) / (
        counts.sum() + _FOR_AN_AXIS
    )
    scales = (walk.axis_scales / np.sqrt(by_axis)[:, None]).clip(1 / _MOST_ANISOTROPY, _MOST_ANISOTROPY)
    return {
        "variances": variances.astype(np.float32),
        "growth": growth.clip(_LEAST_GROWTH, _MOST_GROWTH).astype(np.float32),
        "axis_scales": (scales / np.exp(np.log(scales).mean())).astype(np.float32),
        "travelled": _drift(scene, walk, steps, precisions),
    }


def _least_variance(scene: Scene) -> float:
    return max(LEAST_VARIANCE, scene.rounding_variance)


def _switching(walk: RandomWalk, found: Expectation) -> float:
    """Take two steps at once, since this estimate is slow to settle."""
    weights = found.beliefs.moves * (1 - found.ends[found.beliefs.targets])
    factor = mean(found.switches.clip(max=1 / walk.switching), weights, 1)
    return float(np.clip(walk.switching * factor**2, *_SWITCHING))


def _gaps(found: Expectation, size: int) -> Array:
    """Lean on a geometric law, so that no gap becomes impossible."""
    misses, probabilities = found.steps.misses, found.beliefs.probabilities
    gaps = np.flatnonzero(misses > 0)
    counts = totals(misses[gaps].clip(max=size), probabilities[gaps], size + 1)[:size]
    counts[0] = (probabilities * (misses == 0)).sum()
    counts += np.append(1, (0.3 + 0.02 * counts[1:].sum()) * _GAP_DECAY ** np.arange(size - 1))
    return np.asarray(counts / counts.sum(), np.float32)


def _drift(scene: Scene, walk: RandomWalk, steps: Steps, precisions: Array) -> Array:
    """Return the drift of the whole movie and of each frame, each as far as it exceeds chance."""
    weights, starts = precisions * steps.is_direct, np.searchsorted(steps.sources, scene.movie.starts[:-1])
    weight = run_totals(weights, starts).astype(np.float64)
    pulls = (
        np.array([run_totals(weights * axis, starts) for axis in steps.moves], np.float64) * walk.axis_scales
    )
    overall = pulls.sum(axis=1, keepdims=True) / (weight.sum() + 1e-9)
    overall *= (overall**2).sum() * weight.sum() > _SIGNIFICANT**2 + len(pulls)
    pulls -= overall * weight
    full = (scene.counts[:-1] >= _FEWEST_FOR_DRIFT) & (weight > 0)
    excess = dot(pulls, pulls)[full] / weight[full] - len(pulls)
    by_frame = np.zeros_like(pulls)
    if excess.sum() > _SIGNIFICANT * np.sqrt(2 * len(pulls) * max(1, int(full.sum()))):
        by_frame = pulls * full / (weight + len(pulls) * weight[full].sum() / excess.sum())
    return np.pad(np.cumsum((overall + by_frame) / walk.axis_scales, axis=1), ((0, 0), (1, 0)))


def _divisions(scene: Scene, old: Divisions | None, found: Expectation) -> Divisions | None:
    if old is None:
        return None
    beliefs = found.beliefs
    possible = np.flatnonzero(beliefs.divisions > _POSSIBLE)
    pairs, chances = pick(beliefs.pairs, possible), beliefs.divisions[possible]
    weights = chances * (found.steps.extra_frames[pairs].sum(axis=0) == 0)
    one, other = (pick(found.residuals, each) for each in pairs)
    reaches, middles = length(one - other) / 2, (one + other) / 2
    # Before the propagation has settled, several mothers claim one daughter.
    claims = totals(beliefs.targets, beliefs.probabilities, scene.n).clip(min=1)[beliefs.targets[pairs]]
    n_divisions = (chances / (claims[0] * claims[1])).sum()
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
