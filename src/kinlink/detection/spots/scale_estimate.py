"""A first look at a frame: a part of it with enough spots, their sign, and their rough size."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.search import Forest
from kinlink.detection.blanks import blank_of, filled
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.false_spots import significance_of
from kinlink.detection.spots.filters import Volume, cleaned, medians, values_at, without_spikes
from kinlink.detection.spots.newton import NARROWEST
from kinlink.detection.spots.noise import least_pixel_noise, noise_at, noise_shape, pixel_noise
from kinlink.detection.spots.peaks import find_peaks
from kinlink.detection.spots.registration import restored
from kinlink.formats.images.pixels import Image

DISTINCT = 5.0
"""The significance of a peak that may speak for the spots."""
ENOUGH_SPOTS = 8
FINEST = 1.2
"""The width, in voxels, at which the search for a size starts, and doubles from."""

_BEYOND_CHANCE = 7.0  # the significance that a few peaks need, in order to be believed
_FIRST_SAMPLE = {2: (256, 256), 3: (28, 72, 72)}
OCTAVES = 5
_FADED = 0.3  # of the usual peak at a finer scale
_MOST_PROFILES = 200
_AROUND = 2.2 * np.array([[0, np.sin(turn), np.cos(turn)] for turn in np.arange(16) * np.pi / 8])  # widths
_ON_RIDGE = 0.6  # of a peak, what the ridge under it keeps in two far-apart directions


class Sample(NamedTuple):
    """A cleaned part of a frame, and its noise."""

    image: Volume
    blocks: Floats
    skew: float
    long_tails: float
    """See :func:`noise_shape` for these two."""
    frame_size: int
    registered: bool = False

    def signed(self, sign: int) -> Sample:
        """Return the sample with spots of that sign bright. Noise has no long tail towards the dark."""
        return self if sign > 0 else self._replace(image=-self.image, skew=0.0)


class ScaleEstimate(NamedTuple):
    """The distinct peaks of an image at one scale, highest first."""

    sign: int
    widths: Floats
    voxels: Ints
    peaks: Floats
    usual: float
    """The height of the usual peak."""
    largest: float
    """The largest response anywhere, of either sign."""

    @property
    def strength(self) -> float:
        return float(self.peaks @ self.peaks)

    @property
    def typical(self) -> Ints:
        """The voxels of the peaks that are not much lower than usual."""
        return self.voxels[self.peaks >= self.usual / 2]


class Survey(NamedTuple):
    sample: Sample
    best: ScaleEstimate
    octaves: Sequence[ScaleEstimate]


def survey(frame: Image, widths: Floats | None, signs: tuple[int, ...], skew: float | None) -> Survey:
    """Look at ever larger parts of a frame, until one has enough spots. ``widths`` fixes the scale.

    ``skew`` is given if the frame was registered, and then cannot show it.
    """
    for part in _parts(filled(frame, blank_of(frame))):
        image, least = cleaned(part), least_pixel_noise(part)
        blocks = pixel_noise(image, least)
        if skew is None:
            sample = Sample(image, blocks, *noise_shape(image, blocks), frame.size)
        else:
            sample = Sample(image, restored(blocks, image), skew, 1.0, frame.size, registered=True)
        sample = sample._replace(image=without_spikes(image))  # spikes may be photons, so the skew has them
        octaves = (
            list(_octaves(sample, least, signs)) if widths is None else [_estimate(sample, widths, signs)]
        )
        if len((best := _choose(octaves)).typical) >= ENOUGH_SPOTS:
            break
    return Survey(sample, best, octaves)


def spread_of(response: Volume) -> float:
    """Return a standard deviation that a few spots do not sway, from a sample of the voxels."""
    sample = abs(response.ravel()[:: response.size // 8000 | 1])
    sample.partition(len(sample) // 2)
    return 1.4826 * float(sample[len(sample) // 2])


def usual_peak(peaks: Floats) -> float:
    """Return the median of falling ``peaks``, each weighed by its height so that many specks count little."""
    if len(peaks) == 0:
        return 0.0
    shares = np.cumsum(np.minimum(peaks, peaks[min(2, len(peaks) - 1)]))  # nor does a lone bright clump
    return float(peaks[np.searchsorted(shares, shares[-1] / 2)])


def profile_widths(image: Volume, voxels: Ints, sign: int, guess: Floats) -> Floats:
    """Return the widths at half height of the median profile through ``voxels``, along each axis."""
    voxels, offsets = voxels[:_MOST_PROFILES], np.arange(int(8 * guess.max()) + 6)
    axes = np.flatnonzero(guess)
    steps = np.eye(3, dtype=np.int64)[axes, None] * offsets[:, None]
    sides = values_at(image, voxels[:, None, None] + steps) + values_at(image, voxels[:, None, None] - steps)
    profiles = np.maximum.accumulate(medians(sign * (sides[..., :1] - sides)), axis=1)
    height = np.mean([profiles[axis, int(4 * guess[axis]) + 1] for axis in (-2, -1)])
    if height <= 0:
        return guess
    widths = np.zeros(3)
    halves = np.array([np.interp(height / 2, profile, offsets) for profile in profiles])
    widths[axes] = np.clip(halves / np.sqrt(2 * np.log(2)), NARROWEST, np.array(image.shape)[axes] / 2)
    return widths


def _parts(frame: Image) -> Iterator[Image]:
    """Yield ever larger parts from the middle of the frame, and last all of it."""
    shape = np.array(frame.shape)
    size = np.array(_FIRST_SAMPLE[frame.ndim])
    while np.minimum(size, shape).prod() < 0.6 * frame.size:
        starts = np.maximum(shape - size, 0) // 2
        yield frame[tuple(map(slice, starts, starts + size, strict=True))]
        size = (size * 4 ** (1 / np.count_nonzero(size < shape))).astype(int)
    yield frame


def _octaves(sample: Sample, least: float, signs: tuple[int, ...]) -> Iterator[ScaleEstimate]:
    """Look at the image as it is halved again and again."""
    binned, binning = sample, np.ones(3, np.int64)
    highest = 0.0
    for octave in range(OCTAVES):
        image = binned.image
        found = _estimate(binned, np.array([FINEST if len(image) > 1 else 0, FINEST, FINEST]), signs)
        yield found._replace(widths=found.widths * binning, voxels=found.voxels * binning + binning // 2)
        # Anything larger would have shown here already.
        faded = octave >= 2 and found.largest < _FADED * highest
        highest = max(highest, found.usual * (len(found.peaks) >= ENOUGH_SPOTS))
        if faded or min(image.shape[1:]) < 12:
            return
        for axis in np.flatnonzero(np.array(image.shape) >= 8):
            lines = image.swapaxes(axis, 0)
            image = ((lines[:-1:2] + lines[1::2]) / 2).swapaxes(0, axis)
            binning[axis] *= 2
        image, count = np.ascontiguousarray(image), int(binning.prod())
        tails = 1 + (sample.long_tails - 1) / np.sqrt(count)
        binned = Sample(image, pixel_noise(image, least / np.sqrt(count)), sample.skew / count, tails, 0)


def _choose(fine_to_coarse: Sequence[ScaleEstimate]) -> ScaleEstimate:
    """Take the strongest scale, but not a few swells of the background over a larger number of spots."""
    best = fine_to_coarse[0]
    for coarser in fine_to_coarse[1:]:
        few = len(coarser.typical) < min(ENOUGH_SPOTS, len(best.typical) / 1.4)
        if (coarser.strength > best.strength and not few) or _is_texture_of(best, coarser):
            best = coarser
    return best


def _is_texture_of(fine: ScaleEstimate, coarse: ScaleEstimate) -> bool:
    """Peaks that lie on larger ones are their rim or grain, if they are few to each or much fainter."""
    if coarse.usual <= fine.usual * (1.3 if len(fine.typical) <= 12 * len(coarse.typical) else 3):
        return False
    scale = np.maximum(coarse.widths, 1)
    squared = Forest.of(coarse.typical / scale).nearest(fine.typical / scale, 1)[1]
    return bool(len(squared) == 0 or np.median(squared) < (2 if fine.sign == coarse.sign else 4) ** 2)


def _are_round(response: Volume, voxels: Ints, widths: Floats) -> Bools:
    """Tell peaks that fall off to all sides from those on the rim or the top of something larger."""
    around = values_at(response, voxels[:, None] + np.rint(_AROUND * widths).astype(np.int64))
    around = around / response[tuple(voxels.T)][:, None]
    twice = np.hstack((around, around))
    bent = np.minimum(around, np.maximum(np.maximum(twice[:, 5:21], twice[:, 6:22]), twice[:, 7:23]))
    return np.asarray(((around[:, :8] + around[:, 8:]).max(axis=1) < 0.9) & (bent.max(axis=1) < _ON_RIDGE))


def _estimate(sample: Sample, widths: Floats, signs: tuple[int, ...]) -> ScaleEstimate:
    """Take the sign whose distinct peaks have the larger sum of squares."""
    band, shape = BandPass(widths), sample.image.shape
    response, gain = band.apply(sample.image), band.noise_gain(shape)
    spread, white = spread_of(response), sample.blocks * sample.long_tails * gain
    # The response's own spread allows for grainy noise, but in a crowd it measures the spots.
    filtered = np.minimum(np.maximum(spread, white), 3 * white)
    sides, largest = {}, float(max(response.max(), -response.min()))
    for sign in (1, -1):
        signed = response if sign > 0 else -response
        voxels, peaks = find_peaks(signed, DISTINCT * filtered, band)
        if len(peaks):
            noise = np.maximum(noise_at(filtered, voxels, shape), 1e-9 * peaks)
            border = band.noise_gain(shape, voxels) / gain
            skewness = (sign > 0) * sample.skew * gain / noise * band.skew_gain * border
            significance = significance_of(peaks / noise / border, skewness)
            # A sloping background has its peaks on the border.
            inside = ((voxels > 0) & (voxels + 1 < shape) | (np.array(shape) < 4)).all(axis=1)
            clear = (significance > DISTINCT) & inside & _are_round(signed, voxels, widths)
            if np.count_nonzero(clear) < ENOUGH_SPOTS:
                clear &= significance > _BEYOND_CHANCE
            voxels, peaks = voxels[clear], peaks[clear]
        sides[sign] = ScaleEstimate(sign, widths, voxels, peaks, usual_peak(peaks), largest)
    best = max((sides[sign] for sign in signs), key=lambda side: side.strength)
    # Clouds and grain have as many hollows as hills, and none of them stands out.
    if sides[-best.sign].strength > 0.5 * best.strength and best.usual < DISTINCT * spread:
        return ScaleEstimate(signs[0], widths, best.voxels[:0], best.peaks[:0], 0.0, largest)
    return best
