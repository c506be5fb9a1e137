"""What is usual for a quantity among believed events: its centre and spread, or its whole distribution."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.vectors import Array, log, mean, totals

_BINS, _BIN, _LEAST = 96, 0.1, 0.03  # sizes are binned by their logarithm, from _LEAST on
_BLUR = np.array([1, 4, 6, 4, 1]) / 16


class Habit(NamedTuple):
    """The centre and the spread of a quantity among believed events."""

    centre: float
    spread: float

    @classmethod
    def of(cls, values: Array, weights: Array, centre: float, spread: float) -> "Habit":
        """Lean on the given centre and spread while events are few, and discount outliers."""
        found = cls(mean(values, weights, centre), spread)
        for _ in range(3):
            offsets = np.abs(values - found.centre)
            found = cls(
                mean(values, weights / (1 + (offsets / (2 * found.spread)) ** 2), centre),
                mean(np.minimum(offsets, 3 * found.spread), weights, spread, 2) + spread / 20,
            )
        return found

    def surprise(self, values: Array) -> Array:
        """Return a signed distance from the centre that grows slowly in the tails."""
        return np.arcsinh((values - self.centre) / self.spread)


class Sizes(NamedTuple):
    """The distribution of a length in units of the noise, as tables over its logarithm."""

    rarities: Array
    """The logarithm of the share that is at least so long."""
    densities: Array
    """The logarithm of the share in a unit of volume there."""

    @classmethod
    def of(cls, sizes: Array, weights: Array, ndim: int) -> "Sizes":
        counts = totals(_bins(sizes), weights, _BINS)
        shares = (np.convolve(counts, _BLUR, "same") + 2 / _BINS) / (counts.sum() + 2)
        volumes = ndim * (np.arange(_BINS) * _BIN + np.log(_LEAST))
        rarities, densities = np.log(np.cumsum(shares[::-1])[::-1]), np.log(shares / _BIN) - volumes
        return cls(rarities.astype(np.float32), densities.astype(np.float32))

    def at(self, sizes: Array) -> tuple[Array, Array]:
        bins = _bins(sizes)
        return self.rarities.take(bins), self.densities.take(bins)


def _bins(sizes: Array) -> Ints:
    return np.asarray((log(sizes / _LEAST, 1) / _BIN).clip(0, _BINS - 1), np.int64)
