"""What is usual for a quantity among believed events: its centre and spread, or its whole distribution."""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.vectors import Array, log, mean, sample_of, totals

_BINS, _BIN, _LEAST = 96, 0.1, 0.03  # sizes are binned by their logarithm, from _LEAST on
_BLUR = np.array([1, 4, 6, 4, 1]) / 16
_PRIOR_EVENTS = 2
_UNLIKELY = 1e-3  # the weight below which an event is not counted
_REFITS = 3
_HALVED, _OUTLIER = 2, 3  # the spreads at which a value counts half, and no farther
_LEAST_SPREAD = 0.05  # of the prior's


class RobustEstimate(NamedTuple):
    """The centre and the spread of a quantity among believed events."""

    centre: float
    spread: float

    def given(self, values: Array, weights: Array) -> RobustEstimate:
        """Lean on this estimate while events are few, and discount outliers."""
        events = sample_of(np.flatnonzero(weights > _UNLIKELY))
        values, weights = values[events], weights[events]
        centre, spread = mean(values, weights, self.centre), self.spread
        for _ in range(_REFITS):
            offsets = np.abs(values - centre)
            centre = mean(values, weights / (1 + (offsets / (_HALVED * spread)) ** 2), self.centre)
            spread = mean(np.minimum(offsets, _OUTLIER * spread), weights, self.spread, _PRIOR_EVENTS)
            spread += _LEAST_SPREAD * self.spread
        return RobustEstimate(centre, spread)

    def surprise(self, values: Array) -> Array:
        """Return a signed distance from the centre that grows slowly in the tails."""
        offsets = (values - self.centre) / self.spread
        return np.asarray(np.copysign(np.log(np.abs(offsets) + np.sqrt(offsets**2 + 1)), offsets))


class Sizes(NamedTuple):
    """The distribution of a length in units of the noise, as tables over its logarithm."""

    rarities: Array
    """The logarithm of the share that is at least so long."""
    densities: Array
    """The logarithm of the share in a unit of volume there."""

    @classmethod
    def of(cls, sizes: Array, weights: Array, ndim: int) -> Self:
        counts = totals(_bins(sizes), weights, _BINS)
        shares = (np.convolve(counts, _BLUR, "same") + _PRIOR_EVENTS / _BINS) / (counts.sum() + _PRIOR_EVENTS)
        volumes = ndim * (np.arange(_BINS) * _BIN + np.log(_LEAST))
        rarities, densities = np.log(np.cumsum(shares[::-1])[::-1]), np.log(shares / _BIN) - volumes
        return cls(rarities.astype(np.float32), densities.astype(np.float32))

    def at(self, sizes: Array) -> tuple[Array, Array]:
        bins = _bins(sizes)
        return self.rarities.take(bins), self.densities.take(bins)


def _bins(sizes: Array) -> Ints:
    return np.asarray((log(sizes / _LEAST, 1) / _BIN).clip(0, _BINS - 1), np.int64)
