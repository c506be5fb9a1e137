"""The compiled walks of the k-d trees.

Queries that come in a tree's own order lie close together. One walk therefore collects the points near a
whole bunch of them, and each query sifts that short list in a loop without branches. Scattered queries fall
into bunches of one. Either way the answer is the same.
"""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel

type Index = int | np.uint64
type Place = tuple[float, float, float]
type Box = tuple[float, float, float, float, float, float]
type Tree = tuple[Floats, Floats, Ints, Ints]
"""The positions, the nodes' boxes and spans, and a stack to walk them with."""
type Queries = tuple[Floats, Floats, Ints]
"""The position, the squared radius and the root (-1 for none) of each query."""
type Shortlist = tuple[Floats, Floats, Floats, Ints, Floats]
"""The z, y, x and number of each collected point, and room for its squared distance."""

_BUNCH = 32  # queries
_SHORTLIST = 256  # points; a bunch that needs more is broken up


@lean_kernel
def fill_within(
    tree: Tree, queries: Queries, near: Shortlist, query: int, stop: int, pairs: tuple[Ints, Ints, Floats]
) -> tuple[int, int]:
    """Answer whole queries until ``pairs`` is full; return the next query and the number of pairs."""
    centres, limits, roots = queries
    sources, targets, squared = pairs
    count, leaf_side = 0, 0.0
    while query < stop:
        limit = limits[query]
        last, box = _bunch(centres, limits, roots, query, stop, max(leaf_side, 2 * np.sqrt(limit)), limit)
        room = _SHORTLIST if last > query + 1 else len(near[0])
        n_near, leaf_side = _collect(tree, roots[query], box, limit, near, room)
        if n_near < 0:
            last, box = _bunch(centres, limits, roots, query, query + 1, 0.0, limit)
            n_near, _ = _collect(tree, roots[query], box, limit, near, len(near[0]))
        for each in range(query, last):
            if count + n_near > len(targets):
                return each, count
            centre = centres[each, 0], centres[each, 1], centres[each, 2]
            filled = _sift(near, n_near, centre, limits[each], targets, squared, count)
            for pair in range(count, filled):
                sources[pair] = each
            count = filled
        query = last
    return stop, count


@lean_kernel
def fill_nearest(
    tree: Tree, queries: Queries, near: Shortlist, hits: tuple[Ints, Floats], found: Ints, squared: Floats
) -> None:
    """Try a radius a little wider than recent queries needed, and walk alone where that holds too few."""
    centres, limits, roots = queries
    hit_points, hit_squared = hits
    k = found.shape[1]
    margin = 1 + 1.3 / np.sqrt(k)
    query, usual, leaf_side = 0, 0.0, 0.0
    while query < len(centres):
        reach = min(margin * usual, limits[query])
        last, box = _bunch(
            centres, limits, roots, query, len(centres), max(leaf_side, 2 * np.sqrt(reach)), np.inf
        )
        n_near, leaf_side = _collect(
            tree, roots[query], box, reach, near, min(_SHORTLIST + 8 * k, len(near[0]))
        )
        total = 0.0
        for each in range(query, last):
            centre, limit = (centres[each, 0], centres[each, 1], centres[each, 2]), limits[each]
            n_hits = _sift(near, max(n_near, 0), centre, min(reach, limit), hit_points, hit_squared, 0)
            if n_near < 0 or n_hits > 4 * k + 8 or (n_hits < k and reach < limit):
                _walk_alone(tree, roots[each], centre, limit, found, squared, each)
            else:
                _rank(hit_points, hit_squared, n_hits, found, squared, each)
            total += min(squared[each, k - 1], limit)
        mean = total / (last - query)
        usual = (usual + mean) / 2 if mean / 4 < usual < 4 * mean else mean
        query = last


@lean_kernel
def _bunch(
    centres: Floats, limits: Floats, roots: Ints, first: int, stop: int, side: float, limit: float
) -> tuple[int, Box]:
    """Return the end and the box of the run of queries that share a tree and fit in a cube of ``side``."""
    z, y, x = centres[first, 0], centres[first, 1], centres[first, 2]
    box = (z, y, x, z, y, x)
    last = first + 1
    while last < min(stop, first + _BUNCH) and roots[last] == roots[first] and limits[last] <= limit:
        z, y, x = centres[last, 0], centres[last, 1], centres[last, 2]
        grown = (
            min(box[0], z),
            min(box[1], y),
            min(box[2], x),
            max(box[3], z),
            max(box[4], y),
            max(box[5], x),
        )
        if max(grown[3] - grown[0], grown[4] - grown[1], grown[5] - grown[2]) > side:
            break
        box = grown
        last += 1
    return last, box


@lean_kernel
def _collect(tree: Tree, root: int, box: Box, limit: float, near: Shortlist, room: int) -> tuple[int, float]:
    """List the points within reach of ``box``. Return their count, -1 past ``room``, and a leaf's size."""
    positions, boxes, spans, stack = tree
    near_z, near_y, near_x, near_points, _ = near
    count, leaf_side = np.uint64(0), 0.0  # unsigned indices skip the test for wrapping around
    stack[0] = root
    depth = np.uint64(root >= 0)
    while depth:
        depth -= np.uint64(1)
        node = np.uint64(stack[depth])
        if spans[node, 2]:
            left = node + np.uint64(spans[node, 2])
            for child in (left + np.uint64(1), left):
                low, high = _corners(boxes, child)
                stack[depth] = child
                depth += np.uint64(_squared_gap(box, low, high) <= limit)
            continue
        if spans[node, 1] - spans[node, 0] > room - np.int64(count):
            return -1, 0.0
        low, high = _corners(boxes, node)
        leaf_side = max(leaf_side, high[0] - low[0], high[1] - low[1], high[2] - low[2])
        for point in range(np.uint64(spans[node, 0]), np.uint64(spans[node, 1])):
            at = positions[point, 0], positions[point, 1], positions[point, 2]
            near_z[count], near_y[count], near_x[count] = at
            near_points[count] = point
            count += np.uint64(_squared_gap(box, at, at) <= limit)
    return int(np.int64(count)), leaf_side


@lean_kernel
def _sift(
    near: Shortlist, n_near: int, centre: Place, limit: float, points: Ints, squared: Floats, count: int
) -> int:
    """Append the listed points within reach of ``centre``. Writing always is quicker than a test."""
    near_z, near_y, near_x, near_points, near_squared = near
    for each in range(n_near):
        dz, dy, dx = centre[0] - near_z[each], centre[1] - near_y[each], centre[2] - near_x[each]
        near_squared[each] = dx * dx + dy * dy + dz * dz
    filled = np.uint64(count)
    for each in range(n_near):
        points[filled] = each
        filled += np.uint64(near_squared[each] <= limit)
    for hit in range(np.uint64(count), filled):
        place = np.uint64(points[hit])
        points[hit], squared[hit] = near_points[place], near_squared[place]
    return int(np.int64(filled))


@lean_kernel
def _rank(points: Ints, distances: Floats, count: int, found: Ints, squared: Floats, query: int) -> None:
    """Store the nearest of a few hits by counting those ahead of each. Hits come in rising number."""
    for hit in range(count):
        ahead = 0
        for other in range(count):
            ahead += (distances[other] < distances[hit]) | (
                (distances[other] == distances[hit]) & (other < hit)
            )
        if ahead < found.shape[1]:
            found[query, ahead], squared[query, ahead] = points[hit], distances[hit]


@lean_kernel
def _walk_alone(
    tree: Tree, root: int, centre: Place, limit: float, found: Ints, squared: Floats, query: int
) -> None:
    """Walk the nearer child first, keep the best so far in order, and shrink the limit to the last."""
    positions, boxes, spans, stack = tree
    box, k, count = centre + centre, found.shape[1], 0
    stack[0] = root
    depth = 1 if root >= 0 else 0
    while depth:
        depth -= 1
        node = stack[depth]
        to_node = _squared_gap(box, *_corners(boxes, node))
        while to_node <= limit and spans[node, 2]:
            left = node + spans[node, 2]
            to_left = _squared_gap(box, *_corners(boxes, left))
            to_right = _squared_gap(box, *_corners(boxes, left + 1))
            stack[depth] = left + (to_left <= to_right)
            depth += max(to_left, to_right) <= limit
            node, to_node = left + (to_right < to_left), min(to_left, to_right)
        if to_node > limit:
            continue
        # Only coincident points make a leaf of no size, and of those the first win.
        low, high = _corners(boxes, node)
        for point in range(
            spans[node, 0], min(spans[node, 1], spans[node, 0] + k) if low == high else spans[node, 1]
        ):
            at = positions[point, 0], positions[point, 1], positions[point, 2]
            distance = _squared_gap(box, at, at)
            if distance > limit or (count == k and distance == limit and point > found[query, k - 1]):
                continue
            place = min(count, k - 1)
            while place and (squared[query, place - 1], found[query, place - 1]) > (distance, point):
                found[query, place], squared[query, place] = (
                    found[query, place - 1],
                    squared[query, place - 1],
                )
                place -= 1
            found[query, place], squared[query, place] = point, distance
            count = min(count + 1, k)
            if count == k:
                limit = squared[query, k - 1]


@lean_kernel
def _corners(boxes: Floats, node: Index) -> tuple[Place, Place]:
    return (boxes[node, 0], boxes[node, 1], boxes[node, 2]), (boxes[node, 3], boxes[node, 4], boxes[node, 5])


@lean_kernel
def _squared_gap(box: Box, low: Place, high: Place) -> float:
    dz = _larger(_larger(box[0] - high[0], low[0] - box[3]), 0.0)
    dy = _larger(_larger(box[1] - high[1], low[1] - box[4]), 0.0)
    dx = _larger(_larger(box[2] - high[2], low[2] - box[5]), 0.0)
    return dx * dx + dy * dy + dz * dz


@lean_kernel
def _larger(one: float, other: float) -> float:
    """One instruction, where ``max`` spends several on NaN."""
    return one if one > other else other
