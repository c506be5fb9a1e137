"""Large motion that is known before any link, and is taken out of every step."""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.vectors import Array, pick, totals


class Jumps(NamedTuple):
    """Motion that belongs to a time."""

    steps: Array
    """Each point's part in the jump to the next frame."""
    frame_index: Ints
    so_far: Array
    """The sum of the frames' mean jumps."""

    @classmethod
    def of(cls, steps: Array, frame_index: Ints, counts: Ints) -> Self:
        return cls(steps, frame_index, np.cumsum(totals(frame_index, steps, len(counts)) / counts, axis=1))

    def over(self, points: Ints, hops: Ints) -> Array:
        here = self.frame_index[points]
        later = pick(self.so_far, (here + hops - 1).clip(max=self.so_far.shape[1] - 1)) - pick(
            self.so_far, here
        )
        return pick(self.steps, points) + later.astype(np.float32)


class SteadyFlow(NamedTuple):
    """Motion that belongs to a place."""

    steps: Array
    onward: Ints
    """A point, of any frame, that lies where each step ends."""

    def over(self, points: Ints, hops: Ints) -> Array:
        total, going = pick(self.steps, points), np.arange(len(points))
        for hop in range(1, hops.max(initial=0)):
            points, going = (each[hops[going] > hop] for each in (self.onward[points], going))
            total[:, going] += pick(self.steps, points)
        return total


class AffineMotion(NamedTuple):
    """Motion that belongs to a formation."""

    steps: Array
    matrix: Array
    """Takes each step to the next."""

    def over(self, points: Ints, hops: Ints) -> Array:
        total = step = pick(self.steps, points)
        for hop in range(1, hops.max(initial=0)):
            step = self.matrix @ step
            total = total + step * (hops > hop)
        return total


type Displacement = Jumps | SteadyFlow | AffineMotion
