"""Finds the drift of the stage: the one translation that the far field shares."""

from itertools import combinations_with_replacement

import numpy as np

from kinlink.core.arrays import Floats, as_floats
from kinlink.core.search import Forest
from kinlink.matching.field.pairing import find_pairs

_NEIGHBOURS = 16
_FEWEST = 60
_FAR_SHARE = 0.4
_NO_STRAIN = 1e-12
_REST = 0.1  # of the largest displacements
_NEGLIGIBLE = 0.02  # of the distance between beads
_NEAREST_FAR = 0.2  # of the usual distance from the cell
_TAIL_LEAVES = 0.7
_RIDGE = 1e-9  # keeps a slope that the neighbours leave open at 0
_TINY = 1e-300


def find_drift(before: Floats, after: Floats) -> Floats:
    """Return the drift between two (n, 2|3) frames, however large, or zero if they seem unrelated."""
    pairs, _ = find_pairs(before, after)
    return far_field_drift(before[pairs[:, 0]], after[pairs[:, 1]] - before[pairs[:, 0]])[0]


def far_field_drift(positions: Floats, steps: Floats) -> tuple[Floats, bool]:
    """Return the step that the least strained beads share, and whether they are at rest once it is gone.

    Where they are not, the drift is the median step of all beads.
    """
    n, ndim = positions.shape
    if n == 0:
        return np.zeros(ndim), False
    sample = Forest.of(positions).rows[:: max(1, int(np.sqrt(n) / 10))]
    places, forest = positions[sample], Forest.of(positions[sample])
    found, squared = forest.nearest(places, min(_NEIGHBOURS, len(places)))
    neighbours = forest.rows[found]
    values, gradients, errors = _planes(places[neighbours] - places[:, None], steps[sample][neighbours])
    far, resting = np.ones(len(places), bool), values
    if n >= _FEWEST:
        strains = np.linalg.norm(gradients, axis=(1, 2))[neighbours].mean(axis=1)
        far = strains <= np.quantile(strains, _FAR_SHARE)
        source = np.average(places, axis=0, weights=strains**4) if strains.max() > _NO_STRAIN else places[0]
        resting = _without_tail(places[far] - source, values[far])
    drift = np.median(resting, axis=0)
    spacing = np.sqrt(np.median(squared[:, :2].max(axis=1))) * (len(sample) / n) ** (1 / ndim)
    noise = np.median(errors[far])
    largest = np.quantile(np.linalg.norm(values - drift, axis=1), 0.99)
    if unrest(resting) > max(_REST * largest, 2 * noise, _NEGLIGIBLE * spacing):
        return np.median(steps, axis=0), False
    return drift, True


def _planes(offsets: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit an affine map to each row of neighbours. Return its value, its gradient and the value's error.

    So few fits are not worth the seconds that it takes to compile those of :mod:`local_fit`.
    """
    radii = np.abs(offsets).max(axis=(1, 2), keepdims=True) + _TINY
    terms, changes = np.insert(offsets / radii, 0, 1, axis=2), steps - steps[:, :1]
    _, count, n_terms = terms.shape
    inverse = np.linalg.inv(terms.swapaxes(1, 2) @ terms + _RIDGE * np.diag(np.arange(n_terms) > 0))
    fit = inverse @ (terms.swapaxes(1, 2) @ changes)
    scatter = np.square(changes - terms @ fit).sum(axis=(1, 2)) / max(count - n_terms, 1)
    return steps[:, 0] + fit[:, 0], fit[:, 1:] / radii, np.sqrt(scatter * inverse[:, 0, 0])


def tail_terms(away: Floats) -> Floats:
    """Return the ways in which balanced forces move an elastic solid at the offsets ``away`` from them.

    Each is a cubic of the direction, over the squared distance.
    """
    distances = np.linalg.norm(away, axis=1, keepdims=True)
    cubics = combinations_with_replacement(range(away.shape[1]), 3)
    terms = np.column_stack([(away / distances)[:, list(axes)].prod(axis=1) for axes in cubics])
    return as_floats(terms * (distances.min() / distances) ** 2)


def unrest(steps: Floats) -> float:
    """Return how far the usual step is from the median one."""
    return float(np.median(np.linalg.norm(steps - np.median(steps, axis=0), axis=1)))


def _without_tail(away: Floats, steps: Floats) -> Floats:
    """Take out of far ``steps`` what fades with the distance ``away`` from the cell, if that is most of them.

    That reaches the edge of most images, and would pass for drift wherever the cell is off centre.
    """
    distances = np.linalg.norm(away, axis=1, keepdims=True)
    if distances.min() <= _NEAREST_FAR * np.median(distances):
        return steps
    terms = tail_terms(away)
    weights = np.linalg.lstsq(terms - terms.mean(axis=0), steps - steps.mean(axis=0), rcond=1e-3)[0]
    rest = as_floats(steps - terms @ weights)
    return rest if unrest(rest) < _TAIL_LEAVES * unrest(steps) else steps
