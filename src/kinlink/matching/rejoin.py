"""Finds again, in the reference frame of a series, the beads whose chain of links is broken."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import Forest
from kinlink.core.solver import best_matching
from kinlink.matching.local_fit import fit_locally

_NEIGHBOURS = 16
_MOST_DEVIATIONS = 5.0
_CLEAR, _BEYOND_DOUBT = 0.5, 0.15  # the distance to the nearest bead over that to the next


def rejoin(positions: Floats, homes: Floats, partners: Ints) -> tuple[Ints, Ints]:
    """Return beads whose ``partners`` is -1, and the free ``homes`` that their neighbours point to."""
    known, lost = np.flatnonzero(partners >= 0), np.flatnonzero(partners < 0)
    if len(known) < _NEIGHBOURS or not len(lost):
        return lost[:0], lost[:0]
    joined, reference = Forest.of(positions[known]), Forest.of(homes)
    known = known[joined.rows]
    neighbours, _ = joined.nearest(positions[lost], _NEIGHBOURS)
    fit = fit_locally(positions[known], homes[partners[known]], positions[lost], neighbours, robust=True)

    found, squared = reference.nearest(fit.values, 2)
    found, ratio = reference.rows[found[:, 0]], np.sqrt(squared[:, 0] / squared[:, 1])
    variance = fit.scatter.sum(axis=1) * (1 + fit.leverage)
    likely = (ratio < _CLEAR) & (squared[:, 0] < _MOST_DEVIATIONS**2 * variance)
    hits = np.flatnonzero((likely | (ratio < _BEYOND_DOUBT)) & ~np.isin(found, partners[known]))
    hits = hits[best_matching(hits, found[hits], 1 - ratio[hits])]
    return lost[hits], found[hits]
