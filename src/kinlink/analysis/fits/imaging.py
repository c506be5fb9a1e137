"""What imaging does to a track: localisation error, motion blur, and loss from the focal depth."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Floats, as_floats
from kinlink.core.errors import InvalidOption
from kinlink.core.method import Rule
from kinlink.core.numbers import is_finite
from kinlink.core.points import Points
from kinlink.formats.tables.uncertainty import stated_errors

BLUR = 1 / 6
"""The share of a step's variance that moves to its covariance with each neighbour, if the shutter never
closes (Berglund 2010). It falls in proportion to the exposure."""

_EXPOSURE = Rule("a time of 0 or more", lambda value: is_finite(value) and value >= 0).or_none()
_CLOCK_TOLERANCE = 1.01  # an interval that was read from time stamps is not exact
_SLAB_LAYERS = 48
_STEPS_IN_DEPTHS = np.linspace(0.01, 2.5, 100) ** 2


def exposed_share(exposure: float | None, paths: Paths) -> float | None:
    """Return the share of each frame during which the camera collects light."""
    _EXPOSURE.check("exposure", exposure)
    if exposure is None:
        return None
    if exposure > _CLOCK_TOLERANCE * paths.interval:
        raise InvalidOption(
            f"exposure is {exposure:g}, longer than the {paths.interval:g} from one frame to the next. "
            "Give it in the unit of frame_interval."
        )
    return min(exposure / paths.interval, 1.0)


def relative_variances(points: Points, paths: Paths) -> Floats | None:
    """Return the stated localisation variance of each point and moving axis of ``paths``, over its mean.

    Detectors state too little or too much, so the fits learn the scale.
    """
    if (errors := stated_errors(points)) is None:
        return None
    stated = errors[paths.rows][:, paths.moving_axes]
    return as_floats(stated**2 / np.mean(stated**2, axis=0))


def stay_in_focus(step: Floats, n_steps: int) -> Floats:
    """Return the chance that a molecule in focus is so in each of the next ``n_steps`` frames.

    ``step`` is its spread along the optical axis in one frame, in focal depths.

    >>> stay_in_focus(np.array([0.0, 0.5]), 1).round(2).tolist()
    [1.0, 0.61]
    """
    return as_floats(np.exp(_log_survival(n_steps)(np.minimum(step, _STEPS_IN_DEPTHS[-1]))))


@lru_cache
def _log_survival(n_steps: int) -> Callable[[Floats], Floats]:
    """Diffuse between the layers of a slab, and drop what is outside it at each frame."""
    from scipy.interpolate import CubicSpline
    from scipy.special import ndtr

    layer = 1 / (_SLAB_LAYERS * _STEPS_IN_DEPTHS[:, None])
    edges = layer * np.arange(-1, _SLAB_LAYERS + 1)
    twice_integrated = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi) - edges * ndtr(-edges)
    layers = np.arange(_SLAB_LAYERS)
    moves = (np.diff(twice_integrated, 2) / layer)[:, abs(layers[:, None] - layers)]
    staying = np.linalg.matrix_power(moves, n_steps).sum(axis=2).mean(axis=1)
    # A fit of the depth would stick at the corners of a linear interpolation.
    spline: Callable[[Floats], Floats] = CubicSpline(_STEPS_IN_DEPTHS, np.log(staying))
    return spline
