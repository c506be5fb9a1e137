"""Segments the nuclei of one frame, once their usual size is settled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.blanks import blank_of, filled
from kinlink.detection.nuclei.background import own_light
from kinlink.detection.nuclei.holes import nucleoli, without_holes
from kinlink.detection.nuclei.merging import merged
from kinlink.detection.nuclei.morphology import (
    Labels,
    binned,
    depths,
    dilated,
    eroded,
    outline_slopes,
    outlined,
)
from kinlink.detection.nuclei.watershed import hills
from kinlink.detection.spots.band_pass import blurred
from kinlink.detection.spots.filters import Volume, cleaned
from kinlink.formats.images.pixels import Image

LEAST_DATA = 0.5
"""Of a padded frame. With more zeros, they are the background of the nuclei."""

LEAST_SMOOTHING, MOST_SMOOTHING = 0.12, 0.35
"""In radii, for clear nuclei and for the dimmest."""

_WORKING_RADIUS = {2: 4.3, 3: 3.5}  # voxels: frames are binned as long as a nucleus keeps this radius
_UNBLURRED = np.array([0.7, 1, 1])  # a lens draws nuclei out along z, and into each other

# Lengths, in usual radii.
_EDGE = 0.6  # from an outline to the full height inside it
_GLOW = 1.3  # how far a nucleus lights up its surroundings
_DEEPEST = 2.0
_SMALLEST = 0.3, 0.4  # the depth of a bright nucleus, and of any other
_DETAIL = 0.25  # finer structure is texture, or the seam between two nuclei
_RELIEF_BLUR = 0.1  # evens out the steps of the pixels

# Heights above the background.
_OUTLINE = 0.58  # of the height just inside the edge
_TEXTURE_ROOM = 15.0  # lowers that by the texture squared, so that dark chromatin stays inside
_HALF_HEIGHT = 0.58  # of a nucleus's mean, which its blurred rim lowers
_GLOW_SHARE = 0.15  # of the highest nucleus nearby
_ROUNDING = 1e-5  # of the largest value
_BRIGHT, _DIMMEST = 0.6, 0.08  # of the usual nucleus
_DIM, _LEAST_SLOPE = 0.35, 0.7  # of the usual nucleus; below it, the slope needed, in heights a radius
_ABOVE_NOISE = 2.5  # times the smoothed noise, at the outline
_DISTINCT = 4.5  # the same, on average inside it
_CLEAR = 16.0  # the same for the usual nucleus, which more smoothing aims for


class Segmentation(NamedTuple):
    """The nuclei of a binned frame."""

    labels: Labels
    margins: Volume
    """Above 0 inside the outlines."""
    light: Volume
    """Smoothed, and less the background."""
    background: Volume
    noise: float
    """The spread of the noise in ``light``."""


@dataclass(frozen=True)
class Segmenter:
    """What the nuclei of a movie look like. Calling it on a frame depends on nothing else."""

    radii: tuple[float, ...]
    """Of the usual nucleus along z, y and x, in voxels: 0 along z in a plane, and within it the shorter."""
    usual: float = 0.0
    """Its height above the background."""
    smoothing: float = LEAST_SMOOTHING
    texture: float = 0.0
    """How much its light varies, as a share of its height."""

    def __call__(self, frame: Image) -> Labels:
        blank = blank_of(frame, LEAST_DATA)
        image = cleaned(filled(frame, blank))
        factors = self.binning(image.shape)
        labels, margins, *_ = self.segment(binned(image, factors), factors)
        if factors.max() > 1:
            labels = outlined(labels, margins, factors, image.shape)
        labels = labels.reshape(frame.shape)
        return labels if blank is None else labels * ~blank

    def refined(self, radii: Floats, usual: float, texture: float, noise: float) -> Segmenter:
        """Return the segmenter for the nuclei that this one found, under so much smoothed noise."""
        smoothing = self.smoothing * (_CLEAR * noise / usual) ** (2 / np.count_nonzero(radii))
        return Segmenter(
            tuple(radii.tolist()),
            usual,
            float(np.clip(smoothing, LEAST_SMOOTHING, MOST_SMOOTHING)),
            float(np.sqrt(max(texture**2 - (noise / usual) ** 2, 0))),
        )

    def binning(self, shape: tuple[int, ...]) -> Ints:
        least = _WORKING_RADIUS[2 + (self.radii[0] > 0)]
        return np.asarray(
            np.minimum(_UNBLURRED * self.radii // least, np.array(shape) // 4).clip(1), np.int64
        )

    def segment(self, image: Volume, factors: Ints) -> Segmentation:
        """Segment an image that was binned by ``factors``."""
        radii = _UNBLURRED * self.radii / factors
        light, background, noise = own_light(image, radii, self.smoothing, self.usual)
        floor = np.float32(
            max(_ABOVE_NOISE * noise, _DIMMEST * self.usual, _ROUNDING * float(abs(image).max()), 1e-30)
        )
        even = blurred(light, _DETAIL * radii)
        edge = np.maximum(dilated(even, np.maximum(_EDGE * radii, radii > 0)), floor)
        outline = _OUTLINE / (1 + _TEXTURE_ROOM * self.texture**2) * edge
        least = np.maximum(_GLOW_SHARE * dilated(edge, (_GLOW - _EDGE) * radii), floor)
        inside = light > np.maximum(outline, least)
        inside |= nucleoli(inside, light > least / 2, radii[2])

        deep = blurred(depths(inside, radii, _DEEPEST), _RELIEF_BLUR * radii) * inside
        details = (light - even) / edge
        # The seam between two nuclei is often darker.
        labels, tops = merged(
            hills(deep * light / edge), deep, details, radii, noise / (self.usual or np.inf)
        )

        owners = labels[inside]
        sizes = np.bincount(owners, minlength=len(tops)).clip(1)
        heights = np.bincount(owners, light[inside], len(tops)) / sizes
        kept = (tops > np.where(heights > _BRIGHT * self.usual, *_SMALLEST)) & (
            heights > max(_DISTINCT * noise, 1.5 * floor)
        )
        if (dim := kept & (heights < _DIM * self.usual)).any():  # a swell of the background has no edge
            kept[1:] &= ~dim[1:] | (outline_slopes(labels, light)[0] * radii[2] > _LEAST_SLOPE * heights[1:])
        labels = without_holes((np.cumsum(kept) * kept).astype(np.int32).take(labels))
        levels = np.append(0, _HALF_HEIGHT * heights[kept]).astype(np.float32)
        return Segmentation(*_at_own_levels(labels, light, levels, least), light, background, noise)


def _at_own_levels(labels: Labels, light: Volume, levels: Volume, least: Volume) -> tuple[Labels, Volume]:
    """Move each outline, by up to a voxel, to where the light has its level. Return the margins too."""
    numbers, step = labels.astype(np.float32), np.ones(3)
    nearest = np.where(labels > 0, labels, dilated(numbers, step).astype(np.int32))
    margins = light - np.maximum(levels.take(nearest), least)
    labels = nearest * ((margins > 0) | (eroded(numbers, step) > 0))
    return labels, np.where((margins > 0) == (labels > 0), margins, -margins)
