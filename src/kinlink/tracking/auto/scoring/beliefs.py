"""The probability of each candidate link and division."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.tasks import at_once, in_parts
from kinlink.tracking.auto.vectors import Array, totals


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

    def starts_and_ends(self, n: int) -> tuple[Array, Array]:
        starts, ends = at_once(n, lambda: self.starts(n), lambda: self.ends(n))
        return starts, ends

    def likelier_than(self, probability: float) -> Beliefs:
        def find(part: slice) -> tuple[Ints]:
            return (np.flatnonzero(self.moves[part] + self.daughters[part] > probability) + part.start,)

        return self.take(*in_parts(find, len(self.sources)))

    def take(self, links: Ints) -> Beliefs:
        """Return the beliefs about some links, in their order, and the pairs among them."""
        fields: tuple[NDArray[Any], ...] = self.sources, self.targets, self.moves, self.daughters, self.scores
        sources, targets, moves, daughters, scores = taken = [
            np.empty(len(links), each.dtype) for each in fields
        ]
        at_once(
            len(links),
            *(partial(each.take, links, 0, out, "clip") for each, out in zip(fields, taken, strict=True)),
        )
        pairs, divisions = self.pairs, self.divisions
        if len(divisions):
            places = np.full(len(self.sources), -1)
            places[links] = np.arange(len(links))
            pairs = places[pairs]
            kept = np.flatnonzero(np.minimum(*pairs) >= 0)
            kept = kept[np.argsort(pairs[0, kept], kind="stable")]
            pairs, divisions = pairs.take(kept, axis=1), divisions[kept]
        return Beliefs(sources, targets, pairs, moves, divisions, daughters, scores)

    def from_sources(self, span: slice) -> Beliefs:
        """Return the beliefs about a run of sources, without a copy of their links."""
        links = slice(*np.searchsorted(self.sources, (span.start, span.stop)))
        pairs = slice(*np.searchsorted(self.pairs[0], (links.start, links.stop)))
        return Beliefs(
            self.sources[links],
            self.targets[links],
            self.pairs[:, pairs] - links.start,
            self.moves[links],
            self.divisions[pairs],
            self.daughters[links],
            self.scores[links],
        )

    def joined(self, other: Beliefs) -> Beliefs:
        """Add the beliefs about other sources."""
        other = other._replace(pairs=other.pairs + len(self.sources))
        both = Beliefs._make(np.concatenate(each, axis=-1) for each in zip(self, other, strict=True))
        return both.take(np.argsort(both.sources, kind="stable"))


def find_links(sources: Ints, targets: Ints, wanted_sources: Ints, wanted_targets: Ints) -> Ints:
    """Return the position of each wanted link, or -1. Both lists are sorted by source."""
    places = np.full(len(wanted_sources), -1)
    _find_links(sources, targets, wanted_sources, wanted_targets, places)
    return places


@lean_kernel
def _find_links(
    sources: Ints, targets: Ints, wanted_sources: Ints, wanted_targets: Ints, places: Ints
) -> None:
    first = 0
    for wanted in range(len(places)):
        while first < len(sources) and sources[first] < wanted_sources[wanted]:
            first += 1
        for link in range(first, len(sources)):
            if sources[link] > wanted_sources[wanted]:
                break
            if targets[link] == wanted_targets[wanted]:
                places[wanted] = link
