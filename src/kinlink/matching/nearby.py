"""Pairs beads whose steps are known already, so that only the noise lies between two partners."""

import math
from dataclasses import dataclass

import numpy as np

from kinlink.core.arrays import Floats, as_ints
from kinlink.core.search import Forest
from kinlink.matching.field.likelihood import Candidates, ErrorModel
from kinlink.matching.field.probabilities import MatchProbabilities, prior_odds
from kinlink.matching.matcher import Matcher, Pairing

_CANDIDATES = 4
_ERRORS = ErrorModel(freedom=3.0, scale=1.0)  # beads that touch are located badly, which makes heavy tails
_MEDIAN_DEVIATION = 0.765  # of that distribution
_FINEST = 0.01  # of the distance within which a partner must lie
_MEDIAN_CROWD = 2.67  # the beads that a ball holds on average, if it holds three half of the time


@dataclass(frozen=True, kw_only=True)
class Nearby(Matcher):
    """Weighs each distance against chance, given the scatter of the nearest beads. It needs a limit."""

    name = "nearby"

    def pair(self, before: Floats, after: Floats) -> Pairing:
        assert self.max_displacement is not None
        forest, (n, ndim) = Forest.of(after), before.shape
        found, squared = forest.nearest(before, min(_CANDIDATES, len(after)))
        candidates, close = as_ints(forest.rows[found]), squared < self.max_displacement**2
        if not close.any():
            return Pairing(np.empty((0, 2), np.int64), np.empty(0))
        residuals = after.take(candidates, axis=0) - before[:, None]
        spreads = np.median(np.abs(residuals[close[:, 0], 0]), axis=0) / _MEDIAN_DEVIATION
        variances = np.tile(spreads**2 + (_FINEST * self.max_displacement) ** 2, (n, 1))
        radius = max(np.sqrt(np.median(squared[:, -1])), self.max_displacement)
        clutter = _MEDIAN_CROWD * math.gamma(ndim / 2 + 1) / (np.sqrt(np.pi) * radius) ** ndim
        likelihood = Candidates(candidates, residuals, variances, np.full(n, np.inf), np.full(n, clutter))
        odds = prior_odds(1 - close[:, 0].sum() / (n + 2))
        probabilities = MatchProbabilities(candidates, close * likelihood.ratios(_ERRORS), len(after), odds)
        beads, places = probabilities.probable()
        return Pairing(
            np.column_stack((beads, candidates[beads, places])), probabilities.chances[beads, places]
        )
