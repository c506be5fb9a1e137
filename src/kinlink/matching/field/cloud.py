"""One frame's beads, and who lies next to whom."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints, as_floats, as_ints
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest

type Neighbours = NDArray[np.int32]

_NEIGHBOURS = 32
_BEADS_A_TASK = 1 << 11


@runtime_checkable
class Obstacle(Protocol):
    """Something between the beads, such as a cell."""

    def covers(self, positions: Floats) -> Bools:
        """Return which physical positions lie in it."""

    def in_sight(self, queries: Floats, beads: Floats, neighbours: Ints, most: int) -> Ints:
        """Return the first ``most`` of each query's ``neighbours`` that are not hidden, then -1."""


@dataclass(frozen=True)
class Cloud:
    """Distinct beads, numbered as in their forest."""

    forest: Forest
    positions: Floats
    """(n, 2|3)"""
    rows: Ints
    """Each bead's row in the input."""

    @classmethod
    def of(cls, positions: Floats) -> Self:
        """Keep one of each set of equal positions. Sorting one number a bead mostly shows there are none."""
        rows = np.arange(len(positions))
        if not np.diff(np.sort(positions[:, -1] + np.pi * positions[:, 0])).all():
            rows = np.unique(positions, axis=0, return_index=True)[1]
        forest = Forest.of(positions.take(rows, axis=0))
        return cls(forest, as_floats(forest.positions[:, -positions.shape[1] :]), rows[forest.rows])

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def ndim(self) -> int:
        return int(self.positions.shape[1])

    @property
    def n_neighbours(self) -> int:
        return min(_NEIGHBOURS, len(self) - 1)

    @cached_property
    def neighbours(self) -> Neighbours:
        """The nearest others of every bead, nearest first."""
        return self.neighbours_of(np.arange(len(self)))

    @cached_property
    def radii(self) -> Floats:
        """The distance from every bead to the last of its neighbours."""
        offsets = self.positions.take(self.neighbours[:, -1], axis=0) - self.positions
        return as_floats(np.sqrt(np.einsum("na,na->n", offsets, offsets)))

    def neighbours_of(self, beads: Ints, count: int | None = None) -> Neighbours:
        """Return part of :attr:`neighbours`, without searching for the rest."""
        count = count or self.n_neighbours
        if "neighbours" in vars(self):
            return self.neighbours[beads, :count]
        found = np.empty((len(beads), count), np.int32)

        def search(part: slice) -> None:
            found[part] = self.forest.nearest(self.forest.positions[beads[part]], count + 1)[0][:, 1:]

        parallel_map(search, slices(len(beads), _BEADS_A_TASK))
        return found

    def neighbours_around(self, obstacle: Obstacle) -> Neighbours:
        """Return :attr:`neighbours` with -1 for those that ``obstacle`` hides."""
        seen = self.neighbours.copy()

        def look(part: slice) -> None:
            seen[part] = obstacle.in_sight(
                self.positions[part], self.positions, as_ints(seen[part]), self.n_neighbours
            )

        parallel_map(look, slices(len(self), _BEADS_A_TASK))
        return seen

    def offsets(self, beads: Ints, count: int | None = None) -> Floats:
        """Return the (q, count, 3) vectors from ``beads`` to their neighbours."""
        return self.forest.positions[self.neighbours_of(beads, count)] - self.forest.positions[beads, None]

    def spacings(self, beads: Ints) -> Floats:
        """Return the radius of the ball that holds one bead, around each of ``beads``."""
        radii = np.linalg.norm(self.offsets(beads)[:, -1], axis=1)
        return as_floats(radii / self.n_neighbours ** (1 / self.ndim))


def evenly(beads: Ints, count: int) -> Ints:
    """Pick up to ``count`` beads evenly. The forest's order makes that even in space too."""
    count = min(count, len(beads))
    return beads[(2 * np.arange(count) + 1) * len(beads) // (2 * count)]
