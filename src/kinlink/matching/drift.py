"""Finds the drift of the stage: the one translation that the far field shares."""

from itertools import combinations_with_replacement

import numpy as np

from kinlink.core.arrays import Floats, as_floats
from kinlink.core.search import Forest
from kinlink.matching.field.pairing import find_pairs
from kinlink.matching.local_fit import fit_locally

_SAMPLE = 1500
_NEIGHBOURS = 20
_FEWEST = 60
_FAR_SHARE = 0.4
_REST = 0.1  # of the largest displacements
_NEGLIGIBLE = 0.02  # of the distance between beads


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
    order = Forest.of(positions).rows
    sample = order[:: -(-n // _SAMPLE)]
    places, moves = positions[sample], steps[sample]
    forest = Forest.of(places)
    found, squared = forest.nearest(places, min(_NEIGHBOURS, len(places)))
    fit = fit_locally(places, moves, places, forest.rows[found])
    strains = np.linalg.norm(fit.gradients, axis=(1, 2))
    strains = strains[forest.rows[found]].mean(axis=1)
    far = strains <= np.quantile(strains, _FAR_SHARE if n >= _FEWEST else 1)
    tail = _elastic_tail(places, fit.values, strains, far) if n >= _FEWEST else np.zeros_like(moves)
    drift = np.median((fit.values - tail)[far], axis=0)
    unrest = np.median(np.linalg.norm((fit.values - tail)[far] - drift, axis=1))
    spacing = np.sqrt(np.median(squared[:, :2].max(axis=1))) * (len(sample) / n) ** (1 / ndim)
    noise = np.median(np.linalg.norm(np.nan_to_num(fit.uncertainty[far], posinf=0), axis=1))
    largest = np.quantile(np.linalg.norm(fit.values - drift, axis=1), 0.99)
    if unrest > max(_REST * largest, 2 * noise, _NEGLIGIBLE * spacing):
        return np.median(steps, axis=0), False
    return drift, True


def _elastic_tail(places: Floats, moves: Floats, strains: Floats, far: Floats) -> Floats:
    """Return the part of the far field's steps that fades with distance from the strained region.

    Balanced forces in an elastic solid move it by a cubic of the direction over the squared distance. That
    reaches the edge of most images, and would pass for drift wherever the cell is off centre.
    """
    away = places - np.average(places, axis=0, weights=strains**4 + np.finfo(float).tiny)
    distances = np.linalg.norm(away, axis=1)
    if distances[far].min() <= 0.2 * np.median(distances[far]):
        return np.zeros_like(moves)
    away, distances = away[far] / distances.max(), distances[far] / distances.max()
    cubics = combinations_with_replacement(range(places.shape[1]), 3)
    terms = np.column_stack([away[:, list(axes)].prod(axis=1) / distances**5 for axes in cubics])
    spread = moves[far] - moves[far].mean(axis=0)
    weights = np.linalg.lstsq(terms - terms.mean(axis=0), spread, rcond=1e-3)[0]
    tail = np.zeros_like(moves)
    tail[far] = terms @ weights
    explained = (moves - tail)[far].var(axis=0).sum() < spread.var(axis=0).sum() / 2
    return as_floats(tail * explained)
