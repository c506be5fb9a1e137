"""Looks for a second kind of spot, too much larger or smaller than the usual one to be found with it."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.spots.filters import values_at
from kinlink.detection.spots.fitting import Model, fit_spots, window_reach
from kinlink.detection.spots.noise import noise_at
from kinlink.detection.spots.scale_estimate import ScaleEstimate, Survey, profile_widths

_LEAST_RATIO = 1.8  # of the two sizes; one filter serves for less
_FEWEST = 3  # spots of the second size, in all samples
_LEAST_SHARE = 0.04  # of the number of usual spots
_FAINTEST = 0.08  # of the usual spot's filtered height
_MOST_MISFIT = 0.06  # of a spot's height, beyond the noise: flat tops, clumps and clouds have more
_MOST_TRIED = 40


def second_widths(surveys: Sequence[Survey], sign: int, usual: Floats) -> Floats | None:
    """Return the widths of the spots that stand by themselves at another scale, if most samples have some."""
    found = [_fitted_widths(survey, sign, usual) for survey in surveys]
    larger = [each[:, 1:].prod(axis=1) > usual[1:].prod() for each in found]
    side = bool(2 * sum(map(np.count_nonzero, larger)) > sum(map(len, larger)))
    found = [each[is_larger == side] for each, is_larger in zip(found, larger, strict=True)]
    widths, n_usual = np.concatenate(found), sum(len(survey.best.typical) for survey in surveys)
    if len(widths) < max(_FEWEST, _LEAST_SHARE * min(n_usual, 200)) or 2 * sum(map(np.any, found)) < len(
        found
    ):
        return None
    return np.asarray(np.where(usual > 0, np.median(widths, axis=0), 0))


def _fitted_widths(survey: Survey, sign: int, usual: Floats) -> Floats:
    """Fit the peaks of the octave that has most of its own, and return the widths of the Gaussian ones."""
    octaves = [each for each in survey.octaves if each.sign == sign and len(each.peaks)]
    others = [each for each in octaves if _ratio(each.widths, usual) > np.sqrt(2)]
    own = [_own_peaks(each, octaves, survey.best) for each in others]
    if not any(map(len, own)):
        return np.empty((0, 3))
    voxels, octave = max(zip(own, others, strict=True), key=lambda each: len(each[0]))
    image = survey.sample.signed(sign).image
    guess = profile_widths(image, voxels, 1, octave.widths)
    if _ratio(guess, usual) < 0.8 * _LEAST_RATIO:
        return np.empty((0, 3))
    corners = values_at(image, voxels[:, None] + window_reach(guess) * np.array([[0, 1, 1], [0, -1, -1]]))
    heights = np.maximum(values_at(image, voxels) - corners.min(axis=1), 1e-30).astype(float)
    fits = fit_spots(image.copy(), voxels.astype(float), heights, Model(guess))
    noise = survey.sample.long_tails * noise_at(survey.sample.blocks, voxels, image.shape)
    gaussian = fits.misfits < np.hypot(1.3 * noise, _MOST_MISFIT * fits.heights)
    round_ = (abs(fits.shears[:, 2]) < 0.3) & (
        fits.widths[:, 1:].max(axis=1) < 1.4 * fits.widths[:, 1:].min(axis=1)
    )
    return np.asarray(fits.widths[gaussian & round_ & (_ratio(fits.widths, usual) > _LEAST_RATIO)])


def _own_peaks(octave: ScaleEstimate, octaves: Sequence[ScaleEstimate], best: ScaleEstimate) -> Ints:
    """Return the peaks that no higher one nearby, at any other scale, accounts for."""
    stride = len(octave.peaks) // (5 * _MOST_TRIED) + 1
    voxels, peaks = octave.voxels[::stride], octave.peaks[::stride]
    own = peaks > _FAINTEST * best.usual
    for other in octaves:
        if other is not octave and other.widths[2] <= max(best.widths[2], 2 * octave.widths[2]):
            scale = np.maximum(np.maximum(octave.widths, other.widths), 1)
            reach = 1.5 if other.widths[2] < octave.widths[2] else 2.5
            near = cdist(voxels / scale, other.voxels / scale) < reach
            own &= ~(near & (other.peaks > peaks[:, None])).any(axis=1)
    return voxels[own][:_MOST_TRIED]


def _ratio(widths: Floats, usual: Floats) -> Floats:
    return np.asarray(np.exp(abs(np.log(widths[..., 1:] / usual[1:]).mean(axis=-1))))
