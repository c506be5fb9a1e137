"""Finds the spots of one frame, once it is settled what they look like."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.detection.blanks import blank_of, filled
from kinlink.detection.spots.band_pass import SHARP, BandPass
from kinlink.detection.spots.false_spots import quality_for
from kinlink.detection.spots.filters import Volume, cleaned, values_at
from kinlink.detection.spots.fitting import Fits, Model, fit_spots, take_out
from kinlink.detection.spots.noise import Noise, least_pixel_noise, noise_at, pixel_noise
from kinlink.detection.spots.pairs import split_pairs
from kinlink.detection.spots.peaks import find_peaks, vertices
from kinlink.detection.spots.registration import restored
from kinlink.detection.spots.satellites import on_ring_or_tail, stands_alone
from kinlink.detection.spots.shapes import on_edge
from kinlink.detection.spots.uncertainty import centre_variances

type Found = dict[str, NDArray[Any]]
"""The points of a frame: (``z``,) ``y``, ``x`` and what was measured, as columns."""

_CLEAR_MISFIT = 1.35  # times the noise: more than the few pixels of a window give by chance
_SKEWED_MISFIT = 0.1  # times the skew, what long tails add to that
_SURELY_SMALL = 1.25  # times the usual width
_WHOLE = 1.4  # widens the window of a large spot, so that its removal leaves no step
_BESIDE_BLANK = 1.5  # widths, within which the mirrored data double the variance of the noise


class Spots(NamedTuple):
    fits: Fits
    quality: Floats
    variances: Floats
    """Of the centre, along z, y and x."""

    def take(self, which: NDArray[Any]) -> Spots:
        return Spots(self.fits.take(which), self.quality[which], self.variances[which])

    def join(self, others: Spots) -> Spots:
        rest = (np.concatenate(both) for both in zip(self[1:], others[1:], strict=True))
        return Spots(self.fits.join(others.fits), *rest)


@dataclass(frozen=True)
class SpotFinder:
    """What the spots of a movie look like. Calling it on a frame depends on nothing else."""

    widths: tuple[float, ...]
    """The standard deviation of a spot along z, y and x, in voxels. It is 0 along z in a plane."""
    dark: bool
    threshold: float
    """The least quality: the filtered height of a spot over the filtered noise around it."""
    significance: float = 0.0
    """The least significance, which asks for more quality where there is little light."""
    noise: Noise = Noise()  # noqa: RUF009 (a tuple)
    focus: float = 0.55
    """See :class:`Model`."""
    scales: tuple[float, float] = SHARP
    """See :class:`BandPass`."""
    larger: SpotFinder | None = None
    """The finder of a second, larger size."""

    def __call__(self, frame: NDArray[Any]) -> Found:
        blank = blank_of(frame)
        image = cleaned(filled(frame, blank), min(self.widths[1:]))
        if self.dark:
            np.negative(image, out=image)
        blocks = pixel_noise(image, least_pixel_noise(frame))
        if self.noise.registered:
            blocks = restored(blocks, image)
        blank = None if blank is None else blank.reshape(image.shape)
        if self.larger is None:
            return _columns(self.measure(image, blocks, blank), frame.shape)
        large = self.larger.measure(self.without_small(image, blocks), blocks, blank)
        both = np.array([self.widths, self.larger.widths])
        large = large.take(_breadths(large.fits.widths) > np.sqrt(_breadths(both).prod()))
        take_out(image, large.fits, _WHOLE * both[1])
        return _columns(self.measure(image, blocks, blank).join(large), frame.shape)

    def without_small(self, image: Volume, blocks: Floats) -> Volume:
        """Return a copy of the image without the spots of this size. The tops of larger ones fit wider."""
        fits, rest, widths = self.measure(image.copy(), blocks).fits, image.copy(), np.array(self.widths)
        take_out(rest, fits.take(_breadths(fits.widths) < _SURELY_SMALL * _breadths(widths)), widths)
        return rest

    def measure(self, image: Volume, blocks: Floats, blank: Bools | None = None) -> Spots:
        """Return the bright spots of a cleaned image, whose noise is ``blocks``, and use the image up."""
        band, noise = BandPass(np.array(self.widths), self.scales), self.noise
        blocks, central = blocks * noise.grain, band.noise_gain(image.shape)
        response = band.apply(image)
        floors = self.threshold * np.maximum(blocks * central, noise.least)
        voxels, peaks = find_peaks(response, floors, band, float(self.threshold))
        spreads, gains = noise_at(blocks, voxels, image.shape), band.noise_gain(image.shape, voxels)
        if blank is not None:
            gains = gains * _blank_factors(blank, voxels, band.widths)
        skewness = noise.skew / np.maximum(spreads, 1e-30) * band.skew_gain * np.minimum(gains / central, 2)
        filtered, starts = np.maximum(spreads * gains, noise.least), vertices(response, voxels)
        floors = np.maximum(
            self.threshold * filtered, quality_for(self.significance, skewness) * spreads * gains
        )
        kept = (peaks >= floors) & ~on_ring_or_tail(response, band, starts, peaks, floors)
        voxels, starts, peaks = voxels[kept], starts[kept], peaks[kept]
        spreads, gains = spreads[kept], gains[kept]

        heights, model = peaks / band.spot_gain, Model(band.widths, self.focus)
        fits = fit_spots(image, starts, heights, model)
        misfits = _local_noise(fits, model, spreads, noise)
        quality = peaks / np.maximum(misfits * gains, noise.least)
        spreads = np.minimum(misfits, _CLEAR_MISFIT * spreads)  # a misfit of shape alone moves no centre
        kept = (quality >= self.threshold) & _fitted_well(fits, voxels, heights, image.shape)
        kept &= ~on_edge(image, fits, band.widths, spreads)
        kept[kept] = stands_alone(fits.centres[kept] / np.maximum(band.widths, 1), peaks[kept])
        fits, quality, spreads = fits.take(kept), quality[kept], spreads[kept]

        if split := split_pairs(image, starts[kept], fits, quality, model):
            pairs, halves = split
            shared = (quality[pairs] / fits.heights[pairs]).repeat(2) * halves.heights
            single, counts = np.delete(np.arange(len(quality)), pairs), shared >= self.threshold
            fits = fits.take(single).join(halves.take(counts))
            quality = np.concatenate((quality[single], shared[counts]))
            spreads = np.concatenate((spreads[single], spreads[pairs].repeat(2)[counts]))
        return Spots(fits, quality, centre_variances(fits, model, spreads, noise.gain))


def _breadths(widths: Floats) -> Floats:
    return np.asarray(np.sqrt(widths[..., 1] * widths[..., 2]))


def _columns(spots: Spots, shape: tuple[int, ...]) -> Found:
    ndim, fits = len(shape), spots.fits
    centres = np.minimum(np.maximum(fits.centres[:, -ndim:], -0.5), np.subtract(shape, 0.5))
    volumes = fits.widths[:, -ndim:].prod(axis=1)
    found = dict(zip("zyx"[-ndim:], centres.T, strict=True)) | {
        "brightness": fits.heights * volumes * (2 * np.pi) ** (ndim / 2),
        "size": volumes ** (1 / ndim),
        "quality": spots.quality,
        "uncertainty": np.sqrt((spots.variances[:, 1] + spots.variances[:, 2]) / 2),
    }
    if ndim == 3:
        found["uncertainty_z"] = np.sqrt(spots.variances[:, 0])
    order = np.lexsort(centres.T[::-1])
    return {name: values[order] for name, values in found.items()}


def _blank_factors(blank: Bools, voxels: Ints, widths: Floats) -> Floats:
    """Return how much more noise each peak has for lying beside the blank. Inside it, none can count."""
    steps = np.diag(np.ceil(_BESIDE_BLANK * widths).astype(np.int64))
    beside = values_at(blank, voxels[:, None] + np.vstack((steps, -steps))).any(axis=1)
    return np.asarray(np.where(values_at(blank, voxels), 1e30, np.where(beside, np.sqrt(2), 1)))


def _local_noise(fits: Fits, model: Model, spreads: Floats, noise: Noise) -> Floats:
    """Return the noise about each spot: its block's, or its misfit where that is clearly more."""
    own = noise.gain * fits.heights * 0.36 ** np.count_nonzero(model.widths)  # the mean over its window
    expected = np.sqrt(spreads**2 + own)
    clear = fits.misfits > _CLEAR_MISFIT * expected + _SKEWED_MISFIT * np.minimum(noise.skew, 4 * expected)
    return np.asarray(np.where(clear, 0.9 * np.sqrt(np.maximum(fits.misfits**2 - own, 0)), spreads))


def _fitted_well(fits: Fits, voxels: Ints, heights: Floats, shape: tuple[int, ...]) -> Bools:
    """A slope or an edge also makes a peak, but its fit fades, wanders off or leaves the image."""
    inside = (fits.centres > -1) & (fits.centres < shape)
    near = abs(fits.centres - voxels) < 2 * fits.widths + 0.5
    return np.asarray((fits.heights > 0.25 * heights) & (inside & near).all(axis=1))
