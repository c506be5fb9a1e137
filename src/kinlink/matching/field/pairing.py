"""The whole method on plain arrays: seed, grow, solve, and judge."""

from collections.abc import Callable

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.solver import best_matching
from kinlink.matching.field.cloud import Cloud, Neighbours
from kinlink.matching.field.growth import Growth
from kinlink.matching.field.seeds import SEARCHES
from kinlink.matching.field.verdict import convincing

FEWEST_BEADS = 8
_MOST_POLISHES = 3
_LEAST_CHANCE = 0.6


def find_pairs(
    before: Floats, after: Floats, in_sight: Callable[[Floats, Neighbours], Neighbours] | None = None
) -> tuple[Ints, Floats]:
    """Return the (k, 2) rows of the beads seen in both (n, 2|3) arrays, and the probability of each pair.

    Both are empty if the frames seem unrelated, or hold too few beads to tell. ``in_sight`` takes the first
    frame's beads and a table of their neighbours, and returns the table with -1 for those that a cell hides.

    >>> beads = np.random.default_rng(0).random((50, 3))
    >>> pairs, confidence = find_pairs(beads, beads[::-1] + 7)
    >>> len(pairs), set(pairs.sum(axis=1).tolist())
    (50, {49})
    """
    nothing = np.empty((0, 2), np.int64), np.empty(0)
    starts, ends = Cloud.of(before), Cloud.of(after)
    if min(len(starts), len(ends)) < FEWEST_BEADS:
        return nothing
    guides = starts.neighbours if in_sight is None else in_sight(starts.positions, starts.neighbours)
    growth = Growth(starts, ends, guides)
    _explore(growth)
    if not growth.anchored.any():
        return nothing
    _polish(growth)
    beads, places = _solve(growth)
    kept = convincing(starts.neighbours, beads, growth.ratios[beads, places])
    beads, places = beads[kept], places[kept]
    pairs = np.column_stack((starts.rows[beads], ends.rows[growth.candidates[beads, places]]))
    return pairs, growth.chances[beads, places]


def _explore(growth: Growth) -> None:
    """Seed and grow until no search finds anything in the regions that are still open."""
    for search in SEARCHES:
        while True:
            loose = np.flatnonzero(growth.partners < 0)
            starts = loose[growth.support(loose) < growth.neighbours.shape[1] / 2]
            ends = np.flatnonzero(growth.claims < 10)
            if min(len(starts), len(ends)) < FEWEST_BEADS / 2:
                return
            if len(seeds := search(growth.before, growth.after, starts, ends)):
                growth.plant(seeds)
            if len(loose) - np.count_nonzero(growth.partners < 0) < max(FEWEST_BEADS, len(starts) / 20):
                break


def _polish(growth: Growth) -> None:
    """Revise the doubtful beads in the light of the rest, for as long as that leaves far fewer unpaired."""
    for _ in range(_MOST_POLISHES if len(growth.doubtful) else 0):
        unpaired = np.count_nonzero(growth.partners < 0)
        growth.calibrate()
        growth.spread(growth.doubtful)
        if np.count_nonzero(growth.partners < 0) >= 0.7 * unpaired:
            return


def _solve(growth: Growth) -> tuple[Ints, Ints]:
    """Return the beads of the likeliest matching that are probably right, and the places of their partners."""
    growth.contest(np.arange(len(growth.before)))
    beads, places = np.nonzero(growth.chances > 1e-3)
    gains = np.log(growth.prior * growth.ratios[beads, places])
    taken = best_matching(beads, growth.candidates[beads, places], gains)
    taken = taken[growth.chances[beads[taken], places[taken]] > _LEAST_CHANCE]
    return beads[taken], places[taken]
