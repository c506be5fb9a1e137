"""Confidence intervals for the slope of a mean squared displacement."""

from functools import lru_cache

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats

CONFIDENCE = 0.95
_NORMAL_QUANTILE = 1.96

_MOST_STEPS = 64  # beyond it, the variance falls as one over the length
_MOST_LAGS = 10  # beyond it, only the ratio of lags to steps matters


def margin(n_samples: float, confidence: float = CONFIDENCE) -> float:
    """Return how many standard errors an interval reaches to each side, by Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(max(n_samples - 1, 1), (1 + confidence) / 2))


def jackknife_covariance(left_out: Floats) -> Floats:
    """Return the covariance of estimates, given in one row for each group that was left out."""
    centred = left_out - left_out.mean(axis=0)
    return as_floats(centred.T @ centred * (1 - 1 / len(left_out)))


def variance_terms(n_points: Ints, n_lags: int, n_dimensions: int) -> Floats:
    """Return a, b and c for each track: its slope's variance is a slope² + b slope offset + c offset².

    This holds for free diffusion with localisation error. A track is taken to have no gaps.
    """
    lags = min(n_lags, _MOST_LAGS)
    n_steps = np.maximum((n_points - 1) * lags / n_lags, 2)
    lengths, which = np.unique(np.minimum(n_steps, _MOST_STEPS).astype(np.int64), return_inverse=True)
    terms = np.array([_variance_terms(length, lags) for length in lengths.tolist()]).reshape(-1, 3)
    return as_floats(terms[which] * (lengths[which] / n_steps / n_dimensions)[:, None])


def slope_interval(slopes: Floats, offset: float, terms: Floats) -> tuple[Floats, Floats]:
    """Return the range of true slopes from which each of ``slopes`` is no surprise.

    The scatter grows with the true slope, so a short track sets no upper limit.
    """
    a, b, c = _NORMAL_QUANTILE**2 * terms.T * max(offset, 0) ** np.arange(3)[:, None]
    linear, constant = 2 * slopes + b, slopes**2 - c
    root = linear + np.sqrt(np.maximum(linear**2 - 4 * (1 - a) * constant, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        low = np.where((slopes > 0) & (constant > 0), 2 * constant / root, 0)
        high = np.where(a < 1, np.maximum(root, 0) / (2 * (1 - a)), np.inf)
    return low + 0 * slopes, high + 0 * slopes  # no slope, no interval


@lru_cache(maxsize=1024)
def _variance_terms(n_steps: int, n_lags: int) -> tuple[float, float, float]:
    """The slope is a quadratic form x'Ax of normal steps with covariance S, so its variance is 2 tr(ASAS)."""
    lags = np.arange(1, min(n_lags, n_steps) + 1)
    n_pairs = n_steps + 1 - lags
    centred = lags - np.average(lags, weights=n_pairs)
    form = np.zeros((n_steps, n_steps))
    for lag, weight in zip(lags.tolist(), centred / (n_pairs @ centred**2), strict=True):
        spans = sum(np.eye(n_steps + 1 - lag, n_steps, k) for k in range(lag))
        form += weight * np.transpose(spans) @ spans
    noise = form @ (np.eye(n_steps) - (np.eye(n_steps, k=1) + np.eye(n_steps, k=-1)) / 2)
    return 2 * np.sum(form * form), 4 * np.sum(form * noise), 2 * np.sum(noise * noise.T)
