"""Two plain rules about divisions, for what the networks misjudge in organisms that they never saw."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.estimates.signs import Signs
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.scoring.links import Links
from kinlink.tracking.auto.vectors import Array, length, pick

_SIGNIFICANT = 2.0
_MANY, _RARE = 300, 0.02  # points, and divisions for each start
_BONUS = 2.0  # log odds
_LONG, _OPPOSITE = 2.0, 0.6  # noise lengths, and the sum of two steps as a share of their difference


def divisions_are_chance(statistics: MovieStatistics, signs: Signs) -> bool:
    """Where many tracks start anyway, a few start beside another by chance."""
    rare = statistics.scene.n > _MANY and statistics.rates.sure_division < _RARE * statistics.rates.start
    return bool(rare and signs.splits.significance < _SIGNIFICANT)


def symmetry_bonus(statistics: MovieStatistics, signs: Signs, links: Links, pairs: Ints) -> Array:
    """Favour two long steps to opposite sides, in a movie that has divisions.

    The other reading, a rare leap and a new track just opposite, takes two coincidences.
    """
    if signs.splits.significance <= _SIGNIFICANT:
        return np.zeros(pairs.shape[1], np.float32)
    mothers, one, other = links.sources[pairs[0]], *(pick(links.residuals, each) for each in pairs)
    apart = length(one - other)
    symmetric = (
        (np.minimum(length(one), length(other)) > _LONG * statistics.motion.noise[mothers])
        & (length(one + other) < _OPPOSITE * apart)
        & (apart < statistics.scene.spacing[mothers])
        & (links.frames[pairs] == 1).all(axis=0)
    )
    return np.asarray(_BONUS * symmetric, np.float32)
