"""Turns scores into probabilities, given that a point has at most one parent and one fate.

Each source ends, moves along one link, or divides along a pair of its links; the odds of a whole solution are
the product of the odds of its moves and divisions. Belief propagation gives each link's share (Williams and
Lau 2014, here with pairs). Plain propagation is too sure of itself on short loops such as a swap, so its
entropy is corrected by a fractional term (Chertkov and Yedidia 2013).
"""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import checkpoint
from kinlink.tracking.auto.vectors import Array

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

    @property
    def probabilities(self) -> Array:
        return self.moves + self.daughters

    def with_moves(self, sources: Ints, targets: Ints, moves: Array) -> "Beliefs":
        """Add links from other sources."""
        order = np.argsort(np.concatenate((self.sources, sources)), kind="stable")
        own = np.flatnonzero(order < len(self.sources))
        return Beliefs(
            np.append(self.sources, sources).take(order),
            np.append(self.targets, targets).take(order),
            own[self.pairs],
            np.append(self.moves, moves).take(order),
            self.divisions,
            np.append(self.daughters, np.zeros_like(moves)).take(order),
        )


def infer(hypotheses: Hypotheses, move_scores: Array, division_scores: Array, n_sweeps: int = 16) -> Beliefs:
    """Return the beliefs for log odds of each move and each division against leaving its points unlinked."""
    sources, targets, pairs = hypotheses
    n_links = len(sources)
    link_starts = np.append(np.flatnonzero(np.diff(sources, prepend=-1)), n_links)
    starts = np.stack((link_starts, np.searchsorted(pairs[0], link_starts)))
    odds = _odds(move_scores), _odds(division_scores)
    claims, damping, demand = np.zeros(n_links), np.ones(n_links), np.zeros(targets.max(initial=0) + 1)
    moves, divisions = np.empty(n_links, np.float32), np.empty(pairs.shape[1], np.float32)
    daughters, scratch = np.empty(n_links, np.float32), np.empty((2, np.diff(link_starts).max(initial=0)))
    for _ in range(n_sweeps):
        checkpoint()
        _sweep(starts, targets, pairs, *odds, claims, damping, demand, scratch, moves, divisions, daughters)
    return Beliefs(*hypotheses, moves, divisions, daughters)


def _odds(scores: Array) -> Floats:
    return np.asarray(np.exp(scores.clip(max=_SUREST), dtype=np.float64))


@lean_kernel
def _sweep(
    starts: Ints,
    targets: Ints,
    pairs: Ints,
    move_odds: Floats,
    division_odds: Floats,
    claims: Floats,
    damping: Floats,
    demand: Floats,
    scratch: Floats,
    moves: Array,
    divisions: Array,
    daughters: Array,
) -> None:
    """Let each source weigh its fates and renew its claims. A target's demand sums the claims on it."""
    free, wanted = scratch[0], scratch[1]
    for source in range(starts.shape[1] - 1):
        first, stop = starts[0, source], starts[0, source + 1]
        total = 1.0
        for link in range(first, stop):
            free[link - first] = damping[link] / (1 + max(demand[targets[link]] - claims[link], 0.0))
            wanted[link - first] = move_odds[link]
            total += move_odds[link] * free[link - first]
        for pair in range(starts[1, source], starts[1, source + 1]):
            one, other = pairs[0, pair] - first, pairs[1, pair] - first
            wanted[one] += division_odds[pair] * free[other]
            wanted[other] += division_odds[pair] * free[one]
            total += division_odds[pair] * free[one] * free[other]
        share = 1 / total
        for pair in range(starts[1, source], starts[1, source + 1]):
            one, other = pairs[0, pair] - first, pairs[1, pair] - first
            divisions[pair] = division_odds[pair] * free[one] * free[other] * share
        for link in range(first, stop):
            own = link - first
            without = max(total - wanted[own] * free[own], 1.0)
            claim = wanted[own] * damping[link] / without
            demand[targets[link]] += claim - claims[link]
            claims[link] = claim
            damping[link] = np.sqrt(damping[link] * np.sqrt(without * share))
            moves[link] = move_odds[link] * free[own] * share
            daughters[link] = (wanted[own] - move_odds[link]) * free[own] * share
