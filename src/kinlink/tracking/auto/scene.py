"""A movie's geometry, with the jumps that are taken out of its steps."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.points import Points
from kinlink.tracking.auto.estimates.jumps import find_jumps
from kinlink.tracking.auto.geometry import Geometry
from kinlink.tracking.auto.vectors import Array, pick, totals


class Scene(Geometry):
    def __init__(self, points: Points) -> None:
        geometry = Geometry(points)
        vars(self).update(vars(geometry))
        self.jumps, self.vague_jumps = find_jumps(geometry)
        """Clear jumps are taken out of every step. Vague ones only guide the first guess."""
        self.has_jumps = bool(self.jumps.any())
        in_frames = totals(self.frame_index, self.jumps, self.n_frames) / self.counts
        self._jumped_so_far = np.cumsum(in_frames, axis=1)

    def moves(self, sources: Ints, targets: Ints) -> Array:
        """Return the steps of links, less any jump on the way."""
        steps = self.steps(sources, targets)
        return steps - self._jumped(sources, self.frame_index[targets]) if self.has_jumps else steps

    def landings(self, points: Ints, moves: Array, hops: int = 1) -> Floats:
        """Return where ``points`` are ``hops`` frames on, after ``moves`` and any jump, for searching."""
        if self.has_jumps:
            moves = moves + self._jumped(points, self.frame_index[points] + hops)
        return self.shifted(points, moves)

    def _jumped(self, sources: Ints, last_index: Ints) -> Array:
        later = pick(self._jumped_so_far, last_index - 1) - pick(
            self._jumped_so_far, self.frame_index[sources]
        )
        return pick(self.jumps, sources) + later.astype(np.float32)
