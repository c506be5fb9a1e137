"""Tells what a fitted peak is: a round spot, a comet, or a piece of some larger thing."""

import numpy as np

from kinlink.core.arrays import Bools, Floats
from kinlink.detection.spots.filters import Volume, values_at
from kinlink.detection.spots.fitting import Fits

SYMMETRIC = 0.06
"""The asymmetry of a round spot, rings and all, is below this."""

_DIRECTIONS = np.array([[0, np.sin(turn), np.cos(turn)] for turn in np.arange(16) * np.pi / 8])
_CIRCLES = np.array([1, 1.5, 2, 2.5, 3, 4])  # widths
_FLAT = 0.12  # of its height, what the ground about a comet varies by
_EDGE_MISFIT = 0.1  # of its height, what a step leaves at least
_LEAST_FALL = 0.45  # of its height, what a spot falls by in most directions
_CLEAR_STEP = 5.0  # times the noise


def asymmetries(image: Volume, fits: Fits, widths: Floats, spreads: Floats) -> Floats:
    """Return how much the image varies on circles about each spot, beyond the noise, over its contrast."""
    circles = _at(image, fits.centres[:, None, None] + _CIRCLES[:, None, None] * _DIRECTIONS * widths)
    profiles = np.median(circles, axis=2, keepdims=True)
    deviations = np.median(abs(circles - profiles), axis=2).mean(axis=1)
    contrasts = np.maximum(fits.heights, np.ptp(profiles, axis=(1, 2)))
    return np.asarray(np.sqrt(np.maximum(deviations**2 - (0.67 * spreads) ** 2, 0)) / contrasts)


def are_comets(image: Volume, fits: Fits, widths: Floats, spreads: Floats) -> Bools:
    """Tell the spots around which the image is flat, but for one tail."""
    around = _at(image, fits.centres[:, None] + 3.5 * _DIRECTIONS * widths)
    excess = (around - np.median(around, axis=1, keepdims=True)).T / np.hypot(
        _FLAT * fits.heights, 2.5 * spreads
    )
    raised = excess > 1
    return np.asarray(((raised & ~np.roll(raised, 1, axis=0)).sum(axis=0) == 1) & (excess > -1).all(axis=0))


def on_edge(residual: Volume, fits: Fits, widths: Floats, spreads: Floats) -> Bools:
    """Tell the peaks that the bright side of a step makes: the image stays as high on one whole side."""
    if (poor := fits.misfits > _EDGE_MISFIT * fits.heights).any():
        centres = fits.centres[poor, None]
        middles = _at(residual, centres + 0.6 * _DIRECTIONS[::2] * widths).mean(axis=1)
        low, high = np.sort(_at(residual, centres + 3 * _DIRECTIONS * widths), axis=1).T[[2, -5]]
        stays = high > middles + (1 - _LEAST_FALL) * fits.heights[poor]
        poor[poor] = stays & (high - low > _CLEAR_STEP * spreads[poor])
    return np.asarray(poor)


def _at(image: Volume, places: Floats) -> Floats:
    return values_at(image, np.rint(places).astype(np.int64)).astype(float)
