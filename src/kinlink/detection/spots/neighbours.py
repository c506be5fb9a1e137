"""The spots that lie near one another, for the few of a small frame as quickly as for many."""

import numpy as np
from scipy.spatial.distance import cdist

from kinlink.core.arrays import Floats
from kinlink.core.search import Candidates, Forest

_FEW_PAIRS = 250**2  # measuring them all is quicker than building a tree


def pairs_within(queries: Floats, points: Floats, radius: float, k: int | None = None) -> Candidates:
    """Return the rows of the ``points`` within ``radius`` of each query, or of its ``k`` nearest ones."""
    if len(queries) * len(points) > _FEW_PAIRS:
        forest = Forest.of(points)
        near = forest.within(queries, radius, k=k)
        return near._replace(targets=forest.rows[near.targets])
    squared = cdist(queries, points, "sqeuclidean")
    close = squared <= radius**2
    if k is not None and k < len(points):
        close &= squared <= np.partition(squared, k - 1)[:, k - 1, None]
    places = np.flatnonzero(close)
    return Candidates(*np.divmod(places, len(points)), squared.ravel()[places])
