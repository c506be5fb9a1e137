"""Arithmetic on the arrays of this package: single precision, with one row an axis or a feature."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, as_ints
from kinlink.core.kernel import lean_kernel

type Array = NDArray[np.floating[Any]]
type Features = dict[str, NDArray[Any] | float]
"""Named evidence: one value an item, or one for all."""

_SAMPLE = 8000


def pick[T: np.generic](values: NDArray[T], which: Ints | slice) -> NDArray[T]:
    return values[..., which] if isinstance(which, slice) else values.take(which, axis=-1)


def dot(one: Array, other: Array) -> Array:
    product: Array = np.einsum("a...,a...->...", one, other)
    return product


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def cosine(one: Array, other: Array) -> Array:
    return dot(one, other) / (length(one) * length(other) + np.float32(1e-9))


def log(ratio: Any, floor: float = 0.02) -> Any:
    """A logarithm that stays finite at 0. Ratios well below ``floor`` are all alike."""
    return np.log(ratio + floor)


def log1p(values: Any) -> Any:
    """Several times quicker than NumPy's, and as exact as a feature needs."""
    return np.log(1 + values)


def totals(groups: Ints, values: NDArray[Any], n_groups: int) -> Array:
    """Sum (m,) or (rows, m) values by group."""
    if values.ndim == 2:
        return np.stack([totals(groups, row, n_groups) for row in values])
    sums = np.zeros(n_groups, np.float32)
    _add_up(as_ints(groups), np.ascontiguousarray(values, np.float32), sums)
    return sums


def run_totals(values: Array, starts: Ints) -> Array:
    """Sum (..., m) values from each start to the next. The last start is m."""
    sums, is_full = np.zeros((*values.shape[:-1], len(starts) - 1), np.float32), starts[:-1] < starts[1:]
    sums[..., is_full] = np.add.reduceat(values, starts[:-1][is_full], axis=-1)
    return sums


def strongest(groups: Ints, values: Array, n_groups: int) -> Ints:
    """Return the position of each group's greatest value, or -1 for an empty group."""
    positions = np.full(n_groups, -1)
    _find_greatest(as_ints(groups), np.ascontiguousarray(values, np.float32), positions)
    return positions


def mean(values: NDArray[Any], weights: NDArray[Any], prior: float = 0.0, strength: float = 1.0) -> float:
    """A weighted mean that leans on ``prior`` while the weights sum to little."""
    return (float((values * weights).sum()) + prior * strength) / (float(weights.sum()) + strength)


def carry(gained: NDArray[Any], kept: NDArray[Any], other: Ints, *, past: bool) -> Array:
    """Return ``x`` with ``x = gained + kept * x[other]``, where ``other`` leads one way in time."""
    carried = np.array(gained, np.float32, ndmin=2, order="C")
    _carry(carried, kept.astype(np.float32, copy=False), other, past)
    return carried.reshape(gained.shape)


def sample_of(values: NDArray[Any], most: int = _SAMPLE) -> NDArray[Any]:
    """Return evenly spread items, enough to tell what is usual."""
    return values[..., :: 1 + values.shape[-1] // most]


@lean_kernel
def _carry(values: Array, kept: Array, other: Ints, past: bool) -> None:
    """One pass suffices, because points are numbered in time order."""
    for row in range(len(values)):
        for step in range(len(other)):
            point = np.uint64(step if past else len(other) - 1 - step)
            values[row, point] += kept[point] * values[row, np.uint64(other[point])]


@lean_kernel
def _add_up(groups: Ints, values: Array, sums: Array) -> None:
    for item in range(len(groups)):
        sums[groups[item]] += values[item]


@lean_kernel
def _find_greatest(groups: Ints, values: Array, positions: Ints) -> None:
    for item in range(len(groups)):
        best = positions[groups[item]]
        positions[groups[item]] = item if best < 0 or values[item] >= values[best] else best
