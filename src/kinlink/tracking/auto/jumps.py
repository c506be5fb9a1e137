"""Shared motion that exceeds the spacing: a stage jump, a rotation, or a slip of one part of the sample.

The nearest point of the next frame says nothing there, so the points are matched by their pattern, as beads are.
"""

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.parallel import parallel_map
from kinlink.core.search import Forest
from kinlink.matching.field import find_pairs
from kinlink.matching.local_fit import fit_locally
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, totals

_STRAYED = (
    0.3  # spacings from the nearest point of the next frame; in an unrelated frame most points are farther
)
_FEWEST = 8


def find_jumps(scene: Scene, nearest: Ints, distances: Array) -> tuple[Ints, Array]:
    """Return the points of frames that jump, and their steps, given each point's nearest in the next frame."""
    strides = distances / scene.spacing[: len(nearest)]
    quiet = np.flatnonzero(strides < np.clip(3 * np.median(strides), 0.02, _STRAYED))
    stays, reached = np.zeros((2, scene.n), bool)
    stays[quiet] = reached[nearest[quiet]] = True
    # Points that are lost at random lie apart, while those that jump lie together.
    strays = ~stays & (scene.around(stays.astype(np.float32), 6) <= 3)
    suspects = np.flatnonzero(totals(scene.trees, strays, scene.n_trees)[:-1] >= _FEWEST).tolist()
    found = parallel_map(
        lambda tree: _jump_of(scene, tree, stays, strays, reached), suspects, "Seeking jumps"
    )
    jumps = [(np.empty(0, np.int64), np.empty((len(scene.axes), 0), np.float32)), *filter(None, found)]
    points, steps = zip(*jumps, strict=True)
    return np.concatenate(points), np.concatenate(steps, axis=1)


def _jump_of(
    scene: Scene, tree: int, stays: Bools, strays: Bools, reached: Bools
) -> tuple[Ints, Array] | None:
    here, there = (np.arange(*scene.movie.starts[each : each + 2]) for each in (tree, tree + 1))
    is_whole = stays[here].mean() < 0.5
    if is_whole:
        before, after = here, there
    else:
        before, after = here[~stays[here]], there[~reached[there]]
    pairs, confidence = find_pairs(
        scene.movie.positions[before][:, -scene.ndim :], scene.movie.positions[after][:, -scene.ndim :]
    )
    sources, targets = before[pairs[confidence > 0.5, 0]], after[pairs[confidence > 0.5, 1]]
    if len(sources) < max(_FEWEST, strays[here].sum() / 3):
        return None
    steps = scene.steps(sources, targets)
    # The others move as their nearest neighbours with a known step do.
    resting = here[:0] if is_whole else here[stays[here]]
    known = np.concatenate((sources, resting))
    values = np.concatenate((steps.T, np.zeros((len(resting), len(steps)))))
    others = np.setdiff1d(here, known)
    forest = Forest.of(scene.movie.positions[known])
    nearest, _ = forest.nearest(scene.movie.positions[others], 8)
    fit = fit_locally(
        scene.places[known][forest.rows], values[forest.rows], scene.places[others], nearest, robust=True
    )
    return np.concatenate((sources, others)), np.concatenate((steps, fit.values.T), axis=1, dtype=np.float32)
