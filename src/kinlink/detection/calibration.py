"""Learns from a sample of a movie what its spots look like: bright or dark, how wide, and how distinct."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.band_pass import BandPass
from kinlink.detection.filters import Volume, cleaned, noise_at, pixel_noise
from kinlink.detection.fitting import NARROWEST, Model, fit_spots
from kinlink.detection.peaks import find_peaks, vertices
from kinlink.detection.spots import SpotFinder

_FIRST_SAMPLE = {2: (256, 256), 3: (28, 72, 72)}
_ENOUGH_SPOTS = 8
_MOST_SPOTS = 200
_FINEST = 1.2  # voxels: the width at which the search for a size starts, and doubles from
_OCTAVES = 5
_DISTINCT = 5.0  # times the noise: a peak that may speak for the spots
_LEAST_NOISE = 0.01  # of the usual spot's filtered height


class _Glance(NamedTuple):
    """The distinct peaks of an image at one scale."""

    strength: float
    sign: int
    widths: Floats
    voxels: Ints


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
    glance, image, frame_size = _telling_sample(frames, widths, signs)
    image = image * np.float32(glance.sign)
    if widths is None:
        widths = glance.widths
        if len(glance.voxels):
            widths = _profile_widths(image, glance.voxels[:_MOST_SPOTS], widths)
        study = _study(image, widths)
        if np.abs(np.log((study.widths + 0.1) / (widths + 0.1))).max() > 0.2:
            study = _study(image, study.widths)
        widths = study.widths
    else:
        study = _study(image, widths)
    threshold = threshold or _threshold(frame_size, widths, study.quality, frame_size / image.size)
    rounding = 1e-6 * float(max(image.max(), -image.min(), 1e-30))
    least_noise = max(_LEAST_NOISE * study.usual_peak, rounding)
    return SpotFinder(
        tuple(widths.tolist()), glance.sign < 0, threshold, study.grain, least_noise, study.focus
    )


def _telling_sample(
    frames: Iterable[NDArray[Any]], widths: Floats | None, signs: tuple[int, ...]
) -> tuple[_Glance, Volume, int]:
    """Return a glance at the first sample with enough spots, or else the best; the sample; its frame's size."""
    tried = []
    for frame in frames:
        for image in map(cleaned, _samples(frame)):
            glances = _octaves(image, signs) if widths is None else [_glance(image, widths, signs)]
            glance = max(glances, key=lambda each: each.strength)
            if len(glance.voxels) >= _ENOUGH_SPOTS:
                return glance, image, frame.size
        tried.append((glance, image, frame.size))
    return max(tried, key=lambda each: each[0].strength)


def _samples(frame: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield ever larger parts from the middle of the frame, and last all of it."""
    shape = np.array(frame.shape)
    size = np.array(_FIRST_SAMPLE[frame.ndim])
    while np.minimum(size, shape).prod() < 0.6 * frame.size:
        starts = np.maximum(shape - size, 0) // 2
        yield frame[tuple(map(slice, starts, starts + size))]
        size = (size * 4 ** (1 / np.count_nonzero(size < shape))).astype(int)
    yield frame


def _threshold(voxels: int, widths: Floats, quality: Floats, samples_a_frame: float) -> float:
    """Return the quality that normal noise passes once in ten frames, or once for a thousand spots.

    Real noise has longer tails, so the threshold rises by up to a third where the spots leave room.
    """
    chances = voxels / np.maximum(widths, 1).prod()
    least = np.sqrt(2 * np.log(max(chances / max(0.2, 0.002 * len(quality) * samples_a_frame), 1e4)))
    room = np.quantile(quality, 0.2) / 2 if len(quality) else 0
    return float(np.clip(room, least, 4 / 3 * least))


def _octaves(image: Volume, signs: tuple[int, ...]) -> Iterator[_Glance]:
    """Glance at the image as it is halved again and again."""
    binning = np.ones(3, np.int64)
    for _ in range(_OCTAVES):
        widths = np.array([_FINEST if len(image) > 1 else 0, _FINEST, _FINEST])
        glance = _glance(image, widths, signs)
        yield glance._replace(widths=widths * binning, voxels=glance.voxels * binning + binning // 2)
        if min(image.shape[1:]) < 12:
            return
        for axis in np.flatnonzero(np.array(image.shape) >= 8):
            lines = np.moveaxis(image, axis, 0)
            image = np.moveaxis((lines[:-1:2] + lines[1::2]) / 2, 0, axis)
            binning[axis] *= 2
        image = np.ascontiguousarray(image)


def _glance(image: Volume, widths: Floats, signs: tuple[int, ...]) -> _Glance:
    """Take the sign whose distinct peaks have the larger sum of squares."""
    band = BandPass(widths)
    response, gain = band.apply(image), band.noise_gain(image.shape)
    white = pixel_noise(image) * gain
    # The response's own spread allows for grainy noise, but in a crowd it measures the spots.
    floors = _DISTINCT * np.clip(_spread(response), white, 3 * white)
    sides = []
    for sign in signs:
        voxels, peaks = find_peaks(response if sign > 0 else -response, floors, widths)
        clear = peaks > noise_at(floors, voxels, image.shape) * band.noise_gain(image.shape, voxels) / gain
        voxels, peaks = voxels[clear], peaks[clear]
        sides.append(_Glance(float(peaks @ peaks), sign, widths, voxels[peaks >= _usual(peaks) / 2]))
    return max(sides, key=lambda side: side.strength)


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


def _study(image: Volume, widths: Floats) -> _Study:
    """Fit what stands out, and measure the noise in what is left."""
    band = BandPass(widths)
    response, noise = band.apply(image), pixel_noise(image)
    white = noise * band.noise_gain(image.shape)
    spread = _spread(response)
    voxels, peaks = find_peaks(
        response, np.maximum(4 * white, min(2.5 * spread, 0.3 * response.max())), widths
    )
    residual = image.copy()
    fits = fit_spots(residual, vertices(response, voxels), peaks / band.spot_gain, Model(widths))
    typical = float(np.median(white))
    left = _spread(band.apply(residual)) if spread > 1.1 * typical else 0
    grain = max(1.0, left / typical) if typical > 0 else 1.0
    floors = grain * noise_at(noise, voxels, image.shape) * band.noise_gain(image.shape, voxels)
    distinct = peaks > _DISTINCT * floors
    if not distinct.any():
        return _Study(widths, grain, 0.0, 1.0, np.empty(0))
    usual = _usual(peaks[distinct])
    clear = distinct & (peaks >= usual / 2)
    quality = peaks[distinct] / np.maximum(floors[distinct], _LEAST_NOISE * usual)
    fitted = np.where(widths > 0, np.median(fits.widths[clear], axis=0), 0)
    return _Study(fitted, grain, usual, _focus(residual, voxels[clear], widths), quality)


def _focus(residual: Volume, voxels: Ints, widths: Floats) -> float:
    """Return the power of the weights that suits how much noisier the spots' middles are than their rims."""

    def variance(middles: Ints) -> float:
        line = middles[:, None] + np.array([[0, j, i] for j in (-1, 0, 1) for i in (-1, 0, 1)])
        values = residual.ravel()[np.ravel_multi_index(tuple(line.T), residual.shape, mode="clip")]
        return float(np.median(values.var(axis=0)))

    rim = np.rint(2.5 * widths * np.array([[[0, 1, 1]], [[0, -1, -1]]])).astype(np.int64)
    outer = variance((voxels + rim).reshape(-1, 3))
    return float(np.clip((outer / max(variance(voxels), 1e-30)) ** 0.25, 0.4, 1))


def _spread(response: Volume) -> float:
    """Return a standard deviation that a few spots do not sway, from a sample of the voxels."""
    sample = response.ravel()[:: response.size // 20_000 | 1]
    return 1.4826 * float(np.median(abs(sample)))


def _usual(peaks: Floats) -> float:
    """Return the median of falling ``peaks``, each weighed by its height so that many specks count little."""
    if len(peaks) == 0:
        return 0.0
    shares = np.cumsum(np.minimum(peaks, peaks[min(2, len(peaks) - 1)]))  # nor does a lone bright clump
    return float(peaks[np.searchsorted(shares, shares[-1] / 2)])
