"""Parts the spots that lie so close together that they make one peak."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import Forest
from kinlink.detection.spots.filters import Volume
from kinlink.detection.spots.fitting import NARROWEST, Fits, Model, fit_spots, put_back

_LEAST_STRETCH = 0.25  # of the variance: what two spots one width apart add
_UNUSUAL = 4.0  # times the usual stretch, which noise and the lens give every spot
_FEWEST = 10  # spots, from which to tell what is usual
_CLOSEST = 1.25  # widths
_FAINTEST = 0.3  # of the brighter one: less may be its tail


def split_pairs(
    residual: Volume, starts: Floats, fits: Fits, quality: Floats, model: Model
) -> tuple[Ints, Fits]:
    """Return the spots that are better told as two of the usual shape, and two fits for each in turn.

    ``residual`` is the image without ``fits``, which began at ``starts``. It is spoilt.
    """
    spots, offsets = _stretched(fits, quality, model.widths, residual.shape)
    if len(spots) == 0:
        return spots, fits.take(spots)
    whole = fits.take(spots)
    put_back(residual, starts[spots], whole, model.widths)
    usual = np.where(model.widths > 0, np.median(fits.widths, axis=0), 0)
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
    forest = Forest.of(fits.centres / scale)
    near = forest.within(halves.centres / scale, _CLOSEST)
    owners = near.sources // 2
    better[owners[forest.rows[near.targets] != spots[owners]]] = False
    halves = halves.take(better.repeat(2))
    # Both neighbours of a spot without a peak claim it. The fainter claim gets no height, and so no quality.
    forest = Forest.of(halves.centres / scale)
    near = forest.within(halves.centres / scale, _CLOSEST)
    halves.heights[near.sources[halves.heights[near.sources] < halves.heights[forest.rows[near.targets]]]] = 0
    return spots[better], halves


def _stretched(fits: Fits, quality: Floats, widths: Floats, shape: tuple[int, ...]) -> tuple[Ints, Floats]:
    """Return the spots that are far longer than most, and the way from the middle of each to one end."""
    if len(quality) < _FEWEST:
        return np.empty(0, np.int64), np.empty((0, 3))
    usual = np.median(fits.widths, axis=0)
    relative, first = fits.widths / usual, int(widths[0] == 0)
    moments = np.tile(np.eye(3), (len(quality), 1, 1))
    moments[:, [1, 2, 2], [0, 0, 1]] = moments[:, [0, 0, 1], [1, 2, 2]] = fits.shears - np.median(
        fits.shears, axis=0
    )
    moments = (moments * relative[:, None] * relative[:, :, None])[:, first:, first:]
    mean = np.einsum("nii->n", moments) / (3 - first)
    stretch = np.linalg.norm(moments / mean[:, None, None] - np.eye(3 - first), axis=(1, 2))
    bound = _UNUSUAL * np.maximum(np.median(stretch), np.median(stretch * quality) / quality)
    inside = ((fits.centres >= 0.5 * widths) & (fits.centres <= np.array(shape) - 1 - 0.5 * widths)).all(
        axis=1
    )
    spots = np.flatnonzero((stretch > np.maximum(bound, 0.6 * _LEAST_STRETCH)) & inside)
    variances, directions = np.linalg.eigh(moments[spots])
    excess = variances[:, -1] - np.maximum(variances[:, -2], 1)
    offsets = np.zeros((len(spots), 3))
    offsets[:, first:] = directions[:, :, -1] * np.sqrt(excess.clip(0, 1.5))[:, None]
    long = excess > _LEAST_STRETCH
    return spots[long], offsets[long] * usual
