"""Links as napari, ISBI and the Cell Tracking Challenge hold them: runs of points, and parents of runs."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput


def links_between_runs(runs: Ints, edges: Ints) -> Ints:
    """Return (k, 2): the parent run and the child run of each link that leaves its run."""
    joined = runs.take(edges)
    return joined.compress(joined[:, 0] != joined[:, 1], axis=0)


def edges_of_runs(runs: Ints, frames: Ints, families: Ints | None = None) -> Ints:
    """Link the points of each run in time order, and each (parent, child) pair of runs in ``families``.

    A child follows its parent's last earlier point, since some tools let a mother's run go on as a daughter.

    >>> edges_of_runs(np.array([7, 7, 7, 9]), np.array([0, 1, 2, 2]), np.array([[7, 9]])).tolist()
    [[0, 1], [1, 2], [1, 3]]
    """
    names, ranks = np.unique(runs, return_inverse=True)
    moments, times = np.unique(frames, return_inverse=True)
    order = np.argsort(keys := ranks * len(moments) + times)
    keys, ranks = keys[order], ranks[order]
    if (twice := order[1:][keys[1:] == keys[:-1]]).size:
        raise InvalidInput(
            f"Track {runs[twice[0]]} has two points in frame {frames[twice[0]]}. Track ids cannot tell how "
            "it branches: give each branch its own, or use a file with links, such as TrackMate's XML."
        )
    within: Ints = np.column_stack((order[:-1], order[1:]))[ranks[1:] == ranks[:-1]]
    if families is None or len(families) == 0:
        return within
    if (unknown := np.setdiff1d(families, names)).size:
        raise InvalidInput(f"Track {unknown[0]} is a parent or a child, but has no points. Remove that link.")
    parents, children = np.searchsorted(names, families).T
    heads = order[np.searchsorted(ranks, children)]
    places = np.searchsorted(keys, parents * len(moments) + times[heads]) - 1
    if (late := families[(places < 0) | (ranks[places] != parents)]).size:
        raise InvalidInput(
            f"Track {late[0, 1]} starts no later than its parent {late[0, 0]}. Remove that link."
        )
    return np.concatenate((within, np.column_stack((order[places], heads))))
