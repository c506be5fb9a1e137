"""The cost of a link in TrackMate's LAP tracker: squared distance times a squared feature penalty."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.points import Points
from kinlink.core.search import Candidates

_SMALLEST_COST = np.finfo(np.float64).smallest_normal
_ROUNDING_MARGIN = 1 + 1e-9


@dataclass(frozen=True)
class LinkCost:
    """The cost and the threshold of one kind of link."""

    max_distance: float
    features: list[tuple[float, Floats]]
    """The weight of each penalised feature, and its value at each point of the movie."""

    @classmethod
    def of(
        cls, max_distance: float, penalties: Mapping[str, float] | None, points: Points, rows: Ints
    ) -> Self:
        weights = sorted((penalties or {}).items())
        return cls(max_distance, [(weight, points.column(name)[rows]) for name, weight in weights])

    @property
    def threshold(self) -> float:
        return float(self.max_distance) * float(self.max_distance)

    def reach(self) -> float:
        """Return a radius that holds every link under the threshold. Negative terms carry links farther."""
        least_penalty = 1.0
        for weight, values in self.features:
            known = values[np.isfinite(values)]
            low, high = (known.min(), known.max()) if len(known) else (0.0, 0.0)
            if weight and low < 0 < high:
                return np.inf
            if low != high:
                least_penalty += min(0.0, 3 * weight * (high - low) / (high + low))
        return self.max_distance / least_penalty * _ROUNDING_MARGIN if least_penalty > 0 else np.inf

    def price(self, pairs: Candidates) -> Candidates:
        """Return the pairs with their costs in place of their squared distances."""
        costs = np.maximum(pairs.squared, _SMALLEST_COST)
        if self.features:
            penalty = np.ones(len(costs))
            for weight, values in self.features:
                a, b = values[pairs.sources], values[pairs.targets]
                with np.errstate(divide="ignore", invalid="ignore"):
                    term = (weight * 1.5) * (np.abs(a - b) / ((a + b) / 2))  # TrackMate's order of rounding
                penalty += np.where((a == -b) | np.isnan(term), 0, term)
            costs = np.maximum(costs * penalty * penalty, _SMALLEST_COST)
        return pairs._replace(squared=costs)
