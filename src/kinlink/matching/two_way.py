"""What the published methods share: each frame chooses partners in the other, and they must agree."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.errors import InvalidInput, InvalidNeighbours
from kinlink.core.method import FRACTION, NEIGHBOURS, POSITIVE, Rule, option
from kinlink.core.search import Candidates, Forest
from kinlink.matching.features import Beads
from kinlink.matching.matcher import Matcher, Pairing

BEADS_A_TASK = 4096

_MOST_FEATURES = 20
_MOST_CANDIDATES = 63  # one bit each of a signed word
_CANDIDATES_WITH_NO_LIMIT = 12
_SAMPLE = 400
_WITNESSES = 4
_MOST_SHEAR = 0.2

_FEATURES = Rule(
    f"a whole number from 1 to {_MOST_FEATURES}",
    lambda value: NEIGHBOURS.accepts(value) and value <= _MOST_FEATURES,
    int,
    InvalidNeighbours,
)


class Choices(NamedTuple):
    """Each bead's favourite in the other frame (-1 for none), and how sure it is."""

    partners: Ints
    sureness: Floats


@dataclass(frozen=True, kw_only=True)
class TwoWayMatcher(Matcher):
    """A method that compares feature vectors, from each frame to the other."""

    n_features: int = option(3, _FEATURES, "How many nearest neighbours describe a bead.")

    @abstractmethod
    def choose(self, beads: Beads, others: Beads) -> Choices:
        """Return the favourite of each of ``beads`` among ``others``."""

    def accepts(self, forward: Floats, backward: Floats) -> Bools:
        """Return which mutual favourites are sure enough."""
        return np.ones(len(forward), np.bool_)

    def pair(self, before: Floats, after: Floats) -> Pairing:
        if (fewest := min(len(before), len(after))) <= self.n_features:
            raise InvalidInput(
                f"A frame has {fewest} distinct beads, and {self.n_features} feature vectors take "
                f"{self.n_features + 1}. Give more beads, or use the assignment tracker."
            )
        one, other = Beads.of(before, self.n_features), Beads.of(after, self.n_features)
        forward, backward = self.choose(one, other), self.choose(other, one)
        p = np.flatnonzero(
            (forward.partners >= 0) & (backward.partners[forward.partners] == np.arange(len(one)))
        )
        q = forward.partners[p]
        kept = self.accepts(forward.sureness[p], backward.sureness[q])
        pairs = np.column_stack((one.forest.rows[p], other.forest.rows[q]))
        return Pairing(pairs[kept], ((forward.sureness[p] + backward.sureness[q]) / 2)[kept])

    def convincing_share(self, positions: Floats, steps: Floats) -> float:
        """Return the share of the pairs that move like most of their neighbours, judged from a sample."""
        witnesses = min(_WITNESSES, len(positions) - 1)
        if witnesses < 2:
            return 0.0
        forest = Forest.of(positions)
        found, squared = forest.nearest(forest.positions[:: 1 + len(forest) // _SAMPLE], witnesses + 1)
        moves = steps.take(forest.rows[found], axis=0)
        alike = np.square(moves[:, 1:] - moves[:, :1]).sum(axis=2) < _MOST_SHEAR**2 * squared[:, 1:]
        return float(np.mean(alike.sum(axis=1) > witnesses / 2))

    def fixed_domains(self, beads: Beads, others: Beads) -> tuple[Candidates, Ints]:
        """Return the candidates of the methods that do not widen their search, and each bead's first."""
        if self.max_displacement is None:
            links = others.forest.within(beads.positions, np.inf, k=_CANDIDATES_WITH_NO_LIMIT)
        else:
            links = others.forest.within(beads.positions, self.max_displacement, k=_MOST_CANDIDATES)
        return links, np.searchsorted(links.sources, np.arange(len(beads) + 1))


@dataclass(frozen=True, kw_only=True)
class RelaxingMatcher(TwoWayMatcher):
    """A method that refines probabilities by relaxation, with the constants of Feng et al."""

    decay: float = option(0.3, POSITIVE, "A: what is left of an unsupported probability after an iteration.")
    gain: float = option(3.0, POSITIVE, "B: the weight of the support from neighbours.")
    rigidity: float = option(0.001, POSITIVE, "Two feature vectors are alike if their cost is below this.")
    confident: float = option(0.5, FRACTION, "A pair is accepted if both directions exceed this probability.")
    highly_confident: float = option(0.99, FRACTION, "It is also accepted if one direction exceeds this.")

    def accepts(self, forward: Floats, backward: Floats) -> Bools:
        both = np.minimum(forward, backward) > self.confident
        return both | (np.maximum(forward, backward) > self.highly_confident)


def favourites(links: Candidates, starts: Ints, scores: Floats) -> Ints:
    """Return the link with the highest score of each bead that has any; the first of equals."""
    filled = starts[:-1][np.diff(starts) > 0]
    highest = np.zeros(len(starts) - 1)
    highest[links.sources[filled]] = np.maximum.reduceat(scores, filled)
    best = np.flatnonzero(scores == highest[links.sources])
    return best[np.diff(links.sources[best], prepend=-1) > 0]


def choices_from(links: Candidates, n_beads: int, sureness: Floats) -> Choices:
    """Return the choices of beads that have at most one link each."""
    choices = Choices(np.full(n_beads, -1), np.zeros(n_beads))
    choices.partners[links.sources], choices.sureness[links.sources] = links.targets, sureness
    return choices
