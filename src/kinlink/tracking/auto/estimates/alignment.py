"""How alike steps are along a track and between neighbours. Steps of a random walk are not alike at all."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.tasks import in_parts
from kinlink.tracking.auto.vectors import Array, cosine, pick, run_totals, sample_of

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

        def measure(part: slice) -> tuple[Ints, Ints, Array]:
            direct = np.flatnonzero(scene.are_direct(sources[part], targets[part]))
            ends = sources[part][direct], targets[part][direct]
            return *ends, scene.moves(*ends)

        sources, targets, moves = in_parts(measure, len(sources))
        firsts = np.searchsorted(sources, scene.movie.starts)
        counts, sums = np.diff(firsts), run_totals(moves, firsts)
        overall = sums.sum(axis=1, keepdims=True) / np.float32(max(len(sources), _FULL_FRAME))
        drift = np.where(counts >= _FULL_FRAME, sums / counts.clip(min=1).astype(np.float32), overall)

        def relative(links: Ints) -> Array:
            return np.asarray(
                (pick(moves, links) - pick(drift, scene.frame_index[sources[links]])) * (links >= 0)
            )

        def leaving(points: Ints) -> Ints:
            links = np.searchsorted(sources, points, "right") - 1
            return np.where(sources[links] == points, links, -1)

        links = sample_of(np.arange(len(sources)))
        following = leaving(targets[links])
        after_next = np.where(following >= 0, leaving(targets[following]), -1)
        others = map(relative, (following, after_next, leaving(scene.close[sources[links], 0])))
        # What is left of the drift aligns any two steps of a frame, so a far one is the control.
        first, count = (each[scene.frame_index[sources[links]]] for each in (firsts, counts))
        controls = relative(first + (links - first + count // 2) % count) * (count >= _FULL_FRAME)
        own = relative(links)
        # Two points that are each other's nearest are counted twice.
        return cls(*map(partial(_beyond_chance, own, controls), others, (1, 1, 2), strict=True))


def _beyond_chance(own: Array, controls: Array, others: Array, repeats: int) -> float:
    excess = cosine(own, others) - cosine(controls, others)
    total, chance = float(excess.sum()), _SIGNIFICANT * np.sqrt(repeats * (excess**2).sum())
    return float(np.sign(total) * max(abs(total) - chance, 0) / max(np.count_nonzero(excess), 1))
