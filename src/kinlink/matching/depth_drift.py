"""Finds the drift of a stack that moved while it was scanned, so that each plane has a shift of its own."""

import numpy as np

from kinlink.core.arrays import Floats, as_floats
from kinlink.core.matches import DepthDrift
from kinlink.core.search import Forest
from kinlink.matching.drift import tail_terms, unrest

_FEWEST = 200
_SAMPLE = 6000
_GLANCE = 800  # most stacks held still, which this many beads show at a fraction of the cost
_PIECES = (1, 3, 6, 12, 24)
_BEADS_A_PIECE = 30
_WORTH_MORE_PIECES = 0.9  # of the misfit with fewer
_LEFT_OVER = 0.5  # depth must leave less than this share of what one translation leaves, along its worst axis
_LEFT_AT_A_GLANCE = 0.8
_CELL = 3.0  # the largest steps that are left, over the usual ones
_SMOOTH = 0.5  # the correlation of a step with that of the nearest bead
_NEGLIGIBLE = 1e-4  # of the depth of the stack
_ROBUST_ROUNDS = 8
_N_DEPTHS = 200


def find_depth_drift(positions: Floats, steps: Floats) -> DepthDrift | None:
    """Return the step that the far field shares at each depth, if one translation does much worse.

    A step that merely grows in proportion to depth is a compression or a shear, unless a cell is there.
    """
    if positions.shape[1] < 3 or len(positions) < _FEWEST or not np.ptp(positions[:, 0]):
        return None
    if len(positions) > 2 * _GLANCE and _explain(positions, steps, _GLANCE, _LEFT_AT_A_GLANCE) is None:
        return None
    return _explain(positions, steps, _SAMPLE, _LEFT_OVER)


def _explain(positions: Floats, steps: Floats, n_beads: int, left_over: float) -> DepthDrift | None:
    depths = np.linspace(positions[:, 0].min(), positions[:, 0].max(), _N_DEPTHS)
    sample = np.argsort(positions[:, 0], kind="stable")[:: 1 + len(positions) // n_beads]
    positions, steps = positions[sample], steps[sample]
    negligible = _NEGLIGIBLE * np.ptp(depths)

    left = _fit_profile(depths, positions[:, 0], steps[:, :0], steps)[1]
    sizes = np.linalg.norm(left, axis=1)
    largest = np.quantile(sizes, 0.99)
    has_cell = largest > _CELL * np.median(sizes) + negligible and _is_smooth(positions, left)
    away = positions - np.average(positions, axis=0, weights=(np.minimum(sizes, largest) + negligible) ** 4)
    sideways = np.linalg.norm(away[:, 1:], axis=1)
    far = sideways >= np.median(sideways)  # unlike the least strained beads, these lie at every depth
    if not sideways[far].all():
        return None
    z, steps, tail = positions[far, 0], steps[far], tail_terms(away[far])

    profile, left = _fit_profile(depths, z, tail, steps)
    rigid, linear = (_fit(np.column_stack((np.vander(z - z.mean(), n), tail)), steps)[1] for n in (1, 2))
    rival = rigid if has_cell else linear
    axis = np.median(np.abs(rival), axis=0).argmax()
    explains = unrest(left[:, [axis]]) + negligible < left_over * unrest(rival[:, [axis]])
    return DepthDrift(depths, profile) if explains else None


def _is_smooth(positions: Floats, steps: Floats) -> bool:
    forest = Forest.of(positions)
    nearest = forest.rows[forest.nearest(positions, 2)[0][:, 1]]
    return bool((steps * steps[nearest]).sum() > _SMOOTH * np.square(steps).sum())


def _fit_profile(depths: Floats, z: Floats, others: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Fit a spline in ``z``, with the ``others`` terms. Return its values at ``depths``, and what is left."""
    best = depths, steps
    for count in _PIECES:
        if count > 1 and len(z) < _BEADS_A_PIECE * count:
            break
        knots = np.quantile(z, np.linspace(0, 1, count + 1))
        terms = _splines(z, knots)
        weights, left = _fit(np.column_stack((terms, others)), steps)
        if count == 1 or unrest(left) < _WORTH_MORE_PIECES * unrest(best[1]):
            best = _splines(depths, knots) @ weights[: terms.shape[1]], left
    return best


def _splines(z: Floats, knots: Floats) -> Floats:
    from scipy.interpolate import BSpline

    return as_floats(
        BSpline.design_matrix(z.clip(knots[0], knots[-1]), np.pad(knots, 3, "edge"), 3).toarray()
    )


def _fit(terms: Floats, steps: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients of a fit with Cauchy's weights, and what it leaves."""
    trust = np.ones((len(terms), 1))
    for _ in range(_ROBUST_ROUNDS):
        weights = np.linalg.lstsq(terms.T @ (trust * terms), terms.T @ (trust * steps))[0]
        left = steps - terms @ weights
        squared = np.square(left).sum(axis=1, keepdims=True)
        trust = 1 / (1 + squared / (2 * np.median(squared) + np.finfo(float).eps))
    return as_floats(weights), as_floats(left)
