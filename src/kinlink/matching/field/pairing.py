"""The whole method on plain arrays: seed, grow, solve, and judge."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.matching.field.cloud import Cloud, Obstacle
from kinlink.matching.field.growth import Growth
from kinlink.matching.field.probabilities import MatchProbabilities
from kinlink.matching.field.rough import follow_rough_flow
from kinlink.matching.field.seeds import SEARCHES
from kinlink.matching.field.validation import convincing

FEWEST_BEADS = 8
_FEWER = 0.75  # growth starts from a frame that has so many fewer beads, since more of them have a partner
_MOST_REVISIONS = 3
_WORTH_SEARCHING = 20  # a search is repeated if it paired one in so many of the open beads
_WORTH_REVISING = 0.7  # a revision is repeated if it left less than this share of the unpaired beads
_GROWTH_DISCOUNT = 0.75  # growth fits its error bars to its own pairs, which flatters it
_LOG_ODDS_SCALE = 0.78  # neighbours guide each other, which makes the log odds a little too high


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
    probabilities = _finish(growth)
    beads, places = probabilities.solve()
    kept = convincing(
        starts.neighbours, beads, probabilities.ratios[beads, places], min(len(starts), len(ends))
    )
    beads, places = beads[kept], places[kept]
    pairs = np.column_stack((starts.rows[beads], ends.rows[probabilities.candidates[beads, places]]))
    right, wrong = (
        probabilities.chances[beads, places] ** _LOG_ODDS_SCALE,
        (1 - probabilities.chances[beads, places]) ** _LOG_ODDS_SCALE,
    )
    return pairs, right / (right + wrong)


def _explore(growth: Growth) -> None:
    """Seed and grow until no search finds anything in the regions that are still open."""
    for search in SEARCHES:
        n_paired = -np.inf
        while True:
            starts, ends = growth.open_beads()
            if min(len(starts), len(ends)) < FEWEST_BEADS / 2:
                return
            if growth.n_anchors < n_paired + max(FEWEST_BEADS, len(starts) / _WORTH_SEARCHING):
                break
            n_paired = growth.n_anchors
            growth.add_seeds(search(growth.before, growth.after, starts, ends))


def _finish(growth: Growth) -> MatchProbabilities:
    """Finish the growth. Where it left much open, a rough flow is tried, both as seeds and as a rival."""
    rough = follow_rough_flow(growth)
    if rough is not None:
        beads, places = rough.solve()
        growth.add_seeds(np.column_stack((beads, rough.candidates[beads, places])))
    _revise_doubtful(growth)
    return (
        rough
        if rough and rough.evidence() > _GROWTH_DISCOUNT * growth.probabilities.evidence()
        else growth.probabilities
    )


def _revise_doubtful(growth: Growth) -> None:
    """Revise the doubtful beads in the light of the rest, for as long as that leaves far fewer unpaired."""
    for _ in range(_MOST_REVISIONS if growth.n_anchors else 0):
        unpaired = len(growth.before) - growth.n_anchors
        growth.calibrate()
        growth.spread(growth.doubtful)
        if len(growth.before) - growth.n_anchors >= _WORTH_REVISING * unpaired - 2:
            return
