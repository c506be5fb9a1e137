"""Each point's past and future, followed along its likeliest links and faded by their probabilities.

A link is judged by its source's past and its target's future, neither of which contains the link itself.
"""

import numpy as np

from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.vectors import Array, carry, length, pick, strongest, totals

_HEADING_MEMORY, _PACE_MEMORY = 0.65, 0.88  # the weight that is left after a frame
_LEANING = 0.1  # links: how far an average leans on its prior


class TrackHistory:
    """One direction in time. Velocities always point forward, and are net of the shared motion."""

    def __init__(self, motion: Motion, beliefs: Beliefs, *, past: bool) -> None:
        scene, self._past = motion.scene, past
        own, far = (beliefs.targets, beliefs.sources) if past else (beliefs.sources, beliefs.targets)
        probabilities = beliefs.probabilities
        self.divides = totals(own, beliefs.daughters, scene.n) / (1 if past else 2)
        self.linked = (totals(own, beliefs.moves, scene.n) + self.divides).clip(max=1)
        """The probability of having any link on this side."""
        best = strongest(own, probabilities, scene.n)
        points = np.arange(scene.n)
        self.other = np.where(best >= 0, np.append(far, 0)[best], points)
        self.sure = np.append(probabilities, np.float32(0))[best]
        goes_on = np.append(beliefs.moves, np.float32(0))[best]

        self.frames = np.abs(scene.frames[self.other] - scene.frames).clip(min=1).astype(np.float32)
        sources, targets = (self.other, points) if past else (points, self.other)
        steps = scene.moves(sources, targets)
        self.raw_velocity = steps * motion.axis_scales / self.frames
        self.velocity = motion.residuals(sources, targets, steps) * ((best >= 0) / self.frames)

        self.heading = self._average(self.velocity, goes_on, _HEADING_MEMORY * self.sure)
        memory = _PACE_MEMORY * self.sure
        self.pace = self._average(length(self.velocity), goes_on, memory, motion.noise)
        turns = length(self.velocity - pick(self.velocity, self.other))
        self.swerve = self._average(turns, goes_on * pick(goes_on, self.other), memory, motion.noise)
        self.missing = self._average(self.frames - 1, self.sure, memory)
        self.extent = self._carry(self.sure, self.sure)
        """How many detections the track is expected to have on this side."""
        # Two rivals are both likely to lead on, so these count on the link being there, not on which it is.
        self._lasts = (self.linked - self.divides).clip(min=0)
        self.span = self._carry(self.linked * self.frames, self._lasts)
        """Frames to the nearest division, or else to the end of the track."""
        self.reaches_division = self._carry(self.divides, self._lasts)

    def at_division(self, values: Array) -> Array:
        """Hand what holds at a division on to the rest of that cell's life."""
        return self._carry(values * self.divides, self._lasts)

    def _carry(self, gained: Array, kept: Array) -> Array:
        return carry(gained, kept, self.other, past=self._past)

    def _average(self, values: Array, weights: Array, memory: Array, prior: Array | float = 0.0) -> Array:
        total, weight = self._carry(values * weights, memory), self._carry(weights, memory)
        return np.asarray((total + _LEANING * prior) / (weight + _LEANING))
