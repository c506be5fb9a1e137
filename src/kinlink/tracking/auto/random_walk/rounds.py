"""Fits the random walk and links by it, in turns, for as long as it can explain the movie."""

from typing import NamedTuple

import numpy as np

from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.newcomers import newcomer_rates, newcomer_shares
from kinlink.tracking.auto.random_walk.candidates import propose
from kinlink.tracking.auto.random_walk.fit import Expectation, first_walk, refit
from kinlink.tracking.auto.random_walk.model import RandomWalk, Steps
from kinlink.tracking.auto.random_walk.populations import Populations
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.candidates import LONGEST_GAP, USUAL_GAP, distinct, propose_divisions
from kinlink.tracking.auto.scoring.propagation import SWEEPS, Beliefs, Hypotheses, Propagation
from kinlink.tracking.auto.vectors import Array, dot, pick, totals

_MOST_ROUNDS, _FITS_A_ROUND = 6, 5
_FIRST_SWEEPS, _SWEEPS, _LAST_SWEEPS = 4, 2, 12
_SETTLED = 0.03  # the relative change of the parameters at which fitting stops
_DISTRUST = (0.7, 0.1)
_WIDEST = 0.06  # the share of all newcomers' space that one step may cover
_BORDER = 2.0  # steps
_RARE_DIVISIONS = 0.02  # sure ones for each start; fewer are chance


class Solution(NamedTuple):
    walk: RandomWalk
    beliefs: Beliefs


class Round:
    """One set of candidates, which is scored again after each fit."""

    def __init__(self, constraints: Constraints, walk: RandomWalk, beliefs: Beliefs, *, afresh: bool) -> None:
        self.constraints, self.scene = constraints, (scene := constraints.scene)
        proposals = [*propose(scene, walk, beliefs, afresh=afresh), constraints.forced_links]
        self.steps = steps = Steps.of(scene, *distinct(scene, proposals))
        pairs = np.empty((2, 0), np.int64)
        if walk.divisions is not None:
            noise = np.full(len(steps.sources), np.sqrt(walk.divisions.centre_variance), np.float32)
            pairs = propose_divisions(scene, beliefs, *steps[:2], walk.residuals(scene, steps), noise)
        self.propagation = Propagation(Hypotheses(steps.sources, steps.targets, pairs))
        self.beliefs = _carried_over(scene, beliefs, self.propagation.hypotheses)

    def expect(self, walk: RandomWalk, newcomers: Array, n_sweeps: int, distrust: float = 0) -> Expectation:
        scene, steps, before = self.scene, self.steps, self.beliefs
        residuals = walk.residuals(scene, steps)
        normal, leaps = walk.densities(steps, dot(residuals, residuals))
        staying = walk.survival[:, None] * np.float32(1 - (walk.divisions.rate if walk.divisions else 0))
        densities = (normal + leaps) * staying
        at_border = (scene.to_border < _BORDER * np.sqrt(walk.typical_variance)) * scene.has_after
        remaining = (scene.exposures[-1] - scene.exposures).clip(max=len(walk.gaps))
        too_late = np.append(walk.gaps[::-1].cumsum()[::-1], np.float32(0))[remaining].clip(max=1)
        unseen = np.minimum(too_late[scene.frame_index] + np.float32(walk.exits) * at_border, 1)
        populations = Populations.of(scene, walk, before, densities, unseen, distrust)

        starts = (1 - totals(before.targets, before.probabilities, scene.n)).clip(min=0)
        arrivals = newcomers * newcomer_rates(scene, starts)[scene.frame_index]
        past, future = (
            pick(populations.past[:-1], steps.sources),
            pick(populations.future[:-1], steps.targets),
        )
        both, ends = past * future, np.log(populations.end_chances)[steps.sources]
        likelihoods, rivals = dot(both, densities) + np.float32(1e-35), np.log(arrivals)[steps.targets]
        moves = np.log(likelihoods) - ends - rivals

        pairs = before.pairs
        divisions = np.empty(0, np.float32)
        if walk.divisions is not None:
            onward = dot(future, (walk.occupancy / walk.occupancy.sum())[:, None])
            gaps = np.append(walk.gaps, np.float32(0)).take(steps.misses, mode="clip")
            daughters = np.log(onward * gaps + np.float32(1e-35)) - rivals
            blur = np.float32(walk.typical_variance) * steps.extra_frames[pairs].sum(axis=0)
            divisions = walk.divisions.scores(*(pick(residuals, each) for each in pairs), blur)
            mothers = np.log(dot(past, staying) + np.float32(1e-35)) - ends
            divisions += daughters[pairs].sum(axis=0) + mothers[pairs[0]]
        self.beliefs = self.constraints.infer(self.propagation, moves, divisions, n_sweeps)
        shares = both * normal * staying * (self.beliefs.moves / likelihoods)
        return Expectation(steps, self.beliefs, residuals, shares, populations, at_border, unseen)


def fit_random_walk(constraints: Constraints, guess: Beliefs) -> Solution:
    scene, beliefs = constraints.scene, guess
    n_gaps = max(USUAL_GAP, constraints.max_gap or 0)
    walk = first_walk(
        scene, guess, n_gaps, divisions=constraints.divisions is not False and not scene.is_sparse
    )
    searched = 0.0
    for number in range(_MOST_ROUNDS):
        starts = 1 - totals(beliefs.targets, beliefs.probabilities, scene.n)
        if number < 3:
            newcomers = newcomer_shares(scene, starts)
            widest = (_WIDEST / float(np.median(newcomers))) ** (2 / len(scene.axes)) / (2 * np.pi)
        afresh = walk.reach > 1.15 * searched
        searched = walk.reach if afresh else searched
        current = Round(constraints, walk, beliefs, afresh=afresh)
        for fit in range(_FITS_A_ROUND):
            # The first guess is wrong in places, and must not yet tell which population a point is in.
            distrust = _DISTRUST[fit] if number == 0 and fit < len(_DISTRUST) else 0
            found = current.expect(walk, newcomers, _SWEEPS if fit else _FIRST_SWEEPS, distrust)
            before, walk = walk, refit(scene, walk, found, widest)
            if settled := _is_settled(before, walk) and not distrust:
                break
        beliefs = found.beliefs
        if walk.divisions and (beliefs.divisions**4).sum() < max(
            0.2, _RARE_DIVISIONS * starts[scene.has_before].sum()
        ):
            walk, settled = walk._replace(divisions=None), False
        if walk.gaps[-1] > 0.003 and len(walk.gaps) <= LONGEST_GAP and constraints.max_gap is None:
            walk, settled = (
                walk._replace(gaps=np.append(walk.gaps, walk.gaps[-1] * np.float32([0.5, 0.25]))),
                False,
            )
        if settled and number:
            break
    if walk.divisions is None and beliefs.pairs.size:
        current = Round(constraints, walk, beliefs, afresh=False)
    return Solution(walk, current.expect(walk, newcomers, _LAST_SWEEPS).beliefs)


def link_again(constraints: Constraints, walk: RandomWalk, beliefs: Beliefs) -> Beliefs:
    """Link by a fitted walk under new constraints. The second round finds partners for the displaced."""
    scene = constraints.scene
    newcomers = newcomer_shares(scene, 1 - totals(beliefs.targets, beliefs.probabilities, scene.n))
    for afresh in (True, False):
        beliefs = Round(constraints, walk, beliefs, afresh=afresh).expect(walk, newcomers, SWEEPS).beliefs
    return beliefs


def _is_settled(before: RandomWalk, after: RandomWalk) -> bool:
    if len(before.variances) != len(after.variances):
        return False
    old, new = (
        np.hstack((each.variances, 1.03 - each.survival, 0.03 + each.occupancy, 1.03 - each.gaps[0]))
        for each in (before, after)
    )
    return bool(np.abs(new / old - 1).max() < _SETTLED)


def _carried_over(scene: Scene, old: Beliefs, new: Hypotheses) -> Beliefs:
    """Return what was believed of each new candidate: nothing, if it is quite new."""
    keys = new.sources * scene.n + new.targets
    known = np.flatnonzero(old.probabilities > 1e-3)
    places = np.searchsorted(keys, old.sources[known] * scene.n + old.targets[known])
    moves, daughters, scores = np.zeros((3, len(keys)), np.float32)
    moves[places], daughters[places] = old.moves[known], old.daughters[known]
    return Beliefs(*new, moves, np.zeros(new.pairs.shape[1], np.float32), daughters, scores)
