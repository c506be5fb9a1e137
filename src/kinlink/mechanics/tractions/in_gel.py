"""What the two solvers for a cell inside a gel share: the choice of beads, and how they are weighed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.matches import Matches
from kinlink.mechanics.tractions.measurements import Measurements, micrometres_per_unit

_MOST_NEAR, _MOST_FAR = 1400, 600
_ENOUGH_PAIRS = 300
_RELATIVE_ERROR = 0.03  # no small model follows the gel beside the cell better than this


def measurements_in_gel(matches: Matches) -> Measurements:
    """Return the beads' steps or, for speckle, the field at its best-textured nodes."""
    if (dense := matches.dense) is None or len(matches) >= _ENOUGH_PAIRS:
        return Measurements.of_beads(matches)
    texture, scale = np.trace(dense.information, axis1=-2, axis2=-1), micrometres_per_unit(matches)
    best = dense.supported & (texture >= np.quantile(texture, 0.75))
    information = np.eye(3)[..., None] * np.ones(best.sum())
    return Measurements(scale * dense.positions[best], scale * dense.displacements[best].T, information)


def most_telling(data: Measurements) -> Measurements:
    """Return the true matches whose neighbours move most, those first, and a sample of the others."""
    data.check_count()
    data = data.take(data.first_noise_and_trust()[1] > 0)
    moved = data.displacements - np.median(data.displacements, axis=1, keepdims=True)
    order = np.argsort(-np.linalg.norm(np.median(moved[:, data.neighbours()], axis=2), axis=0))
    others = np.random.default_rng(0).permutation(order[_MOST_NEAR:])[:_MOST_FAR]
    return data.take(np.concatenate((order[:_MOST_NEAR], others)))


@dataclass(frozen=True, eq=False)
class Whitening:
    """Turns displacements into standard errors, less the shift, rotation and even stretch that fit."""

    noise: Floats
    weights: Floats
    """(3, n)"""
    background: Floats
    """(3, n, 4): an orthonormal basis of the weighted affine fields, for each component."""

    @classmethod
    def of(cls, data: Measurements, residuals: Floats, n_fitted: float) -> Self:
        """Learn the noise, and which beads are false, from the (3, n) ``residuals`` of the last fit."""
        affine = np.column_stack((np.ones(len(data)), data.places - data.places.mean(axis=0)))
        trust = np.ones(len(data))
        for _ in range(3):
            trend = np.linalg.lstsq(affine * trust[:, None], (residuals * trust).T, rcond=None)[0]
            noise = data.noise(left := residuals - (affine @ trend).T, n_fitted)
            trust = np.sqrt(data.trust(left, noise))
        moved = np.linalg.norm(data.displacements - (affine @ trend).T, axis=0)
        trust = trust if n_fitted else noise.mean() / np.hypot(noise.mean(), moved / 4)
        weights = trust * np.sqrt(data.weights) / np.hypot(noise[:, None], _RELATIVE_ERROR * moved)
        return cls(noise, weights, np.linalg.svd(weights[..., None] * affine, full_matrices=False)[0])

    def __call__(self, fields: Floats) -> Floats:
        """Return (3 n, k) for (3, n, k)."""
        weighted = fields * self.weights[..., None]
        weighted -= self.background @ (self.background.swapaxes(-1, -2) @ weighted)
        return weighted.reshape(self.weights.size, -1)
