"""A quick look for the sign that every mistake leaves: at its start or end, two objects become one."""

import numpy as np

from kinlink.tracking.auto.masks.changes import Baseline, blocks_of_changes, changes, per_change

_NEIGHBOURS = 8
_ENDS_SAMPLED = 500
_BETTER = 2.0  # how much likelier the union must be than either object alone, as a logarithm
_SLACK = 0.1, 0.08, 0, 0  # added to the scales of a step and of growth
_FITTING = 2.5  # scales
_LEAST_SHARE = 0.08  # of the tracks that break; fewer are chance


def shows_mistakes(baseline: Baseline) -> bool:
    """Whether objects whose tracks break off tend to live on in a union with a neighbour."""
    movie, shapes, frame_index = baseline.movie, baseline.shapes, baseline.frame_index
    ends = baseline.breaks[:: len(baseline.breaks) // _ENDS_SAMPLED + 1]
    found = movie.nearest(shapes.centres[ends], _NEIGHBOURS + 1, group_index=frame_index[ends])[0]
    which, places = np.nonzero((found >= 0) & (found != ends[:, None]))
    if len(which) == 0:
        return False
    pairs = np.column_stack((ends[which], found[which, places]))
    # Only these objects and their successors are needed, so they are numbered anew.
    shares = shapes.sizes[pairs] / shapes.sizes[pairs].sum(axis=1, keepdims=True)
    landings = np.einsum("nk,nkd->nd", shares, shapes.centres[pairs] + baseline.motion.steps[pairs])
    heirs = movie.nearest(landings, 1, group_index=frame_index[pairs[:, 0]] + 1)[0]
    objects = np.column_stack((pairs, heirs)).ravel()
    one, other, heir = np.arange(len(objects)).reshape(-1, 3).T
    pairs = np.column_stack((one, other))
    shapes, motion = shapes.take(objects).with_unions(pairs), baseline.motion.take(objects).with_unions(pairs)

    expected = baseline.usual.widened(per_change(shapes, *_SLACK))
    seen = [
        changes(shapes, motion, each, heir) for each in (len(objects) + np.arange(len(pairs)), one, other)
    ]
    union, *alone = (expected.log_density(each, blocks_of_changes(shapes.ndim)[:2]) for each in seen)
    fits = (expected.standardised(seen[0])[:, : shapes.ndim + 1] ** 2).mean(axis=1) < _FITTING**2
    n_signs = len(np.unique(which[fits & (union > np.maximum(*alone) + _BETTER)]))
    return n_signs >= _LEAST_SHARE * len(ends)
