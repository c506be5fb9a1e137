"""Quantiles with weights, which NumPy has only from version 2."""

import numpy as np
from numpy.typing import ArrayLike


def weighted_quantile(values: ArrayLike, share: float, weights: ArrayLike) -> float:
    """Return the least value that, with those below it, has at least ``share`` of the weight.

    >>> weighted_quantile([3, 1, 2], 0.5, [5, 1, 1])
    3.0
    """
    order = np.argsort(flat := np.ravel(values))
    below = np.cumsum(np.ravel(weights)[order], dtype=np.float64)
    return float(flat[order[np.searchsorted(below, share * below[-1])]])
