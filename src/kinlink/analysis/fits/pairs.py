"""Pairs of detections within a track, summed in groups whose scatter tells how sure a fit is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.parallel import checkpoint

_MOST_GROUPS = 200
_ENOUGH_GROUPS = 40  # tracks are cut up only to reach so many
_SHORTEST_PIECE = 5  # in longest lags, so that neighbouring pieces are nearly independent


@dataclass(frozen=True)
class Pairs:
    """Finds the pairs at each lag up to a longest one. Points are counted as ``paths`` has them."""

    paths: Paths
    clock: Ints
    """Counts frames within a track, and jumps by more than the longest lag between tracks."""
    groups: Ints
    """Each point's group, which holds whole tracks or long pieces of them."""

    @classmethod
    def of(cls, paths: Paths, max_lag: int) -> Self:
        ticks = np.minimum(np.diff(paths.frames, prepend=0), max_lag + 1)
        ticks[paths.firsts] = max_lag + 1
        sizes, tracks = np.diff(paths.starts), paths.track_ids
        piece = max(len(ticks) // _ENOUGH_GROUPS, _SHORTEST_PIECE * max_lag)
        n_pieces = np.maximum(sizes // piece, sizes > 1)
        within = (np.arange(len(ticks)) - paths.firsts[tracks]) * n_pieces[tracks] // sizes[tracks]
        pieces = (np.cumsum(n_pieces) - n_pieces)[tracks] + within
        return cls(paths, np.cumsum(ticks), pieces % _MOST_GROUPS)

    def at(self, lag: int) -> tuple[Ints, Ints]:
        """Return the earlier and the later point of each pair that is ``lag`` frames apart."""
        checkpoint()
        later = np.searchsorted(self.clock, self.clock + lag)
        earlier = np.flatnonzero(self.clock.take(later, mode="clip") == self.clock + lag)
        return earlier, later[earlier]

    def jumps(self, earlier: Ints, later: Ints) -> Floats:
        """Return the displacements along the axes that move."""
        positions = self.paths.positions
        return as_floats(
            (positions.take(later, axis=0) - positions.take(earlier, axis=0))[:, self.paths.moving_axes]
        )

    def by_group(self, earlier: Ints, values: Floats) -> Floats:
        return as_floats(np.bincount(self.groups[earlier], values, _MOST_GROUPS))


def effective_count(weights: Floats) -> float:
    """Return how many equal groups would be worth these unequal ones."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
