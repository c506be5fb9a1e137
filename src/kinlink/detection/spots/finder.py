"""Finds the spots of one frame, once it is settled what they look like."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.search import Forest
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.filters import Volume, cleaned, least_pixel_noise, noise_at, pixel_noise
from kinlink.detection.spots.fitting import Fits, Model, fit_spots
from kinlink.detection.spots.pairs import split_pairs
from kinlink.detection.spots.peaks import find_peaks, vertices

Found = dict[str, NDArray[Any]]
"""The points of a frame: (``z``,) ``y``, ``x`` and what was measured, as columns."""

_SAME_SPOT = 1.5  # widths: two fits this close share one spot
_HALO, _HALO_SHARE = 5.0, 0.15  # within so many widths of a spot, one this much fainter is its ring or tail


@dataclass(frozen=True)
class SpotFinder:
    """What the spots of a movie look like. Calling it on a frame depends on nothing else."""

    widths: tuple[float, ...]
    """The standard deviation of a spot along z, y and x, in voxels. It is 0 along z in a plane."""
    dark: bool
    threshold: float
    """The least quality: the filtered height of a spot over the filtered noise around it."""
    grain: float = 1.0
    """How much stronger the noise is at the size of a spot than the noise of single pixels suggests."""
    least_noise: float = 0.0
    """A floor under the filtered noise, without which a clean image would show every ripple as a spot."""
    focus: float = 0.55
    """See :class:`Model`."""

    def __call__(self, frame: NDArray[Any]) -> Found:
        image = cleaned(frame, min(self.widths[1:]))
        if self.dark:
            np.negative(image, out=image)
        fits, quality = self._measure(image, pixel_noise(image, least_pixel_noise(frame)) * self.grain)
        axes = slice(3 - frame.ndim, 3)
        centres = fits.centres.clip(-0.5, np.array(image.shape) - 0.5)
        volumes = fits.widths[:, axes].prod(axis=1)
        found = dict(zip("zyx"[axes], centres.T[axes], strict=True)) | {
            "brightness": fits.heights * volumes * (2 * np.pi) ** (frame.ndim / 2),
            "size": volumes ** (1 / frame.ndim),
            "quality": quality,
        }
        order = np.lexsort(centres.T[::-1])
        return {name: values[order] for name, values in found.items()}

    def _measure(self, image: Volume, blocks: Floats) -> tuple[Fits, Floats]:
        """Return the bright spots of a cleaned image, whose noise is ``blocks``, and their quality."""
        band = BandPass(np.array(self.widths))
        floors = self.threshold * np.maximum(blocks * band.noise_gain(image.shape), self.least_noise)
        response = band.apply(image)
        voxels, peaks = find_peaks(response, floors, band.widths)
        starts, heights = vertices(response, voxels), peaks / band.spot_gain
        model = Model(band.widths, self.focus)
        fits = fit_spots(image, starts, heights, model)
        # The misfit stands in for the noise where that is higher than its block's, as on a bright patch.
        noise = np.maximum(noise_at(blocks, voxels, image.shape), 0.9 * fits.misfits)
        quality = peaks / np.maximum(noise * band.noise_gain(image.shape, voxels), self.least_noise)
        kept = (quality >= self.threshold) & _fitted_well(fits, voxels, heights, image.shape)
        kept[kept] = _stands_alone(fits.centres[kept] / np.maximum(band.widths, 1), peaks[kept])
        fits, quality = fits.take(kept), quality[kept]
        pairs, halves = split_pairs(image, starts[kept], fits, quality, model)
        single = np.delete(np.arange(len(quality)), pairs)
        shared = (quality[pairs] / fits.heights[pairs]).repeat(2) * halves.heights
        fits = Fits(*map(np.concatenate, zip(fits.take(single), halves, strict=True)))
        quality = np.concatenate((quality[single], shared))
        return fits.take(quality >= self.threshold), quality[quality >= self.threshold]


def _fitted_well(fits: Fits, voxels: Ints, heights: Floats, shape: tuple[int, ...]) -> Bools:
    """A slope or an edge also makes a peak, but its fit fades, wanders off or leaves the image."""
    inside = (fits.centres > -1) & (fits.centres < shape)
    near = abs(fits.centres - voxels) < 2 * fits.widths + 0.5
    return np.asarray((fits.heights > 0.25 * heights) & (inside & near).all(axis=1))


def _stands_alone(centres: Floats, peaks: Floats) -> Bools:
    """Tell which spots are not a part of a higher one. They come highest first, and ``centres`` in widths."""
    alone = np.ones(len(centres), bool)
    forest = Forest.of(centres)
    near = forest.within(centres, _HALO)
    higher, lower = forest.rows[near.targets], near.sources
    part = (near.squared < _SAME_SPOT**2) | (peaks[lower] < _HALO_SHARE * peaks[higher])
    alone[lower[part & (higher < lower)]] = False
    return alone
