"""Scores one set of candidates by a random walk: the expectation step of its fit."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.parallel import parallel_map
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.newcomers import newcomer_rates
from kinlink.tracking.auto.random_walk.candidates import propose
from kinlink.tracking.auto.random_walk.model import RandomWalk, Steps
from kinlink.tracking.auto.random_walk.populations import Populations
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs, find_links
from kinlink.tracking.auto.scoring.candidates import distinct, propose_divisions
from kinlink.tracking.auto.scoring.propagation import Hypotheses, Propagation
from kinlink.tracking.auto.tasks import in_parts, item_by_item, parts_of
from kinlink.tracking.auto.vectors import Array, dot, pick, sample_of

_BORDER = 2.0  # steps
_CARRIED = 1e-3  # the probability from which a belief is handed to the next candidates
_HOPELESS, _WORTH_PRUNING = 1e-5, 0.7  # the probability of a link, and the share of the links that is left
_FEWEST_STARTS = 4e-3  # for each point. With fewer, the odds grow so long that the propagation crawls.
_SPARSEST = 1e-7  # newcomers in a unit of volume; keeps the odds of a track within single precision
_TINY = np.float32(1e-35)


class Expectation(NamedTuple):
    """What one walk makes of a movie's candidate links."""

    steps: Steps
    beliefs: Beliefs
    starts: Array
    """The probability that a track starts at each point, the first frame aside."""
    ends: Array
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
    """The density of newcomers at each link's target."""
    usual_share: float
    """Of all newcomers, in a unit of volume."""


class Likelihood:
    """It remembers its last beliefs, which tell the next walk who is in which population."""

    beliefs: Beliefs

    def __init__(self, constraints: Constraints, walk: RandomWalk, beliefs: Beliefs, *, afresh: bool) -> None:
        self.constraints, self.scene = constraints, (scene := constraints.scene)
        sources, targets, moves, daughters = _candidates(constraints, walk, beliefs, afresh=afresh)
        self.steps = steps = Steps.of(scene, sources, targets)
        pairs = np.empty((2, 0), np.int64)
        if walk.divisions is not None:
            noise = np.full(len(steps.sources), np.sqrt(walk.divisions.centre_variance), np.float32)
            pairs = propose_divisions(
                constraints, beliefs, steps.sources, steps.targets, walk.residuals(scene, steps), noise
            )
        self.propagation = Propagation(Hypotheses(sources, targets, pairs))
        unscored = np.zeros_like(moves)
        self._hold(
            Beliefs(sources, targets, pairs, moves, np.zeros(pairs.shape[1], np.float32), daughters, unscored)
        )

    def expect(self, walk: RandomWalk, newcomers: Array, n_sweeps: int, distrust: float = 0) -> Expectation:
        """``newcomers`` is the share of them in a unit of volume at each point."""
        scene, steps, n_links = self.scene, self.steps, len(self.steps.sources)
        staying = walk.survival[:, None] * np.float32(1 - (walk.divisions.rate if walk.divisions else 0))
        rates = newcomer_rates(scene, np.maximum(self.starts, _FEWEST_STARTS))
        shares, densities, odds = (np.empty((len(staying), n_links), np.float32) for _ in range(3))
        residuals = np.empty_like(steps.moves)
        arrivals, moves, switches = (np.empty(n_links, np.float32) for _ in range(3))

        def weigh(part: slice) -> None:
            own = steps.part(part)
            residuals[:, part] = walk.residuals(scene, own)
            arrivals[part] = newcomers[own.targets] * rates[scene.frame_index[own.targets]]
            normal, leaps = walk.densities(own, dot(residuals[:, part], residuals[:, part]))
            np.multiply(normal, staying, out=shares[:, part])
            np.multiply(normal + leaps, staying, out=densities[:, part])
            np.divide(densities[:, part], np.maximum(arrivals[part], _SPARSEST), out=odds[:, part])

        parallel_map(weigh, parts_of(n_links))
        at_border, unseen = _excuses(scene, walk)
        populations = Populations.of(
            scene, walk, self.beliefs, (self.starts, self.ends), odds, unseen, distrust
        )

        def score_moves(part: slice) -> None:
            sources, targets = steps.sources[part], steps.targets[part]
            past, future = pick(populations.past[:-1], sources), pick(populations.future[:-1], targets)
            anew = dot(walk.step_shares[:, None], future)
            both = past * (future + walk.switching * (anew - future))
            likelihoods = dot(both, densities[:, part]) + _TINY
            moves[part] = (
                np.log(likelihoods) - np.log(populations.end_chances[sources]) - np.log(arrivals[part])
            )
            shares[:, part] *= both / likelihoods
            switches[part] = anew * dot(past, densities[:, part]) / likelihoods

        parallel_map(score_moves, parts_of(n_links))
        divisions = self._score_divisions(walk, populations, residuals, arrivals)
        self._hold(self.constraints.infer(self.propagation, moves, divisions, n_sweeps))
        shares *= self.beliefs.moves
        return Expectation(
            steps,
            self.beliefs,
            self.starts * scene.has_before,
            self.ends,
            residuals,
            shares,
            switches,
            populations,
            at_border,
            unseen,
            arrivals,
            float(np.median(sample_of(newcomers))),
        )

    def prune(self) -> None:
        """Drop the links that are out of the running. Barred ones stay, to explain the ends of tracks."""
        old, allowed = self.propagation, self.constraints.allowed(self.steps.sources, self.steps.targets)
        links = np.flatnonzero((self.beliefs.probabilities > _HOPELESS) | ~allowed)
        if len(links) < _WORTH_PRUNING * len(allowed):
            self.steps, self.beliefs = self.steps.part(links), self.beliefs.take(links)
            self.propagation = Propagation(Hypotheses(*self.beliefs[:3]))
            self.propagation.resume(old, links)

    def _hold(self, beliefs: Beliefs) -> None:
        self.beliefs = beliefs
        self.starts, self.ends = beliefs.starts_and_ends(self.scene.n)

    def _score_divisions(
        self, walk: RandomWalk, populations: Populations, residuals: Array, arrivals: Array
    ) -> Array:
        steps, pairs = self.steps, self.beliefs.pairs
        if (law := walk.divisions) is None:
            return np.empty(0, np.float32)
        lasting = dot(populations.past[:-1], walk.survival[:, None] * np.float32(1 - law.rate))
        mothers = np.log(lasting + _TINY) - np.log(populations.end_chances)
        onward = np.log(dot(populations.future[:-1], walk.step_shares[:, None]) + _TINY)
        daughters = onward[steps.targets] - np.log(arrivals) + np.log(walk.gap_chances(steps) + _TINY)

        def score(part: slice) -> tuple[Array]:
            one, other = pairs[:, part]
            blur = np.float32(walk.typical_variance) * (steps.extra_frames[one] + steps.extra_frames[other])
            places = law.scores(pick(residuals, one), pick(residuals, other), blur)
            return (places + daughters[one] + daughters[other] + mothers[steps.sources[one]],)

        return item_by_item(score, pairs.shape[1])[0]


def _excuses(scene: Scene, walk: RandomWalk) -> tuple[Array, Array]:
    """Return the points at the border, and the chance that a track goes on unseen: outside, or too late."""
    remaining = (scene.exposures[-1] - scene.exposures).clip(max=len(walk.gaps))
    too_late = np.append(walk.gaps[::-1].cumsum()[::-1], np.float32(0))[remaining]
    border = _BORDER * walk.typical_variance**0.5

    def excuse(span: slice) -> tuple[Array, Array]:
        at_border = ((scene.to_border[span] < border) & scene.has_after[span]).astype(np.float32)
        return at_border, np.minimum(
            too_late[scene.frame_index[span]] + np.float32(walk.exits) * at_border, 1
        )

    return item_by_item(excuse, scene.n)


def _candidates(
    constraints: Constraints, walk: RandomWalk, beliefs: Beliefs, *, afresh: bool
) -> tuple[Ints, Ints, Array, Array]:
    """Return sources and targets, and what was believed of each link as a move and as a daughter's."""
    proposals = [*propose(constraints.scene, walk, beliefs, afresh=afresh), tuple(constraints.forced)]

    def gather(span: slice) -> tuple[Ints, Ints, Array, Array]:
        cuts = (slice(*np.searchsorted(sources, (span.start, span.stop))) for sources, _ in proposals)
        own = [(sources[cut], targets[cut]) for (sources, targets), cut in zip(proposals, cuts, strict=True)]
        sources, targets = distinct(constraints, own)
        old, (moves, daughters) = beliefs.from_sources(span), np.zeros((2, len(sources)), np.float32)
        known = np.flatnonzero(old.probabilities > _CARRIED)
        places = find_links(sources, targets, old.sources[known], old.targets[known])
        known, places = known[places >= 0], places[places >= 0]
        moves[places], daughters[places] = old.moves[known], old.daughters[known]
        return sources, targets, moves, daughters

    return in_parts(gather, constraints.scene.n)
