"""Where two aligned images bear a displacement out, and how noisy their evidence really is."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools
from kinlink.matching.pixels.filters import Singles, as_singles, blurred, box_sums, enlarged
from kinlink.matching.pixels.linearise import BoxSums

_WINDOWS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0)  # in pairs of boxes
_EVEN = 0.15  # the usual relative difference between neighbouring windows, once they hold enough beads
_WELL_ALIGNED = 0.75  # the quantile of the windows that shows what the noise allows
_LEAST_SHARE = 0.35  # of the correlation in those
_BRIGHT_BEAD, _BRIGHTEST = 0.99, 2.0  # a quantile of the contrast, and how many times that can count
_WIDE = 5.0  # boxes
_UNRELATED = 0.8  # of the same correlation
_LARGE = 2.0  # times the squared residual in those windows
_LEAST_IN_VIEW = 0.2
_TINY = np.float32(1e-12)


class Support(NamedTuple):
    supported: Bools
    """For each box."""
    agreement: float
    """The correlation of the images."""
    mismatched: float
    """The share of the boxes in which the images differ by more than their noise, and do not correlate."""


def find_support(channels: Sequence[BoxSums], box: tuple[int, ...]) -> Support:
    """A box is supported if the images correlate around it, in a window that suits the density of beads."""
    sums, in_view = sum(each.products for each in channels), as_singles(channels[0].cover / prod(box))
    ones, twos = (1,) * len(box), (2,) * len(box)
    coarse = box_sums(np.asarray(sums), twos)
    # Debris must not outshine the beads around it.
    most = _BRIGHTEST * np.quantile(coarse[1:].min(axis=0), _BRIGHT_BEAD) + _TINY
    coarse *= most / np.maximum(coarse[1:].max(axis=0), most)
    shared, first, second = enlarged(blurred(coarse, _window(coarse[0]), ones), twos, in_view.shape)
    correlations = shared / (np.sqrt(first * second) + _TINY)
    seen = blurred(in_view, 0.5, ones) > _LEAST_IN_VIEW
    if not seen.any():
        return Support(seen, 0.0, 1.0)
    typical = max(float(np.quantile(correlations[seen], _WELL_ALIGNED)), 0)
    residuals = (first + second) / 2 - shared
    differ = residuals > _LARGE * np.quantile(residuals[seen], 1 - _WELL_ALIGNED)
    # A free field makes even unrelated beads correlate, but not as well, and not over a wide area.
    cover, around = blurred(as_singles([seen, correlations * seen]), _WIDE, ones)
    unrelated = differ & (np.maximum(around / (cover + _TINY), correlations) < _UNRELATED * typical)
    agree = (correlations > _LEAST_SHARE * typical) & ~unrelated
    mismatched = seen & differ & ~agree
    totals = coarse.reshape(3, -1).sum(axis=1, dtype=float)
    agreement = totals[0] / (np.sqrt(totals[1] * totals[2]) + _TINY)
    return Support(seen & agree, float(agreement), float(mismatched.mean()))


def _window(shared: Singles) -> float:
    """Return the narrowest window in which what the images share no longer hangs on single beads."""
    ones = (1,) * shared.ndim
    for width in _WINDOWS:
        near = blurred(shared, width, ones)
        around = blurred(near, 2 * width, ones)
        filled = around >= np.median(around)
        if np.median(np.abs(near - around)[filled] / (np.abs(around[filled]) + _TINY)) < _EVEN:
            break
    return width
