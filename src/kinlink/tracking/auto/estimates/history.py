"""Each point's past and future, followed along its likeliest links and faded by their probabilities.

A link is judged by its source's past and its target's future, neither of which contains the link itself.
"""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.scoring.propagation import Beliefs
from kinlink.tracking.auto.vectors import Array, length, pick, strongest, totals

_HEADING_MEMORY, _HABIT_MEMORY = 0.65, 0.88


class Trail:
    """One direction in time. Velocities always point forward, and are net of the shared motion."""

    def __init__(self, motion: Motion, beliefs: Beliefs, *, past: bool) -> None:
        scene, self._past = motion.scene, past
        own, far = (beliefs.targets, beliefs.sources) if past else (beliefs.sources, beliefs.targets)
        probabilities = beliefs.probabilities
        self.linked = totals(own, beliefs.moves + beliefs.daughters / (1 if past else 2), scene.n).clip(max=1)
        """The probability of having any link on this side."""
        self.divides = totals(own, beliefs.daughters / (1 if past else 2), scene.n)
        best = strongest(own, probabilities, scene.n)
        points = np.arange(scene.n)
        self.other = np.where(best >= 0, np.append(far, 0)[best], points)
        self.sure = np.append(probabilities, np.float32(0))[best]
        goes_on = np.append(beliefs.moves, np.float32(0))[best]

        sources, targets = (self.other, points) if past else (points, self.other)
        self.frames = (scene.frames[targets] - scene.frames[sources]).clip(min=1).astype(np.float32)
        steps = scene.moves(sources, targets)
        self.raw_velocity = steps * motion.evening / self.frames
        self.velocity = motion.residuals(sources, targets, steps) / self.frames * (best >= 0)

        self.heading = self._average(self.velocity, goes_on, _HEADING_MEMORY * self.sure)
        self.pace = self._average(length(self.velocity), goes_on, _HABIT_MEMORY * self.sure, motion.noise)
        turns = length(self.velocity - pick(self.velocity, self.other))
        twice = goes_on * pick(goes_on, self.other)
        self.swerve = self._average(turns, twice, _HABIT_MEMORY * self.sure, motion.noise)
        self.missing = self._average(self.frames - 1, self.sure, _HABIT_MEMORY * self.sure)
        self.extent = self.carry(self.sure, self.sure)
        """How many detections the track is expected to have on this side."""
        # Two rivals are both likely to lead on, so these count on the link being there, not on which it is.
        lasts = (self.linked - self.divides).clip(min=0)
        self.span = self.carry(self.linked * self.frames, lasts)
        """Frames to the nearest division, or else to the end of the track."""
        self.reaches_division = self.carry(self.divides, lasts)
        self._lasts = lasts

    def carry(self, gained: Array, kept: Array) -> Array:
        """Return ``x`` with ``x = gained + kept * x[other]``, for (n,) or (rows, n) values."""
        carried = np.array(gained, np.float32, ndmin=2, order="C")
        _carry(carried, kept.astype(np.float32, copy=False), self.other, self._past)
        return carried.reshape(gained.shape)

    def at_division(self, values: Array) -> Array:
        """Hand what holds at a division on to the rest of that cell's life."""
        return self.carry(values * self.divides, self._lasts)

    def _average(self, values: Array, weights: Array, memory: Array, prior: Array | float = 0.0) -> Array:
        total, weight = self.carry(values * weights, memory), self.carry(weights, memory)
        return np.asarray((total + 0.1 * prior) / (weight + 0.1))


@lean_kernel
def _carry(values: Array, kept: Array, other: Ints, past: bool) -> None:
    """One pass suffices, because points are numbered in time order."""
    for row in range(len(values)):
        for step in range(len(other)):
            point = np.uint64(step if past else len(other) - 1 - step)
            values[row, point] += kept[point] * values[row, np.uint64(other[point])]
