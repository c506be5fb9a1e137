"""Where two aligned images bear a displacement out, and how noisy their evidence really is."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools
from kinlink.matching.pixels.linearise import BoxSums
from kinlink.matching.pixels.filters import Singles, as_singles, blurred, box_sums, enlarged

_WINDOWS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0)  # in pairs of boxes
_EVEN = 0.15  # the usual relative difference between neighbouring windows, once they hold enough beads
_WELL_ALIGNED = 0.75  # the quantile of the windows that shows what the noise allows
_LEAST_SHARE = 0.35  # of the correlation in those
_LEAST_IN_VIEW = 0.2
_TEXTURED = 0.25  # of the usual contrast
_TINY = np.float32(1e-12)


class Support(NamedTuple):
    supported: Bools
    """For each box."""
    agreement: float
    """The correlation of the images."""
    mismatched: float
    """The share of the boxes in which both images show something, but not the same."""


def find_support(channels: Sequence[BoxSums], box: tuple[int, ...]) -> Support:
    """A box is supported if the images correlate around it, in a window that suits the density of beads."""
    sums, in_view = sum(each.products for each in channels), as_singles(channels[0].cover / prod(box))
    ones, twos = (1,) * len(box), (2,) * len(box)
    coarse = box_sums(np.asarray(sums), twos)
    shared, first, second = enlarged(blurred(coarse, _window(coarse[0]), ones), twos, in_view.shape)
    contrast = np.sqrt(first * second)
    correlations = shared / (contrast + _TINY)
    seen = blurred(in_view, 0.5, ones) > _LEAST_IN_VIEW
    if not seen.any():
        return Support(seen, 0.0, 1.0)
    agree = correlations > _LEAST_SHARE * max(float(np.quantile(correlations[seen], _WELL_ALIGNED)), 0)
    mismatched = seen & ~agree & (contrast > _TEXTURED * np.median(contrast[seen]))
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
