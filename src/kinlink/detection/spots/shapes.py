"""Tells what a fitted peak is: a round spot, or a piece of an edge or of some larger thing."""

import numpy as np

from kinlink.core.arrays import Bools, Floats
from kinlink.detection.spots.filters import Volume, values_at
from kinlink.detection.spots.fitting import Fits

SYMMETRIC = 0.06
"""The asymmetry of a round spot, rings and all, is below this."""

_DIRECTIONS = np.array([[0, np.sin(turn), np.cos(turn)] for turn in np.arange(16) * np.pi / 8])
_CIRCLES = np.array([1, 1.5, 2, 2.5, 3, 4])  # widths
_FLAT = 0.12  # of its height, what the ground about a comet varies by
_LEAST_FALL = 0.3  # of its height, what a spot falls by in most directions


def asymmetries(image: Volume, fits: Fits, widths: Floats, spreads: Floats) -> Floats:
    """Return how much the image varies on circles about each spot, beyond the noise, over its height."""
    circles = _at(image, fits.centres[:, None, None] + _CIRCLES[:, None, None] * _DIRECTIONS * widths)
    deviations = np.median(abs(circles - np.median(circles, axis=2, keepdims=True)), axis=2).mean(axis=1)
    return np.asarray(np.sqrt(np.maximum(deviations**2 - (0.67 * spreads) ** 2, 0)) / fits.heights)


def are_comets(image: Volume, fits: Fits, widths: Floats, spreads: Floats) -> Bools:
    """Tell the spots around which the image is flat, but for one tail."""
    around = _at(image, fits.centres[:, None] + 3.5 * _DIRECTIONS * widths)
    excess = (around - np.median(around, axis=1, keepdims=True)).T / np.hypot(
        _FLAT * fits.heights, 2.5 * spreads
    )
    raised = excess > 1
    return np.asarray(((raised & ~np.roll(raised, 1, axis=0)).sum(axis=0) == 1) & (excess > -1).all(axis=0))


def on_edge(residual: Volume, fits: Fits, widths: Floats) -> Bools:
    """Tell the peaks that the bright side of a step makes: the image stays as high on one whole side."""
    middles = _at(residual, fits.centres[:, None] + 0.6 * _DIRECTIONS[::2] * widths).mean(axis=1)
    around = np.sort(_at(residual, fits.centres[:, None] + 3 * _DIRECTIONS * widths), axis=1)
    return np.asarray(around[:, -5] > middles + (1 - _LEAST_FALL) * fits.heights)


def _at(image: Volume, places: Floats) -> Floats:
    return values_at(image, np.rint(places).astype(np.int64)).astype(float)
