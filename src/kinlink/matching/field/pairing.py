"""The whole method on plain arrays: seed, grow, solve, and judge."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.matching.field.cloud import Cloud, Obstacle
from kinlink.matching.field.growth import Growth
from kinlink.matching.field.probabilities import MatchProbabilities
from kinlink.matching.field.rough import follow_rough_flow
from kinlink.matching.field.seeds import SEARCHES
from kinlink.matching.field.verdict import convincing

FEWEST_BEADS = 8
_FEWER = 0.75  # growth starts from a frame that has so many fewer beads, since more of them have a partner
_MOST_POLISHES = 3
_MODESTY = 0.75  # growth fits its error bars to its own pairs, which flatters it
_CAUTION = 0.78  # neighbours guide each other, which makes the log odds a little too high


def find_pairs(before: Floats, after: Floats, obstacle: Obstacle | None = None) -> tuple[Ints, Floats]:
    """Return the (k, 2) rows of the beads seen in both (n, 2|3) arrays, and the probability of each pair.

    Both are empty if the frames seem unrelated, or hold too few beads to tell.

    >>> beads = np.random.default_rng(0).random((50, 3))
    >>> pairs, confidence = find_pairs(beads, beads[::-1] + 7)
    >>> len(pairs), set(pairs.sum(axis=1).tolist())
    (50, {49})
    """
    starts, ends = Cloud.of(before), Cloud.of(after)
    if min(len(starts), len(ends)) < FEWEST_BEADS:
        return np.empty((0, 2), np.int64), np.empty(0)
    if obstacle is None and len(ends) < _FEWER * len(starts):
        pairs, confidence = _pair(ends, starts, None)
        return np.roll(pairs, 1, axis=1), confidence
    return _pair(starts, ends, obstacle)


def _pair(starts: Cloud, ends: Cloud, obstacle: Obstacle | None) -> tuple[Ints, Floats]:
    guides = starts.neighbours if obstacle is None else starts.neighbours_around(obstacle)
    growth = Growth(starts, ends, guides)
    _explore(growth)
    ballot = _finish(growth)
    beads, places = ballot.solve()
    kept = convincing(starts.neighbours, beads, ballot.ratios[beads, places], min(len(starts), len(ends)))
    beads, places = beads[kept], places[kept]
    pairs = np.column_stack((starts.rows[beads], ends.rows[ballot.candidates[beads, places]]))
    right, wrong = ballot.chances[beads, places] ** _CAUTION, (1 - ballot.chances[beads, places]) ** _CAUTION
    return pairs, right / (right + wrong)


def _explore(growth: Growth) -> None:
    """Seed and grow until no search finds anything in the regions that are still open."""
    for search in SEARCHES:
        n_paired = -np.inf
        while True:
            starts, ends = growth.open_beads()
            if min(len(starts), len(ends)) < FEWEST_BEADS / 2:
                return
            if growth.n_anchors < n_paired + max(FEWEST_BEADS, len(starts) / 20):
                break
            n_paired = growth.n_anchors
            growth.plant(search(growth.before, growth.after, starts, ends))


def _finish(growth: Growth) -> MatchProbabilities:
    """Finish the growth. Where it left much open, a rough flow is tried, both as seeds and as a rival."""
    rough = follow_rough_flow(growth)
    if rough is not None:
        beads, places = rough.solve()
        growth.plant(np.column_stack((beads, rough.candidates[beads, places])))
    _polish(growth)
    return rough if rough and rough.evidence() > _MODESTY * growth.ballot.evidence() else growth.ballot


def _polish(growth: Growth) -> None:
    """Revise the doubtful beads in the light of the rest, for as long as that leaves far fewer unpaired."""
    for _ in range(_MOST_POLISHES if growth.n_anchors else 0):
        unpaired = len(growth.before) - growth.n_anchors
        growth.calibrate()
        growth.spread(growth.doubtful)
        if len(growth.before) - growth.n_anchors >= 0.7 * unpaired - 2:
            return
