"""How likely a link between fleeting objects must be, so that the diffusion coefficient comes out right.

Doubtful links are the long ones. Making too few of them shortens the mean step, and too many lengthens it.
"""

import numpy as np

from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.vectors import dot

_THRESHOLDS = np.linspace(0.35, 0.7, 15)
_SLIGHT = 0.005  # a relative bias that is worth no mistake
_PRICE = 0.2  # of straying from one half, where mistakes are fewest: squared, against a relative bias


def unbiased_threshold(scene: Scene, beliefs: Beliefs) -> float:
    """Return the probability above which links have the mean squared step that all, as weighted, have."""
    direct = np.flatnonzero(scene.frames[beliefs.targets] == scene.frames[beliefs.sources] + 1)
    moves, probabilities = (
        scene.moves(beliefs.sources[direct], beliefs.targets[direct]),
        beliefs.moves[direct],
    )
    squared, passed = dot(moves, moves), np.searchsorted(_THRESHOLDS, probabilities)
    sums, counts = (
        np.bincount(passed, each, len(_THRESHOLDS) + 1)[::-1].cumsum()[-2::-1] for each in (squared, None)
    )
    if counts.min() == 0 or not (expected := float(squared @ probabilities / probabilities.sum())):
        return 0.5
    biases = np.abs(sums / counts / expected - 1).clip(min=_SLIGHT)
    return float(_THRESHOLDS[np.argmin(biases + _PRICE * (_THRESHOLDS - 0.5) ** 2)])
