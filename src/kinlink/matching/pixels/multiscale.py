"""A displacement field as a sum of splines, each twice as coarse as the last, that learns its own prior.

A coefficient is a share of those below it, plus a normal *source*. The covariance of a source is learnt from
those around it and from the scale above (MacKay 1992). So fine scales are free at an adhesion, and held at
zero where the gel is smooth.
"""

import numpy as np

from kinlink.core.parallel import checkpoint
from kinlink.matching.pixels.evidence import Evidence
from kinlink.matching.pixels.filters import Singles, as_singles, blurred, filtered, times
from kinlink.matching.pixels.scales import Scales

_TAIL = 0.33  # the share of a coefficient that the next scale takes on: a local pull is also felt far away
_OVERLAP = 0.4  # along each axis: the sum of a spline's squared weights over that of its weights
_ITERATIONS, _COARSE_ITERATIONS = 7, 8
_N_FINE_LEVELS = 2
_PRECONDITIONING = 0.3  # of a coefficient's information, which the other scales leave to it
_FIRST_STRAIN = 0.025
_REOPENED = 0.15  # of the variance of the scale above, given to the finest scales when new detail comes in
_N_REOPENED = 3
_LEAST_REOPENED = 3e-4  # squared pixels
_WINDOW = 1.0  # coefficients, over which a variance is learnt
_DIRECTION_WINDOW = 1.5
_DIRECTION = 0.6  # how far a source is expected to point the way of its neighbours, from 0 to 1
_INHERITED = 0.08  # degrees of freedom, for which the scale above counts
_LEAST_DECAY = 0.01
_SIGNIFICANCE = 4.0  # overstates the freedom of a weak source, so that what noise can explain dies out
_FINEST_FREEDOM, _FREEDOM = 1.7, 1.0  # the same for a strong one
_TINY = np.float32(1e-9)


class MultiscaleField:
    """Scale 0 has one coefficient for each box of the full image. Those below ``level`` are not in use."""

    def __init__(self, scales: Scales, box_size: float) -> None:
        self._all_scales, self._box_size, self.ndim = scales, box_size, len(scales.shapes[0])
        self._coefficients = np.zeros((self.ndim, 0), np.float32)
        self._variances = np.zeros(0, np.float32)

    def refine(self, level: int) -> None:
        """Bring the scales down to ``level`` into use."""
        self.level, self._scales = level, self._all_scales.from_level(level)
        is_first, n_new = not self._variances.size, self._scales.size - self._variances.size
        self._coefficients = np.pad(self._coefficients, ((0, 0), (n_new, 0)))
        self._variances = np.pad(self._variances, (n_new, 0))
        self._directions = as_singles(np.eye(self.ndim)[..., None])
        variances = self._scales.split(self._variances)
        for scale in reversed(range(len(variances) if is_first else min(_N_REOPENED, len(variances) - 1))):
            if is_first:
                variances[scale][:] = (_FIRST_STRAIN * self._box_size * 2 ** (level + scale)) ** 2
            else:
                inherited = _REOPENED * filtered(variances[scale + 1], self._scales.up[scale])
                np.maximum(variances[scale], inherited + _LEAST_REOPENED * 4**level, out=variances[scale])

    def spline(self) -> Singles:
        """Return the field as the coefficients of one cubic spline: one a box, and the margin."""
        return self._scales.spline(self._coefficients)

    def nodes(self) -> Singles:
        """Return the (d, *boxes) field at the centres of the boxes."""
        return self._scales.nodes(self._coefficients)

    def fit(self, evidence: Evidence) -> Singles:
        """Move towards the most probable field, learn the prior from it, and return the change."""
        diagonal = self._diagonal(evidence)
        change = self._solve(evidence, diagonal, self._coefficients)
        self._coefficients += change
        self._learn(diagonal)
        return self._scales.nodes(change)

    def response(self, evidence: Evidence) -> Singles:
        """Return the field that ``evidence`` alone would give under the present prior."""
        return self._scales.nodes(self._solve(evidence, self._diagonal(evidence), 0 * self._coefficients))

    def _diagonal(self, evidence: Evidence) -> Singles:
        """Return about how much information each coefficient has."""
        return as_singles(self._scales.gathered(evidence.diagonal) * _OVERLAP**self.ndim)

    def _solve(self, evidence: Evidence, diagonal: Singles, start: Singles) -> Singles:
        """Return the change of the coefficients from ``start``, by preconditioned conjugate gradients."""
        scales, precision = self._scales, as_singles(self._directions / self._variances)

        def prior(coefficients: Singles) -> Singles:
            return scales.plus_coarser(times(precision, scales.plus_finer(coefficients, -_TAIL)), -_TAIL)

        stiffness = _PRECONDITIONING * diagonal + scales.plus_coarser(
            np.reciprocal(self._variances), _TAIL**2
        )
        residual = scales.gathered(evidence.pull) - prior(start)
        change, direction, size = np.zeros_like(start), np.zeros_like(start), np.inf
        for _ in range(_ITERATIONS if self.level < _N_FINE_LEVELS else _COARSE_ITERATIONS):
            checkpoint()
            scaled = residual / stiffness
            size, previous = _dot(residual, scaled), size
            if size < _TINY:
                break
            direction *= size / previous
            direction += scaled
            curved = scales.gathered(times(evidence.information, scales.nodes(direction)))
            curved += prior(direction)
            length = size / _dot(direction, curved)
            change += np.multiply(direction, length, out=scaled)
            residual -= np.multiply(curved, length, out=scaled)
        return change

    def _learn(self, diagonal: Singles) -> None:
        """A variance is the local sum of squares over the degrees of freedom that the data took up there."""
        ones, ndim, above = (1,) * self.ndim, self.ndim, None
        sources = self._scales.plus_finer(self._coefficients, -_TAIL)
        self._directions = np.empty((ndim, *self._coefficients.shape), np.float32)
        parts = zip(
            *map(self._scales.split, (sources, diagonal, self._variances, self._directions)), strict=True
        )
        for scale, (values, information, variances, directions) in reversed(list(enumerate(parts))):
            most = _FREEDOM if scale else _FINEST_FREEDOM
            strength = _SIGNIFICANCE * variances * information
            freedom, squares = (
                (strength / (1 + strength / most)).mean(axis=0),
                np.square(values).mean(axis=0),
            )
            if above is None:
                variances[:] = squares.mean() + 1
            else:
                above = filtered(above, self._scales.up[scale])
                decay = np.clip(squares.sum() / ((freedom * above).sum() + _TINY), _LEAST_DECAY, 1)
                total = blurred(squares, _WINDOW, ones) + _INHERITED * decay * above
                variances[:] = total / (blurred(freedom, _WINDOW, ones) + _INHERITED) + _TINY
            above = (variances + squares / most) / 2
            moments = blurred(values * values[:, None], _DIRECTION_WINDOW, ones)
            np.multiply(
                moments, -_DIRECTION * ndim / (ndim - 1) / (np.trace(moments) + _TINY**2), out=directions
            )
            directions[range(ndim), range(ndim)] += 1 + _DIRECTION / (ndim - 1)


def _dot(one: Singles, other: Singles) -> float:
    return float(np.einsum("ij,ij", one, other))  # np.vdot would start the threads of BLAS
