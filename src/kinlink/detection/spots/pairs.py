"""Parts the spots that lie so close together that they make one peak."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.detection.spots.filters import Volume, medians
from kinlink.detection.spots.fitting import Fits, Model, fit_spots, put_back
from kinlink.detection.spots.neighbours import pairs_within
from kinlink.detection.spots.newton import NARROWEST

_LEAST_STRETCH = 0.25  # of the variance: what two spots one width apart add
_UNUSUAL = 4.0  # times the usual stretch, which noise and the lens give every spot
_FEWEST = 10  # spots, from which to tell what is usual
_CLOSEST = 1.25  # widths
_FAINTEST = 0.3  # of the brighter one: less may be its tail
_AS_MATRIX = np.array([[3, 0, 1], [0, 3, 2], [1, 2, 3]])  # of the three shears and a 1


def split_pairs(
    residual: Volume, starts: Floats, fits: Fits, quality: Floats, model: Model
) -> tuple[Ints, Fits] | None:
    """Return the spots that are better told as two of the usual shape, if any, and two fits for each in turn.

    ``residual`` is the image without ``fits``, which began at ``starts``. It is spoilt.
    """
    spots, offsets = _stretched(fits, quality, model.widths, residual.shape)
    if len(spots) == 0:
        return None
    whole = fits.take(spots)
    put_back(residual, starts[spots], whole, model.widths)
    usual = np.where(model.widths > 0, medians(fits.widths), 0)
    heights = whole.heights * (whole.widths / np.maximum(usual, NARROWEST)).prod(axis=1) / 2
    centres = whole.centres[:, None] + offsets[:, None] * np.array([[-1], [1]])
    halves = fit_spots(residual, centres.reshape(-1, 3), heights.repeat(2), Model(usual, model.focus, 1e-4))
    one, other = halves.take(np.arange(0, 2 * len(spots), 2)), halves.take(np.arange(1, 2 * len(spots), 2))
    apart = np.linalg.norm((one.centres - other.centres) / np.maximum(usual, 1), axis=1)
    better = (
        (one.misfits + other.misfits < 2.05 * whole.misfits)
        & (np.minimum(one.heights, other.heights) > _FAINTEST * np.maximum(one.heights, other.heights))
        & (apart > _CLOSEST)
        & (apart < 5)
    )
    # A half that lands on another spot only takes up that one's misfit.
    scale = np.maximum(usual, 1)
    near = pairs_within(halves.centres / scale, fits.centres / scale, _CLOSEST)
    owners = near.sources // 2
    better[owners[near.targets != spots[owners]]] = False
    halves = halves.take(better.repeat(2))
    # Both neighbours of a spot without a peak claim it. The fainter claim gets no height, and so no quality.
    near = pairs_within(halves.centres / scale, halves.centres / scale, _CLOSEST)
    halves.heights[near.sources[halves.heights[near.sources] < halves.heights[near.targets]]] = 0
    return spots[better], halves


def _stretched(fits: Fits, quality: Floats, widths: Floats, shape: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Return the spots that are far longer than most, and the way from the middle of each to one end."""
    none = np.empty(0, np.int64), np.empty((0, 3))
    if len(quality) < _FEWEST:
        return none
    usual, first = medians(fits.widths), int(widths[0] == 0)
    ndim = 3 - first
    relative = (fits.widths / usual)[:, first:]
    correlations = np.ones((len(quality), 4))
    correlations[:, :3] = fits.shears - medians(fits.shears)
    moments = correlations[:, _AS_MATRIX[first:, first:]] * relative[:, None] * relative[:, :, None]
    # How far the moments are from round, over their mean along the axes.
    mean = np.einsum("nii->n", moments) / ndim
    stretch = np.sqrt(np.maximum(np.einsum("nij,nij->n", moments, moments) / mean**2 - ndim, 0))
    bound = _UNUSUAL * np.maximum(medians(stretch), medians(stretch * quality) / quality)
    if not (unusual := stretch > np.maximum(bound, 0.6 * _LEAST_STRETCH)).any():
        return none
    inside = (fits.centres >= 0.5 * widths) & (fits.centres <= np.array(shape) - 1 - 0.5 * widths)
    spots = np.flatnonzero(unusual & inside.all(axis=1))
    variances, directions = np.linalg.eigh(moments[spots])
    excess = variances[:, -1] - np.maximum(variances[:, -2], 1)
    offsets = np.zeros((len(spots), 3))
    offsets[:, first:] = directions[:, :, -1] * np.sqrt(excess.clip(0, 1.5))[:, None]
    long = excess > _LEAST_STRETCH
    return spots[long], offsets[long] * usual
