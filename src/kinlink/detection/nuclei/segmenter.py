"""Segments the nuclei of one frame, once their usual size is settled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.blanks import blank_of, filled
from kinlink.detection.nuclei.morphology import binned, depths, dilated, enlarged, eroded
from kinlink.detection.nuclei.watershed import Labels, parted
from kinlink.detection.spots.band_pass import blurred
from kinlink.detection.spots.filters import Volume, cleaned
from kinlink.detection.spots.noise import pixel_noise
from kinlink.formats.images.pixels import Image

LEAST_DATA = 0.5
"""Of a padded frame. With more zeros, they are the background of the nuclei."""

_WORKING_RADIUS = {2: 6.0, 3: 4.5}  # voxels: frames are binned as long as a nucleus keeps this radius
# Lengths, in usual radii.
_SMOOTHING, MOST_SMOOTHING = 0.12, 0.3
_BACKGROUND = 3.0
_EDGE = 0.4
_GLOW = 1.2
_DEEPEST = 1.8
# Heights above the background.
_OUTLINE = 0.45  # of the height just inside the edge
_GLOW_SHARE = 0.15  # of the highest nucleus nearby
_DIMMEST = 0.08  # of the usual nucleus
_ABOVE_NOISE = 2.5  # times the smoothed noise, at the outline
_DISTINCT = 5.0  # times the smoothed noise, on average
_CLEAR = 16.0  # the same for the usual nucleus, which more smoothing aims for
_SMALLEST = 0.3  # the depth of a nucleus, in usual radii
_SEAM = 0.5


class Segmentation(NamedTuple):
    """The nuclei of a binned frame."""

    labels: Labels
    margins: Volume
    """Above 0 inside the outlines."""
    light: Volume
    """Smoothed, and less the background."""
    noise: float
    """The spread of the noise in ``light``."""


@dataclass(frozen=True)
class Segmenter:
    """What the nuclei of a movie look like. Calling it on a frame depends on nothing else."""

    radii: tuple[float, ...]
    """Of the usual nucleus along z, y and x, in voxels. It is 0 along z in a plane."""
    usual: float = 0.0
    """Its height above the background."""
    smoothing: float = _SMOOTHING

    def __call__(self, frame: Image) -> Labels:
        blank = blank_of(frame, LEAST_DATA)
        image = cleaned(filled(frame, blank))
        factors = self.binning(image.shape)
        labels, margins, *_ = self.segment(binned(image, factors), factors)
        if factors.max() > 1:
            nearby = np.where(labels > 0, labels, dilated(labels.astype(np.float32), np.ones(3))).astype(
                np.int32
            )
            for axis in (2, 1, 0):
                places = np.arange(image.shape[axis]) // factors[axis]
                nearby = nearby.take(places, axis, mode="clip")
            labels = nearby * (enlarged(margins, factors, image.shape) > 0)
        labels = labels.reshape(frame.shape)
        return labels if blank is None else labels * ~blank

    def refined(self, radii: Floats, usual: float, noise: float) -> "Segmenter":
        """Return the segmenter for the nuclei that this one found, under so much smoothed noise."""
        smoothing = self.smoothing * (_CLEAR * noise / usual) ** (2 / np.count_nonzero(radii))
        return Segmenter(tuple(radii.tolist()), usual, float(np.clip(smoothing, _SMOOTHING, MOST_SMOOTHING)))

    def binning(self, shape: tuple[int, ...]) -> Ints:
        least = _WORKING_RADIUS[2 + (self.radii[0] > 0)]
        return np.asarray(np.minimum(np.array(self.radii) // least, np.array(shape) // 4).clip(1), np.int64)

    def segment(self, image: Volume, factors: Ints) -> Segmentation:
        """Segment an image that was binned by ``factors``."""
        radii = np.array(self.radii) / factors
        light, noise = _light(image, radii, self.smoothing)
        edge = dilated(light, np.maximum(_EDGE * radii, radii > 0))
        floor = max(_ABOVE_NOISE * noise, _DIMMEST * self.usual)
        outline = np.maximum(_OUTLINE * edge, _GLOW_SHARE * dilated(edge, (_GLOW - _EDGE) * radii))
        margins = light - np.maximum(outline, np.float32(floor))
        inside = margins > 0
        relief = blurred(depths(inside, radii, _DEEPEST), 0.1 * radii) * inside
        relief *= (light / np.maximum(edge, np.float32(1e-30))).clip(0, 1) ** np.float32(_SEAM)
        labels, tops = parted(relief)
        sizes = np.bincount(labels[inside], minlength=len(tops))
        heights = np.bincount(labels[inside], light[inside], len(tops)) / np.maximum(sizes, 1)
        kept = (tops > _SMALLEST) & (heights > max(_DISTINCT * noise, 1.5 * floor))
        labels = _without_holes((np.cumsum(kept) * kept).astype(np.int32)[labels])
        margins = np.where(inside == (labels > 0), margins, -margins)
        return Segmentation(labels, margins, light, noise)


def _light(image: Volume, radii: Floats, smoothing: float) -> tuple[Volume, float]:
    """Return the smoothed image less its background, and the spread of the noise in that."""
    widths = np.where(radii > 0, np.maximum(smoothing * radii, 0.5), 0)
    smooth = blurred(image, widths)
    noise = float(
        np.median(pixel_noise(image, 0)) / np.sqrt(np.maximum(2 * np.sqrt(np.pi) * widths, 1).prod())
    )
    cells = np.minimum(radii // 2, image.shape).clip(1).astype(np.int64)
    reach = _BACKGROUND * radii / cells * (0, 1, 1)
    low = blurred(dilated(eroded(binned(smooth, cells), reach), reach), reach / 3)
    smooth -= enlarged(low, cells, image.shape)
    # An opening runs along the troughs of the noise, so the background's most common value lies above it.
    sample = smooth.ravel()[:: smooth.size // 5000 | 1]
    level = float(np.quantile(sample, 0.05))
    for _ in range(3):
        level = float(np.median(sample[sample <= level + 2.5 * noise]))
    smooth -= np.float32(level)
    return smooth, noise


def _without_holes(labels: Labels) -> Labels:
    """Fill what one nucleus surrounds in a plane, such as a nucleolus."""
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1, 1], in_plane[1, :, 1] = True, True
    gaps, count = ndimage.label(labels == 0, in_plane)
    least, most = np.full(count + 1, np.iinfo(np.int32).max, np.int32), np.zeros(count + 1, np.int32)
    for near, far in ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., :-1], np.s_[..., 1:])):
        shore = (gaps[near] > 0) & (labels[far] > 0)
        np.minimum.at(least, gaps[near][shore], labels[far][shore])
        np.maximum.at(most, gaps[near][shore], labels[far][shore])
    most[least != most] = 0
    most[gaps[:, [0, -1]]] = most[gaps[:, :, [0, -1]]] = 0
    return np.asarray(labels + most[gaps]) if most.any() else labels
