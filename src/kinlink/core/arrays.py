"""Array types, and the counting sort that the engine uses to group rows."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlink.core.kernel import kernel

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]


def as_floats(values: ArrayLike) -> Floats:
    """Return the one kind of float array that kernels take; any other would compile them again."""
    return np.require(values, np.float64, ["C", "W", "A", "E"])


def as_ints(values: ArrayLike) -> Ints:
    """Return the one kind of integer array that kernels take."""
    return np.require(values, np.int64, ["C", "W", "A", "E"])


def group_by(keys: Ints, n_groups: int) -> tuple[Ints, Ints]:
    """Return a stable order that sorts ``keys``, all in ``range(n_groups)``, and where each group starts.

    >>> order, starts = group_by(np.array([2, 0, 2]), 3)
    >>> order.tolist(), starts.tolist()
    ([1, 0, 2], [0, 1, 1, 3])
    """
    order = np.empty(len(keys), np.int64)
    starts = np.zeros(n_groups + 2, np.int64)
    _counting_sort(as_ints(keys), order, starts)
    return order, starts[:-1]


def sort_into_runs(keys: Ints) -> tuple[Ints, Ints]:
    """Return a stable order that sorts any integer ``keys``, and the bounds of each run of equal ones."""
    if len(keys) == 0:
        return np.empty(0, np.int64), np.zeros(1, np.int64)
    if (keys[1:] >= keys[:-1]).all():
        changes = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        return np.arange(len(keys)), np.concatenate(([0], changes, [len(keys)]))
    lowest = int(keys.min())
    span = int(keys.max()) - lowest + 1
    if span > len(keys):
        distinct, ranks = np.unique(keys, return_inverse=True)
        return group_by(ranks, len(distinct))
    order, starts = group_by(keys - lowest, span)
    return order, starts[np.diff(starts, prepend=-1) > 0]


@kernel
def _counting_sort(keys: Ints, order: Ints, starts: Ints) -> None:
    """Counts sit two places late, so that filling each group moves its cursor to the next one's start."""
    for key in keys:
        starts[key + 2] += 1
    for group in range(2, len(starts)):
        starts[group] += starts[group - 1]
    for row in range(len(keys)):
        order[starts[keys[row] + 1]] = row
        starts[keys[row] + 1] += 1
