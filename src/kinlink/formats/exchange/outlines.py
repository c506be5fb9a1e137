"""The outline of each object of a 2D mask, as a polygon along the edges of its pixels."""

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints, as_ints
from kinlink.core.kernel import kernel


def trace_outlines(mask: NDArray[np.integer]) -> tuple[Ints, Floats]:
    """Return the label of each corner and its (y, x), in order round each object's largest piece.

    >>> labels, corners = trace_outlines(np.array([[0, 7, 7]]))
    >>> labels.tolist(), corners.tolist()
    ([7, 7, 7, 7], [[-0.5, 0.5], [-0.5, 2.5], [0.5, 2.5], [0.5, 0.5]])
    """
    padded = as_ints(np.pad(mask, 1))
    left_edges = (padded != np.roll(padded, 1, axis=1)) & (padded > 0)
    starts = as_ints(np.argwhere(left_edges))
    # An outline has as many right edges as left ones, and at most two corners for each.
    corners = np.empty((4 * len(starts), 2), np.int64)
    lengths, areas = np.zeros((2, len(starts)), np.int64)
    _walk_edges(padded, starts, left_edges, corners, lengths, areas)
    labels = padded[starts[:, 0], starts[:, 1]]
    by_size = np.lexsort((-areas, labels))
    largest = np.zeros(len(starts), bool)
    largest[by_size[np.unique(labels[by_size], return_index=True)[1]]] = True
    kept = np.repeat(largest, lengths)
    return np.repeat(labels, lengths)[kept], corners[: len(kept)][kept] - 1.5


@kernel
def _walk_edges(mask: Ints, starts: Ints, unwalked: Bools, corners: Ints, lengths: Ints, areas: Ints) -> None:
    """Walk with the object on the right. (y, x) is a pixel's top left corner. Holes have areas below 0."""
    n_corners = 0
    for start in range(len(starts)):
        y, x = starts[start, 0], starts[start, 1]
        if not unwalked[y, x]:
            continue
        label, dy, dx = mask[y, x], -1, 0
        while dy != -1 or unwalked[y, x]:
            if dy == -1:
                unwalked[y, x] = False
            areas[start] += x * dy
            ahead_left = mask[y + (dy - dx - 1) // 2, x + (dx + dy - 1) // 2] == label
            ahead_right = mask[y + (dy + dx - 1) // 2, x + (dx - dy - 1) // 2] == label
            if ahead_left or not ahead_right:
                dy, dx = (-dx, dy) if ahead_left else (dx, -dy)
                corners[n_corners, 0], corners[n_corners, 1] = y, x
                n_corners += 1
                lengths[start] += 1
            y, x = y + dy, x + dx
