"""The whole method on plain arrays: seed, grow, and solve."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.solver import best_matching
from kinlink.matching.field.cloud import Cloud
from kinlink.matching.field.growth import Growth
from kinlink.matching.field.odds import contest
from kinlink.matching.field.seeds import SEARCHES

FEWEST_BEADS = 8
_LEAST_CHANCE = 0.3
_MOST_POLISHES = 3


def find_pairs(before: Floats, after: Floats) -> tuple[Ints, Floats]:
    """Return the (k, 2) rows of the beads seen in both (n, 2|3) arrays, and the probability of each pair.

    Both are empty if the frames seem unrelated, or hold too few beads to tell.
    """
    nothing = np.empty((0, 2), np.int64), np.empty(0)
    if min(len(before), len(after)) < FEWEST_BEADS:
        return nothing
    starts, ends = Cloud.of(before), Cloud.of(after)
    growth = Growth(starts, ends, starts.neighbours)
    _explore(growth)
    if not growth.anchored.any():
        return nothing
    _polish(growth)
    pairs, chances = _solve(growth)
    return np.column_stack((starts.forest.rows[pairs[:, 0]], ends.forest.rows[pairs[:, 1]])), chances


def _explore(growth: Growth) -> None:
    """Seed and grow until no search finds anything in the regions that are still open."""
    for search in SEARCHES:
        while True:
            loose = np.flatnonzero(~growth.anchored)
            starts = loose[growth.support(loose) < growth.neighbours.shape[1] / 4]
            ends = np.flatnonzero(growth.claims < 1)
            if min(len(starts), len(ends)) < FEWEST_BEADS / 2:
                return
            if len(seeds := search(growth.before, growth.after, starts, ends)):
                growth.plant(seeds)
            if len(loose) - np.count_nonzero(~growth.anchored) < max(FEWEST_BEADS, len(starts) / 20):
                break


def _polish(growth: Growth) -> None:
    """Revise the doubtful beads in the light of the rest, for as long as that raises the odds of a pair."""
    for _ in range(_MOST_POLISHES):
        prior = growth.prior
        if growth.settled.all():
            return
        growth.calibrate()
        growth.spread(np.flatnonzero(~growth.settled))
        if growth.prior < 2 * prior or 1 - growth.anchored.mean() > 0.7 / np.sqrt(growth.prior):
            return


def _solve(growth: Growth) -> tuple[Ints, Floats]:
    doubtful = np.arange(len(growth.before))
    for _ in range(2):
        contest(
            doubtful,
            growth.candidates,
            growth.ratios,
            growth.prior,
            growth.bids,
            growth.claims,
            growth.chances,
        )
    beads, places = np.nonzero(growth.chances > _LEAST_CHANCE)
    partners, chances = growth.candidates[beads, places], growth.chances[beads, places]
    taken = best_matching(beads, partners, chances)
    return np.column_stack((beads[taken], partners[taken])), chances[taken]
