"""The feature-vector-based relaxation method. Equation numbers are the paper's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.method import option, whole_number
from kinlink.core.parallel import checkpoint, parallel_map, slices
from kinlink.matching.features import Beads, local_support
from kinlink.matching.two_way import BEADS_A_TASK, Choices, RelaxingMatcher

_WIDENING = 3  # candidates to start with, and added each time
_WIDEST = 150


@dataclass(frozen=True, kw_only=True)
class Fvrm(RelaxingMatcher):
    """Pair beads whose nearest neighbours lie the same way in both frames (Feng, Hall, Wu and Hui 2014).

    A bead starts with the three nearest candidates, and looks farther only while it is more likely to match
    none of them.
    """

    name = "fvrm"

    iterations: int = option(6, whole_number(1), "How many times the probabilities are updated.")

    def choose(self, beads: Beads, others: Beads) -> Choices:
        choices = Choices(np.full(len(beads), -1), np.zeros(len(beads)))
        widest = min(self._widest_domain, len(others))

        def settle(part: slice) -> None:
            # Most beads settle at once, so only the rest pay for a wide search.
            waiting = self._settle(
                beads, others, np.arange(part.start, part.stop), min(_WIDENING, widest), choices
            )
            self._settle(beads, others, waiting, widest, choices)

        parallel_map(settle, slices(len(beads), BEADS_A_TASK), "Matching")
        return choices

    def relax(self, support: Floats) -> Floats:
        """Return P(p, q), by equations 2, 4 and 8, from ``support[q, p]``. What is left of 1 is P*(p)."""
        likely = np.full(support.shape, 1 / (len(support) + 1))
        unmatched = likely[0]
        for _ in range(self.iterations):
            likely = likely * (self.decay + self.gain * likely * support)
            total = likely.sum(axis=0) + unmatched
            likely, unmatched = likely / total, unmatched / total
        return likely

    def _settle(self, beads: Beads, others: Beads, rows: Ints, widest: int, choices: Choices) -> Ints:
        """Widen the domains of ``rows`` up to ``widest``, note their choices, and return those left open."""
        candidates, squared = others.forest.nearest(beads.positions[rows], widest)
        support = local_support(beads.vectors[rows], others.vectors, candidates, float(self.rigidity))
        waiting = np.arange(len(rows))
        for size in (*range(_WIDENING, widest, _WIDENING), widest):
            checkpoint()
            likely = self.relax(as_floats(support[waiting, :size].T))
            choices.partners[rows[waiting]] = candidates[waiting, likely.argmax(axis=0)]
            choices.sureness[rows[waiting]] = likely.max(axis=0)
            in_reach = np.sqrt(squared[waiting, size - 1]) < (self.max_displacement or np.inf)
            waiting = waiting[(likely.sum(axis=0) < 0.5) & in_reach]
        return rows[waiting]

    @cached_property
    def _widest_domain(self) -> int:
        """Past this size a candidate starts too low to win, even if all its feature vectors agree."""
        for size in range(_WIDENING, _WIDEST, _WIDENING):
            if self.relax(self.n_features * np.eye(size + _WIDENING, 1)).sum() < 0.5:
                return size
        return _WIDEST
