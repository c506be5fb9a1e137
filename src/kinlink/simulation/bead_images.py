"""Two images of a gel between which the displacement is known: rendered beads, or a real image warped."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlink.core.arrays import Floats
from kinlink.simulation.gels import Displacement
from kinlink.simulation.images import spots

type Pair = tuple[NDArray[np.float32], NDArray[np.float32]]

_MARGIN = 32  # pixels of gel around the image, from which beads can move into it
_BRIGHTNESS_SPREAD = 0.25
_INVERSION_ROUNDS = 40


def rendered(
    field: Displacement,
    shape: Sequence[int] = (256, 256),
    *,
    density: float = 0.02,
    size: ArrayLike = 1.3,
    height: float = 200.0,
    background: float = 20.0,
    bleaching: float = 0.0,
    seed: int = 0,
) -> Pair:
    """Return beads before and after ``field`` moves them, with photon noise. All lengths are in pixels.

    ``density`` is in beads a pixel: in a plane, 0.003 is sparse and 0.1 is speckle. ``height`` is a usual
    bead's peak in photons, and ``bleaching`` is the share of it that is lost by the second image.

    >>> before, after = rendered(lambda places: 0.1 * places, (32, 48))
    >>> after.shape
    (32, 48)
    """
    random = np.random.default_rng([seed, 4])
    extent = np.add(shape, 2 * _MARGIN)
    beads = random.uniform(0, extent, (round(density * extent.prod()), len(shape))) - _MARGIN
    heights = height * random.lognormal(0, _BRIGHTNESS_SPREAD, len(beads))
    frames = (beads, heights), (beads + field(beads), heights * (1 - bleaching))
    before, after = (
        spots(shape, places, size=size, height=peaks, background=background, seed=2 * seed + frame)
        for frame, (places, peaks) in enumerate(frames)
    )
    return before, after


def warped(
    image: ArrayLike, field: Displacement, *, photons: float = 1.0, bleaching: float = 0.0, seed: int = 0
) -> Pair:
    """Return ``image`` and a copy that ``field`` has moved, each with photon noise of its own.

    ``photons`` is the count for one grey level. The field is in pixels, and must not fold the image.
    """
    from scipy import ndimage

    clean = photons * np.asarray(image, float)
    ends: Floats = np.indices(clean.shape, float).reshape(clean.ndim, -1).T
    starts = ends.copy()
    sampled = field(ends).T.reshape(-1, *clean.shape)
    steps = [ndimage.spline_filter(each, mode="nearest") for each in sampled]
    for _ in range(_INVERSION_ROUNDS):  # half steps also converge where the gel is stretched twofold
        moved = [ndimage.map_coordinates(each, starts.T, mode="nearest", prefilter=False) for each in steps]
        starts += (ends - starts - np.transpose(moved)) / 2
    later = ndimage.map_coordinates(clean, starts.T, order=5, mode="mirror").reshape(clean.shape)
    random = np.random.default_rng([seed, 5])
    before, after = (random.poisson(each.clip(min=0)) for each in (clean, later * (1 - bleaching)))
    return before.astype(np.float32), after.astype(np.float32)
