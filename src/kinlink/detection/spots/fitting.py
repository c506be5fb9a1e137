"""Fits a Gaussian on a sloping background to each peak, with its neighbours taken out of the image."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.parallel import checkpoint, slices
from kinlink.detection.spots.filters import Volume
from kinlink.detection.spots.neighbours import pairs_within
from kinlink.detection.spots.newton import NARROWEST, sweep, workspace

_WINDOW = 3.2  # widths to either side of a peak
_SWEEPS = 16
_SETTLED = 0.03  # of a width: Newton's next step would be about the square of this
_NEIGHBOURLY = 5.0  # widths: spots this close disturb each other's fits
_VOXELS_A_CALL = 1 << 24


class Model(NamedTuple):
    """What is expected of a spot."""

    widths: Floats
    focus: float = 0.55
    """Residuals are weighed by the spot's Gaussian to this power. Least squares (1) is best for a camera's
    noise, and the centroid (0) for the spot's own photon noise. The default is fair for both."""
    spread: float = 0.15
    """How much spots differ in width, which steadies the faint ones."""


class Fits(NamedTuple):
    heights: Floats
    centres: Floats
    widths: Floats
    shears: Floats
    """The correlation of z with y, z with x and y with x."""
    misfits: Floats
    """The root mean square of what the fit leaves unexplained in each window."""

    def take(self, which: NDArray[Any]) -> Fits:
        rows = which.nonzero()[0] if which.dtype == bool else which
        return Fits(*[values.take(rows, axis=0) for values in self])

    def join(self, others: Fits) -> Fits:
        return Fits(*map(np.concatenate, zip(self, others, strict=True)))


def fit_spots(image: Volume, centres: Floats, heights: Floats, model: Model) -> Fits:
    """Refine spots of about these ``centres`` and ``heights``, and subtract them from ``image``."""
    n, usual, centres = len(centres), np.maximum(model.widths, NARROWEST), as_floats(centres)
    fits = Fits(heights.copy(), centres.copy(), np.full((n, 3), usual), np.zeros((n, 3)), np.zeros(n))
    step = _stepper(image, centres, fits, model)
    near = pairs_within(centres / usual, centres / usual, _NEIGHBOURLY)
    near = near.take(near.squared > 0)
    sway = 10 * np.exp(-near.squared / 6) * heights[near.targets] / heights[near.sources]
    in_memory_order = moving = (np.rint(centres) @ image.strides).argsort(kind="stable")
    step(moving, np.zeros(0))
    for _ in range(_SWEEPS):
        step(moving, steps := np.zeros(n))
        unrest = steps + np.bincount(near.sources, sway * steps[near.targets], n)
        if len(moving := in_memory_order[unrest[in_memory_order] > _SETTLED]) == 0:
            break
    return fits


def put_back(residual: Volume, starts: Floats, fits: Fits, widths: Floats) -> None:
    """Undo the subtraction of spots that were fitted from ``starts``."""
    step = _stepper(residual, starts, fits._replace(heights=-fits.heights), Model(widths))
    step(np.arange(len(starts)), np.zeros(0))


def take_out(image: Volume, fits: Fits, widths: Floats) -> None:
    """Subtract spots that were fitted in another copy of the image."""
    put_back(image, fits.centres, fits._replace(heights=-fits.heights), widths)


def window_reach(widths: Floats) -> Ints:
    """Return how many voxels to either side of a spot its fit sees."""
    return np.asarray(np.ceil(_WINDOW * widths - 0.3), np.int64)


def _stepper(image: Volume, starts: Floats, fits: Fits, model: Model) -> Callable[[Ints, Floats], None]:
    """Return :func:`sweep` as a function of its spots and steps, which Ctrl-C can interrupt."""
    reach = window_reach(model.widths)
    room, at_once = workspace(reach), max(1, _VOXELS_A_CALL // (2 * max(reach.tolist()) + 1) ** 3)
    # Numba takes a plain tuple much faster than a named one.
    settings = np.maximum(model.widths, NARROWEST), float(model.focus), float(model.spread)

    def step(spots: Ints, steps: Floats) -> None:
        for part in slices(len(spots), at_once):
            checkpoint()
            sweep(image, spots[part], starts, reach, fits[:], settings, steps, room)

    return step
