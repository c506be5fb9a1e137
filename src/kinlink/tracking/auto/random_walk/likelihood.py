"""Scores one set of candidates by a random walk: the expectation step of its fit."""

from typing import NamedTuple

import numpy as np

from kinlink.core.parallel import parallel_map, slices
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.newcomers import newcomer_rates
from kinlink.tracking.auto.random_walk.candidates import propose
from kinlink.tracking.auto.random_walk.model import RandomWalk, Steps
from kinlink.tracking.auto.random_walk.populations import Populations
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.candidates import distinct, propose_divisions
from kinlink.tracking.auto.scoring.propagation import Beliefs, Hypotheses, Propagation
from kinlink.tracking.auto.vectors import Array, dot, pick, sample_of

_BORDER = 2.0  # steps
_CARRIED = 1e-3  # the probability from which a belief is handed to the next candidates
_FEWEST_STARTS = 4e-3  # for each point. With fewer, the odds grow so long that the propagation crawls.
_SPARSEST = 1e-7  # newcomers in a unit of volume; keeps the odds of a track within single precision
_TINY = np.float32(1e-35)
_ITEMS_A_TASK = 30_000


class Expectation(NamedTuple):
    """What one walk makes of a movie's candidate links."""

    steps: Steps
    beliefs: Beliefs
    residuals: Array
    shares: Array
    """(populations, m): the probability that a link is a step of each. Leaps belong to none."""
    switches: Array
    """How much likelier each link is if the population is drawn anew after it."""
    populations: Populations
    at_border: Array
    unseen: Array
    """The chance that each point's track goes on unseen: past the movie's end, or out of the field."""
    arrivals: Array
    """The density of newcomers at each point."""
    usual_share: float
    """Of all newcomers, in a unit of volume."""


class Likelihood:
    """It remembers its last beliefs, which tell the next walk who is in which population."""

    def __init__(self, constraints: Constraints, walk: RandomWalk, beliefs: Beliefs, *, afresh: bool) -> None:
        self.constraints, self.scene = constraints, (scene := constraints.scene)
        self.steps = steps = Steps.of(
            scene, *distinct(constraints, propose(scene, walk, beliefs, afresh=afresh))
        )
        pairs = np.empty((2, 0), np.int64)
        if walk.divisions is not None:
            noise = np.full(len(steps.sources), np.sqrt(walk.divisions.centre_variance), np.float32)
            pairs = propose_divisions(
                constraints, beliefs, steps.sources, steps.targets, walk.residuals(scene, steps), noise
            )
        self.propagation = Propagation(Hypotheses(steps.sources, steps.targets, pairs))
        self.beliefs = _carried_over(beliefs, self.propagation.hypotheses)

    def expect(self, walk: RandomWalk, newcomers: Array, n_sweeps: int, distrust: float = 0) -> Expectation:
        """``newcomers`` is the share of them in a unit of volume at each point."""
        scene, steps, pairs = self.scene, self.steps, self.beliefs.pairs
        n_links = len(steps.sources)
        parts, residuals = slices(n_links, _ITEMS_A_TASK), walk.residuals(scene, steps)
        staying = walk.survival[:, None] * np.float32(1 - (walk.divisions.rate if walk.divisions else 0))
        shares, densities = np.empty((2, len(staying), n_links), np.float32)

        def weigh(part: slice) -> None:
            normal, leaps = walk.densities(steps.part(part), dot(residuals[:, part], residuals[:, part]))
            shares[:, part], densities[:, part] = normal * staying, (normal + leaps) * staying

        parallel_map(weigh, parts)
        at_border, unseen = _excuses(scene, walk)
        rates = newcomer_rates(scene, np.maximum(self.beliefs.starts(scene.n), _FEWEST_STARTS))
        arrivals = newcomers * rates[scene.frame_index]
        odds = densities / arrivals.clip(min=_SPARSEST)[steps.targets]
        populations = Populations.of(scene, walk, self.beliefs, odds, unseen, distrust)
        rivals = np.log(arrivals)
        ends = np.log(populations.end_chances)
        moves, switches = np.empty((2, n_links), np.float32)

        def score_moves(part: slice) -> None:
            sources, targets = steps.sources[part], steps.targets[part]
            past, future = pick(populations.past[:-1], sources), pick(populations.future[:-1], targets)
            anew = dot(walk.step_shares[:, None], future)
            both = past * (future + walk.switching * (anew - future))
            likelihoods = dot(both, densities[:, part]) + _TINY
            moves[part] = np.log(likelihoods) - ends[sources] - rivals[targets]
            shares[:, part] *= both / likelihoods
            switches[part] = anew * dot(past, densities[:, part]) / likelihoods

        parallel_map(score_moves, parts)
        divisions = np.empty(0, np.float32)
        if law := walk.divisions:
            mothers = np.log(dot(populations.past[:-1], staying) + _TINY) - ends
            onward = dot(populations.future[:-1], walk.step_shares[:, None])
            daughters = (np.log(onward + _TINY) - rivals)[steps.targets] + np.log(
                walk.gap_chances(steps) + _TINY
            )

            def score_divisions(part: slice) -> Array:
                one, other = pairs[:, part]
                blur = np.float32(walk.typical_variance) * (
                    steps.extra_frames[one] + steps.extra_frames[other]
                )
                places = law.scores(pick(residuals, one), pick(residuals, other), blur)
                return np.asarray(places + daughters[one] + daughters[other] + mothers[steps.sources[one]])

            divisions = np.concatenate(parallel_map(score_divisions, slices(pairs.shape[1], _ITEMS_A_TASK)))
        self.beliefs = self.constraints.infer(self.propagation, moves, divisions, n_sweeps)
        shares *= self.beliefs.moves
        return Expectation(
            steps,
            self.beliefs,
            residuals,
            shares,
            switches,
            populations,
            at_border,
            unseen,
            arrivals,
            float(np.median(sample_of(newcomers))),
        )


def _excuses(scene: Scene, walk: RandomWalk) -> tuple[Array, Array]:
    """Return the points at the border, and the chance that a track goes on unseen: outside, or too late."""
    at_border = (scene.to_border < _BORDER * walk.typical_variance**0.5) * scene.has_after
    remaining = (scene.exposures[-1] - scene.exposures).clip(max=len(walk.gaps))
    too_late = np.append(walk.gaps[::-1].cumsum()[::-1], np.float32(0))[remaining]
    return at_border, np.minimum(too_late[scene.frame_index] + np.float32(walk.exits) * at_border, 1)


def _carried_over(old: Beliefs, new: Hypotheses) -> Beliefs:
    """Return what was believed of each new candidate: nothing, if it is quite new."""
    moves, daughters, scores = np.zeros((3, len(new.sources)), np.float32)
    beliefs = Beliefs(*new, moves, np.zeros(new.pairs.shape[1], np.float32), daughters, scores)
    known = np.flatnonzero(old.probabilities > _CARRIED)
    places = beliefs.find(old.sources[known], old.targets[known])
    known, places = known[places >= 0], places[places >= 0]
    moves[places], daughters[places] = old.moves[known], old.daughters[known]
    return beliefs
