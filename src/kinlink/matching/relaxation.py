"""The relaxation method, run in both directions. Equation numbers are those of Feng et al. (2014)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.core.method import option, whole_number
from kinlink.core.parallel import parallel_map, report, slices
from kinlink.matching.features import Beads, mark_rigid
from kinlink.matching.two_way import BEADS_A_TASK, Choices, RelaxingMatcher, choices_from, favourites


@dataclass(frozen=True, kw_only=True)
class Relaxation(RelaxingMatcher):
    """Pair beads whose neighbours have likely pairs that move the same way (Baek and Lee 1996).

    Every bead within ``max_displacement`` is a candidate, and each probability depends on those around it.
    """

    name = "relaxation"

    iterations: int = option(10, whole_number(1), "How many times the probabilities are updated.")

    def choose(self, beads: Beads, others: Beads) -> Choices:
        links, starts = self.fixed_domains(beads, others)
        parts = slices(len(beads), BEADS_A_TASK)
        marks = np.empty((len(links.targets), self.n_features), np.int64)
        mark = partial(mark_rigid, beads.vectors, beads.neighbours, others.positions, starts, links.targets)
        parallel_map(
            lambda part: mark(part.start, part.stop, float(self.rigidity), marks), parts, "Comparing"
        )

        unmatched = 1 / (np.diff(starts) + 1)
        likely = unmatched[links.sources]
        update = partial(
            _update, beads.neighbours, starts, marks, float(self.decay), float(self.gain), unmatched
        )
        for done in range(self.iterations):
            earlier, likely = likely, np.empty_like(likely)
            parallel_map(partial(_update_part, update, earlier, likely), parts)
            report("Matching", done + 1, self.iterations)
        best = favourites(links, starts, likely)
        return choices_from(links.take(best), len(beads), likely[best])


def _update_part(update: partial[None], earlier: Floats, likely: Floats, part: slice) -> None:
    update(earlier, likely, part.start, part.stop)


@lean_kernel
def _update(
    neighbours: Ints,
    starts: Ints,
    marks: Ints,
    decay: float,
    gain: float,
    unmatched: Floats,
    earlier: Floats,
    likely: Floats,
    first: int,
    last: int,
) -> None:
    """Equations 3 and 8, for the beads from ``first`` up to ``last``."""
    for p in range(first, last):
        total = unmatched[p]
        for link in range(starts[p], starts[p + 1]):
            support = 0.0
            for u in range(neighbours.shape[1]):
                bits, other = marks[link, u], starts[neighbours[p, u]]
                while bits:
                    support += (bits & 1) * earlier[other]
                    bits, other = bits >> 1, other + 1
            likely[link] = earlier[link] * (decay + gain * support)
            total += likely[link]
        unmatched[p] /= total
        for link in range(starts[p], starts[p + 1]):
            likely[link] /= total
