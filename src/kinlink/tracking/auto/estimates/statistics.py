"""What the present beliefs say of the movie as a whole: how often things happen, and what they look like."""

import numpy as np

from kinlink.tracking.auto.estimates.history import Trail
from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.estimates.robust import Habit, Sizes
from kinlink.tracking.auto.scoring.propagation import Beliefs
from kinlink.tracking.auto.vectors import Array, Features, cosine, length, log, mean, pick, totals


class Census:
    """Everything that one round knows."""

    def __init__(self, motion: Motion, beliefs: Beliefs, past: Trail, future: Trail, *, first: bool) -> None:
        self.scene = scene = motion.scene
        self.motion, self.beliefs, self.past, self.future = motion, beliefs, past, future
        self.has_before = (scene.frame_index > 0).astype(np.float32)
        self.has_after = (scene.frame_index < scene.n_frames - 1).astype(np.float32)

        direct = beliefs.probabilities * (
            scene.frame_index[beliefs.targets] == scene.frame_index[beliefs.sources] + 1
        )
        self.direct_out, self.direct_in = (totals(end, direct, scene.n) for end in beliefs[:2])
        """The expected number of links to the very next frame with points, and from the one just before."""

        shares = np.stack(
            (future.linked, future.sure, future.divides, past.linked, future.sure * (future.frames > 1))
        )
        self.in_frame = totals(scene.frame_index, shares, scene.n_frames) / scene.counts.astype(np.float32)
        self.in_neighbourhood = scene.around(shares[:4], 8) / (scene.counts[scene.frame_index] - 1).clip(1, 8)
        """Both hold the share of points that lead on, do so surely, divide, and have a parent; the first also
        of those that skip a frame."""

        self.cycle = self._cycle()
        self.mother_span = past.at_division(pick(past.span + 1, past.other))
        self.mother_was_born = past.at_division(pick(past.reaches_division, past.other))
        self.birth_axis = past.at_division(past.velocity)
        self.sisters = self._sisters()
        self.look_changes = {kind: self._look_change(look.logs) for kind, look in scene.looks.items()}
        self.step_sizes, self.turn_sizes = self._sizes()
        self.rates = self._rates()
        self.features = self._features() | {"first round": float(first)}

    def _cycle(self) -> Habit:
        whole = self.past.reaches_division * self.future.divides
        return Habit.of(np.log(self.past.span + 1), whole, np.log(30), 0.7)

    def _sisters(self) -> dict[str, Habit]:
        scene, beliefs = self.scene, self.beliefs
        likely = np.flatnonzero(beliefs.divisions > 0.05)
        weights, pairs = beliefs.divisions[likely] ** 2, beliefs.pairs[:, likely]
        mothers, (one, other) = beliefs.sources[pairs[0]], beliefs.targets[pairs]
        apart = length(scene.steps(one, other))
        middle = np.mean(
            [self.motion.residuals(mothers, each, scene.moves(mothers, each)) for each in (one, other)], 0
        )
        habits = {
            "apart": Habit.of(log(apart), weights, -0.5, 0.6),
            "apart in spacings": Habit.of(log(apart / scene.spacing[mothers]), weights, -0.5, 0.6),
            "off centre": Habit.of(log(length(middle) / (apart + 0.01)), weights, -1.5, 0.6),
        }
        for kind, (_, logs) in scene.looks.items():
            habits[f"{kind} kept"] = Habit.of(
                np.logaddexp(logs[one], logs[other]) - logs[mothers], weights, 0.1, 0.3
            )
            habits[f"{kind} of mother"] = Habit.of(logs[mothers], weights, 0.3, 0.7)
        return habits

    def _look_change(self, logs: Array) -> Habit:
        return Habit.of(
            pick(logs, self.future.other) - logs, self.motion.weights * (1 - self.future.divides), 0, 0.15
        )

    def _sizes(self) -> tuple[Sizes, Sizes]:
        """Return the sizes of sure steps, and of the least that the step before or after leaves of them."""
        past, future, noise, ndim = self.past, self.future, self.motion.movie_noise, len(self.scene.axes)
        sure = future.sure**8 * (future.frames == 1) * (1 - future.divides)
        steps = length(future.velocity)
        turns = (
            length(future.velocity - each) for each in (past.velocity, pick(future.velocity, future.other))
        )
        least = np.minimum(steps, np.minimum(*turns))
        return Sizes.of(steps / noise, sure, ndim), Sizes.of(least / noise, sure, ndim)

    def _rates(self) -> dict[str, float]:
        """Return the chance of each event, for one point in one frame."""
        past, future, inside = self.past, self.future, self.has_before * self.has_after
        starts, ends = 1 - past.linked, 1 - future.linked
        return {
            "division": mean(future.divides, self.has_after, 0.01),
            "sure division": mean(future.divides**4, self.has_after, 0.01),
            "start": mean(starts * (future.extent / 3).clip(max=1), self.has_before, 0.01),
            "end": mean(ends * (past.extent / 3).clip(max=1), self.has_after, 0.01),
            "lone point": mean(starts * ends, inside, 0.01),
            "short track": mean(np.exp(-(past.extent + future.extent) / 2), inside, 0.01),
            "gap": mean(past.sure * (past.frames > 1), self.has_before, 0.01),
            "long gap": mean(past.sure * (past.frames > 2), self.has_before, 0.01),
            "doubt": mean(past.sure * (1 - past.sure), self.has_before, 0.01),
        }

    def _features(self) -> Features:
        scene, motion, past, future = self.scene, self.motion, self.past, self.future
        steady = past.sure * future.sure * (1 - past.divides) * (1 - future.divides)
        misfits = motion.misfits / motion.noise
        changes = np.diff(scene.counts) / np.float32(scene.n - scene.counts[-1])
        return {f"{event} rate": log(rate, 3e-4) for event, rate in self.rates.items()} | {
            "dimensions": len(scene.axes),
            "movie length": np.log(min(scene.n_frames, 30)),
            "movie size": np.log(min(scene.n, 4000)),
            "growth": log(changes.clip(min=0).sum(), 3e-4),
            "shrinkage": log(-changes.clip(max=0).sum(), 3e-4),
            "regularity": float(np.mean(scene.nearest / scene.spacing)),
            "movie noise": np.log(motion.movie_noise),
            "anisotropy": float(np.log(motion.evening.max())),
            "persistence": mean(cosine(past.velocity, future.velocity), steady),
            "variety": mean(np.abs(log(misfits, 0.1)), motion.weights, 0.5),
            "tail": log(mean(misfits > 3, motion.weights, 0.01), 1e-3),
            "habit": mean(log(misfits, 0.1) * log(past.pace / motion.noise, 0.1), steady),
            "sharing": log(mean(length(motion.flow) / motion.noise, motion.weights), 0.1),
            "cycle": self.cycle.centre,
            "cycle spread": np.log(self.cycle.spread),
            "sisters apart": self.sisters["apart in spacings"].centre,
            "sisters apart spread": np.log(self.sisters["apart in spacings"].spread),
            "sisters off centre": self.sisters["off centre"].centre,
        }
