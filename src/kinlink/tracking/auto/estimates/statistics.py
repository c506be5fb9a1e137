"""What the present beliefs say of the movie as a whole: how often things happen, and what they look like."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinlink.core.parallel import parallel_map
from kinlink.tracking.auto.estimates.history import TrackHistory
from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.estimates.newcomers import newcomer_rates, newcomer_shares
from kinlink.tracking.auto.estimates.robust import RobustEstimate, Sizes
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.surroundings import CROWD
from kinlink.tracking.auto.vectors import Array, length, log, mean, pick, sample_of, totals

# What is assumed until the movie shows otherwise. All are of logarithms.
_CYCLE = RobustEstimate(float(np.log(30)), 0.7)
_APART, _OFF_CENTRE = RobustEstimate(-0.5, 0.6), RobustEstimate(-1.5, 0.6)
_CHANGE, _KEPT, _OF_MOTHER = RobustEstimate(0, 0.15), RobustEstimate(0.1, 0.3), RobustEstimate(0.3, 0.7)
_RATE = 0.01

_LIKELY_DIVISION = 0.05
_ESTABLISHED = 3  # detections from which a track's start or end counts in full
_SIZES_SAMPLED = 30_000


class Shares(NamedTuple):
    """Of the points of each frame, or of each point's neighbours."""

    lead_on: Array
    are_sure: Array
    divide: Array
    have_parents: Array


class Rates(NamedTuple):
    """The chance of each event, for one point in one frame."""

    division: float
    sure_division: float
    start: float
    end: float
    lone_point: float
    short_track: float
    gap: float
    long_gap: float
    doubt: float


class Sisters(NamedTuple):
    apart: RobustEstimate
    apart_in_spacings: RobustEstimate
    off_centre: RobustEstimate


class UsualAppearance(NamedTuple):
    change: RobustEstimate
    kept: RobustEstimate
    """By two daughters together, of their mother's."""
    of_mother: RobustEstimate


class MovieStatistics:
    """Everything that one round knows."""

    def __init__(self, motion: Motion, beliefs: Beliefs) -> None:
        self.scene = scene = motion.scene
        self.motion, self.beliefs = motion, beliefs
        past, future = parallel_map(lambda past: TrackHistory(motion, beliefs, past=past), [True, False])
        self.past, self.future = past, future

        is_direct = scene.are_direct(beliefs.sources, beliefs.targets)
        direct = beliefs.probabilities * is_direct
        self.direct_out = totals(beliefs.sources, direct, scene.n)
        """The expected number of links to the very next frame with points."""
        self.direct_in = totals(beliefs.targets, direct, scene.n)

        shares = Shares(future.linked, future.sure, future.divides, past.linked)
        n_around = (scene.counts - 1).clip(1, CROWD).astype(np.float32)[scene.frame_index]
        self.in_frame = Shares._make(map(scene.frame_means, shares))
        self.in_neighbourhood = Shares._make(scene.surroundings.sums(np.stack(shares), CROWD) / n_around)
        self.skip_frame = scene.frame_means(future.sure * (future.frames > 1))

        self.cycle = _CYCLE.given(np.log(past.span + 1), past.reaches_division * future.divides)
        self.mother_span = past.at_division(pick(past.span + 1, past.other))
        self.mother_was_born = past.at_division(pick(past.reaches_division, past.other))
        self.birth_axis = past.at_division(past.velocity)
        self.sisters, self.usual_appearance = self._divisions()
        self.step_sizes, self.turn_sizes = self._sizes()
        self.rates = self._rates()

    @cached_property
    def crowding(self) -> Array:
        """The logarithm of a frame's points in a unit of volume. Sparse frames are pooled."""
        scene = self.scene
        if not scene.is_sparse:
            return np.asarray(-len(scene.axes) * np.log(scene.spacing))
        rates = newcomer_rates(scene, np.ones(scene.n, np.float32))
        return np.log(newcomer_shares(scene, 1 - self.past.linked) * rates[scene.frame_index])

    def _divisions(self) -> tuple[Sisters, dict[str, UsualAppearance]]:
        scene, beliefs, future = self.scene, self.beliefs, self.future
        likely = np.flatnonzero(beliefs.divisions > _LIKELY_DIVISION)
        weights, pairs = beliefs.divisions[likely] ** 2, beliefs.pairs[:, likely]
        mothers, (one, other) = beliefs.sources[pairs[0]], beliefs.targets[pairs]
        apart = length(scene.steps(one, other))
        middle = sum(
            self.motion.residuals(mothers, each, scene.moves(mothers, each)) for each in (one, other)
        )
        sisters = Sisters(
            _APART.given(log(apart), weights),
            _APART.given(log(apart / scene.spacing[mothers]), weights),
            _OFF_CENTRE.given(log(length(np.divide(middle, 2)) / (apart + 0.01)), weights),
        )
        return sisters, {
            kind: UsualAppearance(
                _CHANGE.given(pick(logs, future.other) - logs, self.motion.weights * (1 - future.divides)),
                _KEPT.given(np.logaddexp(logs[one], logs[other]) - logs[mothers], weights),
                _OF_MOTHER.given(logs[mothers], weights),
            )
            for kind, (_, logs) in scene.appearance.items()
        }

    def _sizes(self) -> tuple[Sizes, Sizes]:
        """Return the sizes of sure steps, and of the least that the step before or after leaves of them."""
        past, future, noise, ndim = self.past, self.future, self.motion.movie_noise, len(self.scene.axes)
        some = sample_of(np.arange(self.scene.n), _SIZES_SAMPLED)
        sure = future.sure[some] ** 8 * (future.frames[some] == 1) * (1 - future.divides[some])
        own = pick(future.velocity, some)
        turns = (
            length(own - each)
            for each in (pick(past.velocity, some), pick(future.velocity, future.other[some]))
        )
        least = np.minimum(length(own), np.minimum(*turns))
        return Sizes.of(length(own) / noise, sure, ndim), Sizes.of(least / noise, sure, ndim)

    def _rates(self) -> Rates:
        past, future, before, after = self.past, self.future, self.scene.has_before, self.scene.has_after
        starts, ends, inside = 1 - past.linked, 1 - future.linked, before & after
        return Rates(
            division=mean(future.divides, after, _RATE),
            sure_division=mean(np.square(future.divides**2), after, _RATE),
            start=mean(starts * (future.extent / _ESTABLISHED).clip(max=1), before, _RATE),
            end=mean(ends * (past.extent / _ESTABLISHED).clip(max=1), after, _RATE),
            lone_point=mean(starts * ends, inside, _RATE),
            short_track=mean(np.exp(-(past.extent + future.extent).clip(max=30) / 2), inside, _RATE),
            gap=mean(past.sure * (past.frames > 1), before, _RATE),
            long_gap=mean(past.sure * (past.frames > 2), before, _RATE),
            doubt=mean(past.sure * (1 - past.sure), before, _RATE),
        )
