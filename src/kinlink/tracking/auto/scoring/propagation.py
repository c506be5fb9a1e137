"""Turns scores into probabilities, given that a point has at most one parent and one fate.

Each source ends, moves along one link, or divides along a pair of its links; the odds of a whole solution are
the product of the odds of its moves and divisions. Belief propagation gives each link's share (Williams and
Lau 2014, here with pairs). It is exact where rival links form no loop, but too sure of itself on a short loop
such as a swap. So links with a rival at both ends get the fractional term of Chertkov and Yedidia (2013).
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints, as_floats
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import checkpoint, parallel_map
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.tasks import parts_of
from kinlink.tracking.auto.vectors import Array

SWEEPS = 12
_LINKS_A_BLOCK = 15_000
_TOLERANCE = 1e-5  # a source whose probabilities would change by less is passed over
_SUREST = 33.0  # log odds; larger ones would drown their rivals in rounding


class Hypotheses(NamedTuple):
    """Links, sorted by source, and the pairs of them that may be a division, sorted likewise."""

    sources: Ints
    targets: Ints
    pairs: Ints
    """(2, m) positions among the links."""


class _Block(NamedTuple):
    """A run of sources."""

    starts: Ints
    """(2, sources + 1): the first link and the first pair of each."""
    widest: int
    """The most links of one."""


class Propagation:
    """Keeps its messages, so that after a small change of the scores a few sweeps suffice."""

    def __init__(self, hypotheses: Hypotheses) -> None:
        self.hypotheses = sources, targets, pairs = hypotheses
        self._claims: Floats = np.zeros(len(sources))
        self._damping: Array = np.ones(len(sources), np.float32)
        self._demand: Floats = np.zeros(targets.max(initial=0) + 1)

        def block_of(links: slice) -> _Block:
            own = sources[links]
            starts = links.start + np.flatnonzero(np.concatenate(([True], own[1:] != own[:-1], [True])))
            return _Block(np.stack((starts, np.searchsorted(pairs[0], starts))), np.diff(starts).max())

        self._blocks = parallel_map(block_of, _independent_runs(sources, targets))

    def resume(self, other: Propagation, links: Ints) -> None:
        """Take over the messages of one that has these links among others."""
        self._claims, self._damping = other._claims[links], other._damping[links]
        self._demand = as_floats(np.bincount(self.hypotheses.targets, self._claims, len(self._demand)))

    def infer(self, move_scores: Array, division_scores: Array, n_sweeps: int = SWEEPS) -> Beliefs:
        """Return the beliefs for log odds of each move and division against leaving its points unlinked."""
        _, targets, pairs = self.hypotheses
        odds, at_targets = (_odds(move_scores), _odds(division_scores)), np.zeros(len(self._demand))
        _add_at_targets(targets, odds[0], at_targets)
        looped = np.empty(len(targets), np.float32)
        found = np.empty_like(looped), np.empty(pairs.shape[1], np.float32), np.empty_like(looped)
        state = *odds, looped, self._claims, self._damping, self._demand
        is_restless = np.ones(len(targets), bool)

        def sweep(block: _Block, sweeps: range) -> None:
            scratch = np.empty((3, block.widest))
            if sweeps.start == 0:
                _find_loops(block.starts[0], targets, odds[0], at_targets, looped)
            for _ in sweeps:
                checkpoint()
                _sweep(block.starts, targets, pairs, *state, is_restless, scratch, *found)

        # Only neighbouring blocks share targets, so every other one can be swept at the same time.
        for first, stop in pairwise((0, n_sweeps) if n_sweeps < SWEEPS else (0, n_sweeps // 2, n_sweeps)):
            for blocks in (self._blocks[::2], self._blocks[1::2]):
                parallel_map(partial(sweep, sweeps=range(first, stop)), blocks)
        return Beliefs(*self.hypotheses, *found, move_scores)


def _independent_runs(sources: Ints, targets: Ints) -> list[slice]:
    """Cut the links between sources into runs, each of which reaches past every target of the one before."""
    cuts = [0]
    while (cut := cuts[-1] + _LINKS_A_BLOCK) < len(sources):
        reached = targets[cuts[-2] : cuts[-1]].max() if len(cuts) > 1 else 0
        cuts.append(int(np.searchsorted(sources, max(sources[cut - 1] + 1, reached))))
    return [slice(first, stop) for first, stop in pairwise([*cuts, len(sources)]) if first < stop]


def _odds(scores: Array) -> Array:
    odds = np.empty(len(scores), np.float32)
    parallel_map(lambda part: np.exp(np.minimum(scores[part], _SUREST), out=odds[part]), parts_of(len(odds)))
    return odds


@lean_kernel
def _add_at_targets(targets: Ints, odds: Array, sums: Floats) -> None:
    for link in range(len(targets)):
        sums[np.uint64(targets[link])] += odds[link]


@lean_kernel
def _find_loops(starts: Ints, targets: Ints, odds: Array, at_targets: Floats, looped: Array) -> None:
    """Tell, from 0 to 1, how far both ends of each link would rather take a rival than stay unlinked."""
    for source in range(len(starts) - 1):
        links, at_source = range(np.uint64(starts[source]), np.uint64(starts[source + 1])), 0.0
        for link in links:
            at_source += odds[link]
        for link in links:
            here = max(at_source - odds[link], 0.0)
            there = max(at_targets[np.uint64(targets[link])] - odds[link], 0.0)
            looped[link] = here * there / ((1 + here) * (1 + there))


@lean_kernel
def _sweep(
    starts: Ints,
    targets: Ints,
    pairs: Ints,
    move_odds: Array,
    division_odds: Array,
    looped: Array,
    claims: Floats,
    damping: Array,
    demand: Floats,
    is_restless: Bools,
    scratch: Floats,
    moves: Array,
    divisions: Array,
    daughters: Array,
) -> None:
    """Let each source weigh its fates and renew its claims. A target's demand sums the claims on it."""
    unclaimed, free, wanted = scratch[0], scratch[1], scratch[2]
    for source in range(starts.shape[1] - 1):
        first, stop = np.uint64(starts[0, source]), np.uint64(starts[0, source + 1])
        is_stale = is_restless[first]
        for link in range(first, first if is_stale else stop):  # does its target see each link as it does?
            at_target = 1 + demand[np.uint64(targets[link])]
            is_stale |= (
                abs((moves[link] + daughters[link]) * at_target - claims[link]) > _TOLERANCE * at_target
            )
        if not is_stale:
            continue
        is_restless[first] = False
        own_pairs = range(starts[1, source], starts[1, source + 1])
        for link in range(first, stop):
            unclaimed[link - first] = 1 / (1 + max(demand[np.uint64(targets[link])] - claims[link], 0.0))
        # The fractional term is renewed first. If it lagged a sweep behind, a swap would swing for ever.
        for is_last in range(stop - first == 1, 2):
            total = 1.0
            for link in range(first, stop):
                free[link - first], wanted[link - first] = (
                    damping[link] * unclaimed[link - first],
                    move_odds[link],
                )
                total += move_odds[link] * free[link - first]
            for pair in own_pairs:
                one, other = np.uint64(pairs[0, pair]) - first, np.uint64(pairs[1, pair]) - first
                wanted[one] += division_odds[pair] * free[other]
                wanted[other] += division_odds[pair] * free[one]
                total += division_odds[pair] * free[one] * free[other]
            share = 1 / total
            for link in range(first, first if is_last else stop):
                without = np.float32(max(total - wanted[link - first] * free[link - first], 1.0) * share)
                fractional = np.float32(1) - looped[link] + looped[link] * np.sqrt(without)
                change = np.sqrt(damping[link] / fractional)
                damping[link] = fractional * change
                is_restless[first] |= abs(change - 1) * without * (1 - without) > _TOLERANCE
        for pair in own_pairs:
            one, other = np.uint64(pairs[0, pair]) - first, np.uint64(pairs[1, pair]) - first
            divisions[pair] = division_odds[pair] * free[one] * free[other] * share
        for link in range(first, stop):
            own = link - first
            claim = wanted[own] * damping[link] / max(total - wanted[own] * free[own], 1.0)
            demand[np.uint64(targets[link])] += claim - claims[link]
            claims[link] = claim
            moves[link] = move_odds[link] * free[own] * share
            daughters[link] = (wanted[own] - move_odds[link]) * free[own] * share
