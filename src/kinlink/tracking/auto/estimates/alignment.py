"""How alike steps are along a track and between neighbours. Steps of a random walk are not alike at all."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, cosine, pick, sample_of, totals

_SIGNIFICANT = 3.0  # standard errors
_FULL_FRAME = 20  # links from which a frame has a drift of its own


class Alignment(NamedTuple):
    """Mean cosines, each as far as it exceeds chance."""

    next_step: float
    """Localisation error lowers this one, and motion blur raises it."""
    step_after_next: float
    neighbours: float

    @classmethod
    def of(cls, scene: Scene, sources: Ints, targets: Ints) -> Self:
        """Measure links that are sorted by source, less each frame's drift."""
        direct = scene.frame_index[targets] == scene.frame_index[sources] + 1
        sources, targets = sources[direct], targets[direct]
        moves, frame_index = scene.moves(sources, targets), scene.frame_index[sources]
        counts = np.bincount(frame_index, minlength=scene.n_frames)
        drift = totals(frame_index, moves, scene.n_frames) / counts.clip(min=1).astype(np.float32)
        overall = moves.sum(axis=1, keepdims=True) / np.float32(max(len(sources), _FULL_FRAME))
        moves -= pick(np.where(counts >= _FULL_FRAME, drift, overall), frame_index)
        leaving = np.full(scene.n + 1, -1)
        leaving[sources] = np.arange(len(sources))
        following, links = np.append(leaving[targets], -1), sample_of(np.arange(len(sources)))
        pairs = following[links], following[following[links]], leaving[scene.neighbours[sources[links], 0]]
        # What is left of the drift aligns any two steps of a frame, so a far one is the control.
        first, count = (counts.cumsum() - counts)[frame_index[links]], counts[frame_index[links]]
        far = first + (links - first + count // 2) % count
        controls = pick(moves, far) * (count >= _FULL_FRAME)
        own = pick(moves, links)
        others = tuple(pick(moves, each) * (each >= 0) for each in pairs)
        # Two points that are each other's nearest are counted twice.
        return cls(*map(partial(_beyond_chance, own, controls), others, (1, 1, 2), strict=True))


def _beyond_chance(own: Array, controls: Array, others: Array, repeats: int) -> float:
    excess = cosine(own, others) - cosine(controls, others)
    total, chance = float(excess.sum()), _SIGNIFICANT * np.sqrt(repeats * (excess**2).sum())
    return float(np.sign(total) * max(abs(total) - chance, 0) / max(np.count_nonzero(excess), 1))
