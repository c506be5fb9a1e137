"""One frame's beads, and who lies next to whom."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest

Neighbours = NDArray[np.int32]

_NEIGHBOURS = {2: 24, 3: 32}
_BEADS_A_TASK = 1 << 11


@dataclass(frozen=True)
class Cloud:
    """Distinct beads, numbered as in their forest."""

    forest: Forest
    positions: Floats
    """(n, 2|3)"""

    @classmethod
    def of(cls, positions: Floats) -> Self:
        forest = Forest.of(positions)
        return cls(forest, as_floats(forest.positions[:, -positions.shape[1] :]))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def ndim(self) -> int:
        return int(self.positions.shape[1])

    @property
    def n_neighbours(self) -> int:
        return min(_NEIGHBOURS[self.ndim], len(self) - 1)

    @cached_property
    def neighbours(self) -> Neighbours:
        """The nearest others of every bead, nearest first."""
        return self.neighbours_of(np.arange(len(self)))

    def neighbours_of(self, beads: Ints) -> Neighbours:
        if "neighbours" in vars(self):
            return self.neighbours[beads]
        found = np.empty((len(beads), self.n_neighbours), np.int32)

        def search(part: slice) -> None:
            found[part] = self.forest.nearest(self.forest.positions[beads[part]], self.n_neighbours + 1)[0][
                :, 1:
            ]

        parallel_map(search, slices(len(beads), _BEADS_A_TASK))
        return found

    def spacings(self, beads: Ints) -> Floats:
        """Return the radius of the ball that holds one bead, around each of ``beads``."""
        farthest = self.positions[self.neighbours_of(beads)[:, -1]] - self.positions[beads]
        return as_floats(np.linalg.norm(farthest, axis=1) / self.n_neighbours ** (1 / self.ndim))


def evenly(beads: Ints, count: int) -> Ints:
    """Pick beads evenly. The forest's order makes that even in space too."""
    count = min(count, len(beads))
    return beads[(2 * np.arange(count) + 1) * len(beads) // (2 * count)]
