"""The beliefs before the first round: nearer is likelier, once any large shared motion is taken out."""

from dataclasses import replace

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.appearance import Appearance
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.formation import find_formation
from kinlink.tracking.auto.estimates.jumps import find_jumps
from kinlink.tracking.auto.estimates.steady_flow import find_steady_flow
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.scoring.propagation import Hypotheses, Propagation
from kinlink.tracking.auto.tasks import item_by_item
from kinlink.tracking.auto.vectors import Array, length, log, sample_of

_LASTING = 3.0  # the log odds that an object is seen again
_LEANING = 5  # points: how far a frame's step size leans on the movie's
_SWEEPS = 4
_USUAL_CHANGE, _TRIPLING = 0.5, 1.1  # as changes of the logarithm; no division explains more than the second
_STEEP = 6  # log odds for each unit of change beyond that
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

    sources, targets, scores = _score_nearest(constraints, guided)
    hypotheses = Hypotheses(sources, targets, np.empty((2, 0), np.int64))
    return constraints, Propagation(hypotheses).infer(scores, np.empty(0, np.float32), _SWEEPS)


def _score_nearest(constraints: Constraints, guided: Scene) -> tuple[Ints, Ints, Array]:
    """Weigh a heavy-tailed step to each of the nearest points against the chance of a stranger there."""
    scene, ndim = constraints.scene, len(guided.axes)
    logs = log(guided.strides) * scene.has_after
    in_frames = scene.frame_totals(logs) + _LEANING * logs[: scene.movie.starts[-2]].mean()
    frame_noise = np.exp(in_frames / (scene.counts + _LEANING), dtype=np.float32)
    known = np.flatnonzero(guided.ahead >= 0)

    def score(part: slice) -> tuple[Ints, Ints, Array]:
        sources, targets = (
            known[part] // guided.ahead.shape[1],
            guided.ahead.take(known[part]).astype(np.int64),
        )
        noise = frame_noise[scene.frame_index[sources]]
        scores = _LASTING + ndim * np.log(scene.spacing[sources] / noise)
        scores -= (ndim + 3) / 2 * np.log(1 + (length(guided.moves(sources, targets)) / noise) ** 2 / 2)
        for _, sizes in scene.appearance.values():
            change = np.abs(sizes[targets] - sizes[sources])
            scores -= 2 * np.log1p((change / _USUAL_CHANGE) ** 2) + _STEEP * (change - _TRIPLING).clip(min=0)
        in_a_burst = scene.in_a_burst[sources] | scene.in_a_burst[targets]
        scores[in_a_burst | ~constraints.allowed(sources, targets)] = -np.inf
        return sources, targets, scores

    return item_by_item(score, len(known))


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
