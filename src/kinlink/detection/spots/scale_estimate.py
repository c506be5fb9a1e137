"""A first look at a movie: a sample with enough spots in it, their sign, and their rough size."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.search import Forest
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.filters import Volume, cleaned, least_pixel_noise, noise_at, pixel_noise
from kinlink.detection.spots.peaks import find_peaks

DISTINCT = 5.0
"""Times the noise: a peak that may speak for the spots."""

_BEYOND_CHANCE = 7.0  # times the noise: what a few peaks need, in order to be believed
_FIRST_SAMPLE = {2: (256, 256), 3: (28, 72, 72)}
_ENOUGH_SPOTS = 8
_FINEST = 1.2  # voxels: the width at which the search for a size starts, and doubles from
_OCTAVES = 5


class Sample(NamedTuple):
    image: Volume
    noise: Floats
    frame_size: int


class ScaleEstimate(NamedTuple):
    """The distinct peaks of an image at one scale."""

    strength: float
    sign: int
    widths: Floats
    voxels: Ints
    usual: float = 0.0
    """The height of the usual peak."""


def telling_glance(
    frames: Iterable[NDArray[Any]], widths: Floats | None, signs: tuple[int, ...]
) -> tuple[ScaleEstimate, Sample]:
    """Return the first sample with enough spots, or else the best frame, and what it shows."""
    tried = []
    for frame in frames:
        for part in _samples(frame):
            image, least = cleaned(part), least_pixel_noise(part)
            sample = Sample(image, pixel_noise(image, least), frame.size)
            if widths is None:
                glance = _choose(_octaves(sample, least, signs))
            else:
                glance = _glance(image, sample.noise, widths, signs)
            if len(glance.voxels) >= _ENOUGH_SPOTS:
                return glance, sample
        tried.append((glance, sample))
    return max(tried, key=lambda each: each[0].strength)


def spread_of(response: Volume) -> float:
    """Return a standard deviation that a few spots do not sway, from a sample of the voxels."""
    sample = response.ravel()[:: response.size // 8000 | 1]
    return 1.4826 * float(np.median(abs(sample)))


def usual_peak(peaks: Floats) -> float:
    """Return the median of falling ``peaks``, each weighed by its height so that many specks count little."""
    if len(peaks) == 0:
        return 0.0
    shares = np.cumsum(np.minimum(peaks, peaks[min(2, len(peaks) - 1)]))  # nor does a lone bright clump
    return float(peaks[np.searchsorted(shares, shares[-1] / 2)])


def _samples(frame: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield ever larger parts from the middle of the frame, and last all of it."""
    shape = np.array(frame.shape)
    size = np.array(_FIRST_SAMPLE[frame.ndim])
    while np.minimum(size, shape).prod() < 0.6 * frame.size:
        starts = np.maximum(shape - size, 0) // 2
        yield frame[tuple(map(slice, starts, starts + size))]
        size = (size * 4 ** (1 / np.count_nonzero(size < shape))).astype(int)
    yield frame


def _octaves(sample: Sample, least: float, signs: tuple[int, ...]) -> Iterator[ScaleEstimate]:
    """ScaleEstimate at the image as it is halved again and again."""
    image, noise, binning = sample.image, sample.noise, np.ones(3, np.int64)
    for _ in range(_OCTAVES):
        widths = np.array([_FINEST if len(image) > 1 else 0, _FINEST, _FINEST])
        glance = _glance(image, noise, widths, signs)
        yield glance._replace(widths=widths * binning, voxels=glance.voxels * binning + binning // 2)
        if min(image.shape[1:]) < 12:
            return
        for axis in np.flatnonzero(np.array(image.shape) >= 8):
            lines = np.moveaxis(image, axis, 0)
            image = np.moveaxis((lines[:-1:2] + lines[1::2]) / 2, 0, axis)
            binning[axis] *= 2
        image = np.ascontiguousarray(image)
        noise = pixel_noise(image, least / np.sqrt(binning.prod()))


def _choose(fine_to_coarse: Iterator[ScaleEstimate]) -> ScaleEstimate:
    """Take the strongest scale, but not a few swells of the background over a larger number of spots."""
    best = next(fine_to_coarse)
    for coarser in fine_to_coarse:
        few = len(coarser.voxels) < min(_ENOUGH_SPOTS, len(best.voxels) / 1.4)
        if (coarser.strength > best.strength and not few) or _is_texture_of(best, coarser):
            best = coarser
    return best


def _is_texture_of(fine: ScaleEstimate, coarse: ScaleEstimate) -> bool:
    """Peaks that lie on larger ones are their rim or grain, if they are few to each or much fainter."""
    if coarse.usual <= fine.usual * (1.3 if len(fine.voxels) <= 12 * len(coarse.voxels) else 3):
        return False
    scale = np.maximum(coarse.widths, 1)
    squared = Forest.of(coarse.voxels / scale).nearest(fine.voxels / scale, 1)[1]
    return bool(len(squared) == 0 or np.median(squared) < (2 if fine.sign == coarse.sign else 4) ** 2)


def _are_round(response: Volume, voxels: Ints, widths: Floats) -> Bools:
    """Tell peaks that fall off to all sides from those on the rim or the top of something larger."""
    angles = np.arange(8) * np.pi / 4
    ring = np.rint(2.2 * widths * np.column_stack((0 * angles, np.sin(angles), np.cos(angles)))).astype(
        np.int64
    )
    around = response.ravel()[
        np.ravel_multi_index(tuple((voxels[:, None] + ring).T), response.shape, mode="clip")
    ]
    return np.asarray(((around[:4] + around[4:]) / response[tuple(voxels.T)]).max(axis=0) < 0.9)


def _glance(image: Volume, noise: Floats, widths: Floats, signs: tuple[int, ...]) -> ScaleEstimate:
    """Take the sign whose distinct peaks have the larger sum of squares."""
    band = BandPass(widths)
    response, gain = band.apply(image), band.noise_gain(image.shape)
    spread, shape = spread_of(response), np.array(image.shape)
    # The response's own spread allows for grainy noise, but in a crowd it measures the spots.
    filtered = np.clip(spread, noise * gain, 3 * noise * gain)
    sides = {}
    for sign in (1, -1):
        voxels, peaks = find_peaks(response if sign > 0 else -response, DISTINCT * filtered, widths)
        quality = peaks / np.maximum(noise_at(filtered, voxels, image.shape), 1e-9 * peaks)
        quality *= gain / band.noise_gain(image.shape, voxels)
        # A sloping background has its peaks on the border.
        inside = ((voxels > 0) & (voxels < shape - 1) | (shape < 4)).all(axis=1)
        clear = (quality > DISTINCT) & inside & _are_round(response, voxels, widths)
        if np.count_nonzero(clear) < _ENOUGH_SPOTS:
            clear &= quality > _BEYOND_CHANCE
        voxels, peaks = voxels[clear], peaks[clear]
        usual = usual_peak(peaks)
        sides[sign] = ScaleEstimate(float(peaks @ peaks), sign, widths, voxels[peaks >= usual / 2], usual)
    best = max((sides[sign] for sign in signs), key=lambda side: side.strength)
    # Clouds and grain have as many hollows as hills, and none of them stands out.
    if sides[-best.sign].strength > 0.5 * best.strength and best.usual < DISTINCT * spread:
        return ScaleEstimate(0.0, signs[0], widths, best.voxels[:0])
    return best
