"""Throws out regions that were paired by chance.

Chance pairs can prop each other up, but they fit loosely and leave many beads between them unpaired. So a
region is scored by the share of its beads that are paired, plus the share of its pairs that fit sharply.
"""

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.matching.field.cloud import Neighbours

_SHARP_RATIO = 40.0
_BEADS_A_PAIR = 20
_LEAST_REGION_SCORE, _LEAST_MEDIAN_SCORE = 0.6, 0.75
_FEWEST_PAIRS = 7, 60  # in a small frame and in a large one, where a true seed would have grown


def convincing(neighbours: Neighbours, beads: Ints, ratios: Floats, n_possible: int) -> Bools:
    """Return which paired ``beads`` to believe, given the likelihood ratio of each one's pair."""
    shares = np.zeros((len(neighbours), 2))
    shares[beads, 0], shares[beads, 1] = 1, ratios > _SHARP_RATIO
    paired, sharp = _blur(neighbours, _blur(neighbours, shares))[beads].T
    scores = paired + sharp / np.maximum(paired, 1e-9)
    fewest = np.clip(n_possible / _BEADS_A_PAIR, *_FEWEST_PAIRS)
    if len(beads) < fewest or np.median(scores) < _LEAST_MEDIAN_SCORE:
        return np.zeros(len(beads), bool)
    return np.asarray(scores > _LEAST_REGION_SCORE)


@kernel
def _blur(neighbours: Neighbours, shares: Floats) -> Floats:
    means = np.empty_like(shares)
    for bead in range(len(neighbours)):
        paired = sharp = 0.0
        for other in neighbours[bead]:
            paired, sharp = paired + shares[other, 0], sharp + shares[other, 1]
        means[bead, 0], means[bead, 1] = paired / neighbours.shape[1], sharp / neighbours.shape[1]
    return means
