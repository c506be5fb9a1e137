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

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import checkpoint, parallel_map
from kinlink.tracking.auto.vectors import Array, totals

SWEEPS = 12
_LINKS_A_BLOCK = 15_000
_SUREST = 33.0  # log odds; larger ones would drown their rivals in rounding


class Hypotheses(NamedTuple):
    """Links, sorted by source, and the pairs of them that may be a division, sorted likewise."""

    sources: Ints
    targets: Ints
    pairs: Ints
    """(2, m) positions among the links."""


class Beliefs(NamedTuple):
    sources: Ints
    targets: Ints
    pairs: Ints
    moves: Array
    """The probability that a link is its source's only one."""
    divisions: Array
    """The probability of each pair."""
    daughters: Array
    """The probability that a link is one of a pair."""
    scores: Array
    """The log odds of each link as a move, before rivals and constraints."""

    @property
    def probabilities(self) -> Array:
        return self.moves + self.daughters

    def starts(self, n: int) -> Array:
        """Return the probability that each of ``n`` points has no parent."""
        return (1 - totals(self.targets, self.probabilities, n)).clip(min=0)

    def ends(self, n: int) -> Array:
        """Return the probability that each has no successor."""
        return (1 - totals(self.sources, self.moves + self.daughters / 2, n)).clip(min=0)

    def find(self, sources: Ints, targets: Ints) -> Ints:
        """Return the position of each of these links, or -1. A source's links must be sorted by target."""
        keys, wanted = self.sources << 32 | self.targets, sources << 32 | targets
        places = np.searchsorted(keys, wanted)
        return np.where(np.append(keys, -1)[places] == wanted, places, -1)

    def likelier_than(self, probability: float) -> Beliefs:
        return self.take(np.flatnonzero(self.probabilities > probability))

    def take(self, links: Ints) -> Beliefs:
        """Return the beliefs about some links, in their order, and the pairs among them."""
        places = np.full(len(self.sources), -1)
        places[links] = np.arange(len(links))
        pairs = places[self.pairs]
        kept = np.flatnonzero(np.minimum(*pairs) >= 0)
        kept = kept[np.argsort(pairs[0, kept], kind="stable")]
        return Beliefs(
            self.sources[links],
            self.targets[links],
            pairs.take(kept, axis=1),
            self.moves[links],
            self.divisions[kept],
            self.daughters[links],
            self.scores[links],
        )

    def joined(self, other: Beliefs) -> Beliefs:
        """Add the beliefs about other sources."""
        other = other._replace(pairs=other.pairs + len(self.sources))
        both = Beliefs._make(np.concatenate(each, axis=-1) for each in zip(self, other, strict=True))
        return both.take(np.argsort(both.sources, kind="stable"))


class Propagation:
    """Keeps its messages, so that after a small change of the scores a few sweeps suffice."""

    def __init__(self, hypotheses: Hypotheses) -> None:
        self.hypotheses = sources, targets, pairs = hypotheses
        starts = np.append(np.flatnonzero(np.diff(sources, prepend=-1)), len(sources))
        self._starts = np.stack((starts, np.searchsorted(pairs[0], starts)))
        self._claims, self._damping = np.zeros(len(sources)), np.ones(len(sources), np.float32)
        self._demand = np.zeros(targets.max(initial=0) + 1)
        self._widest = int(np.diff(starts).max(initial=0))
        self._blocks = _blocks(sources[starts[:-1]], targets, starts)

    def infer(self, move_scores: Array, division_scores: Array, n_sweeps: int = SWEEPS) -> Beliefs:
        """Return the beliefs for log odds of each move and division against leaving its points unlinked."""
        _, targets, pairs = self.hypotheses
        odds = _odds(move_scores), _odds(division_scores)
        looped = np.empty(len(targets), np.float32)
        _find_loops(self._starts[0], targets, odds[0], np.zeros_like(self._demand), looped)
        found = np.empty_like(looped), np.empty(pairs.shape[1], np.float32), np.empty_like(looped)
        claims, damping, demand = self._claims, self._damping, self._demand

        def sweep(block: slice, times: int) -> None:
            starts, scratch = np.ascontiguousarray(self._starts[:, block]), np.empty((3, self._widest))
            for _ in range(times):
                checkpoint()
                _sweep(starts, targets, pairs, *odds, looped, claims, damping, demand, scratch, *found)

        # Only neighbouring blocks share targets, so every other one can be swept at the same time.
        for times in (n_sweeps,) if n_sweeps < SWEEPS else (n_sweeps // 2, n_sweeps - n_sweeps // 2):
            for blocks in (self._blocks[::2], self._blocks[1::2]):
                parallel_map(partial(sweep, times=times), blocks)
        return Beliefs(*self.hypotheses, *found, move_scores)


def _blocks(sources: Ints, targets: Ints, starts: Ints) -> list[slice]:
    """Cut the distinct sources into runs, each of which reaches past every target of the one before."""
    cuts = [0]
    while (cut := int(np.searchsorted(starts, starts[cuts[-1]] + _LINKS_A_BLOCK))) < len(sources):
        if len(cuts) > 1:
            cut = max(cut, int(np.searchsorted(sources, targets[starts[cuts[-2]] : starts[cuts[-1]]].max())))
        cuts.append(min(cut, len(sources)))
    return [slice(first, stop + 1) for first, stop in pairwise([*cuts, len(sources)]) if first < stop]


def _odds(scores: Array) -> Array:
    return np.exp(np.minimum(scores, _SUREST), dtype=np.float32)


@lean_kernel
def _find_loops(starts: Ints, targets: Ints, odds: Array, at_target: Floats, looped: Array) -> None:
    """Tell, from 0 to 1, how far both ends of each link would rather take a rival than stay unlinked."""
    for link in range(len(targets)):
        at_target[targets[link]] += odds[link]
    for source in range(len(starts) - 1):
        at_source = 0.0
        for link in range(starts[source], starts[source + 1]):
            at_source += odds[link]
        for link in range(starts[source], starts[source + 1]):
            here, there = max(at_source - odds[link], 0.0), max(at_target[targets[link]] - odds[link], 0.0)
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
    scratch: Floats,
    moves: Array,
    divisions: Array,
    daughters: Array,
) -> None:
    """Let each source weigh its fates and renew its claims. A target's demand sums the claims on it."""
    unclaimed, free, wanted = scratch[0], scratch[1], scratch[2]
    for source in range(starts.shape[1] - 1):
        first, stop = np.uint64(starts[0, source]), np.uint64(starts[0, source + 1])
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
                damping[link] = np.sqrt(damping[link] * fractional)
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
