"""Which objects, in the frame before or after, add up to one whole."""

from functools import partial
from itertools import combinations

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.parallel import parallel_map, slices
from kinlink.tracking.auto.masks.changes import Baseline, blocks_of_changes, changes, per_change

_MOST_PARTS = 4
_NEIGHBOURS, _CANDIDATES = 20, 6
_DEEPEST = {True: 1.3, False: 2.5}  # from the whole's centre, in its own radii, with and without outlines
_STEPS_DEEPER = 3
_LARGEST_GROWTH = 0.5  # as a logarithm
_SLACK = 0.1, 0.08, 0.1, 0.2  # added to the scales of a step, growth, spread and stretch
_FITTING = 2.5  # scales
_BETTER = 2.0  # how much likelier each further part must make the whole, as a logarithm
_FRAMES_FOLLOWED = 2
_WHOLES_A_TASK = 4_096
_SUBSETS = np.array(
    [
        each + (-1,) * (_MOST_PARTS - size)
        for size in range(1, _MOST_PARTS + 1)
        for each in combinations(range(_CANDIDATES), size)
    ]
)


def find_parts(baseline: Baseline, wholes: Ints, hop: int) -> Ints:
    """Return the objects that best make up each whole ``hop`` frames on, if any do.

    Each row of ``wholes`` and of the result holds objects of one frame, and then -1.
    """
    frame_index = baseline.frame_index[wholes[:, 0]] + hop
    wholes = wholes[(frame_index >= 0) & (frame_index <= baseline.frame_index[-1])]
    near = _candidates(baseline, wholes, hop)
    sizes = np.append(baseline.shapes.sizes, 0)
    totals = np.where(near >= 0, sizes[near], np.nan)
    totals = np.column_stack((totals, np.zeros(len(near))))[:, _SUBSETS].sum(axis=2)
    growth = np.log(totals / sizes[wholes].sum(axis=1, keepdims=True))
    which, subsets = np.nonzero(abs(growth) < _LARGEST_GROWTH)
    parts = np.where(_SUBSETS[subsets] >= 0, near[which[:, None], _SUBSETS[subsets]], -1)

    shapes, motion = baseline.unions(np.vstack((padded(wholes), parts)))
    seen = changes(shapes, motion, *(which, len(wholes) + np.arange(len(parts)))[::hop])
    expected = baseline.usual.widened(per_change(baseline.shapes, *_SLACK))
    scores = expected.log_density(seen, blocks_of_changes(shapes.ndim)) - _BETTER * (parts >= 0).sum(axis=1)
    fits = (expected.standardised(seen)[:, : shapes.ndim + 1] ** 2).mean(axis=1) < _FITTING**2
    order = np.argsort(-scores, kind="stable")
    best = order[np.unique(which[order], return_index=True)[1]]
    return np.asarray(parts[best[fits[best]]])


def find_clusters(baseline: Baseline) -> Ints:
    """Return the sets of three or more objects that are one object a frame or two before or after."""
    loose, clusters = np.flatnonzero(baseline.loose_ends())[:, None], []
    for hop in (-1, 1):
        wholes = loose
        for _ in range(_FRAMES_FOLLOWED):
            tasks = [wholes[each] for each in slices(len(wholes), _WHOLES_A_TASK)]
            found = parallel_map(partial(find_parts, baseline, hop=hop), tasks)
            wholes = np.vstack([padded(loose[:0]), *(each[each[:, 2] >= 0] for each in found)])
            clusters.append(wholes)
    return np.unique(np.sort(np.vstack(clusters), axis=1), axis=0)


def padded(groups: Ints) -> Ints:
    return np.pad(groups, ((0, 0), (0, _MOST_PARTS - groups.shape[1])), constant_values=-1)


def _candidates(baseline: Baseline, wholes: Ints, hop: int) -> Ints:
    """Return the objects that lie deepest inside each whole, and then -1."""
    shapes, motion = baseline.unions(wholes)
    places, frame_index = shapes.centres + hop * motion.steps, baseline.frame_index[wholes[:, 0]] + hop
    near = baseline.movie.nearest(places, _NEIGHBOURS, group_index=frame_index)[0]
    offsets = baseline.shapes.centres[near] - places[:, None]
    depths = np.sqrt((offsets @ np.linalg.inv((shapes.ndim + 2) * shapes.moments) * offsets).sum(axis=2))
    depths[(near < 0) | (depths > _DEEPEST[shapes.outlined] + _STEPS_DEEPER * baseline.restlessness)] = np.inf
    order = np.argsort(depths, axis=1, kind="stable")[:, :_CANDIDATES]
    return np.take_along_axis(np.where(np.isfinite(depths), near, -1), order, axis=1)
