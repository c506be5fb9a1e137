"""Each population's share of the molecules, allowing for those that leave the focus between two frames."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinlink.analysis.fits.imaging import stay_in_focus
from kinlink.analysis.fits.mixture import LONGEST_PIECE, Mixture, Steps
from kinlink.analysis.fits.search import Fit
from kinlink.core.arrays import Floats, as_floats

_BEYOND_CHANCE = 2.5  # standard errors, by which fast tracks must be shorter than slow ones
_THINNEST = 0.5  # the least focal depth that is tried, in steps of the fastest population
_LONGEST_WINDOW = 10
_REACHED = 0.8  # the quantile of run lengths that a window may have; gaps can make all runs short
_N_GROUPS = 10
_NUDGE = 1e-3


@dataclass(frozen=True)
class Shares:
    fractions: Floats
    errors: Floats
    focal_depth: float
    """Infinite if no loss was seen."""


def count_windows(mixture: Mixture, steps: Steps, n_steps: int) -> Floats:
    """Return how many stretches of ``n_steps`` each population has."""
    windows = np.maximum(steps.runs + 1 - n_steps, 0)
    return as_floats(
        np.bincount(np.minimum(steps.runs, LONGEST_PIECE), windows, LONGEST_PIECE + 1) @ mixture.priors
    )


def find_shares(fit: Fit, steps: Steps, shortest_track: int, focal_depth: float | None) -> Shares:
    """Count each population's steps, and divide by its chance to stay in focus for one.

    If short tracks were filtered out, stretches as long as the shortest track are counted instead, since the
    filter has removed none of those.
    """
    window = int(np.clip(shortest_track - 1, 1, min(_LONGEST_WINDOW, np.quantile(steps.runs, _REACHED))))

    def loss(mixture: Mixture, steps: Steps) -> float:
        """One over the focal depth."""
        return _learn_loss(mixture, steps, window) if focal_depth is None else steps.scale / focal_depth

    def fractions(mixture: Mixture, steps: Steps) -> Floats:
        counts = count_windows(mixture, steps, window if is_lossy else 1)
        if is_lossy:
            counts = counts / stay_in_focus(np.sqrt(mixture.variances) * loss(mixture, steps), window)
        return as_floats(counts / counts.sum())

    found, error = _with_errors(loss, fit, steps)
    is_lossy = bool(found > _BEYOND_CHANCE * error)
    return Shares(*_with_errors(fractions, fit, steps), steps.scale / float(found) if is_lossy else math.inf)


def _learn_loss(mixture: Mixture, steps: Steps, window: int) -> float:
    """All populations bleach alike, so the focal depth is what makes the fast ones' tracks end sooner."""
    from scipy.optimize import minimize_scalar

    begun, continued = (count_windows(mixture, steps, n_steps) for n_steps in (window, window + 1))
    spreads = np.sqrt(mixture.variances)
    if len(mixture) == 1 or not continued.all() or not spreads.any():
        return 0.0

    def misfit(loss: float) -> float:
        expected = begun * stay_in_focus(spreads * loss, window + 1) / stay_in_focus(spreads * loss, window)
        return float(-continued @ np.log(expected / expected.sum()))

    most = 1 / (_THINNEST * spreads.max())
    loss = float(minimize_scalar(misfit, bounds=(0, most), options={"xatol": 1e-9 * most}).x)
    return loss if misfit(loss) < misfit(0) else 0.0


def _with_errors(
    measure: Callable[[Mixture, Steps], Floats | float], fit: Fit, steps: Steps
) -> tuple[Floats, Floats]:
    """Return a measure and its standard errors.

    The parameters' part comes by the delta method. The fit takes the lengths of the runs as given, so their
    part is added by a jackknife.
    """
    values, value = fit.mixture.values, np.asarray(measure(fit.mixture, steps))
    nudges = _NUDGE * np.eye(len(values))[fit.free]
    slopes = np.array([(measure(Mixture(values + nudge), steps) - value) / _NUDGE for nudge in nudges])
    variances = np.maximum(
        *(np.sum(slopes * (each @ slopes), axis=0) for each in (fit.covariance, fit.covariance_by_track))
    )
    if len(steps.runs) >= _N_GROUPS:
        fewer = (np.delete(steps.runs, slice(group, None, _N_GROUPS)) for group in range(_N_GROUPS))
        left_out = np.array([measure(fit.mixture, replace(steps, runs=runs)) for runs in fewer])
        variances = variances + (_N_GROUPS - 1) * np.var(left_out, axis=0)
    return value, np.sqrt(variances)
