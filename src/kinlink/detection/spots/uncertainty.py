"""How far a fitted centre may lie from the true one, given the noise and the fit's own weights."""

from functools import lru_cache, reduce

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.detection.spots.fitting import Fits, Model, window_reach
from kinlink.detection.spots.newton import NARROWEST

# A fit that is off centre is pulled back less than linearly. Measured on simulated faint spots.
_WEAKER_PULL = 6.0


def centre_variances(fits: Fits, model: Model, spreads: Floats, gain: float) -> Floats:
    """Return the variance along z, y and x, under a background's noise of ``spreads`` and the spot's own."""
    of_background, of_photons = _usual_variances(tuple(model.widths.tolist()), model.focus)
    heights = np.maximum(fits.heights, 1e-30)[:, None]
    relative = fits.widths / np.maximum(model.widths, NARROWEST)
    for_shape = relative**2 / relative[:, model.widths > 0].prod(axis=1, keepdims=True)
    linear = (of_background * spreads[:, None] ** 2 / heights + of_photons * gain) / heights * for_shape
    return np.asarray(linear * (1 + _WEAKER_PULL * np.minimum(linear / fits.widths**2, 0.2)))


@lru_cache(maxsize=16)
def _usual_variances(widths: tuple[float, ...], focus: float) -> tuple[Floats, Floats]:
    """Carry noise of variance 1, and noise that is as the spot, through the fit of a spot of height 1."""
    reaches, sizes = window_reach(np.array(widths)), np.maximum(widths, NARROWEST)
    # A quarter of a voxel off centre is the usual case.
    lines = [
        (np.arange(-reach, reach + 1) - 0.25 * (reach > 0)) / size
        for reach, size in zip(reaches, sizes, strict=True)
    ]
    bell = reduce(np.multiply, np.ix_(*(np.exp(-0.5 * line**2) for line in lines)))
    variances = np.zeros((2, 3))
    for axis in np.flatnonzero(reaches):
        offsets = np.broadcast_to(np.ix_(*lines)[axis], bell.shape)
        weights = offsets * bell**focus
        weights = (
            weights - offsets * (weights * offsets).sum() / (offsets**2).sum()
        )  # the slope is fitted too
        pull = (weights * offsets * bell).sum() / sizes[axis]
        variances[:, axis] = (weights**2).sum() / pull**2, (weights**2 * bell).sum() / pull**2
    return variances[0], variances[1]
