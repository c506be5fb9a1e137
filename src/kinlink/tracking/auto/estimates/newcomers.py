"""How densely new objects appear in space and time: the rival explanation of every link."""

import numpy as np

from kinlink.core.search import UNIT_BALL, Forest
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, sample_of

_NEAREST = 16  # newcomers that tell the density at a place
_MOST_MAPPED = 20_000
_IN_A_WINDOW = 30  # newcomers that tell the rate at a time
_WILD = 0.002  # the share of the points that may lie outside the field of view
_LEAST_WIDTH = 1e-3  # spacings


def newcomer_shares(scene: Scene, starts: Array) -> Array:
    """Return the share of all newcomers in a unit of volume at each point, given where tracks may start.

    The whole movie is pooled, so that cells which hold the molecules show even with one point a frame.
    """
    low, high = np.quantile(sample_of(scene.places.T), [_WILD, 1 - _WILD], axis=1)
    field = float(np.prod(scene.scaled(high - low).clip(min=_LEAST_WIDTH), dtype=np.float64))
    newcomers = sample_of(np.flatnonzero((starts > 0.5) & scene.has_before), _MOST_MAPPED)
    if len(newcomers) < 4 * _NEAREST:
        return np.full(scene.n, 1 / field, np.float32)

    # The density is measured at the newcomers, and each point takes that of the nearest.
    pooled = Forest.of(scene.movie.positions[newcomers])
    radii = np.sqrt(pooled.nearest(pooled.positions, _NEAREST + 1)[1][:, -1:])
    places = pooled.positions[:, scene.axes].clip(low, high)
    widths = scene.scaled(np.minimum(places + radii, high) - np.maximum(places - radii, low))
    volumes = UNIT_BALL[len(low)] * np.prod(widths.clip(min=_LEAST_WIDTH) / 2, axis=1)
    shares = ((_NEAREST - 1) / len(newcomers) / volumes).astype(np.float32)
    logs = np.log(shares * field)
    if logs.mean() < 1 / _NEAREST and logs.var() < 1.5 / _NEAREST:  # as even as chance leaves it
        return np.full(scene.n, 1 / field, np.float32)
    return np.asarray(shares[pooled.nearest(scene.movie.positions, 1)[0][:, 0]])


def newcomer_rates(scene: Scene, starts: Array) -> Array:
    """Return the expected number of newcomers in each frame, from a window that holds enough of them."""
    counts = scene.frame_totals(starts)[1:].astype(np.float64)
    # A frame with a burst of newcomers speaks for itself, and for the others no more than fills a window.
    lent = counts.clip(max=_IN_A_WINDOW)
    before = np.append(0, lent.cumsum())
    middles, own = before[:-1] + lent / 2, np.arange(len(counts))
    firsts = np.minimum(np.searchsorted(before, middles - _IN_A_WINDOW / 2, "right") - 1, own).clip(min=0)
    stops = np.maximum(np.searchsorted(before, middles + _IN_A_WINDOW / 2), own + 1).clip(max=len(counts))
    rates = (before[stops] - before[firsts] + 0.5) / (scene.exposures[stops] - scene.exposures[firsts])
    rates += counts - lent
    return np.append(rates[:1], rates).astype(np.float32)
