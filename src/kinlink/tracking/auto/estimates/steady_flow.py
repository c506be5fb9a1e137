"""Orderly motion that exceeds the spacing, as along a ring or a channel, where the flow at a place stays put.

The points that pass one place in different frames then share one of their candidate steps: the true one.
Their steps to strangers differ, because the gaps between objects do.
"""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.parallel import slices
from kinlink.core.search import Forest
from kinlink.tracking.auto.displacements import SteadyFlow
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, length, pick, sample_of

_FEWEST_FRAMES, _FEWEST_POINTS = 8, 100
# The nearest point of the next frame, as a share of the nearest in its own. Even packing can hide a flow.
_RESTLESS, _RESTLESS_IF_PACKED = 0.3, 0.12
_MOST_POOLED = 12_000
_WITNESSES, _CANDIDATES_PROBED, _CANDIDATES = 11, 8, 24
_PROBES, _POINTS_A_TASK = 200, 500
_TIGHTER, _SOMEWHAT = 0.55, 0.75  # the misfit of a longer step over the shortest: to prove a flow, and in one
_SHARP = 0.2  # and how closely, as a share of the distance between neighbours
_FAR, _FAR_SHARE = 0.4, 0.1  # the step, as such a share, from which nearness fails, and how many must be so
_RELIABLE, _SMOOTH = 2.0, 0.7  # times the usual misfit, and the share by which the next step may differ
_OVERRULED = 0.03  # the share of the shortest steps that must lose


class _SharedSteps(NamedTuple):
    targets: Ints
    """The end of each point's best shared step."""
    misfits: Array
    overruled: Bools
    """Whether that step is clearly better than the shortest."""


def find_steady_flow(scene: Scene) -> SteadyFlow | None:
    """Return each point's step as those who pass its place tell it, or ``None`` if nearness serves."""
    leading = np.arange(min(scene.movie.starts[-2], _MOST_POOLED))
    if len(leading) < _FEWEST_POINTS or scene.frame_index[leading[-1]] + 2 < _FEWEST_FRAMES:
        return None
    restless = _RESTLESS_IF_PACKED if scene.is_packed else _RESTLESS
    if np.median(sample_of(scene.strides[leading] / scene.nearest[leading].clip(min=1e-6))) < restless:
        return None
    pooled = Forest.of(scene.movie.positions[leading])
    if (
        _shared_steps(scene, pooled, sample_of(leading, _PROBES), _CANDIDATES_PROBED).overruled.mean()
        < _OVERRULED
    ):
        return None
    found = [
        _shared_steps(scene, pooled, leading[part], _CANDIDATES)
        for part in slices(len(leading), _POINTS_A_TASK)
    ]
    targets, misfits, _ = map(np.concatenate, zip(*found, strict=True))
    steps, usual = scene.steps(leading, targets), _RELIABLE * np.median(misfits)

    # Where objects leave they share no step, and where they divide the next step is quite another.
    changes = length(pick(steps, np.where(targets < len(leading), targets, leading)) - steps)
    reliable = np.flatnonzero((misfits <= usual) & (changes <= _SMOOTH * length(steps) + usual))
    if len(reliable) <= 2 * _WITNESSES:
        return None
    guides, everyone = Forest.of(scene.movie.positions[reliable]), np.arange(scene.n)
    told = (reliable[_witnesses(scene, guides, everyone[part])] for part in slices(scene.n, _POINTS_A_TASK))
    steps = np.hstack([np.median(pick(steps, each), axis=-1) for each in told])
    flow = SteadyFlow(steps, pooled.rows[pooled.nearest(scene.shifted(everyone, steps), 1)[0][:, 0]])
    return flow if _is_borne_out(scene, guides, flow) else None


def _is_borne_out(scene: Scene, guides: Forest, flow: SteadyFlow) -> bool:
    """Among still objects, a step to a quiet neighbour is shared too. But it leads no nearer than staying."""
    far = np.flatnonzero((length(flow.steps) > _FAR * np.median(scene.nearest)) & scene.has_after)
    if len(far) < _FAR_SHARE * scene.n:
        return False
    reaches = np.sqrt(guides.nearest(scene.movie.positions[sample_of(far)], _WITNESSES + 1)[1][:, -1])
    if np.median(scene.scaled(reaches) / length(pick(flow.steps, sample_of(far)))) > 1:
        return False  # the witnesses are so far off that they may be each point's own track
    return bool(np.median(scene.less(flow).strides[far]) < _TIGHTER * np.median(scene.strides[far]))


def _witnesses(scene: Scene, pooled: Forest, points: Ints) -> Ints:
    """Leave out the nearest, which may be the point itself."""
    return pooled.rows[pooled.nearest(scene.movie.positions[points], _WITNESSES + 1)[0][:, 1:]]


def _shared_steps(scene: Scene, pooled: Forest, points: Ints, k: int) -> _SharedSteps:
    k = min(k, int(scene.counts.max()))
    members = np.column_stack((points, _witnesses(scene, pooled, points)))
    found = scene.nearest_ahead(members.ravel(), scene.movie.positions[members.ravel()], k)[0]
    found = np.where(found >= 0, found, found[:, :1])
    steps = scene.steps(members.repeat(k), found.ravel()).reshape(-1, *members.shape, k)
    own, theirs = steps[:, :, 0], steps[:, :, 1:]
    misfits = np.median(length(own[..., None, None] - theirs[:, :, None]).min(axis=-1), axis=-1)
    rows, best = np.arange(len(points)), misfits.argmin(axis=1)
    overruled = misfits[rows, best] < np.minimum(_TIGHTER * misfits[:, 0], _SHARP * scene.nearest[points])
    as_good = _SOMEWHAT * misfits <= misfits[rows, best, None]
    best = as_good.argmax(axis=1)
    return _SharedSteps(found[:: 1 + _WITNESSES][rows, best], misfits[rows, best], overruled)
