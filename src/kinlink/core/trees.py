"""Builds the k-d trees that the neighbour search walks.

A node is cut at the middle of its points' longest side. That depends on the set of points and not on their
order, sheds a wild coordinate in one cut, and follows hollow, flat and clustered clouds.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import parallel_map

LEAF_SIZE = 20
MAX_DEPTH = 6400  # a double can be halved about 2,100 times, on each of three axes
BATCH_SIZE = 5000  # points a task: enough to hide Python's cost, few enough to stay in the cache


class Nodes(NamedTuple):
    boxes: Floats
    """(m, 6): the lowest, then the highest, z, y and x of a node's points."""
    spans: Ints
    """(m, 3): its first point, the one after its last, and how far on its two children lie (0 in a leaf)."""
    roots: Ints


def batches(starts: Ints, size: int = BATCH_SIZE) -> list[slice]:
    """Join consecutive groups, given by their bounds, into runs of about ``size`` points."""
    firsts = np.flatnonzero(np.diff(starts[:-1] // size, prepend=-1)).tolist() or [0]
    return [slice(first, stop) for first, stop in pairwise([*firsts, len(starts) - 1])]


def grow_trees(given: Floats, positions: Floats, rows: Ints, starts: Ints) -> Nodes:
    """Grow a tree on each group of ``rows`` of ``given``. Reorder them, and fill ``positions`` to match."""

    def grow(groups: slice) -> Nodes:
        bounds = starts[groups.start : groups.stop + 1]
        most = 2 * int(bounds[-1] - bounds[0])
        boxes, spans = np.empty((most, 6)), np.empty((most, 3), np.int64)
        roots, stack = np.empty(len(bounds) - 1, np.int64), np.empty(MAX_DEPTH, np.int64)
        _copy_rows(given, positions, rows, int(bounds[0]), int(bounds[-1]))
        used = _grow(positions, rows, bounds, boxes, spans, roots, stack)
        return Nodes(boxes[:used].copy(), spans[:used].copy(), roots)

    parts = parallel_map(grow, batches(starts))
    offsets = np.cumsum([0] + [len(part.boxes) for part in parts[:-1]])
    return Nodes(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.spans for part in parts]),
        np.concatenate([part.roots + offset for part, offset in zip(parts, offsets, strict=True)]),
    )


@lean_kernel
def _copy_rows(given: Floats, positions: Floats, rows: Ints, first: int, stop: int) -> None:
    for point in range(first, stop):
        positions[point, 0] = given[rows[point], 0] if given.shape[1] == 3 else 0.0
        positions[point, 1], positions[point, 2] = given[rows[point], -2], given[rows[point], -1]


@lean_kernel
def _grow(
    positions: Floats, rows: Ints, bounds: Ints, boxes: Floats, spans: Ints, roots: Ints, stack: Ints
) -> int:
    used = 0
    for tree in range(len(roots)):
        roots[tree] = stack[0] = used
        spans[used, 0], spans[used, 1] = bounds[tree], bounds[tree + 1]
        used += 1
        depth = 1
        while depth:
            depth -= 1
            node = stack[depth]
            first, stop = spans[node, 0], spans[node, 1]
            axis = _fit_box(positions, first, stop, boxes, node)
            low, high = boxes[node, axis], boxes[node, axis + 3]
            if stop - first <= LEAF_SIZE or low == high:
                spans[node, 2] = 0
                _sort_leaf(positions, rows, first, stop)
                continue
            middle = low / 2 + high / 2
            cut = _partition(positions, rows, first, stop, axis, middle if middle > low else high)
            spans[node, 2] = used - node
            spans[used, 0], spans[used, 1] = first, cut
            spans[used + 1, 0], spans[used + 1, 1] = cut, stop
            stack[depth], stack[depth + 1] = used + 1, used
            depth += 2
            used += 2
    return used


@lean_kernel
def _fit_box(positions: Floats, first: int, stop: int, boxes: Floats, node: int) -> int:
    """Store the node's bounding box and return its longest axis."""
    z0 = y0 = x0 = np.inf
    z1 = y1 = x1 = -np.inf
    for point in range(np.uint64(first), np.uint64(stop)):  # unsigned indices skip the wrap-around test
        z, y, x = positions[point, 0], positions[point, 1], positions[point, 2]
        z0, y0, x0 = z if z < z0 else z0, y if y < y0 else y0, x if x < x0 else x0
        z1, y1, x1 = z if z > z1 else z1, y if y > y1 else y1, x if x > x1 else x1
    boxes[node, 0], boxes[node, 1], boxes[node, 2] = z0, y0, x0
    boxes[node, 3], boxes[node, 4], boxes[node, 5] = z1, y1, x1
    if x1 - x0 >= y1 - y0 and x1 - x0 >= z1 - z0:
        return 2
    return 1 if y1 - y0 >= z1 - z0 else 0


@lean_kernel
def _partition(positions: Floats, rows: Ints, first: int, stop: int, axis: int, middle: float) -> int:
    """Move the points below ``middle`` to the front. Swapping always is quicker than a mispredicted test."""
    cut = np.uint64(first)
    for point in range(np.uint64(first), np.uint64(stop)):
        below = positions[point, axis] < middle
        for each in range(3):
            positions[point, each], positions[cut, each] = positions[cut, each], positions[point, each]
        rows[point], rows[cut] = rows[cut], rows[point]
        cut += np.uint64(below)
    return int(np.int64(cut))


@lean_kernel
def _sort_leaf(positions: Floats, rows: Ints, first: int, stop: int) -> None:
    """Sort by x, y and z, which removes the last trace of the input's order."""
    for point in range(first + 1, stop):
        z, y, x, row = positions[point, 0], positions[point, 1], positions[point, 2], rows[point]
        place = point
        while place > first:
            other_z, other_y, other_x = (
                positions[place - 1, 0],
                positions[place - 1, 1],
                positions[place - 1, 2],
            )
            if other_x < x or (other_x == x and (other_y < y or (other_y == y and other_z <= z))):
                break
            positions[place, 0], positions[place, 1], positions[place, 2] = other_z, other_y, other_x
            rows[place] = rows[place - 1]
            place -= 1
        positions[place, 0], positions[place, 1], positions[place, 2], rows[place] = z, y, x, row
