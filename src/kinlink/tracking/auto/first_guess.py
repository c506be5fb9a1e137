"""The beliefs before the first round: nearer is likelier, once any large shared motion is taken out."""

from dataclasses import replace

import numpy as np

from kinlink.tracking.auto.appearance import Appearance
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.formation import find_formation
from kinlink.tracking.auto.estimates.jumps import find_jumps
from kinlink.tracking.auto.estimates.steady_flow import find_steady_flow
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.propagation import Beliefs, Hypotheses, Propagation
from kinlink.tracking.auto.vectors import length, log, pick, sample_of, totals

_LASTING = 3.0  # the log odds that an object is seen again
_LEANING = 5  # points: how far a frame's step size leans on the movie's
_SWEEPS = 4
_USUAL_CHANGE, _TRIPLING = 0.5, 1.1  # as changes of the logarithm; no division explains more than the second
_FEWEST_TO_JUDGE, _TELLING = 100, 0.25  # links, and the correlation along them that makes a column evidence


def first_guess(constraints: Constraints) -> tuple[Constraints, Beliefs]:
    """Return the first beliefs, after constraints whose scene knows its jumps and its telling columns."""
    scene = constraints.scene.less(find_formation(constraints.scene) or find_steady_flow(constraints.scene))
    clear, vague = find_jumps(scene)
    scene = scene.less(clear)
    guided = scene.less(vague)  # vague jumps only guide this guess
    scene = scene.with_appearance(
        {kind: each for kind, each in scene.appearance.items() if _tells(guided, each)}
    )
    constraints = replace(constraints, scene=scene)

    known = guided.ahead >= 0
    sources, targets = np.nonzero(known)[0], guided.ahead[known].astype(np.int64)
    misfits = length(guided.moves(sources, targets))
    logs = log(guided.strides[: scene.movie.starts[-2]])
    in_frames = totals(scene.frame_index[: len(logs)], logs, scene.n_frames) + _LEANING * logs.mean()
    noise = pick(np.exp(in_frames / (scene.counts + _LEANING), dtype=np.float32), scene.frame_index)

    # A heavy-tailed step against the chance of an unrelated point there.
    ndim = len(scene.axes)
    scores = (_LASTING + ndim * np.log(scene.spacing / noise))[sources]
    scores -= (ndim + 3) / 2 * np.log(1 + (misfits / noise[sources]) ** 2 / 2)
    for _, logs in scene.appearance.values():
        change = np.abs(logs[targets] - logs[sources])
        scores -= 2 * np.log1p((change / _USUAL_CHANGE) ** 2) + 6 * (change - _TRIPLING).clip(min=0)
    scores[
        ~constraints.allowed(sources, targets) | scene.in_a_burst[sources] | scene.in_a_burst[targets]
    ] = -np.inf
    hypotheses = Hypotheses(sources, targets, np.empty((2, 0), np.int64))
    return constraints, Propagation(hypotheses).infer(scores, np.empty(0, np.float32), _SWEEPS)


def _tells(scene: Scene, appearance: Appearance) -> bool:
    """A column that differs no more between objects than from frame to frame would only hide divisions."""
    leading = np.arange(scene.movie.starts[-2])
    strides = scene.strides[leading] / scene.spacing[leading]
    sources = sample_of(leading[strides <= np.median(strides)])
    if len(sources) < _FEWEST_TO_JUDGE:
        return True
    before, after = appearance.logs[sources], appearance.logs[scene.ahead[sources, 0]]
    between = np.abs(before - np.roll(after, len(after) // 3)).mean()
    return bool(np.abs(after - before).mean() < np.sqrt(1 - _TELLING) * between)
