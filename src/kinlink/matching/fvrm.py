"""The feature-vector-based relaxation method. Equation numbers are the paper's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.method import option, whole_number
from kinlink.core.parallel import parallel_map, slices
from kinlink.matching.features import Beads, local_support
from kinlink.matching.two_way import BEADS_A_TASK, Choices, RelaxingMatcher

_WIDENING = 3  # candidates to start with, and added each time
_WIDEST = 150
_OPEN = 0.5  # a bead looks farther while P*(p) is above this

type Constants = tuple[float, float, int]
"""A, B and the number of iterations."""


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
        reach = float(self.max_displacement or np.inf)

        def settle(part: slice) -> None:
            # Most beads settle at once, so only the rest pay for a wider search.
            waiting, tried = np.arange(part.start, part.stop), 0
            for size in sorted({min(size, widest) for size in (_WIDENING, 4 * _WIDENING, widest)}):
                candidates, squared = others.forest.nearest(beads.positions.take(waiting, axis=0), size)
                support = local_support(
                    beads.vectors, others.vectors, waiting, candidates, float(self.rigidity)
                )
                domains = candidates, squared, support
                waiting = waiting[: _widen(waiting, domains, tried, reach, self._constants, *choices)]
                if not len(waiting):
                    break
                tried = size

        parallel_map(settle, slices(len(beads), BEADS_A_TASK), "Matching")
        return choices

    @property
    def _constants(self) -> Constants:
        return float(self.decay), float(self.gain), int(self.iterations)

    @cached_property
    def _widest_domain(self) -> int:
        """Past this size a candidate starts too low to win, even if all its feature vectors agree."""
        support, likely = np.zeros((2, _WIDEST))
        support[0] = self.n_features
        for size in range(_WIDENING, _WIDEST, _WIDENING):
            if _relax(support, size + _WIDENING, self._constants, likely) > _OPEN:
                return size
        return _WIDEST


@lean_kernel
def _relax(support: Floats, size: int, constants: Constants, likely: Floats) -> float:
    """Put P(p, q) of the first ``size`` candidates in ``likely``, by equations 2, 4 and 8. Return P*(p)."""
    decay, gain, iterations = constants
    unmatched = 1 / (size + 1)
    for q in range(size):
        likely[q] = unmatched
    for _ in range(iterations):
        total = unmatched
        for q in range(size):
            likely[q] *= decay + gain * likely[q] * support[q]
            total += likely[q]
        share = 1 / total
        for q in range(size):
            likely[q] *= share
        unmatched *= share
    return unmatched


@kernel
def _widen(
    waiting: Ints,
    domains: tuple[Ints, Floats, Floats],
    tried: int,
    reach: float,
    constants: Constants,
    partners: Ints,
    sureness: Floats,
) -> int:
    """Try each bead's domains larger than ``tried``, and note its favourite in the last of them.

    The beads that are still open move to the front of ``waiting``; return their number.
    """
    candidates, squared, support = domains
    likely, n_open = np.empty(candidates.shape[1]), 0
    for row in range(len(waiting)):
        size, is_open = tried, True
        while is_open and size < len(likely):
            size = min(size + _WIDENING, len(likely))
            unmatched = _relax(support[row], size, constants, likely)
            is_open = unmatched > _OPEN and squared[row, size - 1] < reach * reach
        best, p = 0, waiting[row]
        for q in range(1, size):
            best = q if likely[q] > likely[best] else best
        partners[p], sureness[p] = candidates[row, best], likely[best]
        waiting[n_open] = p
        n_open += is_open
    return n_open
