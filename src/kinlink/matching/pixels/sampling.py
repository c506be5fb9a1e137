"""A dense field and its gradient at any places, by the cubic spline through its nodes."""

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.dense_field import DenseField
from kinlink.core.parallel import parallel_map, slices
from kinlink.matching.pixels.filters import as_singles, spline_coefficients

_MARGIN = 6  # nodes that continue the field's slope beyond its ends
_PLACES_A_TASK = 1 << 13
_BASIS = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_SLOPE_BASIS = np.arange(1, 4)[:, None] * _BASIS[1:]


def sample(dense: DenseField, places: Floats) -> tuple[Floats, Floats]:
    """Return the (n, d) displacements and their (n, d, d) gradients, with NaN where there is no support."""
    ndim = places.shape[1]
    usual = dense.displacements.reshape(-1, ndim)[0]  # single precision is kept for what differs from it
    padded = np.pad(
        dense.displacements - usual, [(_MARGIN,) * 2] * ndim + [(0, 0)], "reflect", reflect_type="odd"
    )
    coefficients = np.stack(
        [spline_coefficients(as_singles(padded[..., axis])).ravel() for axis in range(ndim)]
    )
    offsets = np.ravel_multi_index(tuple(np.indices((4,) * ndim)), padded.shape[:-1])
    index = (places - dense.origin) / dense.step
    nearest = np.floor(index + 0.5).clip(-1, dense.shape).astype(np.int64)
    rows = np.flatnonzero(np.pad(dense.supported, 1)[tuple(nearest.T + 1)])
    values, gradients = np.full(places.shape, np.nan), np.full((*places.shape, ndim), np.nan)

    def fill(part: slice) -> None:
        whole, fractions = np.divmod(index[rows[part]].T, 1)
        corners = np.ravel_multi_index(tuple(whole.astype(np.int64) + _MARGIN - 1), padded.shape[:-1])
        powers = np.stack(
            (np.ones_like(fractions), fractions, fractions**2, fractions * fractions**2), axis=1
        )
        value, slopes = coefficients.take(offsets[..., None] + corners, axis=1), list[Floats]()
        for axis in reversed(range(ndim)):
            weights, rises = _BASIS.T @ powers[axis], _SLOPE_BASIS.T @ powers[axis, :3] / dense.step[axis]
            slopes = [_combined(value, rises), *(_combined(each, weights) for each in slopes)]
            value = _combined(value, weights)
        values[rows[part]], gradients[rows[part]] = value.T + usual, np.transpose(slopes)

    parallel_map(fill, slices(len(rows), _PLACES_A_TASK))
    return values, gradients


def _combined(coefficients: Floats, weights: Floats) -> Floats:
    return np.asarray(np.einsum("...kn,kn->...n", coefficients, weights))
