"""The anomalous exponent: the power of time by which the mean squared displacement grows."""

import math
from typing import NamedTuple

import numpy as np

from kinlink.analysis.fits.intervals import jackknife_covariance, margin
from kinlink.analysis.fits.pairs import Pairs, effective_count
from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, Ints, as_floats

_SHORTEST_LAST_LAG, _LONGEST_LAG = 3, 10
_FEWEST_GROUPS = 3
_BEYOND_CHANCE = 0.999
_NEARLY_FREE = 0.1  # an exponent this close to 1 changes no conclusion
_SHORTEST_EXPOSURE = 0.01  # of a frame; below it the formula for blur loses its digits
_EXPONENTS = np.linspace(0.001, 2, 2000)


class Exponent(NamedTuple):
    value: float = math.nan
    interval: tuple[float, float] = (0.0, 2.0)
    is_anomalous: bool = False


def fit_exponent(paths: Paths, exposed_share: float) -> Exponent:
    """Compare the curve's rise over early lags with that over later ones, in which its offset cancels.

    The interval holds the exponents that this ratio does not reject (Fieller's method).
    """
    spans = paths.frames[paths.lasts] - paths.frames[paths.firsts]
    # Half of all points lie in tracks that reach the last lag.
    last = int(np.clip(np.median(spans[paths.track_ids]), _SHORTEST_LAST_LAG, _LONGEST_LAG))
    lags = np.array([1, round(math.sqrt(last)), last])
    weights, squares = _sums(Pairs.of(paths, last), lags)
    n_groups = min(map(effective_count, weights.T))
    if n_groups < _FEWEST_GROUPS:
        return Exponent()
    rises = np.diff(squares.sum(axis=0) / weights.sum(axis=0))
    left_out = (squares.sum(axis=0) - squares) / (weights.sum(axis=0) - weights)
    covariance = jackknife_covariance(np.diff(left_out[weights.any(axis=1)]))
    covariance += np.eye(2) * np.finfo(float).eps * (rises @ rises)  # steady motion has no scatter
    if rises[0] <= margin(n_groups) * math.sqrt(covariance[0, 0]):
        return Exponent()  # nothing moves further than its localisation error
    early, late = np.diff(_blurred_power(lags, max(exposed_share, _SHORTEST_EXPOSURE))).T
    contrasts = np.column_stack((late, -early))
    surprise = abs(contrasts @ rises) / np.sqrt(np.sum(contrasts @ covariance * contrasts, axis=1))
    best = float(_EXPONENTS[surprise.argmin()])
    accepted = np.append(_EXPONENTS[surprise <= margin(n_groups)], best)
    is_sure = np.interp(1, _EXPONENTS, surprise) > margin(n_groups, _BEYOND_CHANCE)
    interval = float(accepted.min()), float(accepted.max())
    return Exponent(best, interval, bool(is_sure) and abs(best - 1) > _NEARLY_FREE)


def _sums(pairs: Pairs, lags: Ints) -> Floats:
    """Return each group's weight and weighted squared jumps at each lag.

    A track weighs the same at every lag. Fast molecules leave the focus early, which would bend the curve.
    """
    found, tracks = [pairs.at(lag) for lag in lags], pairs.paths.track_ids
    counts = np.array([np.bincount(tracks[earlier], minlength=len(pairs.paths)) for earlier, _ in found])
    sums = []
    for (earlier, later), by_track in zip(found, counts.min(axis=0) / np.maximum(counts, 1), strict=True):
        weights, squares = by_track[tracks[earlier]], np.sum(pairs.jumps(earlier, later) ** 2, axis=1)
        sums.append([pairs.by_group(earlier, weights), pairs.by_group(earlier, weights * squares)])
    return np.stack(sums, axis=-1)


def _blurred_power(lags: Ints, exposure: float) -> Floats:
    """Return each power of each lag, averaged over two exposures (Savin and Doyle 2005), up to a factor."""
    powers = _EXPONENTS[:, None] + 2
    return as_floats((lags + exposure) ** powers + (lags - exposure) ** powers - 2.0 * lags**powers)
