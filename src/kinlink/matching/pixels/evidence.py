"""What the pixels say of the displacement in each box, once one image is warped back onto the other.

This is one Gauss-Newton step of Lucas and Kanade (1981), with each pixel weighted by its own noise.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.matching.pixels.denoise import shared_picture
from kinlink.matching.pixels.filters import (
    Singles,
    as_singles,
    blurred,
    box_sums,
    enlarged,
    slope,
    spline_coefficients,
)
from kinlink.matching.pixels.warp import warp

_BACKGROUND = 2.0  # this and the next two are the widths of Gaussian windows, in boxes
_BLEACHING = 3.0
_NOISE = 1.5
_USUAL_GAIN = 0.3  # the weight of the whole image in a window's brightness, which steadies empty windows
_LEAST_NOISE = 0.15  # of the usual variance
_FINEST = 0.01  # pixels: a shift that interpolation cannot tell
_EMPTY = 1.4  # a window is empty if its squared slopes are less than so many times those of noise
_DARK, _BRIGHT = 0.3, 0.9  # quantiles of the pixels, between which the growth of the noise is measured
_MOST_GROWTH = 10.0  # a background that was clipped to zero has no noise to compare with
_MOST_STRAIN = 0.5
_SAMPLE = 30_000
_TINY = np.float32(1e-12)


class Evidence(NamedTuple):
    """The normal equations of each box, for a change of its displacement."""

    information: Singles
    """(d, d, *boxes)"""
    pull: Singles
    """(d, *boxes)"""

    def in_units(self, sizes: Floats) -> "Evidence":
        """Convert from pixels to a unit in which they have ``sizes``."""
        scale = as_singles(1 / sizes).reshape(-1, *(1,) * len(sizes))
        return Evidence(self.information * (scale * scale[:, None]), self.pull * scale)


class Aligned(NamedTuple):
    """Two images without their backgrounds, equally bright, and zero where they do not overlap."""

    first: Singles
    second: Singles
    inside: Singles


@dataclass(frozen=True, eq=False)
class ImagePair:
    """One channel of both frames, at one resolution."""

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
        return cls(before - first, first, spline_coefficients(after - second), usable, box)

    def align(self, steps: Singles, affine: Floats) -> Aligned:
        second, inside = warp(self.after, steps, affine)
        if self.usable is not None:
            inside *= self.usable
            second *= self.usable
        first = self.before * inside
        powers = (
            blurred(box_sums(each * each, self.box), _BLEACHING, (1,) * first.ndim)
            for each in (first, second)
        )
        earlier, later = (each + (_USUAL_GAIN * each.mean() + _TINY) for each in powers)
        second *= enlarged(np.sqrt(earlier / later), self.box, first.shape)
        return Aligned(first, second, inside)

    def evidence(self, aligned: Aligned, gradients: Singles) -> Evidence:
        """``gradients`` is (d, d, *boxes): that of the displacement by which the images were ``aligned``."""
        first, second, inside = aligned
        residual = first - second
        picture, noise_slope = shared_picture(first + second, residual)
        slopes = [slope(picture, axis) for axis in range(-first.ndim, 0)]
        information = np.zeros_like(gradients)
        pull = np.zeros_like(gradients[0])
        sample = np.arange(0, inside.size, inside.size // _SAMPLE | 1)
        if not len(sample := sample[inside.take(sample) > 0]):
            return Evidence(information, pull)
        self._discount_strain(residual, picture, slopes, gradients, sample)
        weights = _photon_weights(residual, picture + self.background, sample)
        weights *= inside
        weights *= self._local_weights(residual, slopes, weights, inside, noise_slope)
        for i, each in enumerate(slopes):
            weighted = each * weights
            pull[i] = box_sums(weighted * residual, self.box)
            for j in range(i + 1):
                information[i, j] = information[j, i] = box_sums(weighted * slopes[j], self.box)
        return Evidence(information, pull)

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
        terms, left = np.array([swelling.take(sample), bending.take(sample)], float), residual.take(sample)
        weighted = terms / (np.square(terms).sum(axis=0) + np.square(left).mean() + _TINY)
        shares = np.linalg.solve(weighted @ terms.T + np.eye(2), weighted @ left)
        for term, share in zip((swelling, bending), shares, strict=True):
            term *= np.float32(share)
            residual -= term

    def _local_weights(
        self, residual: Singles, slopes: list[Singles], weights: Singles, inside: Singles, noise_slope: float
    ) -> Singles:
        """Trust a window less if the images disagree in it, and not at all if its slopes are noise."""
        steepness = np.square(slopes[0])
        for each in slopes[1:]:
            steepness += np.square(each)
        cover, noise, signal = (
            blurred(box_sums(each, self.box), _NOISE, (1,) * residual.ndim)
            for each in (inside, residual * residual * weights, steepness * weights)
        )
        seen = cover > 0
        noise, signal = noise / (cover + _TINY), signal / (cover + _TINY)
        noise = (noise + _LEAST_NOISE * np.median(noise[seen])) / (1 + _LEAST_NOISE)
        noise += _FINEST**2 * signal.mean() + _TINY
        filled = np.maximum(1 - _EMPTY * noise_slope * noise / (signal + _TINY), 0)
        # Wiener's filter has already allowed for the noise of the usual window.
        usual = np.average(filled, weights=signal / noise + _TINY)
        return enlarged(as_singles(np.minimum(filled / (usual + _TINY), 1) / noise), self.box, residual.shape)


def _photon_weights(residual: Singles, brightness: Singles, sample: Ints) -> Singles:
    """Return the variance of a dark pixel over that of each pixel, which grows with its ``brightness``."""
    levels, squares = brightness.take(sample), np.square(residual.take(sample))
    low, high = np.quantile(levels, (_DARK, _BRIGHT))
    dark, bright = levels <= low, levels >= high
    base, rise = levels[dark].mean(), levels[bright].mean() - levels[dark].mean()
    growth = np.clip(squares[bright].mean() / (squares[dark].mean() + _TINY), 1, _MOST_GROWTH) - 1
    brightness -= base
    brightness *= growth / (rise + _TINY)
    brightness += 1
    return np.reciprocal(np.maximum(brightness, 1, out=brightness), out=brightness)
