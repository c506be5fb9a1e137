"""Tells false matches from the beads on an adhesion, which stand out from their neighbours too.

A true step misses the quadratic through its neighbours by about as much as they do. A false one lands
anywhere. How common those are is learnt where the gel is quiet, so a clean table keeps all its beads.
"""

import numpy as np
from scipy.special import expit

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.matching.local_fit import fit_locally

_ROUNDS = 4
_N_NEAREST = 8
_UNLIKE = 3.0  # times the spread of the nearest steps
_REACH = 0.6  # of the distance to the farthest neighbour
_WIDER = 1.5  # the variance of a true miss, over that of the neighbours about the quadratic
_FREEDOM = 5.0  # of Student's distribution, which the misses of true steps follow
_FEWEST_FALSE = 0.05  # beads, where none is seen
_TINY = 1e-12


def screen(places: Floats, steps: Floats, neighbours: Ints) -> tuple[Floats, Floats]:
    """Return the (n, d) misses, and the chance that each step is true.

    The start is the normalised median test of Westerweel and Scarano (2005).
    """
    nearest, ndim = neighbours[:, :_N_NEAREST], steps.shape[1]
    middle = np.median(steps[nearest], axis=1)
    spread = np.median(np.square(steps[nearest] - middle[:, None]).sum(axis=2), axis=1) + _TINY
    true = as_floats(np.square(steps - middle).sum(axis=1) < _UNLIKE**2 * spread)
    quiet, usual_step = (
        spread <= np.median(spread),
        np.square(steps - np.median(steps, axis=0)).sum(axis=1).mean(),
    )
    for done in range(_ROUNDS):
        fit = fit_locally(
            places, steps, places, neighbours, weights=true + 1e-6, degree=2, reach=_REACH, robust=not done
        )
        misses = np.nan_to_num(steps - fit.values)
        squares = np.square(misses).sum(axis=1)
        around = fit.scatter.sum(axis=1) * (1 + fit.leverage)
        true_variance = np.maximum(_WIDER * around, np.median(squares) + _TINY) / ndim
        false_variance = max(np.average(squares, weights=1 - true + _TINY), usual_step, _TINY) / ndim
        odds = (true[quiet].sum() + 1) / ((1 - true[quiet]).sum() + _FEWEST_FALSE)
        true = expit(
            np.log(odds)
            + _log_density(squares, true_variance, ndim)
            - _log_density(squares, false_variance, ndim)
        )
    return as_floats(misses), true


def _log_density(squares: Floats, variance: Floats | float, ndim: int) -> Floats:
    """Student's, up to a constant."""
    return as_floats(
        -(ndim * np.log(variance) + (_FREEDOM + ndim) * np.log1p(squares / (_FREEDOM * variance))) / 2
    )
