"""Plain diffusion. Its exact likelihood is known, so a movie that shows nothing else needs no network."""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.search import UNIT_BALL
from kinlink.tracking.auto.estimates.statistics import Census
from kinlink.tracking.auto.vectors import Array, cosine, dot, mean, pick

_FEWEST_LINKS = 300
_WILD = 30.0  # a squared step, in variances, that diffusion all but never takes
_SHARPER = 1.3  # the propagation of beliefs is cautious, and the networks are fitted to make up for that


class Diffusion(NamedTuple):
    """Normal steps about each frame's drift, with points that start, end and are missed at random."""

    census: Census
    spreads: Array
    """(axes, 1) standard deviations of a step."""

    @classmethod
    def of(cls, census: Census) -> Self | None:
        """Return the fit to the present beliefs, or ``None`` if they show anything that it leaves out."""
        scene, beliefs, past, future = census.scene, census.beliefs, census.past, census.future
        direct = scene.frames[beliefs.targets] == scene.frames[beliefs.sources] + 1
        links = np.flatnonzero(direct & (beliefs.moves > 0.02))
        sources, weights = beliefs.sources[links], beliefs.moves[links]
        if scene.looks or weights.sum() < _FEWEST_LINKS:
            return None
        steps = scene.moves(sources, beliefs.targets[links]) - pick(census.motion.drift, sources)
        spreads = np.sqrt(steps**2 @ weights / weights.sum())[:, None]
        if spreads.min() < 1e-4:
            return None
        ndim, chance, rates = len(steps), 1 / np.sqrt(weights.sum()), census.rates
        squared, shared = (
            dot(*[each / spreads] * 2) for each in (steps, census.motion.flow - census.motion.drift)
        )
        wild, doubt = squared > _WILD, weights @ (1 - weights)
        kurtosis = mean(squared**2, weights * ~wild) / mean(squared, weights * ~wild) ** 2 * ndim / (ndim + 2)
        departures = (
            abs(kurtosis - 1) > 0.05 + 2 * chance + doubt / weights.sum(),  # steps of several sizes
            (weights[wild] > 0.9).sum() > 0.05 * doubt,  # sure leaps, which would be lost
            abs(mean(cosine(past.velocity, future.velocity), past.sure * future.sure)) > 0.03 + 1.5 * chance,
            shared.mean() > 0.05 * ndim,
            rates["lone point"] > 0.003 + 3 * rates["start"] * rates["end"],  # false detections
        )
        return None if any(departures) else cls(census, spreads)

    def scores(self, sources: Ints, targets: Ints, steps: Array) -> Array:
        """Return the log odds of each link against an end at its source and a start at its target."""
        census, scene, ndim = self.census, self.census.scene, len(steps)
        frames = (scene.frames[targets] - scene.frames[sources]).astype(np.float32)
        hops = scene.frame_index[targets] - scene.frame_index[sources]
        later = census.motion.drifted(scene.frame_index[sources] + 1, scene.frame_index[targets])
        own = (steps - pick(census.motion.drift, sources) - later) / self.spreads
        moving = (
            -dot(own, own) / (2 * frames) - ndim / 2 * np.log(2 * np.pi * frames) - np.log(self.spreads).sum()
        )
        missing = (hops - 1) * np.log(census.rates["gap"] + 1e-5)
        n_near = np.minimum(scene.counts - 1, scene.neighbours.shape[1]).clip(min=1)[
            scene.frame_index[targets]
        ]
        crowding = n_near / (UNIT_BALL[ndim] * scene.farthest[targets].clip(min=0.01) ** ndim)
        at_border = scene.to_border < 2 * self.spreads.max()
        starts = _rates(1 - census.past.linked, census.has_before, at_border)[targets]
        ends = _rates(1 - census.future.linked, census.has_after, at_border)[sources]
        return np.asarray(_SHARPER * (moving + missing - np.log(crowding * starts * ends)), np.float32)


def _rates(events: Array, possible: Array, at_border: Bools) -> Array:
    """Return the chance of an event at each point, which may be higher at the border."""
    inside = mean(events, possible * ~at_border) + 1e-4
    return np.where(at_border, mean(events, possible * at_border, inside, 20) + 1e-4, inside)
