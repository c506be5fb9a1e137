"""How far apart the points of a frame are: the one figure that summaries and charts quote."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import Forest

_POINTS_MEASURED = 50_000  # whole frames are skipped to stay near this many


def neighbour_distance(positions: Floats, frames: Ints) -> float:
    """Return the median distance from a point to the nearest other of its frame, or 0 if none has one.

    >>> neighbour_distance(np.array([[0.0, 0], [0, 3], [0, 1], [0, 4]]), np.array([0, 0, 1, 1]))
    3.0
    """
    if len(frames) > _POINTS_MEASURED:
        measured = np.isin(frames, np.unique(frames)[:: len(frames) // _POINTS_MEASURED])
        positions, frames = positions[measured], frames[measured]
    distances = nearest_distances(positions, frames, np.arange(len(frames)))
    distances = distances[np.isfinite(distances)]
    return float(np.median(distances)) if len(distances) else 0.0


def nearest_distances(positions: Floats, frames: Ints, rows: Ints) -> Floats:
    """Return how far each of ``rows`` is from the nearest other point of its frame: infinity if alone."""
    return nearest_rows(positions, frames, positions[rows], frames[rows], 2)[1][:, 1]


def nearest_rows(
    positions: Floats, frames: Ints, places: Floats, in_frames: Ints, k: int
) -> tuple[Ints, Floats]:
    """Return the ``k`` rows nearest to each of ``places`` in its frame, and their distances.

    Where a frame has fewer, the rest are -1 and infinity. Only the frames asked about are searched.
    """
    rows = np.flatnonzero(np.isin(frames, in_frames))
    if len(rows) == 0:
        return np.full((len(places), k), -1), np.full((len(places), k), np.inf)
    search = Forest.of(positions[rows], frames[rows])
    found, squared = search.nearest(places, k, group_index=search.index_of_group(in_frames))
    return np.append(rows[search.rows], -1)[found], np.sqrt(squared)
