"""Arithmetic on the arrays of this package: single precision, with one row an axis or a feature."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints

Array = NDArray[np.floating[Any]]
Features = dict[str, NDArray[Any] | float]
"""Named evidence: one value an item, or one for all."""


def pick(values: Array, which: Ints) -> Array:
    return values.take(which, axis=-1, mode="wrap")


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


def totals(groups: Ints, values: NDArray[Any], n_groups: int) -> Array:
    """Sum (m,) or (rows, m) values by group."""
    if values.ndim == 2:
        return np.stack([totals(groups, row, n_groups) for row in values])
    return np.bincount(groups, values, n_groups).astype(np.float32)


def strongest(groups: Ints, values: NDArray[Any], n_groups: int) -> Ints:
    """Return the position of each group's greatest value, or -1 for an empty group."""
    greatest = np.full(n_groups, -np.inf, values.dtype)
    np.maximum.at(greatest, groups, values)
    winners = np.flatnonzero(values == greatest.take(groups))
    positions = np.full(n_groups, -1)
    positions[groups.take(winners)] = winners
    return positions


def mean(values: NDArray[Any], weights: NDArray[Any], prior: float = 0.0, strength: float = 1.0) -> float:
    """A weighted mean that leans on ``prior`` while the weights sum to little."""
    return float(((values * weights).sum() + prior * strength) / (weights.sum() + strength))


def stack(features: Features, n: int) -> Array:
    """Return the features as rows, kept within the range that the network was fitted on."""
    rows = np.empty((len(features), n), np.float32)
    for row, values in zip(rows, features.values(), strict=True):
        row[:] = values
    return rows.clip(-10, 10, out=rows)
