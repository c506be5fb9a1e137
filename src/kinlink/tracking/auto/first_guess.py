"""The beliefs before the first round: nearer is likelier, once any large shared motion is taken out."""

import numpy as np

from kinlink.tracking.auto.constraints import Limits
from kinlink.tracking.auto.scoring.propagation import Beliefs, Hypotheses, infer
from kinlink.tracking.auto.vectors import length, log, pick, totals

_CANDIDATES = 3
_TRIPLING = 1.1  # as a change of the logarithm; no division explains more


def first_guess(limits: Limits) -> Beliefs:
    scene = limits.scene
    leading = np.arange(scene.movie.starts[-2])
    landings = scene.landings(leading, pick(scene.vague_jumps, leading))
    nearest, least = scene.nearest_ahead(leading, landings, _CANDIDATES)
    sources, targets = np.nonzero(nearest >= 0)[0], nearest[nearest >= 0]
    misfits = length(scene.moves(sources, targets) - pick(scene.vague_jumps, sources))

    logs = log(least, 0.02)
    usual = (totals(scene.frame_index[leading], logs, scene.n_frames) + 5 * logs.mean()) / (scene.counts + 5)
    noise = np.exp(usual).astype(np.float32)[scene.frame_index[sources]]

    # A heavy-tailed step against the chance of an unrelated point there.
    ndim = len(scene.axes)
    scores = (
        3
        + ndim * np.log(scene.spacing[sources] / noise)
        - (ndim + 3) / 2 * np.log1p((misfits / noise) ** 2 / 2)
    )
    for _, logs in scene.looks.values():
        change = np.abs(logs[targets] - logs[sources])
        scores -= 2 * np.log1p((change / 0.5) ** 2) + 6 * (change - _TRIPLING).clip(min=0)
    scores[~limits.allowed(sources, targets)] = -np.inf
    hypotheses = Hypotheses(sources, targets, np.empty((2, 0), np.int64))
    return infer(hypotheses, scores, np.empty(0, np.float32), n_sweeps=6)
