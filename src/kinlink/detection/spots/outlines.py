"""Recognises an image of outlines and texture, such as phase contrast, whose peaks are no spots."""

import numpy as np

from kinlink.detection.spots.band_pass import blurred
from kinlink.detection.spots.filters import Volume
from kinlink.detection.spots.finder import SpotFinder
from kinlink.detection.spots.noise import noise_at
from kinlink.detection.spots.scale_estimate import Sample
from kinlink.detection.spots.shapes import SYMMETRIC, are_comets, asymmetries

GAUSSIAN = 0.1
"""What the fit of a Gaussian spot leaves beyond the noise is below this share of its height."""

_LEAST_SPOTS = 0.3  # of the peaks, in an image of spots
_DETAIL, _BACKGROUND, _NEIGHBOURHOOD = 1.2, 8.0, 4.0  # pixels
_STRONG = 0.45  # times a pixel's noise: a slope that is thrice that of the smoothed noise
_COHERENT = 0.42  # crowded spots and speckle have up to 0.35, and straight lines have 1
_LEAST_COVER = 0.02, 0.25  # of the image by strong slopes, with peaks on them and without


def shows_outlines(sample: Sample, finder: SpotFinder) -> bool:
    """Tell whether the image's structure runs in lines, and few of its peaks are round spots or comets."""
    image = sample.signed(-1 if finder.dark else 1).image
    fits = finder.measure(image.copy(), sample.blocks).fits
    if len(fits.heights):
        voxels = np.rint(fits.centres).astype(np.int64).clip(0, np.array(image.shape) - 1)
        spreads = noise_at(sample.blocks, voxels, image.shape) * sample.long_tails
        gaussian = fits.misfits < np.hypot(spreads, GAUSSIAN * fits.heights)
        symmetric = asymmetries(image, fits, widths := np.array(finder.widths), spreads) < SYMMETRIC
        if np.mean(gaussian | symmetric | are_comets(image, fits, widths, spreads)) > _LEAST_SPOTS:
            return False
    coherence, cover = _line_structure(image[:: len(image) // 4 + 1], float(np.median(sample.blocks)))
    return coherence > _COHERENT and cover > _LEAST_COVER[len(fits.heights) == 0]


def _line_structure(planes: Volume, noise: float) -> tuple[float, float]:
    """Return how well the strong slopes line up (Bigün and Granlund 1987), and their share of the image."""
    in_plane, planes = np.array([0.0, 1, 1]), np.ascontiguousarray(planes)
    detail = blurred(planes, _DETAIL * in_plane) - blurred(planes, _BACKGROUND * in_plane)
    down, along = np.gradient(detail / max(np.ptp(detail), np.float32(1e-30)), axis=(1, 2))
    yy, xx, yx = (blurred(each, _NEIGHBOURHOOD * in_plane) for each in (down**2, along**2, down * along))
    strong = np.sqrt(yy + xx) * np.ptp(detail) > _STRONG * noise
    if not strong.any():
        return 0.0, 0.0
    return float(np.hypot(yy - xx, 2 * yx)[strong].sum() / (yy + xx)[strong].sum()), float(strong.mean())
