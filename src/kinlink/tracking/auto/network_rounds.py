"""One round of measuring, proposing, scoring and believing, repeated until little changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.parallel import parallel_map, report, slices
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.motion import Motion
from kinlink.tracking.auto.estimates.signs import Signs
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.scoring.candidates import distinct, gap_to_search, propose_divisions, propose_links
from kinlink.tracking.auto.scoring.division_rules import divisions_are_chance, symmetry_bonus
from kinlink.tracking.auto.scoring.features.divisions import describe_divisions
from kinlink.tracking.auto.scoring.features.moves import describe_links
from kinlink.tracking.auto.scoring.features.movie import describe_movie
from kinlink.tracking.auto.scoring.links import Links
from kinlink.tracking.auto.scoring.network import Model, Network
from kinlink.tracking.auto.scoring.propagation import Hypotheses, Propagation
from kinlink.tracking.auto.vectors import Array, Features, mean, pick, totals

MOST_ROUNDS = 7
# Shares of points that changed their parent: below these, rounds stop, and motion is not measured again.
_SETTLED, _SAME_MOTION = 2e-4, 2e-3
_CLEARLY = 0.8  # the probability of a parent whose change is more than a close call tipping over
_ITEMS_A_TASK = 12_000
_STANDS = 0.998
_FEWEST_TO_STAND = 1000  # points; in a smaller movie the first guess is not trusted
_FEW_ENDS, _USUAL_STEP = 0.005, 2.5  # a share of the points, and noise lengths
_KEPT = 1e-5  # the probability from which a link counts in the next round


@dataclass(frozen=True)
class Round:
    """The links and divisions that follow from the beliefs of the round before."""

    constraints: Constraints
    statistics: MovieStatistics
    signs: Signs
    movie_features: Features
    links: Links
    pairs: Ints
    standing: Beliefs
    """What is not scored again: mostly links that were all but certain and have no rival."""

    @classmethod
    def after(
        cls,
        beliefs: Beliefs,
        constraints: Constraints,
        motion: Motion,
        *,
        first: bool,
        among: Bools | None = None,
    ) -> Self:
        """``among`` are the only points whose links may change."""
        scene, statistics = constraints.scene, MovieStatistics(motion, beliefs)
        signs = Signs.of(statistics)
        certain = beliefs.moves > _STANDS
        if first:
            certain &= _is_plain(statistics)[beliefs.sources]
        is_open = np.ones(scene.n, bool)
        is_open[beliefs.sources[certain]] = False
        most_hops = gap_to_search(statistics, constraints.max_gap) + 1
        proposals = propose_links(statistics, np.flatnonzero(is_open), most_hops)
        sources, targets = distinct(constraints, [*proposals, tuple(constraints.forced)])
        is_open[sources[np.bincount(sources)[sources] + np.bincount(targets)[targets] > 2]] = True
        stays = certain & ~is_open[beliefs.sources]
        if among is not None:
            is_open &= among
            stays |= ~among[beliefs.sources]
        links = Links.of(statistics, sources, targets, np.flatnonzero(is_open[sources]))
        pairs = np.empty((2, 0), np.int64)
        if constraints.divisions is not False:
            noise = motion.noise[links.sources]
            pairs = propose_divisions(
                constraints, beliefs, links.sources, links.targets, links.residuals, noise
            )
        features = describe_movie(statistics, signs, first=first)
        return cls(
            constraints, statistics, signs, features, links, pairs, beliefs.take(np.flatnonzero(stays))
        )

    @property
    def hypotheses(self) -> Hypotheses:
        return Hypotheses(self.links.sources, self.links.targets, self.pairs)

    def link_features(self, part: slice | Ints = slice(None)) -> Features:
        return describe_links(self.statistics, self.links.part(part)) | self.movie_features

    def division_features(self, part: slice | Ints = slice(None)) -> Features:
        return describe_divisions(self.statistics, self.links, self.pairs[:, part]) | self.movie_features

    def believe(self, model: Model) -> Beliefs:
        """Return the beliefs about ``links``."""
        moves, parts = _score(model.links, self.link_features, len(self.links.sources))
        (divisions,) = _score(model.divisions, self.division_features, self.pairs.shape[1])
        divisions += parts[self.pairs].sum(axis=0)
        divisions += symmetry_bonus(self.statistics, self.signs, self.links, self.pairs)
        held = totals(self.standing.targets, self.standing.probabilities, self.constraints.scene.n)
        free = np.log((1 - pick(held, self.links.targets)).clip(min=_KEPT))
        return self.constraints.infer(
            Propagation(self.hypotheses), moves + free, divisions + free[self.pairs].sum(axis=0)
        )


def rounds(
    constraints: Constraints,
    beliefs: Beliefs,
    model: Model | None,
    *,
    first: bool = True,
    among: Bools | None = None,
    motion: Motion | None = None,
) -> Iterator[tuple[Round, Beliefs | None, Beliefs]]:
    """Yield each round, its own beliefs and all beliefs, until links stop changing. Training watches this."""
    for number in range(1, MOST_ROUNDS + 1):
        motion = motion or Motion(constraints.scene, beliefs)
        current = Round.after(beliefs, constraints, motion, first=first and number == 1, among=among)
        if model is None:
            yield current, None, beliefs
            return
        if (
            number > 1
            and constraints.divisions is None
            and divisions_are_chance(current.statistics, current.signs)
        ):
            constraints = replace(constraints, lacks_divisions=True)
        if constraints.lacks_divisions:
            current = replace(current, constraints=constraints, pairs=current.pairs[:, :0].copy())
        scored = current.believe(model)
        before, beliefs = beliefs, scored.joined(current.standing)
        yield current, scored, beliefs
        del current, scored
        report("Linking", number, MOST_ROUNDS)
        changed = _n_changed(before, beliefs, constraints.scene.n) / constraints.scene.n
        if number > 1 and changed <= _SETTLED:
            break
        beliefs = beliefs.likelier_than(_KEPT)
        motion = motion if changed <= _SAME_MOTION or among is not None else None
    report("Linking", MOST_ROUNDS, MOST_ROUNDS)


def _is_plain(statistics: MovieStatistics) -> Bools:
    """Return whose first guess can be trusted: those with a usual step, in a large and clean movie."""
    scene, motion = statistics.scene, statistics.motion
    is_clean = scene.n >= _FEWEST_TO_STAND and mean(1 - statistics.future.linked, scene.has_after) < _FEW_ENDS
    return (motion.misfits < _USUAL_STEP * motion.noise) & is_clean


def _score(network: Network, features: Callable[[slice], Features], n: int) -> Array:
    def evaluate(part: slice) -> Array:
        return network.evaluate(features(part), part.stop - part.start)

    if n == 0:
        return np.empty((len(network.layers[-1]), 0), np.float32)
    return np.hstack(parallel_map(evaluate, slices(n, _ITEMS_A_TASK)))


def _n_changed(before: Beliefs, after: Beliefs, n: int) -> int:
    parents, leads = np.full((2, n), -1), np.zeros((2, n), np.float32)
    for parent, lead, beliefs in zip(parents, leads, (before, after), strict=True):
        probabilities = beliefs.probabilities
        likely = np.flatnonzero(probabilities > 0.5)
        parent[beliefs.targets[likely]] = beliefs.sources[likely]
        lead[beliefs.targets[likely]] = probabilities[likely]
    return int(np.count_nonzero((parents[0] != parents[1]) & (np.maximum(*leads) > _CLEARLY)))
