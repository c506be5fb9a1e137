"""Weighted local polynomial fits of scattered vectors: a value, a gradient and an error at any place.

Each fit is tiny, so the kernels do a batch of them side by side. The last axis of every working array is the
place in the batch, which lets the compiler use vector instructions.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest

_BATCH = 64
_QUERIES_A_TASK = 1 << 14
_RIDGE = 1e-9
_ROBUST_PASSES = 4
_OUTLIER = 2.5  # usual misfits
_TINY = 1e-300


class LocalFit(NamedTuple):
    """One row a query. Where ``support`` is 0, values and gradients are 0."""

    values: Floats
    """(q, c)."""
    gradients: Floats
    """(q, c, 2|3): the derivative of each component along each axis."""
    scatter: Floats
    """(q, c): the variance of a near sample about the fit; infinite with too few samples to tell."""
    leverage: Floats
    """(q,): the variance of the fitted value over ``scatter``. It grows quickly away from the samples."""
    support: Floats
    """(q,): the number of neighbours that had any weight."""

    @property
    def uncertainty(self) -> Floats:
        """(q, c): the standard error of ``values``."""
        return np.sqrt(self.scatter * self.leverage[:, None])


def fit_locally(
    positions: Floats,
    values: NDArray[Any],
    queries: Floats,
    neighbours: NDArray[np.integer[Any]],
    *,
    weights: NDArray[Any] | None = None,
    degree: int = 1,
    reach: float = 1.0,
    stiffness: float = 0.01,
    robust: bool = False,
) -> LocalFit:
    """Fit a polynomial of ``degree`` 0, 1 or 2 around each query to (n, c) ``values`` at ``positions``.

    ``neighbours[q]`` lists the samples that query ``q`` may use, with -1 anywhere for none; see
    :func:`nearest_others` for leave-one-out. A sample counts by its ``weights``, and by half at ``reach``
    times the distance of the farthest one listed, falling with the sixth power beyond. ``stiffness`` holds
    back the quadratic terms, and a slope that the samples leave open is 0. ``robust`` refits with less weight
    on the samples that disagree, at five times the cost.

    >>> corners = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    >>> fit = fit_locally(corners, corners @ [[2.0], [3.0]], np.array([[0.5, 0.5]]), np.array([[0, 1, 2, 3]]))
    >>> fit.values.round(6).tolist(), fit.gradients.round(6).tolist()
    ([[2.5]], [[[2.0, 3.0]]])
    """
    (n, ndim), c = queries.shape, values.shape[1]
    fit = LocalFit(np.zeros((n, c)), np.zeros((n, c, ndim)), np.full((n, c), np.inf), np.ones(n), np.zeros(n))
    if len(positions) == 0 or neighbours.size == 0:
        return fit
    weights = np.ones(len(positions)) if weights is None else weights
    samples = as_floats(positions), as_floats(values), as_floats(weights)
    queries, neighbours = as_floats(queries), as_ints(neighbours)
    n_terms = (1, 1 + ndim, (1 + ndim) * (2 + ndim) // 2)[degree]
    settings = n_terms, float(reach), float(stiffness), _ROBUST_PASSES if robust else 0

    def fit_part(part: slice) -> None:
        results = fit.values[part], fit.gradients[part], fit.scatter[part], fit.leverage[part]
        _fit(samples, queries[part], neighbours[part], settings, results, fit.support[part])

    parallel_map(fit_part, slices(n, _QUERIES_A_TASK))
    return fit


def nearest_others(forest: Forest, k: int, points: Ints | None = None) -> Ints:
    """Return the ``k`` nearest other points in the same group, for all points or the given ones."""
    points = np.arange(len(forest)) if points is None else points
    group_index = np.searchsorted(forest.starts, points, side="right") - 1
    found, _ = forest.nearest(forest.positions[points], k + 1, group_index=group_index)
    twins = np.flatnonzero(found[:, 0] != points)  # an equal point with a lower number came first
    found[twins] = np.where(found[twins] == points[twins, None], found[twins, :1], found[twins])
    return as_ints(found[:, 1:])


@kernel
def _fit(
    samples: tuple[Floats, Floats, Floats],
    queries: Floats,
    neighbours: Ints,
    settings: tuple[int, float, float, int],
    results: tuple[Floats, Floats, Floats, Floats],
    support: Floats,
) -> None:
    """Eliminate the terms from the normal equations, which leaves the residual sums of the values."""
    n_terms, reach, stiffness, n_refits = settings
    values, gradients, scatter, leverage = results
    ndim, n_values, k = queries.shape[1], values.shape[1], neighbours.shape[1]
    n_linear, size = min(n_terms, 1 + ndim), n_terms + n_values
    gathered = np.zeros((k, 2 + ndim + n_values, _BATCH))
    normal, solution = np.empty((size, size, _BATCH)), np.empty((n_values, n_terms, _BATCH))
    row, origins = np.empty((size, _BATCH)), np.zeros((n_values, _BATCH))
    misfits, work = np.zeros((k, _BATCH)), np.ones((5, _BATCH))
    for first in range(0, len(queries), _BATCH):
        count = min(_BATCH, len(queries) - first)
        depth = _gather(samples, queries, neighbours, first, count, reach, gathered, origins, work, support)
        for refit in range(n_refits + 1):
            _clear(normal, n_linear, n_terms, stiffness)
            for slot in range(depth):
                _expand(gathered[slot], ndim, n_terms, row)
                _weigh(gathered[slot], misfits[slot], refit, n_refits, work)
                _accumulate(row, work[1], n_terms, normal)
            _eliminate(normal, n_terms, work[1])
            _substitute(normal, n_terms, solution)
            if refit < n_refits:
                _measure(gathered[:depth], ndim, solution, row, refit, misfits, work)
        for lane in range(count):
            query = first + lane
            leverage[query] = 1 / normal[n_terms - 1, n_terms - 1, lane]
            spare = support[query] - n_linear
            for each in range(n_values):
                values[query, each] = origins[each, lane] + solution[each, n_terms - 1, lane]
                if spare > 0:
                    scatter[query, each] = max(normal[n_terms + each, n_terms + each, lane], 0.0) / spare
                for axis in range(n_linear - 1):
                    slope = solution[each, n_terms - n_linear + axis, lane]
                    gradients[query, each, axis] = slope * work[0, lane]


@lean_kernel
def _gather(
    samples: tuple[Floats, Floats, Floats],
    queries: Floats,
    neighbours: Ints,
    first: int,
    count: int,
    reach: float,
    gathered: Floats,
    origins: Floats,
    work: Floats,
    support: Floats,
) -> int:
    """List each usable neighbour's weight, squared distance, offset and value. Return the longest list.

    Lengths are in units of the reach, whose inverse goes to ``work[0]``. Values are taken from ``origins``,
    those of the first neighbour, so that a large common part costs no precision.
    """
    positions, values, weights = samples
    ndim, depth = queries.shape[1], 0
    for lane in range(count):
        query, used, farthest = first + lane, 0, 0.0
        for place in range(neighbours.shape[1]):
            if neighbours[query, place] < 0:
                continue
            sample, slot, squared = np.uint64(neighbours[query, place]), np.uint64(used), 0.0
            for axis in range(ndim):
                offset = positions[sample, axis] - queries[query, axis]
                gathered[slot, np.uint64(2 + axis), lane] = offset
                squared += offset * offset
            farthest = max(farthest, squared)
            if weights[sample] > 0:
                gathered[slot, 0, lane], gathered[slot, 1, lane] = weights[sample], squared
                for each in range(values.shape[1]):
                    gathered[slot, np.uint64(2 + ndim + each), lane] = values[sample, each]
                used += 1
        for empty in range(used, len(gathered)):
            for each in range(gathered.shape[1]):
                gathered[empty, each, lane] = 0.0
        work[0, lane] = 1 / (reach * np.sqrt(farthest)) if farthest > 0 else 1.0
        support[query], depth = used, max(depth, used)
    for each in range(len(origins)):
        for lane in range(_BATCH):
            origins[each, lane] = gathered[0, 2 + ndim + each, lane]
    for place in range(depth):
        listed = gathered[place]
        for lane in range(count):
            listed[1, lane] *= work[0, lane] * work[0, lane]
        for axis in range(2, 2 + ndim):
            for lane in range(count):
                listed[axis, lane] *= work[0, lane]
        for each in range(len(origins)):
            for lane in range(count):
                listed[2 + ndim + each, lane] -= origins[each, lane]
    return depth


@lean_kernel
def _clear(normal: Floats, n_linear: int, n_terms: int, stiffness: float) -> None:
    for one in range(len(normal)):
        for other in range(one, len(normal)):
            ridge = _RIDGE + stiffness * (one < n_terms - n_linear) if one == other < n_terms - 1 else 0.0
            for lane in range(_BATCH):
                normal[one, other, lane] = ridge


@lean_kernel
def _expand(listed: Floats, ndim: int, n_terms: int, row: Floats) -> None:
    """Write a sample's quadratic terms, linear terms, constant and values."""
    term = 0
    for axis in range(ndim if n_terms > 1 + ndim else 0):
        for other in range(axis + 1):
            factor = np.sqrt(2.0) if other < axis else 1.0  # so that stiffness favours no direction
            for lane in range(_BATCH):
                row[term, lane] = factor * listed[2 + axis, lane] * listed[2 + other, lane]
            term += 1
    for axis in range(ndim if n_terms > 1 else 0):
        for lane in range(_BATCH):
            row[term + axis, lane] = listed[2 + axis, lane]
    for lane in range(_BATCH):
        row[n_terms - 1, lane] = 1.0
    for each in range(len(row) - n_terms):
        for lane in range(_BATCH):
            row[n_terms + each, lane] = listed[2 + ndim + each, lane]


@lean_kernel
def _weigh(listed: Floats, misfits: Floats, refit: int, n_refits: int, work: Floats) -> None:
    """Put a sample's weight in ``work[1]``. Distance counts only in the last fit, so no outlier can hide."""
    falloff = 1.0 if refit == n_refits else 0.0
    for lane in range(_BATCH):
        squared = listed[1, lane]
        work[1, lane] = listed[0, lane] / (1 + falloff * squared * squared * squared)
    for lane in range(_BATCH if refit else 0):
        work[1, lane] *= _credit(misfits[lane], work[2, lane])


@lean_kernel
def _credit(misfit: float, usual: float) -> float:
    ratio = (misfit / (_OUTLIER * usual + _TINY)) ** 2
    return 1 / (1 + ratio * ratio)


@lean_kernel
def _accumulate(row: Floats, weights: Floats, n_terms: int, normal: Floats) -> None:
    for one in range(len(row)):
        for other in range(one, len(row) if one < n_terms else one + 1):
            for lane in range(_BATCH):
                normal[one, other, lane] += weights[lane] * row[one, lane] * row[other, lane]


@lean_kernel
def _eliminate(normal: Floats, n_terms: int, factors: Floats) -> None:
    for pivot in range(n_terms):
        for lane in range(_BATCH):
            normal[pivot, pivot, lane] = max(normal[pivot, pivot, lane], _RIDGE**2)
        for one in range(pivot + 1, len(normal)):
            for lane in range(_BATCH):
                factors[lane] = normal[pivot, one, lane] / normal[pivot, pivot, lane]
            for other in range(one, len(normal) if one < n_terms else one + 1):
                for lane in range(_BATCH):
                    normal[one, other, lane] -= factors[lane] * normal[pivot, other, lane]


@lean_kernel
def _substitute(normal: Floats, n_terms: int, solution: Floats) -> None:
    for each in range(len(solution)):
        for term in range(n_terms - 1, -1, -1):
            for lane in range(_BATCH):
                solution[each, term, lane] = normal[term, n_terms + each, lane]
            for later in range(term + 1, n_terms):
                for lane in range(_BATCH):
                    solution[each, term, lane] -= normal[term, later, lane] * solution[each, later, lane]
            for lane in range(_BATCH):
                solution[each, term, lane] /= normal[term, term, lane]


@lean_kernel
def _measure(
    gathered: Floats, ndim: int, solution: Floats, row: Floats, refit: int, misfits: Floats, work: Floats
) -> None:
    """Find each sample's distance from the fit, and put their mean, as last weighted, in ``work[2]``."""
    n_terms = solution.shape[1]
    for lane in range(_BATCH):
        work[3, lane] = work[4, lane] = 0.0
    for slot in range(len(gathered)):
        _expand(gathered[slot], ndim, n_terms, row)
        _weigh(gathered[slot], misfits[slot], refit, -1, work)
        for lane in range(_BATCH):
            squared = 0.0
            for each in range(len(solution)):
                residual = row[n_terms + each, lane]
                for term in range(n_terms):
                    residual -= solution[each, term, lane] * row[term, lane]
                squared += residual * residual
            misfits[slot, lane] = np.sqrt(squared)
            work[3, lane] += work[1, lane] * misfits[slot, lane]
            work[4, lane] += work[1, lane]
    for lane in range(_BATCH):
        work[2, lane] = work[3, lane] / (work[4, lane] + _TINY)
