"""Label images of points: a marker painted for each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import OutputRefused

_FARTHEST_NUDGE = 3.0


def paint(mask: NDArray[Any], positions: Floats, labels: Ints, radius: float) -> None:
    """Paint a ball for each point. Each gets a pixel of its own, beside its place if that is taken.

    >>> mask = np.zeros((1, 5), int)
    >>> paint(mask, np.array([[0, 1.0], [0, 1.2]]), np.array([1, 2]), 1)
    >>> mask.tolist()
    [[2, 1, 1, 0, 0]]
    """
    pixels = np.rint(positions).astype(np.int64)
    waiting = np.lexsort(positions.T)
    for offset in _ball(_FARTHEST_NUDGE, mask.ndim):
        placed = _claim(mask, pixels[waiting] + offset, labels[waiting])
        pixels[waiting[placed]] += offset
        if len(waiting := waiting[~placed]) == 0:
            break
    else:
        raise OutputRefused(
            f"The points near {positions[waiting[0]].tolist()} are too close to have a pixel each. "
            "Give positions in pixels, or use GEFF."
        )
    for offset in _ball(radius, mask.ndim)[1:]:
        _claim(mask, pixels + offset, labels)


def _ball(radius: float, ndim: int) -> Ints:
    """Return the offsets of the pixels within ``radius``, nearest first."""
    offsets = np.indices((2 * int(radius) + 1,) * ndim).reshape(ndim, -1).T - int(radius)
    squared = (offsets**2).sum(axis=1)
    return offsets[np.argsort(squared, kind="stable")[: np.count_nonzero(squared <= radius**2)]]


def _claim(mask: NDArray[Any], pixels: Ints, labels: Ints) -> NDArray[np.bool_]:
    """Give each free pixel to the first label that asks for it, and return which labels got theirs."""
    inside = np.flatnonzero(((pixels >= 0) & (pixels < mask.shape)).all(axis=1))
    places, firsts = np.unique(np.ravel_multi_index(tuple(pixels[inside].T), mask.shape), return_index=True)
    free = mask.flat[places] == 0
    winners = inside[firsts[free]]
    mask.flat[places[free]] = labels[winners]
    return np.bincount(winners, minlength=len(labels)) > 0
