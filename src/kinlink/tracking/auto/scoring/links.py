"""The links that one round scores, with their steps."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Ints, group_by
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.vectors import Array


class Links(NamedTuple):
    """Proposed links, sorted by source."""

    sources: Ints
    targets: Ints
    frames: Array
    steps: Array
    residuals: Array
    smoothest: Array
    """(2, m): the least change of velocity from any proposed link before, and to any after."""

    @classmethod
    def of(cls, statistics: MovieStatistics, sources: Ints, targets: Ints, scored: Ints) -> Links:
        """Return the ``scored`` ones of the proposed links. The rest still tell how smoothly they go on."""
        scene = statistics.scene
        frames = (scene.frames[targets] - scene.frames[sources]).astype(np.float32)
        steps = scene.moves(sources, targets)
        residuals = statistics.motion.residuals(sources, targets, steps)
        smoothest = np.full((2, len(sources)), np.inf, np.float32)
        _least_turns(residuals / frames, targets, group_by(sources, scene.n)[1], smoothest)
        return cls(sources, targets, frames, steps, residuals, np.sqrt(smoothest)).part(scored)

    def part(self, which: slice | Ints) -> Links:
        return Links._make(np.ascontiguousarray(field[..., which]) for field in self)


@lean_kernel
def _least_turns(velocities: Array, targets: Ints, starts: Ints, least: Array) -> None:
    for link in range(len(targets)):
        for following in range(starts[targets[link]], starts[targets[link] + 1]):
            turn = np.float32(0)
            for axis in range(len(velocities)):
                turn += (velocities[axis, link] - velocities[axis, following]) ** 2
            least[0, following], least[1, link] = min(least[0, following], turn), min(least[1, link], turn)
