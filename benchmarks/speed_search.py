"""The neighbour search, build included, on 100,000 points"""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.harness import Race
from kinlink.core.search import Forest

N = 100_000


def clouds():
    random = np.random.default_rng(0)
    cube, normal = random.random((N, 3)), random.normal(size=(N, 3))
    yield "uniform", cube
    yield "2D", cube[:, :2].copy()
    yield "hollow", normal / np.linalg.norm(normal, axis=1, keepdims=True)
    yield "flat", cube * [1e-6, 1, 1]
    yield "clustered", cube[random.integers(50, size=N)] + normal * 1e-3
    yield "one wild coordinate", np.vstack([cube[1:], [0, 0, 1e12]])


def ours(before, after, search):
    return search(Forest.of(after), Forest.of(before).positions)


def peer_nearest(before, after):
    return cKDTree(after).query(before, 5, workers=-1)


def peer_within(before, after, radius):
    return cKDTree(before).sparse_distance_matrix(cKDTree(after), radius, output_type="ndarray")


def races():
    for name, before in clouds():
        radius = np.median(cKDTree(before).query(before[:1000], [4])[0])
        after = before + np.random.default_rng(1).normal(0, radius / 10, before.shape)
        nearest, within = partial(Forest.nearest, k=5), partial(Forest.within, radius=radius)
        yield Race(
            f"5 nearest, {name}",
            "cKDTree",
            partial(ours, before, after, nearest),
            partial(peer_nearest, before, after),
        )
        yield Race(
            f"radius, {name}",
            "cKDTree",
            partial(ours, before, after, within),
            partial(peer_within, before, after, radius),
        )
