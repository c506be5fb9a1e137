"""Each point's population, as its past and its future tell it (the forward-backward algorithm).

A link counts by its own odds against those of its rivals, and not by its probability. That has heard both
sides already, so a chance row of false detections would vouch for itself.
"""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.tasks import at_once, item_by_item
from kinlink.tracking.auto.vectors import Array, dot, totals

_ROUNDING = np.float32(1e-6)  # of a probability near 1


class Populations(NamedTuple):
    """One row a population, and a last one for false detections."""

    past: Array
    """The probability of each, given the track so far."""
    future: Array
    """The likelihood of the rest of the track, over that for any newcomer."""
    end_chances: Array
    """(n,): that the track is not seen again."""

    @classmethod
    def of(
        cls,
        scene: Scene,
        walk: RandomWalk,
        beliefs: Beliefs,
        starts_and_ends: tuple[Array, Array],
        odds: Array,
        unseen: Array,
        distrust: float,
    ) -> Self:
        """``odds`` weigh each link in each population against a newcomer, and ``unseen`` excuses an end.

        With a ``distrust`` of 1, the beliefs tell nothing.
        """
        births, occupancy = (
            np.append(each, 1 - each.sum()).astype(np.float32) for each in (walk.births, walk.occupancy)
        )
        (starts, ends), survival = starts_and_ends, np.append(walk.survival, np.float32(0))[:, None]
        is_real = np.append(np.ones_like(walk.births), np.float32(0))[:, None]
        sources, targets = beliefs.sources, beliefs.targets
        chain = sources, targets, odds, walk.step_shares, np.float32(walk.switching)

        def rivals(part: slice) -> tuple[Array, Array]:
            unmade, at_source, at_target = (
                1 - beliefs.moves[part] - beliefs.daughters[part],
                sources[part],
                targets[part],
            )
            return (
                _rivals(unmade, ends[at_source]) * walk.unlinked[0][at_source],
                _rivals(unmade, starts[at_target]) * walk.unlinked[1][at_target],
            )

        def begin(span: slice) -> tuple[Array, Array, Array]:
            ending = 1 - survival * (1 - unseen[span])
            return births[:, None].repeat(ending.shape[1], axis=1), ending.copy(), ending

        behind, ahead = item_by_item(rivals, len(sources))
        past, future, ending = item_by_item(begin, scene.n)
        past[:, : scene.counts[0]] = occupancy[:, None]
        at_once(
            len(sources),
            lambda: _look_back(*chain, behind, ending, past),
            lambda: _look_ahead(*chain, ahead, births, future),
        )
        if has_pairs := len(beliefs.divisions) > 0:
            born, divides = (totals(each, beliefs.daughters, scene.n) for each in (targets, sources))

        def finish(span: slice) -> tuple[Array]:
            before, after = past[:, span], future[:, span]
            before /= before.sum(axis=0)
            after /= dot(births[:, None], after)
            if has_pairs:  # neither a daughter nor a mother is a false detection
                before += born[span].clip(max=1) * (
                    is_real * occupancy[:, None] / walk.occupancy.sum() - before
                )
                after += (divides[span] / 2).clip(max=1) * (is_real / walk.births.sum() - after)
            if distrust:
                before += distrust * (occupancy[:, None] - before)
                after += distrust * (1 - after)
            return (dot(before, ending[:, span]) + np.float32(1e-30),)

        return cls(past, future, *item_by_item(finish, scene.n))

    def unlinked(self, walk: RandomWalk) -> Array:
        """Return what an end and a start weigh at each point, against a link of a true detection."""
        onward = dot(walk.step_shares[:, None], self.future[:-1])
        return np.stack((self.end_chances / self.past[:-1].sum(axis=0), 1 / onward))


def _rivals(unmade: Array, unlinked: Array) -> Array:
    """Return the odds that another link holds one end of each link, against that end's being unlinked."""
    return np.asarray(np.maximum(unmade - unlinked, 0) / (unlinked + _ROUNDING))


@lean_kernel
def _look_back(
    sources: Ints,
    targets: Ints,
    odds: Array,
    shares: Array,
    switching: np.float32,
    rivals: Array,
    ending: Array,
    past: Array,
) -> None:
    """One pass suffices, because links are in time order."""
    for link in range(len(sources)):
        source, target = np.uint64(sources[link]), np.uint64(targets[link])
        otherwise, switched = past[len(shares), source], np.float32(0)
        for each in range(len(shares)):
            otherwise += past[each, source] * (ending[each, source] + rivals[link])
            switched += past[each, source] * odds[each, link] * switching
        for each in range(len(shares)):
            kept = past[each, source] * odds[each, link] * (np.float32(1) - switching)
            past[each, target] += (kept + shares[each] * switched) / otherwise


@lean_kernel
def _look_ahead(
    sources: Ints,
    targets: Ints,
    odds: Array,
    shares: Array,
    switching: np.float32,
    rivals: Array,
    births: Array,
    future: Array,
) -> None:
    for link in range(len(sources) - 1, -1, -1):
        source, target = np.uint64(sources[link]), np.uint64(targets[link])
        otherwise, anew = births[len(shares)] * future[len(shares), target], np.float32(0)
        for each in range(len(shares)):
            otherwise += future[each, target] * (births[each] + shares[each] * rivals[link])
            anew += future[each, target] * shares[each]
        for each in range(len(shares)):
            onward = future[each, target] + switching * (anew - future[each, target])
            future[each, source] += odds[each, link] * (onward / otherwise)
