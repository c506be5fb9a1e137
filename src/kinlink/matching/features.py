"""Feature vectors, which join a bead to its nearest neighbours, and the published ways to compare them.

Equation numbers are those of Feng, Hall, Wu and Hui (2014). Beads are numbered as in their ``Forest``.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.search import Forest

_LEAST_COST = 1e-30  # equation 5 divides by the cost, which is zero for vectors that are alike


@dataclass(frozen=True)
class Beads:
    """One frame, with each bead's neighbours."""

    forest: Forest
    neighbours: Ints
    """(n, n_features)"""
    vectors: Floats
    """(n, n_features, 3): from each bead to its neighbours."""

    @classmethod
    def of(cls, positions: Floats, n_features: int) -> Self:
        """Describe more than ``n_features`` distinct positions."""
        forest = Forest.of(positions)
        neighbours = as_ints(forest.nearest(forest.positions, n_features + 1)[0][:, 1:])
        return cls(forest, neighbours, _offsets(forest.positions, neighbours))

    def __len__(self) -> int:
        return len(self.forest)

    @property
    def positions(self) -> Floats:
        return self.forest.positions


@kernel
def _offsets(positions: Floats, neighbours: Ints) -> Floats:
    vectors = np.empty((len(neighbours), neighbours.shape[1], 3))
    for p in range(len(neighbours)):
        for u in range(neighbours.shape[1]):
            for axis in range(3):
                vectors[p, u, axis] = positions[neighbours[p, u], axis] - positions[p, axis]
    return vectors


@lean_kernel
def _likeness(z: float, y: float, x: float, other_z: float, other_y: float, other_x: float) -> float:
    """One over the cost of equation 6: how alike two vectors are, in length and in direction."""
    dot = z * other_z + y * other_y + x * other_x
    one, other = z * z + y * y + x * x, other_z * other_z + other_y * other_y + other_x * other_x
    both: float = np.sqrt(one * other)
    return both * max(dot, 0.0) / max((one + other - 2 * both) * (both - dot), _LEAST_COST * both * both)


@kernel
def local_support(own: Floats, theirs: Floats, beads: Ints, candidates: Ints, rigidity: float) -> Floats:
    """Return the double sum of equation 4 over P(p, q), which by equations 5 and 7 never changes.

    Each ``p`` in ``beads`` has the vectors ``own[p]``, and each ``q`` in its row of ``candidates`` has
    ``theirs[q]``.
    """
    support = np.zeros(candidates.shape)
    for row in range(len(beads)):
        for place in range(candidates.shape[1]):
            p, q = np.uint64(beads[row]), np.uint64(candidates[row, place])
            for u in range(own.shape[1]):
                z, y, x = own[p, u, 0], own[p, u, 1], own[p, u, 2]
                rigid = total = 0.0
                for v in range(theirs.shape[1]):
                    likeness = _likeness(z, y, x, theirs[q, v, 0], theirs[q, v, 1], theirs[q, v, 2])
                    total += likeness
                    rigid += likeness * (likeness * rigidity > 1)
                support[row, place] += rigid / max(total, _LEAST_COST)
    return support


@lean_kernel
def mark_rigid(
    vectors: Floats,
    neighbours: Ints,
    ends: Floats,
    starts: Ints,
    targets: Ints,
    first: int,
    last: int,
    rigidity: float,
    marks: Ints,
) -> None:
    """Work out Q of equation 3 for the beads from ``first`` up to ``last``.

    The links of bead ``p`` run from ``starts[p]`` up to ``starts[p + 1]``, and lead to ``ends[targets]``. Bit
    ``b`` of ``marks[link, u]`` is set where link ``b`` of neighbour ``u`` moves rigidly with ``link``.
    """
    for p in range(first, last):
        for u in range(neighbours.shape[1]):
            z, y, x, near = vectors[p, u, 0], vectors[p, u, 1], vectors[p, u, 2], neighbours[p, u]
            for link in range(starts[p], starts[p + 1]):
                q, bits = targets[link], 0
                for bit in range(starts[near + 1] - starts[near]):
                    r = targets[starts[near] + bit]
                    likeness = _likeness(
                        z, y, x, ends[r, 0] - ends[q, 0], ends[r, 1] - ends[q, 1], ends[r, 2] - ends[q, 2]
                    )
                    bits |= (likeness * rigidity > 1) << bit
                marks[link, u] = bits


@kernel
def summed_distances(own: Floats, theirs: Floats, beads: Ints, candidates: Ints) -> Floats:
    """Return, for each link, the sum of the distances from the bead's vectors to its candidate's nearest."""
    sums = np.zeros(len(beads))
    for link in range(len(beads)):
        p, q = beads[link], candidates[link]
        for u in range(own.shape[1]):
            least = np.inf
            for v in range(theirs.shape[1]):
                squared = 0.0
                for axis in range(3):
                    squared += (own[p, u, axis] - theirs[q, v, axis]) ** 2
                least = min(least, squared)
            sums[link] += np.sqrt(least)
    return sums
