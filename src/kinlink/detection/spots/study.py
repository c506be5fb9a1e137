"""What fitting the spots of a few samples shows: their width and height, and the noise that is left."""

from collections.abc import Sequence
from functools import reduce
from statistics import median
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import Forest
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.false_spots import LEAST_SIGNIFICANCE, quality_for, significance_of
from kinlink.detection.spots.filters import Volume, medians, values_at
from kinlink.detection.spots.fitting import Fits, Model, fit_spots, window_reach
from kinlink.detection.spots.noise import Noise, noise_at, photon_gain
from kinlink.detection.spots.peaks import find_peaks, vertices
from kinlink.detection.spots.scale_estimate import DISTINCT, Sample, spread_of, usual_peak
from kinlink.detection.spots.shapes import SYMMETRIC, asymmetries, on_edge

_LEAST_NOISE = 0.008  # of the usual spot's filtered height
_ROUNDING = 1e-6  # of the largest value
_FITTED = 4.0  # times the noise: peaks that are taken out before the noise is measured
_STACKED = 4.2  # the significance of the peaks whose mean gives the widths
_MOST_STACKED = 300
_RINGS_GRAIN, _RINGS_MISFIT = 3.0, 0.18  # from here on, the spots may have rings
_RINGS_QUALITY = 12.0  # of the usual one, so that what its rings add up to stays below the threshold
_OWN_NOISE = 3.0  # widths, within which a spot's own light adds noise
_LOPSIDED = 1.15
_CHANCE_GRAIN = 1.04  # what white noise gives by chance


class Study(NamedTuple):
    band: BandPass
    noise: Noise
    widths: Floats
    """As fitted, or else the filter's."""
    quality: Floats
    """Of the distinct peaks, falling."""
    focus: float
    height: float
    """Of the usual spot."""
    photons: float
    """The square of its signal over its noise, that of its own light included. For a perfect camera in the
    dark, that is about its count of photons."""
    misfit: float
    """What its fit leaves beyond the noise, as a share of its height. With no spots, it is 1."""
    skewness: float
    """Of the filtered noise, where it is usual."""
    filtered: float
    """The usual spread of that noise."""

    def least_quality(self, significance: float) -> float:
        """Return the quality of that significance. The floor under the noise has no skew."""
        share = self.filtered / max(self.filtered, self.noise.least)
        return max(significance, share * float(quality_for(significance, self.skewness)))


class _Part(NamedTuple):
    """The study of one sample."""

    grain: float
    usual: float
    quality: Floats
    fits: Fits
    gain: float


def study(samples: Sequence[Sample], band: BandPass) -> Study:
    """Fit what stands out, and measure the noise in what is left. One odd sample sways nothing."""
    parts = [_study_one(sample, band) for sample in samples]
    grain, skew = median(part.grain for part in parts), median(sample.skew for sample in samples)
    spread = grain * median(float(medians(sample.blocks.ravel())) for sample in samples)
    usual_noise = (
        skew / max(spread, 1e-30) * band.skew_gain,
        spread * band.noise_gain(samples[0].image.shape)[0],
    )
    registered = samples[0].registered
    rounding = _ROUNDING * max(
        max(float(each.image.max()), -float(each.image.min()), 1e-30) for each in samples
    )
    if not (parts := [part for part in parts if part.usual > 0]):
        return Study(
            band,
            Noise(grain, skew, skew, rounding, registered),
            band.widths,
            np.empty(0),
            1.0,
            0.0,
            0.0,
            1.0,
            *usual_noise,
        )
    fits = reduce(Fits.join, (part.fits for part in parts))
    gain = float(np.average([part.gain for part in parts], weights=[len(p.fits.heights) for p in parts]))
    # The dimmest sample sets the floor, since movies bleach.
    least = max(_LEAST_NOISE * min(part.usual for part in parts), rounding)
    height = float(medians(fits.heights))
    volume = float(np.prod(np.sqrt(np.pi) * medians(fits.widths)[band.widths > 0]))
    rim_over_middle = max(spread**2, 1e-30) / max(spread**2 + 0.75 * gain * height, 1e-30)
    return Study(
        band,
        Noise(grain, skew, gain, least, registered),
        np.where(band.widths > 0, medians(fits.widths), 0),
        -np.sort(-np.concatenate([part.quality for part in parts])),
        float(np.clip(rim_over_middle**0.25, 0.4, 1)),
        height,
        height**2 * volume / max(spread**2 + max(gain, skew) * height * 2 / 3, 1e-30),
        float(np.sqrt(max(float(medians(fits.misfits)) ** 2 - (spread / grain) ** 2, 0)) / height),
        *usual_noise,
    )


def peaks_and_hollows(samples: Sequence[Sample], found: Study) -> tuple[Floats, Floats]:
    """Return the significance of each maximum and minimum that might count, the spots' own troughs apart."""
    band, peaks, hollows = found.band, [], []
    for sample in samples:
        response, blocks = band.apply(sample.image), sample.blocks * found.noise.grain
        floors = LEAST_SIGNIFICANCE * np.maximum(blocks * band.noise_gain(response.shape), found.noise.least)
        voxels, heights = find_peaks(response, floors, band)
        peaks.append(_significances(blocks, response.shape, voxels, heights, band, found.noise.skew))
        clear = peaks[-1] > _FITTED
        rest = band.apply(_fitted(sample.image, response, voxels[clear], heights[clear], band)[1])
        troughs, depths = find_peaks(-rest, floors, band)
        scale = np.maximum(band.widths, 1)
        apart = Forest.of(voxels[clear] / scale).nearest(troughs / scale, 1)[1][:, 0] > _OWN_NOISE**2
        hollows.append(_significances(blocks, rest.shape, troughs[apart], depths[apart], band, 0))
    return np.concatenate(peaks), np.concatenate(hollows)


def stacked_widths(samples: Sequence[Sample], found: Study) -> Floats:
    """Return the widths of the mean of all spots, which shows them where each by itself is too faint."""
    band = found.band
    reach = window_reach(1.3 * band.widths)
    offsets = np.moveaxis(np.indices((2 * reach + 1).tolist()), 0, -1) - reach
    patches = []
    for sample in samples:
        response, blocks = band.apply(sample.image), sample.blocks * found.noise.grain
        floors = found.least_quality(_STACKED) * blocks * band.noise_gain(response.shape)
        voxels = find_peaks(response, floors, band)[0][:_MOST_STACKED]
        patches.append(values_at(sample.image, voxels[:, None, None, None] + offsets))
    if sum(map(len, patches)) < 3:
        return band.widths
    mean = np.ascontiguousarray(np.concatenate(patches).mean(axis=0))
    height = np.array([max(np.ptp(mean), 1e-30)], float)
    widths = fit_spots(mean, reach[None].astype(float), height, Model(band.widths, 0.5, 1.0)).widths[0]
    return np.where(band.widths > 0, widths, 0)


def _significances(
    blocks: Floats, shape: tuple[int, ...], voxels: Ints, peaks: Floats, band: BandPass, skew: float
) -> Floats:
    spreads, gains = np.maximum(noise_at(blocks, voxels, shape), 1e-30), band.noise_gain(shape, voxels)
    skewness = skew / spreads * band.skew_gain * gains / band.noise_gain(shape)
    return significance_of(peaks / (spreads * gains), skewness)


def _fitted(
    image: Volume, response: Volume, voxels: Ints, peaks: Floats, band: BandPass
) -> tuple[Fits, Volume]:
    residual = image.copy()
    return fit_spots(
        residual, vertices(response, voxels), peaks / band.spot_gain, Model(band.widths)
    ), residual


def _is_crowded(response: Volume) -> bool:
    """Tell spots, whose peaks are higher than their troughs are deep, from grainy noise."""
    sample = np.sort(response.ravel()[:: response.size // 8000 | 1])
    low, high = sample[len(sample) // 50], sample[-1 - len(sample) // 50]
    return bool(high > -_LOPSIDED * low)


def _have_rings(sample: Sample, fits: Fits, widths: Floats) -> bool:
    """Tell spots that are round but far from Gaussian. What their fits leave is no noise."""
    if medians(fits.misfits / fits.heights) < _RINGS_MISFIT:
        return False
    return bool(
        np.median(asymmetries(sample.image, fits, widths, medians(sample.blocks.ravel()).reshape(1)))
        < SYMMETRIC
    )


def _study_one(sample: Sample, band: BandPass) -> _Part:
    shape, response = sample.image.shape, band.apply(sample.image)
    white, spread = sample.blocks * band.noise_gain(shape), spread_of(response)
    floors = np.maximum(_FITTED * sample.long_tails * white, min(2.5 * spread, 0.3 * float(response.max())))
    voxels, peaks = find_peaks(response, floors, band)
    fits, residual = _fitted(sample.image, response, voxels, peaks, band)
    typical = float(medians(white.ravel()))
    if spread > _CHANCE_GRAIN * typical and _is_crowded(response):
        spread = spread_of(band.apply(residual))
    grain = (
        spread / typical if spread > _CHANCE_GRAIN * sample.long_tails * typical > 0 else sample.long_tails
    )
    if grain > _RINGS_GRAIN and len(peaks):
        usual = usual_peak(peaks)
        if _have_rings(sample, fits.take(peaks >= usual), band.widths):
            grain = min(grain, max(_RINGS_GRAIN, usual / typical / _RINGS_QUALITY))
    blocks = grain * sample.blocks
    distinct = _significances(blocks, shape, voxels, peaks, band, sample.skew) > DISTINCT
    distinct &= ~on_edge(residual, fits, band.widths, noise_at(blocks, voxels, shape))
    if not distinct.any():
        return _Part(grain, 0.0, np.empty(0), fits, 0.0)
    usual = usual_peak(peaks[distinct])
    floors = noise_at(blocks, voxels, shape) * band.noise_gain(shape, voxels)
    quality = (peaks / np.maximum(floors, _LEAST_NOISE * usual))[distinct]
    clear = distinct & (peaks >= usual / 2)
    spreads = sample.long_tails * noise_at(sample.blocks, voxels[clear], shape)
    return _Part(grain, usual, quality, fits.take(clear), photon_gain(residual, fits.take(clear), spreads))
