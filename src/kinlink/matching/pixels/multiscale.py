"""A displacement field as a sum of splines, each twice as coarse as the last, that learns its own prior.

Every coefficient is normal, with a covariance that is learnt from those around it and from the scale above
(MacKay 1992). So fine scales are free at an adhesion, and held at zero where the gel is smooth.
"""

from collections.abc import Sequence
from math import comb, prod

import numpy as np

from kinlink.core.parallel import checkpoint
from kinlink.matching.pixels.evidence import Evidence
from kinlink.matching.pixels.filters import Filter, Singles, as_singles, blurred, filtered, spline_at

MARGIN = 3
"""The coefficients beyond each end of the boxes, with which a spline is as free there as in the middle."""

_SUBDIVISION = np.array([comb(7, k) for k in range(8)]) / 64
_COARSEST = 4  # boxes
_TAIL = 0.33  # of a coefficient, that the next scale takes on: a local pull is also felt far away
_OVERLAP = 0.4  # along each axis: the sum of a spline's squared weights over that of its weights
_ITERATIONS = 12
_PRECONDITIONING = 0.6  # of a coefficient's information, which the other scales leave to it
_FIRST_STRAIN = 0.025
_REOPENED = 0.15  # of the variance of the scale above, given to the finest scales when new detail comes in
_N_REOPENED = 3
_LEAST_REOPENED = 3e-4  # squared pixels
_WINDOW = 1.0  # coefficients, over which a variance is learnt
_DIRECTION_WINDOW = 1.5
_DIRECTION = 0.6  # how far a coefficient is expected to point the way of its neighbours, from 0 to 1
_INHERITED = 0.08  # degrees of freedom, for which the scale above counts
_LEAST_DECAY = 0.01
_SIGNIFICANCE = 4.0  # overstates the freedom of a weak coefficient, so that what noise can explain dies out
_FINEST_FREEDOM, _FREEDOM = 1.7, 1.5  # the same for a strong one
_TINY = np.float32(1e-9)


class MultiscaleField:
    """Scale 0 has one coefficient for each box of the full image. Those below ``level`` are not in use."""

    def __init__(self, boxes: Sequence[int], factors: Sequence[Sequence[int]], box_size: float) -> None:
        """``factors`` says by how much each axis shrinks from scale to scale, as far as the images do."""
        self.ndim, counts, factors = len(boxes), [np.array(boxes)], list(factors)
        while len(counts) <= len(factors) or counts[-1].max() > _COARSEST:
            factors += [(2,) * self.ndim] * (len(counts) > len(factors))
            counts.append(-(-counts[-1] // factors[len(counts) - 1]))
        self._shapes = [tuple((each + 2 * MARGIN).tolist()) for each in counts]
        self._up = [
            list(map(_subdivision, *each))
            for each in zip(self._shapes, self._shapes[1:], factors, strict=False)
        ]
        self._down = [
            list(map(Filter.transposed, *each)) for each in zip(self._up, self._shapes[1:], strict=True)
        ]
        self.level = len(counts)
        self._box_size = box_size
        self._coefficients = np.zeros((self.ndim, 0), np.float32)
        self._variances = np.zeros(0, np.float32)

    def refine(self, level: int) -> None:
        """Bring the scales down to ``level`` into use."""
        is_first, self.level = not self._variances.size, level
        n_new = sum(map(prod, self._shapes[level:])) - self._variances.size
        self._coefficients = np.pad(self._coefficients, ((0, 0), (n_new, 0)))
        self._variances = np.pad(self._variances, (n_new, 0))
        self._directions = as_singles(np.eye(self.ndim)[..., None])
        variances = self._split(self._variances)
        for scale in reversed(range(len(variances) if is_first else min(_N_REOPENED, len(variances) - 1))):
            if is_first:
                variances[scale][:] = (_FIRST_STRAIN * self._box_size * 2 ** (level + scale)) ** 2
            else:
                inherited = _REOPENED * filtered(variances[scale + 1], self._up[level + scale])
                np.maximum(variances[scale], inherited + _LEAST_REOPENED * 4**level, out=variances[scale])
        shape = self._shapes[level]
        self._to_nodes = [spline_at(np.arange(MARGIN, n - MARGIN, dtype=float), n) for n in shape]
        self._from_nodes = list(map(Filter.transposed, self._to_nodes, shape))

    def spline(self) -> Singles:
        """Return the field as the coefficients of one cubic spline: one a box, and the margin."""
        return self._summed(self._coefficients)

    def nodes(self) -> Singles:
        """Return the (d, *boxes) field at the centres of the boxes."""
        return filtered(self.spline(), self._to_nodes)

    def fit(self, evidence: Evidence) -> Singles:
        """Move towards the most probable field, learn the prior from it, and return the change."""
        diagonal = self._diagonal(evidence.information)
        change = self._solve(evidence, diagonal, self._coefficients)
        self._coefficients += change
        self._learn(diagonal)
        return filtered(self._summed(change), self._to_nodes)

    def response(self, evidence: Evidence) -> Singles:
        """Return the field that ``evidence`` alone would give under the present prior."""
        change = self._solve(
            evidence, self._diagonal(evidence.information), np.zeros_like(self._coefficients)
        )
        return filtered(self._summed(change), self._to_nodes)

    def _solve(self, evidence: Evidence, diagonal: Singles, start: Singles) -> Singles:
        """Return the change of the coefficients from ``start``, by preconditioned conjugate gradients."""
        precision = self._directions / self._variances
        scales = 1 / (_PRECONDITIONING * diagonal + 1 / self._variances)
        residual = self._gathered(evidence.pull) - _times(precision, start)
        change, direction, size = np.zeros_like(start), np.zeros_like(start), np.inf
        for _ in range(_ITERATIONS):
            checkpoint()
            scaled = scales * residual
            size, previous = _dot(residual, scaled), size
            if size < _TINY:
                break
            direction *= size / previous
            direction += scaled
            curved = self._gathered(
                _times(evidence.information, filtered(self._summed(direction), self._to_nodes))
            )
            curved += _times(precision, direction)
            length = size / _dot(direction, curved)
            change += length * direction
            residual -= length * curved
        return change

    def _learn(self, diagonal: Singles) -> None:
        """A variance is the local sum of squares over the degrees of freedom that the data took up there."""
        ones, ndim, above = (1,) * self.ndim, self.ndim, None
        self._directions = np.empty((ndim, *self._coefficients.shape), np.float32)
        parts = zip(
            *map(self._split, (self._coefficients, diagonal, self._variances, self._directions)), strict=True
        )
        for scale, (coefficients, information, variances, directions) in reversed(list(enumerate(parts))):
            most = _FREEDOM if scale else _FINEST_FREEDOM
            strength = _SIGNIFICANCE * variances * information
            freedom, squares = (
                (strength / (1 + strength / most)).mean(axis=0),
                np.square(coefficients).mean(axis=0),
            )
            if above is None:
                variances[:] = squares.mean() + 1
            else:
                above = filtered(above, self._up[self.level + scale])
                decay = np.clip(squares.sum() / ((freedom * above).sum() + _TINY), _LEAST_DECAY, 1)
                total = blurred(squares, _WINDOW, ones) + _INHERITED * decay * above
                variances[:] = total / (blurred(freedom, _WINDOW, ones) + _INHERITED) + _TINY
            above = (variances + squares / most) / 2
            moments = blurred(coefficients * coefficients[:, None], _DIRECTION_WINDOW, ones)
            np.multiply(
                moments, -_DIRECTION * ndim / (ndim - 1) / (np.trace(moments) + _TINY**2), out=directions
            )
            directions[range(ndim), range(ndim)] += 1 + _DIRECTION / (ndim - 1)

    def _split(self, flat: Singles) -> list[Singles]:
        """Return a view of each scale in use, the finest first."""
        parts, start = [], 0
        for shape in self._shapes[self.level :]:
            parts.append(flat[..., start : (start := start + prod(shape))].reshape(*flat.shape[:-1], *shape))
        return parts

    def _summed(self, coefficients: Singles) -> Singles:
        parts = [each.copy() for each in self._split(coefficients)]
        for finer, coarser, down in zip(parts, parts[1:], self._down[self.level :], strict=False):
            coarser += _TAIL * filtered(finer, down)
        return self._add_upwards(parts, 1)[0]

    def _gathered(self, nodes: Singles) -> Singles:
        """The transpose of the map from coefficients to nodes."""
        return self._joined(self._add_upwards(self._restricted(nodes), _TAIL))

    def _diagonal(self, information: Singles) -> Singles:
        """Return about how much information each coefficient has."""
        return (
            self._joined(self._restricted(as_singles(np.einsum("ii...->i...", information))))
            * _OVERLAP**self.ndim
        )

    def _restricted(self, nodes: Singles) -> list[Singles]:
        parts = [filtered(nodes, self._from_nodes)]
        for down in self._down[self.level :]:
            parts.append(filtered(parts[-1], down))
        return parts

    def _add_upwards(self, parts: list[Singles], share: float) -> list[Singles]:
        for scale in reversed(range(len(parts) - 1)):
            parts[scale] += filtered(share * parts[scale + 1], self._up[self.level + scale])
        return parts

    def _joined(self, parts: list[Singles]) -> Singles:
        return np.concatenate([each.reshape(self.ndim, -1) for each in parts], axis=1)


def _subdivision(n_fine: int, n_coarse: int, factor: int) -> Filter:
    fine = np.arange(n_fine)[:, None] - MARGIN
    if factor == 1:
        return Filter.of(fine + MARGIN, 1.0, n_coarse)
    coarse = (fine - 3) // 2 + np.arange(4)
    return Filter.of(coarse + MARGIN, _SUBDIVISION[fine - 2 * coarse + 3], n_coarse)


def _times(matrices: Singles, vectors: Singles) -> Singles:
    return as_singles(np.einsum("ij...,j...->i...", matrices, vectors))


def _dot(one: Singles, other: Singles) -> float:
    return float(np.einsum("ij,ij", one, other))  # np.vdot would start the threads of BLAS
