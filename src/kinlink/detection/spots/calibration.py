"""Learns from a sample of a movie what its spots look like: bright or dark, how wide, and how distinct."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.filters import Volume, noise_at
from kinlink.detection.spots.finder import SpotFinder
from kinlink.detection.spots.fitting import NARROWEST, Model, fit_spots
from kinlink.detection.spots.peaks import find_peaks, vertices
from kinlink.detection.spots.scale_estimate import DISTINCT, spread_of, telling_glance, usual_peak

_MOST_SPOTS = 200
_RAISED = 1.5
_LEAST_NOISE = 0.008  # of the usual spot's filtered height


class _Study(NamedTuple):
    """What fitting the spots of a sample shows."""

    widths: Floats
    grain: float
    usual_peak: float
    focus: float
    quality: Floats


def calibrate(
    frames: Iterable[NDArray[Any]], widths: Floats | None, dark: bool | None, threshold: float | None
) -> SpotFinder:
    """Return a finder for ``frames``, of which no more is read than needed. What is not ``None`` is kept."""
    signs = (1, -1) if dark is None else (-1,) if dark else (1,)
    glance, sample = telling_glance(frames, widths, signs)
    image, given = sample.image * np.float32(glance.sign), widths is not None
    widths = glance.widths
    if len(glance.voxels) == 0:
        study = _study_noise(image, sample.noise, widths)
    elif given:
        study = _study(image, sample.noise, widths)
    else:
        widths = _profile_widths(image, glance.voxels[:_MOST_SPOTS], widths)
        study = _study(image, sample.noise, widths)
        if np.abs(np.log((study.widths + 0.1) / (widths + 0.1))).max() > 0.2:
            study = _study(image, sample.noise, study.widths)
        widths = study.widths
    threshold = threshold or _threshold(
        sample.frame_size, widths, study.quality, sample.frame_size / image.size
    )
    rounding = 1e-6 * float(max(image.max(), -image.min(), 1e-30))
    least_noise = max(_LEAST_NOISE * study.usual_peak, rounding)
    return SpotFinder(
        tuple(widths.tolist()), glance.sign < 0, threshold, study.grain, least_noise, study.focus
    )


def _threshold(voxels: int, widths: Floats, quality: Floats, samples_a_frame: float) -> float:
    """Return the quality that normal noise passes once in ten frames, or once for a thousand spots.

    Real noise has longer tails, so the threshold rises by up to a half where the spots leave room.
    """
    chances = voxels / np.maximum(widths, 1).prod()
    spots = np.count_nonzero(quality > DISTINCT + 1) * samples_a_frame
    least = np.sqrt(2 * np.log(max(chances / max(0.2, 0.002 * spots), 1e4)))
    above = quality[quality > _RAISED * least]
    return float(np.clip(np.quantile(above, 0.2) / 2 if len(above) else 0, least, _RAISED * least))


def _profile_widths(image: Volume, voxels: Ints, guess: Floats) -> Floats:
    """Return the widths at half height of the median profile through ``voxels``, along each axis."""
    profiles = []
    for axis, n in enumerate(image.shape):
        offsets = np.arange(int(8 * guess[axis]) + 6)
        along = voxels[:, axis, None, None] + offsets * np.array([[-1], [1]])
        index = [voxels[:, each, None, None] for each in range(3)]
        index[axis] = along.clip(0, n - 1)
        drops = image[tuple(voxels.T)][:, None] - image[tuple(index)].mean(axis=1)
        profiles.append(np.maximum.accumulate(np.median(drops, axis=0)))
    height = np.mean([profiles[axis][int(4 * guess[axis]) + 1] for axis in (1, 2)])
    if height <= 0:
        return guess
    halves = np.array([np.interp(height / 2, profile, np.arange(len(profile))) for profile in profiles])
    return np.where(
        guess > 0, np.clip(halves / np.sqrt(2 * np.log(2)), NARROWEST, np.array(image.shape) / 2), 0
    )


def _study_noise(image: Volume, noise: Floats, widths: Floats) -> _Study:
    """Where nothing stands out, all that the filter passes is noise."""
    band = BandPass(widths)
    white = float(np.median(noise * band.noise_gain(image.shape)))
    return _Study(
        widths, max(1.0, spread_of(band.apply(image)) / white) if white else 1.0, 0.0, 1.0, np.empty(0)
    )


def _study(image: Volume, noise: Floats, widths: Floats) -> _Study:
    """Fit what stands out, and measure the noise in what is left."""
    band = BandPass(widths)
    response = band.apply(image)
    white = noise * band.noise_gain(image.shape)
    spread = spread_of(response)
    voxels, peaks = find_peaks(
        response, np.maximum(4 * white, min(2.5 * spread, 0.3 * response.max())), widths
    )
    residual = image.copy()
    fits = fit_spots(residual, vertices(response, voxels), peaks / band.spot_gain, Model(widths))
    typical = float(np.median(white))
    left = spread_of(band.apply(residual)) if spread > 1.1 * typical else 0
    grain = max(1.0, left / typical) if typical > 0 else 1.0
    floors = grain * noise_at(noise, voxels, image.shape) * band.noise_gain(image.shape, voxels)
    distinct = peaks > DISTINCT * floors
    if not distinct.any():
        return _Study(widths, grain, 0.0, 1.0, np.empty(0))
    usual = usual_peak(peaks[distinct])
    clear = distinct & (peaks >= usual / 2)
    quality = peaks[distinct] / np.maximum(floors[distinct], _LEAST_NOISE * usual)
    fitted = np.where(widths > 0, np.median(fits.widths[clear], axis=0), 0)
    return _Study(fitted, grain, usual, _focus(residual, voxels[clear], widths), quality)


def _focus(residual: Volume, voxels: Ints, widths: Floats) -> float:
    """Return the power of the weights that suits how much noisier the spots' middles are than their rims."""

    def variance(middles: Ints) -> float:
        line = middles[:, None] + np.array([[0, j, i] for j in (-1, 0, 1) for i in (-1, 0, 1)])
        values = residual.ravel()[np.ravel_multi_index(tuple(line.T), residual.shape, mode="clip")]
        return float(np.median(values.var(axis=0, dtype=float)))

    rim = np.rint(2.5 * widths * np.array([[[0, 1, 1]], [[0, -1, -1]]])).astype(np.int64)
    outer = variance((voxels + rim).reshape(-1, 3))
    return float(np.clip((outer / max(variance(voxels), 1e-30)) ** 0.25, 0.4, 1))
