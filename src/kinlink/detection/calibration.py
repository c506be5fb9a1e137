"""Learns from a sample of a movie what its spots look like: bright or dark, how wide, and how distinct."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.filters import BandPass, Volume, cleaned, noise_at, pixel_noise
from kinlink.detection.fitting import NARROWEST, fit_spots
from kinlink.detection.peaks import find_peaks
from kinlink.detection.spots import SpotFinder

_FIRST_SAMPLE = {2: (256, 256), 3: (32, 80, 80)}
_ENOUGH_SPOTS = 12
_MOST_SPOTS = 200
_FINEST = 1.2  # voxels: the width at which the search for a size starts, and doubles from
_OCTAVES = 5
_DISTINCT = 5.0  # times the noise: a peak that may speak for the spots
_LEAST_NOISE = 0.01  # of the usual spot's filtered height


def calibrate(
    frames: Iterable[NDArray[Any]], widths: Floats | None, dark: bool | None, threshold: float | None
) -> SpotFinder:
    """Return a finder for ``frames``, of which no more is read than needed. What is not ``None`` is kept."""
    best: tuple[float, SpotFinder] | None = None
    for frame in frames:
        for sample in _samples(frame):
            finder, quality = _learn(cleaned(sample), widths, dark)
            if threshold is None:
                finder = replace(
                    finder,
                    threshold=_threshold(frame.size, finder.widths, len(quality) * frame.size / sample.size),
                )
            else:
                finder = replace(finder, threshold=threshold)
            if len(quality) >= _ENOUGH_SPOTS:
                return finder
        if best is None or quality.sum() > best[0]:
            best = quality.sum(), finder
    assert best is not None
    return best[1]


def _samples(frame: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield ever larger parts from the middle of the frame, and last all of it."""
    shape = np.array(frame.shape)
    size = np.array(_FIRST_SAMPLE[frame.ndim])
    while np.minimum(size, shape).prod() < 0.6 * frame.size:
        starts = np.maximum(shape - size, 0) // 2
        yield frame[tuple(map(slice, starts, starts + size))]
        size *= 2
    yield frame


def _threshold(voxels: int, widths: Iterable[float], spots: float = 0) -> float:
    """Return the quality that normal noise passes once in ten frames, or once for a thousand spots."""
    chances = voxels / np.prod([max(width, 1) for width in widths])
    return float(np.sqrt(2 * np.log(max(chances / max(0.2, 0.002 * spots), 1e4))))


def _learn(image: Volume, widths: Floats | None, dark: bool | None) -> tuple[SpotFinder, Floats]:
    """Return a finder for a cleaned image, and the quality of the spots that it is based on."""
    given = widths is not None
    signs = (1, -1) if dark is None else (-1,) if dark else (1,)
    if widths is None:
        _, sign, widths, voxels = max(_octaves(image, signs), key=lambda octave: octave[0])
    else:
        _, sign, voxels = _strongest_side(image, widths, signs)
    image = image * np.float32(sign)
    if not given and len(voxels):
        widths = _profile_widths(image, voxels[:_MOST_SPOTS], widths)
    grain, usual, fitted = _study(image, widths)
    if not given:
        if np.abs(np.log((fitted + 0.1) / (widths + 0.1))).max() > 0.2:
            grain, usual, fitted = _study(image, fitted)
        widths = fitted
    rounding = 1e-6 * float(max(image.max(), -image.min(), 1e-30))
    finder = SpotFinder(
        tuple(widths.tolist()),
        sign < 0,
        _threshold(image.size, widths),
        grain,
        max(_LEAST_NOISE * usual, rounding),
    )
    return finder, finder.measure(image)[1]


def _octaves(image: Volume, signs: tuple[int, ...]) -> Iterator[tuple[float, int, Floats, Ints]]:
    """Yield the strength, sign, widths and voxels of the peaks, as the image is halved again and again."""
    binning = np.ones(3, np.int64)
    for _ in range(_OCTAVES):
        widths = np.array([_FINEST if len(image) > 1 else 0, _FINEST, _FINEST])
        strength, sign, voxels = _strongest_side(image, widths, signs)
        yield strength, sign, widths * binning, voxels * binning + binning // 2
        if min(image.shape[1:]) < 12:
            return
        for axis in np.flatnonzero(np.array(image.shape) >= 8):
            lines = np.moveaxis(image, axis, 0)
            image = np.moveaxis((lines[:-1:2] + lines[1::2]) / 2, 0, axis)
            binning[axis] *= 2
        image = np.ascontiguousarray(image)


def _strongest_side(image: Volume, widths: Floats, signs: tuple[int, ...]) -> tuple[float, int, Ints]:
    """Return the summed squares of the distinct peaks, their sign and their voxels, for the stronger sign."""
    band = BandPass(widths)
    response = band.apply(image)
    white = pixel_noise(image) * band.noise_gain(image.shape)
    # The response's own spread allows for grainy noise, but in a crowd it measures the spots.
    noise = np.clip(_spread(response), white, 3 * white)
    sides = []
    for sign in signs:
        voxels, peaks = find_peaks(response * np.float32(sign), _DISTINCT * noise, widths)
        clear = peaks > _DISTINCT * noise_at(noise, voxels, image.shape) * band.noise_gain(
            image.shape, voxels
        ) / band.noise_gain(image.shape)
        voxels, peaks = voxels[clear], peaks[clear]
        sides.append((float(peaks @ peaks), sign, voxels[peaks >= _usual(peaks) / 2]))
    return max(sides, key=lambda side: side[0])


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


def _study(image: Volume, widths: Floats) -> tuple[float, float, Floats]:
    """Fit what stands out. Return the grain of what is left, and the usual spot's peak and widths."""
    band = BandPass(widths)
    response = band.apply(image)
    white = pixel_noise(image) * band.noise_gain(image.shape)
    spread = _spread(response)
    voxels, peaks = find_peaks(
        response, np.maximum(4 * white, min(2.5 * spread, 0.3 * response.max())), widths
    )
    residual = image.copy()
    fits = fit_spots(residual, voxels, peaks / band.spot_gain, widths)
    typical = float(np.median(white))
    left = _spread(band.apply(residual)) if spread > 1.1 * typical else 0
    grain = max(1.0, left / typical) if typical > 0 else 1.0
    distinct = peaks > _DISTINCT * grain * noise_at(white, voxels, image.shape)
    if not distinct.any():
        return grain, 0.0, widths
    usual = _usual(peaks[distinct])
    fitted = np.median(fits.widths[distinct & (peaks >= usual / 2)], axis=0)
    return grain, usual, np.where(widths > 0, fitted, 0)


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
