"""Warps one image back onto the other, and sums over each box what its pixels say of the displacement.

This is one Gauss-Newton step of Lucas and Kanade (1981), with each pixel weighted by its photon noise.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.matching.pixels import strays
from kinlink.matching.pixels.denoise import shared_picture
from kinlink.matching.pixels.filters import (
    Singles,
    blurred,
    box_products,
    box_sums,
    enlarged,
    slope,
    spline_coefficients,
)
from kinlink.matching.pixels.warp import warp

_BACKGROUND, _BLEACHING = 2.0, 3.0  # the widths of Gaussian windows, in boxes
_BEAD = 0.6
_FAINT = 0.01  # of the usual window: the squared brightness below which there is no bead to dim
_USUAL_GAIN = 0.3  # the weight of the whole tile in a window's brightness, which steadies empty windows
_DARK, _BRIGHT = 0.3, 0.9  # quantiles of the pixels, between which the growth of the noise is measured
_MOST_GROWTH = 10.0  # a background that was clipped to zero has no noise to compare with
_MOST_STRAIN = 0.5
_SAMPLE = 6000
_TINY = np.float32(1e-12)


class BoxSums(NamedTuple):
    """Sums over the pixels of each box that are in both images. The last axes run over the boxes."""

    information: Singles
    """(d, d): the products of the slopes."""
    pull: Singles
    """(d,): the slopes times the residual."""
    squares: Singles
    """The squared residuals."""
    cover: Singles
    """The number of pixels."""
    noise_slopes: Singles
    """The squared slopes that noise of a variance of 1 would leave."""
    products: Singles
    """(3,): of the first image with the second, and of each with itself."""

    @classmethod
    def zeros(cls, boxes: tuple[int, ...]) -> Self:
        leading = (len(boxes),) * 2, (len(boxes),), (), (), (), (3,)
        return cls(*(np.zeros((*each, *boxes), np.float32) for each in leading))


@dataclass(frozen=True, eq=False)
class ImagePair:
    """One channel of both frames, at one resolution and without their backgrounds."""

    before: Singles
    background: Singles
    after: Singles
    """As the coefficients of a spline."""
    usable: Singles | None
    box: tuple[int, ...]

    @classmethod
    def of(cls, before: Singles, after: Singles, usable: Singles | None, box: tuple[int, ...]) -> Self:
        first, second = (
            enlarged(blurred(each, _BACKGROUND, box), box, each.shape) for each in (before, after)
        )
        return cls(
            before - first, first, spline_coefficients(np.subtract(after, second, out=second)), usable, box
        )

    def linearise(
        self, tile: tuple[slice, ...], steps: Singles, gradients: Singles, affine: Floats, caution: float
    ) -> BoxSums:
        """A pixel of ``tile`` goes to ``affine`` of itself plus its step. ``gradients`` are by box."""
        box, origin = self.box, np.eye(len(affine))
        origin[:-1, -1] = [each.start for each in tile]
        second, inside = warp(self.after, steps, affine @ origin)
        if self.usable is not None:
            inside *= self.usable[tile]
            second *= inside
        sample = np.arange(0, inside.size, inside.size // _SAMPLE | 1)
        if not len(sample := sample[inside.take(sample) > 0]):
            return BoxSums.zeros(gradients.shape[2:])
        first = self.before[tile] * inside
        products = box_products(np.stack((first, second)), inside, box)[(0, 0, 1), (1, 0, 1)]
        own = products[1:] * strays.likeness(products) if caution else products[1:]
        earlier, later = (
            each + (_USUAL_GAIN * each.mean() + _TINY) for each in blurred(own, _BLEACHING, (1,) * len(box))
        )
        second *= enlarged(np.sqrt(earlier / later), box, first.shape)

        total, residual = first + second, first - second
        if caution:
            total, residual = strays.set_apart(total, residual)
        picture, noise_slope = shared_picture(total, residual)
        slopes = [slope(picture, axis) for axis in range(-len(box), 0)]
        self._discount_strain(residual, picture, slopes, gradients, sample)
        weights = _photon_weights(residual, picture + self.background[tile], sample)
        weights *= inside
        if caution:
            weights *= strays.trust(weights * np.square(residual), caution, sample)
        moments, cover = (
            box_products(np.stack((*slopes, picture, residual)), weights, box),
            box_sums(inside, box),
        )
        # A bead that has dimmed, or is in one image only, is not squeezed to fit: its brightness is free.
        power, change = blurred(moments[-2, -2:], _BEAD, (1,) * len(box))
        pull = moments[-1, :-2] - change / (power + _FAINT * power.mean() + _TINY) * moments[-2, :-2]
        return BoxSums(moments[:-2, :-2], pull, moments[-1, -1], cover, noise_slope * cover, products)

    def _discount_strain(
        self, residual: Singles, picture: Singles, slopes: list[Singles], gradients: Singles, sample: Ints
    ) -> None:
        """A warp stretches the beads, but the gel only parts them. Take that out of the ``residual``.

        To first order it has one term in the change of volume and one in the picture's curvature.
        """
        ndim, gradients = picture.ndim, gradients.clip(-_MOST_STRAIN, _MOST_STRAIN)
        swelling, bending = enlarged(np.trace(gradients), self.box, picture.shape), np.zeros_like(picture)
        swelling *= picture
        for i, j in combinations_with_replacement(range(ndim), 2):
            term = enlarged(gradients[i, j] + (i != j) * gradients[j, i], self.box, picture.shape)
            term *= slope(slopes[j], i - ndim)
            bending += term
        terms, left = np.stack((swelling.take(sample), bending.take(sample))), residual.take(sample)
        weighted = terms / (np.square(terms).sum(axis=0) + np.square(left).mean() + _TINY)
        shares = np.linalg.solve(weighted @ terms.T + np.eye(2), weighted @ left)
        for term, share in zip((swelling, bending), shares, strict=True):
            term *= np.float32(share)
            residual -= term


def _photon_weights(residual: Singles, brightness: Singles, sample: Ints) -> Singles:
    """Return the variance of a dark pixel over that of each pixel, which grows with its ``brightness``."""
    levels, squares = brightness.take(sample), np.square(residual.take(sample))
    low, high = np.sort(levels)[[int(_DARK * len(levels)), int(_BRIGHT * len(levels))]]
    dark, bright = levels <= low, levels >= high
    base, rise = levels[dark].mean(), levels[bright].mean() - levels[dark].mean()
    growth = np.clip(squares[bright].mean() / (squares[dark].mean() + _TINY), 1, _MOST_GROWTH) - 1
    brightness -= base
    brightness *= growth / (rise + _TINY)
    brightness += 1
    return np.reciprocal(np.maximum(brightness, 1, out=brightness), out=brightness)
