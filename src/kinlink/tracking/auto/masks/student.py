"""Student's distribution, whose heavy tails let one odd measurement be outvoted by the others."""

import math
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats

_FREEDOM = 4.0
_SCALE_PER_MEDIAN = 1.35  # a scale is this many median absolute deviations, at four degrees of freedom
_PRIOR_COUNT = 3.0  # a first guess counts as this many observations
_SLOPE_SCALE = 0.2  # how far a slope may well be from its first guess


class Student(NamedTuple):
    """A distribution of (n, k) values, with a centre and a scale for each column."""

    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, values: Floats, least_scales: Floats) -> Self:
        """Fit values of which up to half may be outliers."""
        centres = np.median(values, axis=0)
        deviations = np.median(abs(values - centres), axis=0)
        return cls(centres, np.hypot(_SCALE_PER_MEDIAN * deviations, least_scales))

    def widened(self, extra: Floats, factor: float = 1.0) -> Student:
        return Student(self.centres, np.hypot(factor * self.scales, extra))

    def standardised(self, values: Floats) -> Floats:
        return (values - self.centres) / self.scales

    def log_density(self, values: Floats, blocks: list[slice]) -> Floats:
        """The columns of a block are outliers together, and the blocks are independent.

        Columns in no block are left out.
        """
        squares, total = self.standardised(values) ** 2, np.zeros(len(values))
        for block in blocks:
            if width := squares[:, block].shape[1]:
                power = (_FREEDOM + width) / 2
                total += math.lgamma(power) - math.lgamma(_FREEDOM / 2)
                total -= width / 2 * math.log(_FREEDOM * math.pi) + np.log(self.scales[block]).sum()
                total -= power * np.log1p(squares[:, block] @ np.full(width, 1 / _FREEDOM))
        return total

    def log_odds(self, other: Student, values: Floats) -> Floats:
        """Return how much likelier each row is here than in ``other``, with all columns as one block."""
        return self.log_density(values, [slice(None)]) - other.log_density(values, [slice(None)])

    def trust(self, values: Floats, weights: Floats) -> Floats:
        """Return the weight of each value in a fit, which is low for an outlier."""
        return weights[:, None] * (_FREEDOM + 1) / (_FREEDOM + self.standardised(values) ** 2)

    def updated(self, values: Floats, weights: Floats) -> Student:
        """Return this first guess, moved towards weighted ``values`` as far as their number warrants."""
        fitted, count = self, weights.sum() + _PRIOR_COUNT
        for _ in range(4):
            trust = fitted.trust(values, weights)
            centres = ((trust * values).sum(axis=0) + _PRIOR_COUNT * self.centres) / (
                trust.sum(axis=0) + _PRIOR_COUNT
            )
            squares = (trust * (values - centres) ** 2).sum(axis=0) + _PRIOR_COUNT * self.scales**2
            fitted = Student(centres, np.sqrt(squares / count))
        return fitted


class Regression(NamedTuple):
    """A distribution of changes, each of which tends to undo a departure from the usual."""

    rest: Student
    slopes: Floats
    """From -1, where a departure is forgotten in a frame, to 0, where it lasts."""

    def residuals(self, changes: Floats, departures: Floats) -> Floats:
        return changes - self.slopes * departures

    def updated(self, changes: Floats, departures: Floats, weights: Floats) -> Regression:
        trust = self.rest.trust(changes, weights)
        centred = departures - (trust * departures).sum(axis=0) / trust.sum(axis=0).clip(min=1e-100)
        prior = (self.rest.scales / _SLOPE_SCALE) ** 2
        products, squares = ((trust * centred * each).sum(axis=0) for each in (changes, centred))
        slopes = ((products + prior * self.slopes) / (squares + prior)).clip(-1, 0)
        return Regression(self.rest.updated(changes - slopes * departures, weights), slopes)
