"""Orderly motion that exceeds the spacing, as along a ring or a channel, where the flow at a place stays put.

The points that pass one place in different frames then share one of their candidate steps: the true one.
Their steps to strangers differ, because the gaps between objects do.
"""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.parallel import slices
from kinlink.core.search import Forest
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, length, pick, sample_of

_FEWEST_FRAMES, _FEWEST_POINTS = 8, 100
_RESTLESS = 0.12  # the nearest point of the next frame, as a share of the nearest in its own
_MOST_POOLED = 12_000
_WITNESSES, _CANDIDATES = 11, 8
_PROBES, _POINTS_A_TASK = 150, 2000
_TIGHTER = 0.55  # how far better than the shortest step another must be shared
_SHARP = 0.2  # and how closely, as a share of the distance between neighbours
_OVERRULED = 0.15  # the share of the shortest steps that must lose


def find_steady_flow(scene: Scene) -> Array | None:
    """Return each point's step as those who pass its place tell it, or ``None`` if nearness serves."""
    leading = np.arange(min(scene.movie.starts[-2], _MOST_POOLED))
    if len(leading) < _FEWEST_POINTS or scene.frame_index[leading[-1]] + 2 < _FEWEST_FRAMES:
        return None
    if np.median(sample_of(scene.strides[leading] / scene.nearest[leading].clip(min=1e-6))) < _RESTLESS:
        return None
    pooled = Forest.of(scene.movie.positions[leading])
    if _shared_steps(scene, pooled, sample_of(leading, _PROBES))[1].mean() < _OVERRULED:
        return None
    steps = np.hstack(
        [_shared_steps(scene, pooled, leading[part])[0] for part in slices(len(leading), _POINTS_A_TASK)]
    )
    everyone = np.arange(scene.n)
    told = (
        pick(steps, _witnesses(scene, pooled, everyone[part])) for part in slices(scene.n, _POINTS_A_TASK)
    )
    return np.hstack([np.median(each, axis=-1) for each in told]) * scene.has_after


def _witnesses(scene: Scene, pooled: Forest, points: Ints) -> Ints:
    """Leave out the nearest, which may be the point itself."""
    return pooled.rows[pooled.nearest(scene.movie.positions[points], _WITNESSES + 1)[0][:, 1:]]


def _shared_steps(scene: Scene, pooled: Forest, points: Ints) -> tuple[Array, Array]:
    """Return each point's best shared step, and whether that is clearly not its shortest."""
    members = np.column_stack((points, _witnesses(scene, pooled, points)))
    found = scene.nearest_ahead(members.ravel(), scene.movie.positions[members.ravel()], _CANDIDATES)[0]
    found = np.where(found >= 0, found, found[:, :1])
    steps = scene.steps(members.repeat(_CANDIDATES), found.ravel()).reshape(-1, *members.shape, _CANDIDATES)
    own, theirs = steps[:, :, 0], steps[:, :, 1:]
    misfits = np.median(length(own[..., None, None] - theirs[:, :, None]).min(axis=-1), axis=-1)
    rows, best = np.arange(len(points)), misfits.argmin(axis=1)
    overruled = misfits[rows, best] < np.minimum(_TIGHTER * misfits[:, 0], _SHARP * scene.nearest[points])
    return own[:, rows, np.where(overruled, best, 0)], overruled
