"""The displacement and its gradient between the beads, and where the beads say too little for either."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints, as_floats
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest
from kinlink.matching.local_fit import fit_locally
from kinlink.mechanics.cell_mask import CellMask

_QUERIES_A_TASK = 1 << 13
_REACH = 0.6
_ROOM = 12  # a place is unsupported if the empty ball around it could hold this many beads
_MOST_LEVERAGE = 10.0
_LEAST_THICKNESS = 0.1


@dataclass(frozen=True, eq=False)
class Interpolator:
    """Fits a quadratic to the nearest paired beads around any place."""

    forest: Forest
    positions: Floats
    displacements: Floats
    largest_gaps: Floats
    """For each bead, the squared distance past which it supports nothing."""
    n_neighbours: int
    mask: CellMask | None

    @classmethod
    def of(cls, positions: Floats, displacements: Floats, n_neighbours: int, mask: CellMask | None) -> Self:
        mask = None if mask is None or mask.on_top else mask
        if mask is not None:
            in_gel = ~mask.covers(positions)
            positions, displacements = positions[in_gel], displacements[in_gel]
        forest = Forest.of(positions)
        gaps = forest.nearest(forest.positions, _ROOM + 1)[1][:, -1].copy()
        return cls(forest, positions[forest.rows], displacements[forest.rows], gaps, n_neighbours, mask)

    def at(self, queries: Floats) -> tuple[Floats, Floats]:
        """Return the (q, d) displacements and their (q, d, d) gradients, with NaN for what is unsupported."""
        n, ndim = queries.shape
        values, gradients = np.full((n, ndim), np.nan), np.full((n, ndim, ndim), np.nan)
        rows = Forest.of(queries).rows  # near queries share their neighbours, which then stay in the cache
        rows = rows if self.mask is None else rows[~self.mask.covers(queries[rows])]

        def fill(part: slice) -> None:
            values[rows[part]], gradients[rows[part]] = self._fit(queries[rows[part]])

        if len(self.positions) > ndim:
            parallel_map(fill, slices(len(rows), _QUERIES_A_TASK), "Fitting")
        return values, gradients

    def _fit(self, queries: Floats) -> tuple[Floats, Floats]:
        k, ndim = self.n_neighbours, queries.shape[1]
        neighbours, _ = self.forest.nearest(queries, k if self.mask is None else 2 * k)
        if self.mask is not None:
            neighbours = self.mask.in_sight(queries, self.positions, neighbours, k)
        samples = self.positions, self.displacements, queries, neighbours
        fit = fit_locally(*samples, degree=2, reach=_REACH, robust=True)
        # Support is a matter of where the beads are, so it is judged without the weights of a robust fit.
        leverage = fit_locally(*samples, degree=2, reach=_REACH).leverage
        nearest = neighbours[:, 0]
        close = np.square(self.positions[nearest] - queries).sum(axis=1) <= self.largest_gaps[nearest]
        supported = (close & (fit.support > ndim) & (leverage < _MOST_LEVERAGE))[:, None]
        known = (supported & self._spanned_axes(neighbours))[:, None]
        return np.where(supported, fit.values, np.nan), np.where(known, fit.gradients, np.nan)

    def _spanned_axes(self, neighbours: Ints) -> Bools:
        """Return the axes along which the neighbours fix a slope. Beads in one layer fix none across it."""
        ndim = self.positions.shape[1]
        spreads = np.zeros((len(neighbours), ndim, ndim))
        _sum_spreads(as_floats(self.positions), neighbours, spreads)
        spreads /= np.maximum(np.trace(spreads, axis1=1, axis2=2), 1e-300)[:, None, None] / ndim
        slope_variances = np.linalg.inv(spreads + 1e-9 * np.eye(ndim)).diagonal(axis1=1, axis2=2)
        return np.asarray(slope_variances < _LEAST_THICKNESS**-2)


@lean_kernel
def _sum_spreads(positions: Floats, neighbours: Ints, spreads: Floats) -> None:
    """Sum the products of each query's neighbours' offsets from their mean."""
    for query in range(len(neighbours)):
        first = neighbours[query, 0]
        for one in range(positions.shape[1]):
            for other in range(one + 1):
                count = sum_one = sum_other = products = 0.0
                for bead in neighbours[query]:
                    if bead >= 0:
                        a = positions[bead, one] - positions[first, one]
                        b = positions[bead, other] - positions[first, other]
                        count, products = count + 1, products + a * b
                        sum_one, sum_other = sum_one + a, sum_other + b
                spread = products - sum_one * sum_other / max(count, 1.0)
                spreads[query, one, other] = spreads[query, other, one] = spread
