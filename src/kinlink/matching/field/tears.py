"""Finds the beads that lie on a tear, where the two sides moved apart and no smooth map joins them.

A thin cell, a crack and a slipping part of the sample all make one. So does a single false pair.
"""

import numpy as np

from kinlink.core.arrays import Bools, Floats
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.matching.field.cloud import Neighbours

_MOST_SPREAD = 0.04  # a step's mean squared distance from its side's, over the squared gap between the sides


@kernel
def split(steps: Floats, anchored: Bools, neighbours: Neighbours) -> tuple[Bools, Bools]:
    """Sort each row's anchors into two sides by their steps. Return (2, q, k) sides, and which rows are torn.

    One side gathers around the nearest anchor, and the other around the one that differs most from it.
    """
    n, k = neighbours.shape
    sides, torn = np.zeros((2, n, k), np.bool_), np.zeros(n, np.bool_)
    for query in range(n):
        known = neighbours[query][anchored[neighbours[query]]]
        near, far, gap, spread = known[0], known[0], 0.0, 0.0
        for other in known:
            squared = _apart(steps, near, other)
            if squared > gap:
                far, gap = other, squared
        for place in range(k):
            other = neighbours[query, place]
            if anchored[other]:
                to_near, to_far = _apart(steps, near, other), _apart(steps, far, other)
                sides[0, query, place], sides[1, query, place] = to_near <= to_far, to_near > to_far
                spread += min(to_near, to_far)
        torn[query] = spread < _MOST_SPREAD * gap * (len(known) - 2)
    return sides, torn


@lean_kernel
def _apart(steps: Floats, one: int, other: int) -> float:
    squared = 0.0
    for axis in range(steps.shape[1]):
        squared += (steps[one, axis] - steps[other, axis]) ** 2
    return squared
