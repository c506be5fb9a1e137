"""The mean squared displacement as it is fitted: as if the same molecules were seen at every lag."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlink.analysis.fits.pairs import Pairs, effective_count
from kinlink.analysis.lags import LagSums, weighted_lines
from kinlink.core.arrays import Floats, Ints, as_floats

_ACROSS_A_GAP = 0.02  # the least weight of such a pair
_STEEPNESS = 6  # the power of the curve's height by which a lag's weight falls


@dataclass(frozen=True)
class Curve:
    """Sums over pairs, with one row for each group of tracks and one column for each lag."""

    lags: Ints
    weights: Floats
    squares: Floats
    shortest: Floats
    """Sums, for each pair, the mean squared step between its points, or else in its track."""

    @classmethod
    def of(cls, pairs: Pairs, sums: LagSums, errors: Floats) -> Self:
        """A point weighs less the more it has of ``errors``, and the same at every lag."""
        precision, n_tracks = 1 / (1 + errors / (sums.means[0] or 1)), len(pairs.paths)
        # A pair's own steps tell its population best, unless they are mostly localisation error.
        motion_share = np.clip(sums.lines()[0][0] * sums.lags[0] / (sums.means[0] or 1), 0, 1)
        # Trackers miss the gaps in which a molecule moved far.
        across_a_gap = max((1 - motion_share) ** 2, _ACROSS_A_GAP)
        columns: list[list[Floats]] = []
        for lag in sums.lags:
            earlier, later = pairs.at(lag)
            tracks, weights = pairs.paths.track_ids[earlier], precision[earlier] * precision[later]
            squares = np.sum(pairs.jumps(earlier, later) ** 2, axis=1) - errors[earlier] - errors[later]
            if not columns:
                totals = np.bincount(tracks, weights, n_tracks)
                of_track = np.bincount(tracks, weights * squares, n_tracks) / np.where(totals, totals, 1)
                # The steps before each point, and the sum of their squares.
                n_steps, so_far = (np.bincount(later, each, len(errors)).cumsum() for each in (None, squares))
            within, shortest = n_steps[later] - n_steps[earlier], of_track[tracks]
            is_unbroken = within * sums.lags[0] == lag
            own = (so_far[later] - so_far[earlier]) / within.clip(min=1)
            shortest += is_unbroken * motion_share**2 * (own - shortest)
            weights *= np.where(is_unbroken, 1, across_a_gap * (totals[tracks] > 0))
            columns.append([pairs.by_group(earlier, weights * each) for each in (1, squares, shortest)])
        return cls(sums.lags, *np.stack(columns, axis=-1))

    @property
    def n_groups(self) -> float:
        """What the groups are worth, at the second best lag."""
        return sorted(map(effective_count, self.weights.T))[-2]

    def pooled(self) -> Self:
        weights, squares, shortest = (each.sum(axis=0, keepdims=True) for each in self._sums)
        return replace(self, weights=weights, squares=squares, shortest=shortest)

    def without_each_group(self) -> Self:
        weights, squares, shortest = (
            each.sum(axis=0) - each[self.weights.any(axis=1)] for each in self._sums
        )
        return replace(self, weights=weights, squares=squares, shortest=shortest)

    def lines(self, lag_weights: Floats | float = 1.0) -> Floats:
        """Return each row's slope and offset.

        Only long tracks reach the later lags, and they may be slower or faster than the rest, by chance or
        because fast molecules leave the focus. The first lag shows by how much, and that is taken out.
        """
        excess = self.shortest - self.weights * self.shortest[:, :1] / self.weights[:, :1]
        squares = self.squares - excess * self.lags / self.lags[0]
        terms = self.lags, self.weights * lag_weights, squares * lag_weights
        return np.column_stack(weighted_lines(lambda values: values.sum(axis=1), *terms))

    def lag_weights(self) -> Floats:
        """Return weights that fall steeply as the curve rises.

        Its scatter grows in proportion to it, and a later lag mostly repeats the earlier ones. Only where
        localisation error keeps the curve flat does it tell much that is new.
        """
        slope, offset = np.maximum(self.pooled().lines()[0], 0)
        heights = slope * self.lags + offset
        return as_floats((heights[0] / heights) ** _STEEPNESS if heights[0] else np.ones(len(self.lags)))

    @property
    def _sums(self) -> tuple[Floats, Floats, Floats]:
        return self.weights, self.squares, self.shortest
