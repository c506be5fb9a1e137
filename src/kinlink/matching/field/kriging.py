"""Predicts a bead's step from those of its paired neighbours, with an error bar for each axis.

The steps are taken as an affine map, plus a smooth random field, plus noise (universal kriging). The size of
the last two is read from the neighbours themselves. A batch of beads is solved side by side: the last axis of
every working array is the place in the batch, which lets the compiler use vector instructions.
"""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.matching.field.cloud import Neighbours

_BATCH = 32
_RIDGE = 1e-6  # keeps a slope that flat neighbourhoods leave open at 0
_FINEST = 1e-4  # no error bar is narrower than this share of a neighbourhood's radius


type Samples = tuple[Floats, Floats, Bools, Floats]
"""Of every bead: its position, its step, whether that is known, and the radius of its neighbourhood."""


class Covariance(NamedTuple):
    """One guess at what the steps look like."""

    length: float
    """How far the random field stays alike, in radii of the neighbourhood."""
    noise: float
    """The variance of the noise over that of the random field."""


class KrigingModel(NamedTuple):
    depth: int
    """The most neighbours to use."""
    covariances: tuple[Covariance, ...]


class Prediction(NamedTuple):
    steps: Floats
    """(q, 2|3)"""
    variances: Floats
    """(q, 2|3)"""
    freedom: Floats
    """(q,): the number of neighbours beyond those that an affine map needs."""


def predict_steps(samples: Samples, beads: Ints, guides: Neighbours, model: KrigingModel) -> Prediction:
    """Predict ``beads`` from a row each of ``guides``, which must hold ``ndim + 2`` known steps.

    The covariances are averaged by how well each explains those steps.
    """
    depth, covariances = model
    means, variances, misfits = np.empty((3, len(covariances), len(beads), samples[0].shape[1]))
    freedom = np.empty(len(beads))
    _krige(samples, beads, guides, depth, np.array(covariances), means, variances, misfits, freedom)
    if len(covariances) == 1:
        return Prediction(means[0], variances[0], freedom)
    misfits = np.log(misfits) * freedom[:, None] / 2
    misfits = misfits.mean(axis=2, keepdims=True) + misfits / 2  # the axes share much, but not their noise
    weights = np.exp(misfits.min(axis=0) - misfits)
    weights /= weights.sum(axis=0)
    mean = (weights * means).sum(axis=0)
    return Prediction(mean, (weights * (variances + (means - mean) ** 2)).sum(axis=0), freedom)


@kernel
def _krige(
    samples: Samples,
    beads: Ints,
    guides: Neighbours,
    depth: int,
    covariances: Floats,
    means: Floats,
    variances: Floats,
    misfits: Floats,
    freedom: Floats,
) -> None:
    """Border the neighbours' covariance with rows for the affine terms, the bead and the steps.

    Eliminating the neighbours and the affine terms then leaves the prediction, its variance and the misfit.
    """
    ndim = samples[0].shape[1]
    size = depth + 2 + 2 * ndim
    listed, origins = np.empty((depth, 7, _BATCH)), np.empty((4, _BATCH))
    matrix, row, pivots = np.empty((size, size, _BATCH)), np.empty((size, _BATCH)), np.empty((size, _BATCH))
    for first in range(0, len(beads), _BATCH):
        count = min(_BATCH, len(beads) - first)
        used = _gather(samples, beads, guides, first, count, listed, origins, freedom)
        own, lanes = used + 1 + ndim, (count + 7) // 8 * 8
        for model in range(len(covariances)):
            _fill(listed, used, ndim, covariances[model, 0], covariances[model, 1], matrix, lanes)
            _eliminate(matrix, own, own + 1 + ndim, row, pivots, lanes)
            for lane in range(count):
                bead, volume = first + lane, 1.0
                for pivot in range(own):
                    volume *= pivots[pivot, lane]
                penalty = abs(volume) ** (-1 / freedom[bead]) if len(covariances) > 1 else 1.0
                floor = _FINEST**2 * origins[3, lane]
                for axis in range(ndim):
                    value = own + 1 + axis
                    scale = abs(matrix[value, value, lane]) / freedom[bead]
                    means[model, bead, axis] = origins[axis, lane] - matrix[value, own, lane]
                    variances[model, bead, axis] = scale * abs(matrix[own, own, lane]) + floor
                    misfits[model, bead, axis] = (scale + floor) * penalty


@lean_kernel
def _gather(
    samples: Samples,
    beads: Ints,
    guides: Neighbours,
    first: int,
    count: int,
    listed: Floats,
    origins: Floats,
    freedom: Floats,
) -> int:
    """List a 1, the offset and the step of each anchored neighbour, and return the longest list's length.

    Offsets are in radii, whose square goes to ``origins[3]``. Steps count from the first, in ``origins[:3]``.
    """
    positions, steps, anchored, radii = samples
    ndim, longest = positions.shape[1], 0
    for slot in range(len(listed)):
        for each in range(7):
            for lane in range(_BATCH):
                listed[slot, each, lane] = 0.0
    for lane in range(count):
        bead, used = beads[first + lane], 0
        origins[3, lane], shrink = radii[bead] ** 2, 1 / radii[bead]
        for other in guides[first + lane]:
            if anchored[other] and used < len(listed):
                listed[used, 0, lane] = 1.0
                for axis in range(ndim):
                    if used == 0:
                        origins[axis, lane] = steps[other, axis]
                    listed[used, 1 + axis, lane] = (positions[other, axis] - positions[bead, axis]) * shrink
                    listed[used, 4 + axis, lane] = steps[other, axis] - origins[axis, lane]
                used += 1
        freedom[first + lane], longest = used - 1 - ndim, max(longest, used)
    return longest


@lean_kernel
def _covariance(squared: float) -> float:
    """The rational quadratic covariance, which is nearly Gaussian and needs no exponential."""
    root = 1 / (1 + squared / 4)
    return root * root * root * root


@lean_kernel
def _fill(
    listed: Floats, used: int, ndim: int, length: float, noise: float, matrix: Floats, lanes: int
) -> None:
    """Write the lower triangle. An empty slot is a neighbour that is unlike all others."""
    own, sharpness = used + 1 + ndim, 1 / (length * length)
    for slot in range(used):
        one = listed[slot]
        for earlier in range(slot):
            other, cell = listed[earlier], matrix[slot, earlier]
            for lane in range(lanes):
                z, y, x = (
                    one[1, lane] - other[1, lane],
                    one[2, lane] - other[2, lane],
                    one[3, lane] - other[3, lane],
                )
                cell[lane] = one[0, lane] * _covariance((z * z + y * y + x * x) * sharpness)
        for lane in range(lanes):
            squared = one[1, lane] ** 2 + one[2, lane] ** 2 + one[3, lane] ** 2
            matrix[own, slot, lane] = one[0, lane] * _covariance(squared * sharpness)
        for lane in range(lanes):
            matrix[slot, slot, lane] = 1 + noise * one[0, lane]
        for term in range(1 + ndim):
            for lane in range(lanes):
                matrix[used + term, slot, lane] = one[term, lane]
        for axis in range(ndim):
            for lane in range(lanes):
                matrix[own + 1 + axis, slot, lane] = one[4 + axis, lane]
    for line in range(used, own + 1 + ndim):
        for column in range(used, line + 1):
            entry = -_RIDGE / (1 + noise) if column == line < own else 0.0
            if line == own:
                entry = 1.0 * (column == used) + (1 + noise) * (column == own)
            for lane in range(lanes):
                matrix[line, column, lane] = entry


@lean_kernel
def _eliminate(matrix: Floats, n_pivots: int, size: int, row: Floats, pivots: Floats, lanes: int) -> None:
    """Factor as L D L' row by row, as far as ``n_pivots``. ``pivots`` takes the inverse of D."""
    for line in range(size):
        for column in range(line + 1):
            factors, cell, done = matrix[column], matrix[line, column], min(column, n_pivots)
            for at in range(0, done - 3, 4):
                for lane in range(lanes):
                    cell[lane] -= (
                        row[at, lane] * factors[at, lane] + row[at + 1, lane] * factors[at + 1, lane]
                    ) + (
                        row[at + 2, lane] * factors[at + 2, lane] + row[at + 3, lane] * factors[at + 3, lane]
                    )
            for at in range(done - done % 4, done):
                for lane in range(lanes):
                    cell[lane] -= row[at, lane] * factors[at, lane]
            if column < min(line, n_pivots):
                for lane in range(lanes):
                    row[column, lane] = cell[lane]
                    cell[lane] *= pivots[column, lane]
        for lane in range(lanes):
            pivots[line, lane] = 1 / matrix[line, line, lane]
