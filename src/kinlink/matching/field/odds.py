"""Turns a forecast into odds for each candidate, and the odds of rival beads into probabilities."""

import math

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.matching.field.cloud import Neighbours

_LOUDEST = 1e9  # claims are added and taken off again, so they must not swamp a 1


@kernel
def crowding(positions: Floats, neighbours: Neighbours, beads: Ints, variances: Floats) -> Floats:
    """Return the density of beads around each of ``beads``, as seen through errors of ``variances``.

    It comes from the second moments of the neighbours among the (n, 3) ``positions``, so that it also holds
    on a sheet or a line, where any two beads agree in some direction.
    """
    ndim, densities = variances.shape[1], np.empty(len(beads))
    for query, bead in enumerate(beads):
        zz = yy = xx = zy = zx = yx = 0.0
        for other in neighbours[bead]:
            z = positions[other, 0] - positions[bead, 0]
            y = positions[other, 1] - positions[bead, 1]
            x = positions[other, 2] - positions[bead, 2]
            zz, yy, xx, zy, zx, yx = zz + z * z, yy + y * y, xx + x * x, zy + z * y, zx + z * x, yx + y * x
        count = neighbours.shape[1]
        zz = zz + count * variances[query, 0] if ndim == 3 else 1.0
        yy, xx = yy + count * variances[query, -2], xx + count * variances[query, -1]
        volume = zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)
        densities[query] = count / ndim * (count / (2 * np.pi)) ** (ndim / 2) / np.sqrt(volume)
    return densities


@kernel
def likelihoods(
    ends: Floats, candidates: Ints, expected: Floats, variances: Floats, freedom: Floats, most_freedom: float
) -> Floats:
    """Return Student's density at each candidate. Its heavy tails allow for a bead that was badly located."""
    ndim, densities = ends.shape[1], np.empty(candidates.shape)
    for query in range(len(candidates)):
        degrees, volume = min(freedom[query], most_freedom), 1.0
        for axis in range(ndim):
            volume *= variances[query, axis] * degrees * np.pi
        peak = np.exp(math.lgamma((degrees + ndim) / 2) - math.lgamma(degrees / 2)) / np.sqrt(volume)
        for place in range(candidates.shape[1]):
            squared = 0.0
            for axis in range(ndim):
                squared += (ends[candidates[query, place], axis] - expected[query, axis]) ** 2 / variances[
                    query, axis
                ]
            densities[query, place] = peak * np.sqrt(1 + squared / degrees) ** -int(degrees + ndim)
    return densities


@kernel
def contest(
    beads: Ints, candidates: Ints, ratios: Floats, prior: float, bids: Floats, claims: Floats, chances: Floats
) -> None:
    """Update the ``chances`` of each bead's candidates by belief propagation (Williams and Lau 2014).

    A pair's odds are ``prior`` times its ratio. ``claims`` holds the sum of the ``bids`` for each candidate.
    """
    for _ in range(3):
        for bead in beads:
            total = 1.0
            for place in range(candidates.shape[1]):
                rivals = max(claims[candidates[bead, place]] - bids[bead, place], 0.0)
                chances[bead, place] = prior * ratios[bead, place] / (1 + rivals)
                total += chances[bead, place]
            for place in range(candidates.shape[1]):
                bid = min(prior * ratios[bead, place] / max(total - chances[bead, place], 1.0), _LOUDEST)
                claims[candidates[bead, place]] += bid - bids[bead, place]
                bids[bead, place] = bid
                chances[bead, place] /= total
