"""Each point's wider circle of neighbours, which only the networks ask about."""

import numpy as np
from numpy.typing import NDArray

from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import parallel_map
from kinlink.tracking.auto.layout import MOST_REACH, Layout
from kinlink.tracking.auto.vectors import Array, length

NEIGHBOURS = 12
CROWD = 8  # those that tell whether a point is at the rim, and how its neighbourhood fares


class Surroundings:
    def __init__(self, layout: Layout) -> None:
        self.neighbours = np.empty((layout.n, NEIGHBOURS), np.int32)
        """In the same frame, nearest first, with -1 where the frame has too few."""
        self.farthest = np.empty(layout.n, np.float32)
        """The distance of the last of them."""
        self.outward = np.zeros((len(layout.axes), layout.n), np.float32)
        """Points away from them: short inside a crowd, and near 1 at its rim."""

        def survey(span: slice) -> None:
            self.neighbours[span], squared = layout.neighbours_of(span, NEIGHBOURS)
            farthest = layout.scaled(np.sqrt(squared[:, -1]))
            self.farthest[span] = np.minimum(farthest, MOST_REACH * layout.spacing[span])
            own = np.arange(span.start, span.stop)
            for others in self.neighbours[span, :CROWD].T:
                away = layout.steps(np.where(others >= 0, others, own), own)
                self.outward[:, span] += away / (CROWD * length(away) + 1e-9)

        parallel_map(survey, layout.batches())

    def sums(self, values: Array, k: int = NEIGHBOURS) -> Array:
        """Sum (rows, n) values over each point's ``k`` nearest neighbours."""
        total = np.empty(values.shape, np.float32)
        _sum_around(np.ascontiguousarray(values, np.float32), self.neighbours, k, total)
        return total


@lean_kernel
def _sum_around(values: Array, neighbours: NDArray[np.int32], k: int, total: Array) -> None:
    for point in range(len(neighbours)):
        count = k
        while count and neighbours[point, count - 1] < 0:
            count -= 1
        for row in range(len(values)):
            gathered = np.float32(0)
            for rank in range(count):
                gathered += values[row, np.uint64(neighbours[point, rank])]
            total[row, point] = gathered
