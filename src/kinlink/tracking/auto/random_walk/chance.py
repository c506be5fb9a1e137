"""Tests each population against the explanation that its steps join strangers."""

import numpy as np

from kinlink.core.arrays import Bools
from kinlink.tracking.auto.random_walk.likelihood import Expectation
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import dot, totals

_SIGNIFICANT = 3.5  # standard errors
_WIDEST = 0.06  # the share of all newcomers' space that a step may cover


def beyond_chance(scene: Scene, walk: RandomWalk, found: Expectation) -> Bools:
    """Count, among the points that the other populations leave free, the pairs that lie a step apart.

    Each pair counts by the density of that step over the density of strangers, so chance gives 1 a point.
    Tracks play no part here, because the links of a false track vouch for one another.
    """
    steps, ndim = found.steps, len(scene.axes)
    if len(walk.variances) == 1:
        return np.ones(1, bool)
    direct = np.flatnonzero(steps.extra_frames == 0)
    sources, targets, squared = (
        steps.sources[direct],
        steps.targets[direct],
        dot(found.residuals, found.residuals)[direct],
    )
    ends, starts, arrivals = found.ends * scene.has_after, found.starts, found.arrivals[direct]
    is_real = []
    for variance, shares in zip(walk.variances, found.shares, strict=True):
        free_ends = ends + totals(steps.sources, shares, scene.n)
        free_starts = starts + totals(steps.targets, shares, scene.n)
        strangers = arrivals * ((free_starts.sum() + 1) / (starts.sum() + 1))
        volume = (2 * np.pi * variance) ** (ndim / 2)
        densities = np.exp(-(squared / (2 * variance)).clip(max=60)) / volume
        counts = (free_ends[sources] * free_starts[targets] * densities / strangers).astype(np.float64)
        is_narrow = volume * found.usual_share < _WIDEST
        is_real.append(is_narrow and counts.sum() - free_ends.sum() > _SIGNIFICANT * np.sqrt(counts @ counts))
    return np.array(is_real)
