"""The beliefs that the first round starts from: nearer is likelier, once any large shared motion is taken out."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.beliefs import Beliefs, Hypotheses, infer
from kinlink.tracking.auto.jumps import find_jumps
from kinlink.tracking.auto.limits import Limits
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, length, log, pick, totals

_CANDIDATES = 3


def first_guess(limits: Limits) -> Beliefs:
    scene = limits.scene
    leading = np.arange(scene.movie.starts[-2])
    shifts = np.zeros((len(scene.axes), len(leading)), np.float32)
    nearest, least = _nearest_ahead(scene, leading, shifts)
    jumping, jumps = find_jumps(scene, nearest[:, 0], least)
    shifts[:, jumping] = jumps
    nearest[jumping], least[jumping] = _nearest_ahead(scene, jumping, jumps)
    sources, targets = np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]
    misfits = length(scene.steps(sources, targets) - pick(shifts, sources))

    logs = log(least, 0.02)
    usual = (totals(scene.trees[leading], logs, scene.n_trees) + 5 * logs.mean()) / (scene.counts + 5)
    noise = np.exp(usual).astype(np.float32)[scene.trees[sources]]

    # A heavy-tailed step against the chance of an unrelated point there.
    ndim = len(scene.axes)
    scores = (
        3
        + ndim * np.log(scene.spacing[sources] / noise)
        - (ndim + 3) / 2 * np.log1p((misfits / noise) ** 2 / 2)
    )
    for _, logs in scene.looks.values():
        scores -= 2 * np.log1p(((logs[targets] - logs[sources]) / 0.5) ** 2)
    scores[~limits.allowed(sources, targets)] = -np.inf
    hypotheses = Hypotheses(sources, targets, np.empty((2, 0), np.int64))
    return infer(hypotheses, scores, np.empty(0, np.float32), n_sweeps=6)


def _nearest_ahead(scene: Scene, points: Ints, shifts: Array) -> tuple[Ints, Array]:
    """Return the nearest points of the next frame to each shifted point, and the distance to the first."""
    found, squared = scene.movie.nearest(
        scene.shifted(points, shifts), _CANDIDATES, trees=scene.trees[points] + 1
    )
    return found, scene.scaled(np.sqrt(squared[:, 0]))
