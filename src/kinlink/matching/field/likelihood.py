"""Turns a prediction into the odds that each candidate is the partner."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.matching.field.cloud import Neighbours

_FREEDOMS = (3.0, 6.0, 12.0, 30.0)
_SCALES = (0.35, 0.5, 0.7, 1.0, 1.4)


class ErrorModel(NamedTuple):
    """How the true errors of predictions compare with their error bars."""

    freedom: float
    """The most degrees of freedom. Few make heavy tails, as when some beads are badly located."""
    scale: float


class Candidates(NamedTuple):
    """The candidates of some beads, a row for each bead."""

    beads: Ints
    residuals: Floats
    """(q, candidates, 2|3): from the prediction to each candidate."""
    variances: Floats
    freedom: Floats
    clutter: Floats
    """The density of other beads."""

    def ratios(self, errors: ErrorModel) -> Floats:
        """Return how much likelier each candidate's place is for the partner than for an unrelated bead."""
        freedom = np.minimum(self.freedom, errors.freedom)
        return _densities(self.residuals, errors.scale * self.variances, freedom) / self.clutter[:, None]

    def likeliest_errors(self, lost: float) -> ErrorModel:
        def evidence(errors: ErrorModel) -> float:
            return float(np.log(lost + (1 - lost) * self.ratios(errors).sum(axis=1)).sum())

        return max((ErrorModel(*each) for each in product(_FREEDOMS, _SCALES)), key=evidence)


@kernel
def clutter_density(positions: Floats, neighbours: Neighbours, beads: Ints, variances: Floats) -> Floats:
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
        volume = max(volume, 1e-14 * zz * yy * xx)  # on a slanted line, rounding can leave less
        densities[query] = count / ndim * (count / (2 * np.pi)) ** (ndim / 2) / np.sqrt(volume)
    return densities


@kernel
def _densities(residuals: Floats, variances: Floats, freedom: Floats) -> Floats:
    """Student's distribution, with a whole number of degrees of ``freedom``."""
    ndim, densities = variances.shape[1], np.empty(residuals.shape[:2])
    for query, degrees in enumerate(freedom):
        volume = 1.0
        for axis in range(ndim):
            volume *= variances[query, axis] * degrees * np.pi
        peak = np.exp(math.lgamma((degrees + ndim) / 2) - math.lgamma(degrees / 2)) / np.sqrt(volume)
        for place in range(residuals.shape[1]):
            squared = 0.0
            for axis in range(ndim):
                squared += residuals[query, place, axis] ** 2 / variances[query, axis]
            densities[query, place] = peak * np.sqrt(1 + squared / degrees) ** -int(degrees + ndim)
    return densities
