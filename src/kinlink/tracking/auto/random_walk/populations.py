"""Each point's population, as its past and its future tell it (the forward-backward algorithm)."""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.propagation import Beliefs
from kinlink.tracking.auto.vectors import Array, dot

_NEGLIGIBLE = 1e-4


class Populations(NamedTuple):
    """One row a population, and a last one for false detections."""

    past: Array
    """The probability of each, given the track so far."""
    future: Array
    """The likelihood of the rest of the track, over that for any newcomer."""
    ending: Array
    """The chance that the track is not seen again."""

    @classmethod
    def of(
        cls,
        scene: Scene,
        walk: RandomWalk,
        beliefs: Beliefs,
        densities: Array,
        unseen: Array,
        distrust: float,
    ) -> Self:
        """``densities`` are those of the believed links, and ``unseen`` excuses each point's end.

        With a ``distrust`` of 1, the beliefs tell nothing.
        """
        births, occupancy = (
            np.append(each, 1 - each.sum())[:, None] for each in (walk.births, walk.occupancy)
        )
        births, occupancy = births.astype(np.float32), occupancy.astype(np.float32)
        ending = 1 - np.append(walk.survival, np.float32(0))[:, None] * (1 - unseen)
        probabilities, leaving = beliefs.probabilities, beliefs.moves + beliefs.daughters / 2
        past, future = (
            births * beliefs.starts(scene.n),
            ending * (beliefs.ends(scene.n) / (births * ending).sum(axis=0)),
        )
        past[:, : scene.counts[0]] = occupancy
        shares = walk.step_shares
        scratch = np.empty(len(shares), np.float32)
        _look_back(
            beliefs.sources, beliefs.targets, probabilities, densities, shares, walk.switching, scratch, past
        )
        _look_ahead(
            beliefs.sources,
            beliefs.targets,
            leaving,
            densities,
            shares,
            walk.births,
            walk.switching,
            scratch,
            future,
        )
        if distrust:
            past += distrust * (occupancy - past)
            future += distrust * (1 - future)
        return cls(past, future, ending)

    @property
    def end_chances(self) -> Array:
        return dot(self.past, self.ending) + np.float32(1e-30)


@lean_kernel
def _look_back(
    sources: Ints,
    targets: Ints,
    weights: Array,
    densities: Array,
    shares: Array,
    switching: float,
    scratch: Array,
    past: Array,
) -> None:
    """One pass suffices, because links are in time order."""
    for link in range(len(sources)):
        if weights[link] < _NEGLIGIBLE:
            continue
        total = 1e-35
        for each in range(len(shares)):
            scratch[each] = past[each, sources[link]] * densities[each, link] + 1e-35 * shares[each]
            total += scratch[each]
        for each in range(len(shares)):
            kept = (1 - switching) * scratch[each] / total
            past[each, targets[link]] += weights[link] * (kept + switching * shares[each])


@lean_kernel
def _look_ahead(
    sources: Ints,
    targets: Ints,
    weights: Array,
    densities: Array,
    shares: Array,
    births: Array,
    switching: float,
    scratch: Array,
    future: Array,
) -> None:
    for link in range(len(sources) - 1, -1, -1):
        if weights[link] < _NEGLIGIBLE:
            continue
        switched = total = 0.0
        for each in range(len(shares)):
            switched += switching * shares[each] * future[each, targets[link]]
        for each in range(len(shares)):
            onward = (1 - switching) * future[each, targets[link]] + switched
            scratch[each] = densities[each, link] * onward + 1e-35
            total += births[each] * scratch[each]
        for each in range(len(shares)):
            future[each, sources[link]] += weights[link] * scratch[each] / total
