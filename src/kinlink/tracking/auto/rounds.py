"""One round of measuring, proposing, scoring and believing, repeated until little changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.parallel import parallel_map, report, slices
from kinlink.tracking.auto.constraints import Limits
from kinlink.tracking.auto.estimates.history import Trail
from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.estimates.signs import signs_of_divisions, signs_of_gaps, signs_of_strays
from kinlink.tracking.auto.estimates.statistics import Census
from kinlink.tracking.auto.first_guess import first_guess
from kinlink.tracking.auto.scoring.candidates import distinct, propose_divisions, propose_links
from kinlink.tracking.auto.scoring.diffusion import Diffusion
from kinlink.tracking.auto.scoring.division_rules import divisions_are_chance, symmetry_bonus
from kinlink.tracking.auto.scoring.features import Links, describe_divisions, describe_links
from kinlink.tracking.auto.scoring.network import Model, Network, evaluate
from kinlink.tracking.auto.scoring.propagation import Beliefs, Hypotheses, infer
from kinlink.tracking.auto.vectors import Array, stack, totals

MOST_ROUNDS = 7
# Shares of points that changed their parent: below these, rounds stop, and motion is not measured again.
_SETTLED, _SAME_MOTION = 2e-4, 2e-3
_USUAL_GAP, _LONGEST_GAP = 3, 10  # missed frames that are searched without a max_gap
_ITEMS_A_TASK = 16_384
_STANDS = 0.998
_CERTAIN = 40.0  # log odds


@dataclass(frozen=True)
class Round:
    """The links and divisions that follow from the beliefs of the round before."""

    census: Census
    links: Links
    pairs: Ints
    standing: tuple[Ints, Ints, Array]
    """Links that were all but certain and have no rival. They stay as they are, outside ``links``."""

    @classmethod
    def after(cls, beliefs: Beliefs, limits: Limits, *, first: bool, motion: Motion | None = None) -> Self:
        scene, motion = limits.scene, motion or Motion(limits.scene, beliefs)
        trails = parallel_map(lambda past: Trail(motion, beliefs, past=past), [True, False])
        census = Census(motion, beliefs, *trails, first=first)
        is_first = {"first round": census.features.pop("first round")}
        census.features |= (
            signs_of_gaps(census) | signs_of_divisions(census) | signs_of_strays(census) | is_first
        )
        certainty = totals(beliefs.sources, beliefs.moves * (beliefs.moves > _STANDS) * (not first), scene.n)
        proposals = propose_links(census, np.flatnonzero(certainty == 0), _gap_to_search(census, limits) + 1)
        sources, targets = distinct(scene, [*proposals, (limits.forced[0], limits.forced[1])])
        stands = (certainty[sources] > 0) & (
            np.bincount(sources)[sources] + np.bincount(targets)[targets] == 2
        )
        links = Links.of(census, sources, targets).part(np.flatnonzero(~stands))
        pairs = np.empty((2, 0), np.int64)
        if limits.divisions is not False:
            pairs = propose_divisions(census, links.sources, links.targets, links.residuals)
        return cls(census, links, pairs, (sources[stands], targets[stands], certainty[sources[stands]]))

    @property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses(self.links.sources, self.links.targets, self.pairs)

    def scored(self, beliefs: Beliefs) -> Bools:
        """Return which of the beliefs that this round gave are about ``links``."""
        return ~np.isin(beliefs.sources, self.standing[0], kind="table")

    def link_evidence(self, part: slice = slice(None)) -> Array:
        links = self.links.part(part)
        return stack(describe_links(self.census, links), len(links.sources))

    def division_evidence(self, part: slice = slice(None)) -> Array:
        pairs = self.pairs[:, part]
        return stack(describe_divisions(self.census, self.links, pairs), pairs.shape[1])

    def scores(self, model: Model) -> tuple[Array, Array]:
        """Return the log odds of each link as a move, and of each pair as a division."""
        moves, parts = _score(model.links, self.link_evidence, len(self.links.sources))
        (rest,) = _score(model.divisions, self.division_evidence, self.pairs.shape[1])
        return moves, rest + parts[self.pairs].sum(axis=0)

    def plain_scores(self, limits: Limits) -> tuple[Array, Array] | None:
        """Return the exact scores if the points only diffuse."""
        divides = limits.divisions is not False and (self.census.future.divides**4).sum() > 0.2
        if divides or (diffusion := Diffusion.of(self.census)) is None:
            return None
        moves = diffusion.scores(self.links.sources, self.links.targets, self.links.steps)
        return moves, np.full(self.pairs.shape[1], -np.inf, np.float32)

    def believe(self, moves: Array, divisions: Array, limits: Limits) -> Beliefs:
        links = self.links.sources, self.links.targets
        rulings = np.where(limits.is_forced(*links), _CERTAIN, np.where(limits.allowed(*links), 0, -np.inf))
        rulings = rulings.astype(np.float32)
        beliefs = infer(self.hypotheses, moves + rulings, divisions + rulings[self.pairs].sum(axis=0))
        return beliefs.with_moves(*self.standing)


class Outcome(NamedTuple):
    census: Census
    beliefs: Beliefs
    scores: Array
    """The log odds of each link, before rivals and rulings; infinite for one that stood."""
    limits: Limits


def settle(limits: Limits, model: Model) -> Outcome:
    """Run rounds until the links stop changing."""
    beliefs, motion = first_guess(limits), None
    for number in range(1, MOST_ROUNDS + 1):
        current = Round.after(beliefs, limits, first=number == 1, motion=motion)
        moves, divisions = (number > 1 and current.plain_scores(limits)) or current.scores(model)
        divisions += symmetry_bonus(current.census, current.links, current.pairs)
        before, beliefs = beliefs, current.believe(moves, divisions, limits)
        report("Linking", number, MOST_ROUNDS)
        changed = _n_changed(before, beliefs, limits.scene.n) / limits.scene.n
        if number > 1 and limits.divisions is None and divisions_are_chance(current.census):
            limits = replace(limits, divisions=False)
            beliefs = current.believe(moves, np.full_like(divisions, -np.inf), limits)
        if number > 1 and changed <= _SETTLED:
            break
        motion = current.census.motion if changed <= _SAME_MOTION else None
    report("Linking", MOST_ROUNDS, MOST_ROUNDS)
    link_scores = np.full(len(beliefs.sources), np.inf, np.float32)
    link_scores[current.scored(beliefs)] = moves
    return Outcome(current.census, beliefs, link_scores, limits)


def _score(network: Network, evidence: Callable[[slice], Array], n: int) -> Array:
    parts = parallel_map(lambda part: evaluate(network, evidence(part)), slices(n, _ITEMS_A_TASK))
    return np.concatenate(parts, axis=1)


def _gap_to_search(census: Census, limits: Limits) -> int:
    """Look past the gaps found so far, and past ``max_gap`` too, so that an end can name that limit."""
    past = census.past
    missed = past.frames[(past.sure > 0.8) & (past.frames > 1)] - 1
    longer = int(np.quantile(missed, 0.95)) + 2 if len(missed) >= 5 else 0
    return min(max(_USUAL_GAP, min(longer, _LONGEST_GAP), limits.max_gap or 0), limits.scene.n_frames)


def _n_changed(before: Beliefs, after: Beliefs, n: int) -> int:
    """Count the points with another parent, leaving out close calls that merely tip over."""
    parents, leads = np.full((2, n), -1), np.zeros((2, n), np.float32)
    for parent, lead, beliefs in zip(parents, leads, (before, after), strict=True):
        probabilities = beliefs.probabilities
        likely = np.flatnonzero(probabilities > 0.5)
        parent[beliefs.targets[likely]] = beliefs.sources[likely]
        lead[beliefs.targets[likely]] = probabilities[likely]
    return int(np.count_nonzero((parents[0] != parents[1]) & (leads.max(axis=0) > 0.8)))
