"""Beads that are in one image only, as when they have bleached or left the focus."""

from math import prod

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.quantiles import weighted_quantile
from kinlink.matching.pixels.filters import Singles, blurred, box_sums, enlarged

_FEW, _MANY = 0.012, 0.08  # shares of the contrast; about 7% and 35% of the beads
_BEAD, _BOXES_A_WINDOW = 0.5, 1.56  # the width of a Gaussian in boxes, and how many it averages on an axis
_REGION = {2: 16, 3: 8}  # boxes along each axis
_STRICTNESS = 4  # the power of the squared correlation
_NOISE_BLUR, _MISFIT_BLUR, _SKIRT = 0.7, 1.0, 1.5  # pixels
_SHARPENING = 0.8
_QUIET, _STRAY = 0.3, 5.0  # a quantile of the misfits, and how many times that leaves a pixel a quarter
_TINY = np.float32(1e-12)


def caution_for(products: Singles, box: tuple[int, ...]) -> float:
    """Return from 0 to 1 how common strays are, given the ``products`` of two aligned images in each box.

    Strays are everywhere, and a peak that the fit has missed is not. So the usual region is asked.
    """
    ndim = len(box)
    region, near = (_REGION[ndim],) * ndim, blurred(products[1:], _BEAD, (1,) * ndim)
    shared, *own = totals = box_sums(products, region)
    near /= enlarged(totals[1:], region, near.shape[1:]) + _TINY  # which undoes bleaching
    both = near.sum(axis=0)
    lone, whole = box_sums(np.stack((np.square(near[0] - near[1]) / (both + _TINY), both)), region)
    by_chance = (1 - shared**2 / (own[0] * own[1] + _TINY)) / (prod(box) * _BOXES_A_WINDOW**ndim)
    shares = lone / (whole + _TINY) - by_chance
    share = weighted_quantile(shares.ravel(), 0.5, np.minimum(*own).ravel() + _TINY)
    return min(share / _MANY, 1.0) if share > _FEW else 0.0


def likeness(products: Singles) -> Singles:
    """Return about 1 for a box whose beads are in both images, and 0 for a stray."""
    shared, first, second = blurred(products, _BEAD, (1,) * (products.ndim - 1))
    return np.asarray((np.maximum(shared, 0) ** 2 / (first * second + _TINY)) ** _STRICTNESS)


def set_apart(total: Singles, difference: Singles) -> tuple[Singles, Singles]:
    """Take strays out of the sum of two images, and narrow all beads, so that strays overlap fewer others."""
    ones = (1,) * total.ndim
    shared = total - np.abs(blurred(difference, _NOISE_BLUR, ones))
    shared, difference = (each - _SHARPENING * blurred(each, _SKIRT, ones) for each in (shared, difference))
    return shared, difference


def trust(squares: Singles, caution: float, sample: Ints) -> Singles:
    """Return weights that leave out the pixels of a stray, but not those of the true bead beside it."""
    misfits = blurred(squares, _MISFIT_BLUR, (1,) * squares.ndim)
    misfits *= np.float32(caution / _STRAY / (np.quantile(misfits.take(sample), _QUIET) + _TINY))
    return np.reciprocal(np.square(1 + misfits))
