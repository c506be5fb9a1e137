"""The neighbour search: all points within a radius, or the k nearest, in 2D and 3D."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints, sort_into_runs
from kinlink.core.errors import TooManyCandidates
from kinlink.core.kernel import kernel
from kinlink.core.parallel import checkpoint, parallel_map, slices
from kinlink.core.trees import MAX_DEPTH, Nodes, grow_trees
from kinlink.core.walks import Queries, Shortlist, Tree, fill_nearest, fill_within

MAX_CANDIDATES = 30_000_000
"""The most pairs that one search returns. Pricing and solving that many takes about 2 GB."""

UNIT_BALL = {1: 2.0, 2: np.pi, 3: 4 * np.pi / 3}
"""The volume within a radius of 1, by dimension."""

_QUERIES_A_TASK = 1 << 15
_PAIRS_A_CALL = 1 << 22  # a few hundredths of a second, so that Ctrl-C is heard
_SAMPLE_STRIDE = 64
_MOST_RANKED = 64


class Candidates(NamedTuple):
    """Pairs of a query and a point of the forest, sorted by query."""

    sources: Ints
    targets: Ints
    squared: Floats
    """The squared distance of each pair."""

    def take(self, which: ArrayLike) -> Candidates:
        """Return the pairs picked by a mask or by their positions."""
        picked = np.asarray(which)
        return Candidates(self.sources[picked], self.targets[picked], self.squared[picked])

    @staticmethod
    def join(parts: list[Candidates]) -> Candidates:
        if len(parts) == 1:
            return parts[0]
        none = Candidates(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        return Candidates(*map(np.concatenate, zip(none, *parts, strict=True)))


@dataclass(frozen=True)
class Forest:
    """Points arranged for searching, with one k-d tree for each group (usually a frame).

    Points are numbered by their place in ``positions``. That order depends on the coordinates alone, so
    whatever is computed in it, ties included, is the same for any order of the input. ``rows`` leads back.

    >>> forest = Forest.of(np.array([[9.0, 0], [0, 0], [2, 0]]))
    >>> found, squared = forest.nearest(np.array([[3.0, 0]]), 2)
    >>> forest.rows[found].tolist(), squared.tolist()
    ([[2, 1]], [[1.0, 9.0]])
    """

    positions: Floats
    """(n, 3), with z = 0 for points in a plane."""
    rows: Ints
    groups: Ints
    """The label of each group, rising."""
    starts: Ints
    """The group of index ``g`` holds the points from ``starts[g]`` up to ``starts[g + 1]``."""
    nodes: Nodes

    @classmethod
    def of(cls, positions: Floats, groups: Ints | None = None) -> Self:
        """Arrange finite (n, 2|3) ``positions``, in one tree unless ``groups`` labels them."""
        groups = np.zeros(len(positions), np.int64) if groups is None else groups
        rows, starts = sort_into_runs(groups)
        labels = groups[rows[starts[:-1]]]
        arranged = np.empty((len(rows), 3))
        return cls(arranged, rows, labels, starts, grow_trees(as_floats(positions), arranged, rows, starts))

    def __len__(self) -> int:
        return len(self.rows)

    def span(self, group_index: slice) -> slice:
        """Return the points of a run of groups."""
        return slice(int(self.starts[group_index.start]), int(self.starts[group_index.stop]))

    def per_point(self, values: Ints, group_index: slice | None = None) -> Ints:
        """Repeat one value a group for each of its points, over all groups or a run of them."""
        group_index = group_index or slice(0, len(self.groups))
        return np.repeat(values[group_index], np.diff(self.starts[group_index.start : group_index.stop + 1]))

    def index_of_group(self, groups: Ints) -> Ints:
        """Return the index of the group with each label, or -1 where there is none."""
        if len(self.groups) == 0:
            return np.full(len(groups), -1)
        group_index = np.searchsorted(self.groups, groups).clip(max=len(self.groups) - 1)
        return np.where(self.groups[group_index] == groups, group_index, -1)

    def nearest(
        self, queries: Floats, k: int, radius: Floats | float = np.inf, group_index: Ints | int = 0
    ) -> tuple[Ints, Floats]:
        """Return the ``k`` nearest points to each query and their squared distances, nearest first.

        ``radius`` (inclusive) and ``group_index`` (-1 for none) are one value, or one a query. Places
        left over hold -1 and infinity. Of equally near points, the lower number wins.
        """
        asked = self._ask(queries, radius, group_index)
        found, squared = np.full((len(queries), k), -1), np.full((len(queries), k), np.inf)

        def search(part: slice) -> None:
            tree, near = self._workspace()
            hits = np.empty_like(near[3]), np.empty_like(near[4])
            fill_nearest(tree, _part_of(asked, part), near, hits, found[part], squared[part])

        if k:
            parallel_map(
                search, slices(len(queries), max(1, min(_QUERIES_A_TASK, 64 * _PAIRS_A_CALL // k**2)))
            )
        return found, squared

    def within(
        self, queries: Floats, radius: Floats | float, group_index: Ints | int = 0, k: int | None = None
    ) -> Candidates:
        """Return every pair no farther apart than ``radius``, or only the ``k`` nearest to each query."""
        k = self._largest if k is None else min(k, self._largest)
        if len(queries) * k > MAX_CANDIDATES:
            self._refuse_too_many(self._ask(queries, radius, group_index), k)
        if k < min(self._largest, _MOST_RANKED):
            return Candidates(*_flatten(*self.nearest(queries, k, radius, group_index)))
        asked = self._ask(queries, radius, group_index)
        parts = parallel_map(lambda part: self._gather(asked, part, k), slices(len(queries), _QUERIES_A_TASK))
        return Candidates.join([piece for pieces in parts for piece in pieces])

    @cached_property
    def _largest(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    def _ask(self, queries: Floats, radius: Floats | float, group_index: Ints | int) -> Queries:
        with np.errstate(over="ignore"):
            limits = np.full(len(queries), np.square(radius, dtype=np.float64))
        roots = np.append(self.nodes.roots, -1)[group_index]
        return in_3d(queries), limits, as_ints(np.full(len(queries), roots))

    def _workspace(self) -> tuple[Tree, Shortlist]:
        z, y, x, squared = np.empty((4, self._largest))
        tree = self.positions, self.nodes.boxes, self.nodes.spans, np.empty(MAX_DEPTH, np.int64)
        return tree, (z, y, x, np.empty(self._largest, np.int64), squared)

    def _gather(self, asked: Queries, part: slice, k: int) -> list[Candidates]:
        tree, near = self._workspace()
        pieces = []
        done, room = part.start, 4 * (part.stop - part.start) + 64
        while done < part.stop:
            checkpoint()
            buffers = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
            reached, count = fill_within(tree, asked, near, done, part.stop, buffers)
            piece = Candidates(buffers[0][:count], buffers[1][:count], buffers[2][:count])
            pieces.append(_keep_nearest(piece, k) if k < self._largest else piece)
            if reached == done or room < _PAIRS_A_CALL:
                room *= 4
            done = reached
        return pieces

    def _refuse_too_many(self, asked: Queries, k: int) -> None:
        """Judge from a sample of the queries, so that a refusal is quick and needs little memory."""
        centres, limits, roots = _part_of(asked, slice(None, None, _SAMPLE_STRIDE))

        def fits(limits: Floats, most: int) -> bool:
            total = 0
            for part in slices(len(centres), max(1, _PAIRS_A_CALL // self._largest)):
                total += sum(len(piece.sources) for piece in self._gather((centres, limits, roots), part, k))
                if total * _SAMPLE_STRIDE > most:
                    return False
            return True

        if fits(limits, MAX_CANDIDATES):
            return
        # Bisect on the exponent, since the gate may be wrong by any number of powers of ten.
        low, high = -150.0, min(150.0, np.log10(limits.max()) / 2)
        while high - low > 0.05:
            middle = (low + high) / 2
            if fits(np.full(len(centres), 100.0**middle), MAX_CANDIDATES // 4):
                low = middle
            else:
                high = middle
        remedy = f"A gate of {10**low:.2g} would do." if low > -150 else "Remove the duplicated points."
        raise TooManyCandidates(
            f"A gate of {np.sqrt(limits.max()):g} gives over {MAX_CANDIDATES:,} candidate links at once, "
            f"which is the limit. {remedy}"
        )


def _part_of(asked: Queries, part: slice) -> Queries:
    return as_floats(asked[0][part]), as_floats(asked[1][part]), as_ints(asked[2][part])


@kernel
def _flatten(found: Ints, squared: Floats) -> tuple[Ints, Ints, Floats]:
    """Close up the empty places of a table of neighbours, in its own memory."""
    sources, targets, distances = np.empty(found.size, np.int64), found.ravel(), squared.ravel()
    count = np.uint64(0)
    for query in range(len(found)):
        for place in range(found.shape[1]):
            target = found[query, place]
            sources[count], targets[count], distances[count] = query, target, squared[query, place]
            count += np.uint64(target >= 0)
    return sources[:count], targets[:count], distances[:count]


def in_3d(positions: Floats) -> Floats:
    """Return (n, 2|3) positions as (n, 3), with z = 0 for a plane, so that one kernel serves both."""
    if positions.shape[1] == 3:
        return as_floats(positions)
    padded = np.zeros((len(positions), 3))
    padded[:, 1], padded[:, 2] = positions[:, 0], positions[:, 1]
    return padded


def _keep_nearest(pairs: Candidates, k: int) -> Candidates:
    """For a large ``k``, sorting what lies within the radius beats keeping a ranking on the way."""
    pairs = pairs.take(np.lexsort((pairs.targets, pairs.squared, pairs.sources)))
    ranks = np.arange(len(pairs.sources)) - np.searchsorted(pairs.sources, pairs.sources)
    return pairs.take(ranks < k)
