"""Solves one movie by the random walk or by the networks, and mends that solution after corrections."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.solver import best_matching
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.first_guess import first_guess
from kinlink.tracking.auto.network_rounds import rounds
from kinlink.tracking.auto.random_walk.checks import explains, may_diffuse
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.random_walk.rounds import fit_random_walk, link_again
from kinlink.tracking.auto.random_walk.threshold import unbiased_threshold
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.scoring.confidence import doubts_of_rounds, doubts_of_stand_ins, tempered
from kinlink.tracking.auto.scoring.network import Model, load_model
from kinlink.tracking.auto.tasks import in_parts
from kinlink.tracking.auto.vectors import Array, pick

MEMORY = 8  # frames, over which a track's heading and pace fade
# Above one half a link is likelier right than wrong. A little less lets an even choice of two be made.
_WORTH_LINKING = 0.42
_NEGLIGIBLE = 1e-3
_FORCED = 10.0  # more than any links that a forced one displaces are worth
_MENDING_ROUNDS = 3
_MENDED_A_CORRECTION = 4000  # points around a corrected one that are scored again


@dataclass(frozen=True)
class Solution:
    constraints: Constraints
    last_round: Beliefs
    first_round: Beliefs | None
    """Of the networks."""
    motion: RandomWalk | Motion
    """How the points were found to move."""
    model: Model | None = None
    """Stands in for the shipped weights."""

    @classmethod
    def of(cls, constraints: Constraints, model: Model | None = None) -> Self:
        constraints, guess = first_guess(constraints)
        if may_diffuse(constraints.scene, guess):
            guess = guess.likelier_than(_NEGLIGIBLE)
            walk, beliefs = fit_random_walk(constraints, guess)
            if explains(constraints.scene, walk, beliefs):
                return cls(constraints, beliefs, None, walk, model)
            del beliefs
        first, constraints = None, replace(constraints, scene=constraints.scene.dithered())
        for current, _, beliefs in rounds(constraints, guess, model or load_model()):
            first = first or beliefs.likelier_than(_NEGLIGIBLE)
            solution = cls(current.constraints, beliefs, first, current.statistics.motion, model)
            del current  # before the next is built
        return solution

    def corrected(self, constraints: Constraints) -> Self:
        """Start from these beliefs, and keep those that are far from every correction."""
        beliefs = self.last_round
        if not (beliefs.divisions > 0.5).any() and np.isin(constraints.forced[1], self.links[1]).all():
            # Giving points other parents is no reason to find a movie's first division.
            constraints = replace(constraints, lacks_divisions=True)
        allowed = constraints.allowed(beliefs.sources, beliefs.targets)
        beliefs = beliefs._replace(moves=beliefs.moves * allowed, daughters=beliefs.daughters * allowed)
        if isinstance(self.motion, RandomWalk):
            return replace(
                self, constraints=constraints, last_round=link_again(constraints, self.motion, beliefs)
            )
        among = _near(self.scene, constraints.corrected_points)
        mending = rounds(
            constraints, beliefs, self.model or load_model(), first=False, among=among, motion=self.motion
        )
        for _, _, beliefs in islice(mending, _MENDING_ROUNDS):  # noqa: B007
            pass
        return replace(self, constraints=constraints, last_round=beliefs)

    @property
    def scene(self) -> Scene:
        return self.constraints.scene

    @cached_property
    def beliefs(self) -> Beliefs:
        last = self.last_round
        if self.first_round is None:
            doubts = doubts_of_stand_ins(self.constraints, last, in_gaps=True)
        else:
            doubts = doubts_of_rounds(last, self.first_round)
            if not self.scene.appearance:  # which tells a stand-in apart
                doubts = np.maximum(doubts, doubts_of_stand_ins(self.constraints, last, in_gaps=False))
        beliefs = tempered(last, doubts, self.scene.n)
        forced = self.constraints.is_forced(last.sources, last.targets)
        beliefs.moves[forced], beliefs.daughters[forced] = last.moves[forced], last.daughters[forced]
        return beliefs

    @cached_property
    def chosen(self) -> Ints:
        """The links with the fewest expected mistakes. A point's second link must be a daughter's."""
        beliefs = self.beliefs
        fleeting = isinstance(self.motion, RandomWalk) and self.motion.is_fleeting
        worth = unbiased_threshold(self.scene, beliefs) if fleeting else _WORTH_LINKING

        def offer(part: slice) -> tuple[Ints, Ints, Ints, Floats]:
            sources, targets, daughters = (
                beliefs.sources[part],
                beliefs.targets[part],
                beliefs.daughters[part],
            )
            bonus = np.float32(_FORCED) * self.constraints.is_forced(sources, targets) - worth
            gains = np.column_stack((beliefs.moves[part] + daughters + bonus, daughters + bonus)).ravel()
            links, slots = np.divmod(worthy := np.flatnonzero(gains > 0), 2)
            return (
                part.start + links,
                2 * sources[links] + slots,
                targets[links],
                gains[worthy].astype(np.float64),
            )

        links, slots, targets, gains = in_parts(offer, len(beliefs.sources))
        is_taken = np.zeros(len(beliefs.sources), bool)
        is_taken[links[best_matching(slots, targets, gains)]] = True
        return np.flatnonzero(is_taken)

    @property
    def links(self) -> tuple[Ints, Ints]:
        return self.beliefs.sources[self.chosen], self.beliefs.targets[self.chosen]

    def flow(self, points: Ints) -> Array:
        """Return the part of each point's next step that it shares with others, jumps aside."""
        if isinstance(self.motion, Motion):
            return pick(self.motion.flow, points)
        here = self.scene.frame_index[points]
        return self.motion.drift(here, here + self.scene.has_after[points])

    def noise(self, points: Ints) -> Array | float:
        """Return the usual length of the rest."""
        if isinstance(self.motion, Motion):
            return self.motion.noise[points]
        return float(np.sqrt(len(self.scene.axes) * self.motion.typical_variance))


def _near(scene: Scene, points: Ints) -> Bools:
    """Return the points within a track's memory of any of these, or in a crowded movie just the nearest."""
    offsets = np.arange(-MEMORY, MEMORY + 1)
    frame_index = (scene.frame_index[points, None] + offsets).clip(0, scene.n_frames - 1).ravel()
    k = _MENDED_A_CORRECTION // len(offsets)
    is_full = scene.counts[frame_index] > k
    near = np.isin(scene.frame_index, frame_index[~is_full], kind="table")
    places = scene.movie.positions[points.repeat(len(offsets))[is_full]]
    near[scene.movie.nearest(places, k, group_index=frame_index[is_full])[0]] = True
    return near
