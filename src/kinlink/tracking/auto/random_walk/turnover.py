"""Fits how objects come and go: their survival, their shares of the newcomers, and the false detections."""

import numpy as np

from kinlink.tracking.auto.random_walk.likelihood import Expectation
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, dot

_RARE = 1e-4  # the least chance of any event
_FALSE_A_LONE_POINT = 4  # the most false detections that are inferred from each sure one
_LONE_STEPS = 8


def with_turnover(scene: Scene, walk: RandomWalk, found: Expectation) -> RandomWalk:
    """Counts have one entry a population, and those of newcomers a last one for false detections."""
    past, future, _ = found.populations
    starts, ends = found.starts, found.ends
    # In a crowd, the propagation leaves every point some chance of being false. That is no evidence.
    most_false = _FALSE_A_LONE_POINT * np.square(np.square(starts * ends)).sum()
    ends = ends / found.populations.end_chances
    births = np.append(walk.births, 1 - walk.births.sum())
    born = births * dot(future.T, starts[:, None])
    lone = births * np.append(1 - walk.survival, 1) * (future[-1] @ starts)
    born[-1] = lone[-1] = min(born[-1], most_false)
    died = (1 - walk.survival) * dot(past[:-1].T, ends[:, None])
    moved = found.shares.sum(axis=1)

    # Whether lone points are false or died at once is slow to settle, so that step is taken several times.
    for _ in range(_LONE_STEPS):
        chances = born * np.append(1 - _survival(moved, died), 1)
        change = chances * (lone.sum() / (chances.sum() + _RARE)) - lone
        lone, born, died = lone + change, (born + change).clip(min=0), (died + change[:-1]).clip(min=0)

    hidden = walk.survival * dot(past[:-1].T, (ends * found.unseen)[:, None])
    present = np.append(moved + died + hidden, born[-1] * scene.n / scene.has_before.sum())
    leaving = dot(walk.survival[:, None], past[:-1]) * ends * found.at_border * walk.exits
    exposed = (found.at_border * (1 - past[-1])).sum()
    return walk._replace(
        survival=_survival(moved, died).clip(max=1 - _RARE).astype(np.float32),
        births=_as_shares(born + 2 * np.append(walk.occupancy, 0.1))[:-1],
        occupancy=_as_shares(present + 1)[:-1],
        exits=float((leaving.sum() + 0.1) / (exposed + 20)),
    )


def _survival(moved: Array, died: Array) -> Array:
    return np.asarray((moved + 1) / (moved + died + 1.5))


def _as_shares(counts: Array) -> Array:
    shares = (counts / counts.sum()).clip(min=_RARE)
    return np.asarray(shares / shares.sum(), np.float32)
