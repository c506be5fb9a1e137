"""Settles the rival claims of beads: first as probabilities, and at last with the exact solver."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.core.solver import best_matching

_LARGEST_MESSAGE = 1e9  # messages are added and taken off again, so they must not swamp a 1
_MOST_PRIOR = 1e4
_LEAST_CHANCE = 0.6
_FINAL_SWEEPS = 20
_USUALLY_LOST = 0.1
_CERTAIN, _IMPOSSIBLE = 0.9999, 1e-3


def prior_odds(lost: float) -> float:
    """Return the odds of a pair that fits no better than chance, if a share ``lost`` have no partner."""
    return min((1 - lost) / lost**2, _MOST_PRIOR)


class MatchProbabilities:
    """A row for each bead of the first frame, and a column for each of its candidates."""

    def __init__(self, candidates: Ints, ratios: Floats, n_after: int, prior: float) -> None:
        self.candidates, self.ratios, self.prior = candidates, ratios, prior
        """The odds of a pair are its likelihood ratio times the prior."""
        self.chances, self._messages = np.zeros(ratios.shape), np.zeros(ratios.shape)
        self.claims = np.zeros(n_after)
        """The odds that each bead of the second frame is taken."""

    def evidence(self, beads: Ints | slice = slice(None)) -> float:
        """Return the mean log of how much better than chance the candidates explain a bead."""
        return float(np.log(_USUALLY_LOST + (1 - _USUALLY_LOST) * self.ratios[beads].sum(axis=1)).mean())

    def choices(self, beads: Ints) -> tuple[Ints, Floats]:
        """Return the likeliest candidate of each of ``beads``, and its chance."""
        cells = beads * len(self.chances.T) + self.chances.take(beads, axis=0).argmax(axis=1)
        return self.candidates.take(cells), self.chances.take(cells)

    def withdraw(self, beads: Ints) -> None:
        """Take back the messages of ``beads``, so that their candidates can change."""
        np.subtract.at(
            self.claims, self.candidates.take(beads, 0).ravel(), self._messages.take(beads, 0).ravel()
        )
        self._messages[beads] = 0

    def propagate(self, beads: Ints, sweeps: int) -> None:
        """Work out the chances of ``beads`` again, against the claims of all others."""
        _propagate(
            beads, sweeps, self.candidates, self.ratios, self.prior, self._messages, self.claims, self.chances
        )

    def _settle(self) -> None:
        self.propagate(np.arange(len(self.ratios)), sweeps=2)
        self.propagate(np.flatnonzero(self.chances[:, 0] < _CERTAIN), _FINAL_SWEEPS)

    def probable(self) -> tuple[Ints, Ints]:
        """Return the row and the column of each pair that is probably right, and has no rival that is."""
        self._settle()
        beads, places = np.nonzero(self.chances > _LEAST_CHANCE)
        partners = self.candidates[beads, places]
        alone = np.bincount(partners)[partners] == 1
        return beads[alone], places[alone]

    def solve(self) -> tuple[Ints, Ints]:
        """Return the same for the likeliest matching, which also decides between rivals."""
        self._settle()
        beads, places = np.nonzero(self.chances > _IMPOSSIBLE)
        taken = best_matching(
            beads, self.candidates[beads, places], np.log(self.prior * self.ratios[beads, places])
        )
        taken = taken[self.chances[beads[taken], places[taken]] > _LEAST_CHANCE]
        return beads[taken], places[taken]


@kernel
def _propagate(
    beads: Ints,
    sweeps: int,
    candidates: Ints,
    ratios: Floats,
    prior: float,
    messages: Floats,
    claims: Floats,
    chances: Floats,
) -> None:
    """Belief propagation: a message is a pair's odds over those of the bead's other choices."""
    for _ in range(sweeps):
        for bead in beads:
            total = 1.0
            for place in range(candidates.shape[1]):
                rivals = max(claims[candidates[bead, place]] - messages[bead, place], 0.0)
                chances[bead, place] = prior * ratios[bead, place] / (1 + rivals)
                total += chances[bead, place]
            for place in range(candidates.shape[1]):
                message = min(
                    prior * ratios[bead, place] / max(total - chances[bead, place], 1.0), _LARGEST_MESSAGE
                )
                claims[candidates[bead, place]] += message - messages[bead, place]
                messages[bead, place] = message
                chances[bead, place] /= total
