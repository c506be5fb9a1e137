"""Fits the random walk and links by it, in turns."""

import numpy as np

from kinlink.core.parallel import report
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.estimates.newcomers import newcomer_shares
from kinlink.tracking.auto.random_walk.fit import first_walk, refit, with_a_faster_population
from kinlink.tracking.auto.random_walk.likelihood import Likelihood
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.scoring.candidates import LONGEST_GAP, USUAL_GAP
from kinlink.tracking.auto.scoring.propagation import SWEEPS
from kinlink.tracking.auto.vectors import totals

_MOST_ROUNDS, _FITS_A_ROUND = 9, 5
_FIRST_SWEEPS, _LATER_SWEEPS = 4, 2
# The first guess is wrong in places, so the first fits do not quite let it tell a point's population.
_DISTRUST = (0.7, 0.1)
_SETTLED, _SLIGHT = 0.03, 0.03  # the relative change at which fitting stops, and a share that hardly counts
_COMMON_DIVISIONS, _SETTLED_DIVISIONS = 0.002, 0.1  # a rate that has to settle too, and how far
_MAPPED_AGAIN, _SEARCHED_AGAIN = 0.1, 1.15  # the change in the newcomers, and the growth of the reach
_ONE_DIVISION, _RARE_DIVISIONS = 0.2, 0.02  # sure ones, in all and for each start; fewer are chance
_LONGER_GAPS = 0.003  # the share of the longest gap that was searched, from which two more are
_HARDLY_ANY = 0.002  # the share of starts, gaps and daughters below which the first candidates suffice
_KEPT = 1e-5  # the probability from which a link is handed on


def fit_random_walk(constraints: Constraints, beliefs: Beliefs) -> tuple[RandomWalk, Beliefs]:
    """Each round proposes candidates, and then fits and scores them until the walk stops changing."""
    scene, may_divide = (
        constraints.scene,
        constraints.divisions is not False and _may_divide(constraints.scene),
    )
    walk = first_walk(scene, beliefs, max(USUAL_GAP, constraints.max_gap or 0), divisions=may_divide)
    searched, mapped, settled = 0.0, -np.inf, False
    for number in range(_MOST_ROUNDS):
        starts = beliefs.starts(scene.n) * scene.has_before
        if abs(starts.sum() - mapped) > _MAPPED_AGAIN * starts.sum():
            newcomers, mapped = newcomer_shares(scene, starts), float(starts.sum())
        if on_trial := number == 1 and walk.is_fleeting:
            walk = with_a_faster_population(walk)
        # Candidates that a walk unlike this one turned down may be wanted now.
        if afresh := not settled or walk.reach > _SEARCHED_AGAIN * searched:
            searched = walk.reach
        likelihood = Likelihood(constraints, walk, beliefs, afresh=afresh)
        del beliefs, starts
        for fit in range(_FITS_A_ROUND):
            is_early = (number == 0 or on_trial) and fit < len(_DISTRUST)
            distrust = _DISTRUST[fit] if is_early and not (fit and walk.is_of_one_kind) else 0
            n_sweeps = _LATER_SWEEPS if fit else _FIRST_SWEEPS
            before, walk = (
                walk,
                refit(scene, walk, likelihood.expect(walk, newcomers, n_sweeps, distrust)),
            )
            if settled := not distrust and _is_settled(before, walk):
                break
            if afresh and fit and walk.is_fleeting:
                likelihood.prune()
        beliefs = likelihood.beliefs.likelier_than(_KEPT)
        report("Linking", number + 1, _MOST_ROUNDS + 1)
        if walk.divisions and _are_chance(scene, beliefs):
            walk, settled = walk._replace(divisions=None), False
        elif walk.gaps[-1] > _LONGER_GAPS and len(walk.gaps) <= LONGEST_GAP and constraints.max_gap is None:
            longer = walk.gaps[-1] * np.array([0.5, 0.25], np.float32)
            walk, settled = walk._replace(gaps=np.append(walk.gaps, longer)), False
        if settled and (number or _is_plain(scene, beliefs)):
            del beliefs
            return walk, likelihood.expect(walk, newcomers, SWEEPS).beliefs
        del likelihood  # before the next is built
    return walk, Likelihood(constraints, walk, beliefs, afresh=False).expect(walk, newcomers, SWEEPS).beliefs


def link_again(constraints: Constraints, walk: RandomWalk, beliefs: Beliefs) -> Beliefs:
    """Link by a fitted walk under new constraints. The second round finds partners for the displaced."""
    newcomers = newcomer_shares(constraints.scene, beliefs.starts(constraints.scene.n))
    for afresh in (True, False):
        beliefs = (
            Likelihood(constraints, walk, beliefs, afresh=afresh).expect(walk, newcomers, SWEEPS).beliefs
        )
    return beliefs


def _is_plain(scene: Scene, beliefs: Beliefs) -> bool:
    """Whether next to every point simply moved there from the frame before."""
    moved = (beliefs.moves * scene.are_direct(beliefs.sources, beliefs.targets)).sum()
    return bool(scene.has_before.sum() - moved < _HARDLY_ANY * scene.n)


def _may_divide(scene: Scene) -> bool:
    """For the count to stay the same, each division would need a loss in the very same frame."""
    return not scene.is_sparse and bool(np.ptp(scene.counts))


def _are_chance(scene: Scene, beliefs: Beliefs) -> bool:
    """Judge divisions by their mothers, since in a crowd it may stay open who the daughters are."""
    n_sure = ((totals(beliefs.sources, beliefs.daughters, scene.n) / 2) ** 4).sum()
    n_starts = float((beliefs.starts(scene.n) * scene.has_before).sum())
    return bool(n_sure < max(_ONE_DIVISION, _RARE_DIVISIONS * n_starts))


def _is_settled(before: RandomWalk, after: RandomWalk) -> bool:
    if len(before.variances) != len(after.variances):
        return False
    if (
        before.divisions
        and after.divisions
        and after.divisions.rate > _COMMON_DIVISIONS
        and abs(after.divisions.rate / before.divisions.rate - 1) > _SETTLED_DIVISIONS
    ):
        return False
    old, new = (
        np.hstack(
            (each.variances, _SLIGHT + np.hstack((1 - each.survival, each.occupancy, 1 - each.gaps[0])))
        )
        for each in (before, after)
    )
    return bool(np.abs(new / old - 1).max() < _SETTLED)
