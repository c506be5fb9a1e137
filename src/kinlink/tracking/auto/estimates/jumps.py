"""Shared motion that exceeds the spacing: a stage jump, a rotation, or a slip of one part of the sample.

The nearest point of the next frame says nothing there, so points are matched by pattern, as beads are.
"""

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.parallel import parallel_map
from kinlink.core.search import Forest
from kinlink.matching.field import find_pairs
from kinlink.matching.local_fit import fit_locally
from kinlink.tracking.auto.geometry import Geometry
from kinlink.tracking.auto.vectors import Array, length, totals

_STRAYED = 0.3  # spacings from the nearest point of the next frame; in an unrelated frame most are farther
_FEWEST = 8
_VAGUE, _CLEAR = 1.4, 6.0  # how much longer a jump is than what the neighbours leave unexplained of it


def find_jumps(scene: Geometry) -> tuple[Array, Array]:
    """Return each point's part in a clear jump to the next frame, and in a vague one. Both are 0 for most."""
    clear, vague = np.zeros((2, len(scene.axes), scene.n), np.float32)
    leading = np.arange(scene.movie.starts[-2])
    nearest, distances = scene.nearest_ahead(leading, scene.movie.positions[: len(leading)], 1)
    strides = distances / scene.spacing[leading]
    quiet = np.flatnonzero(strides < np.clip(3 * np.median(strides), 0.02, _STRAYED))
    stays, reached = np.zeros((2, scene.n), bool)
    stays[quiet] = reached[nearest[quiet, 0]] = True

    def seek(index: int) -> bool:
        here, there = (np.arange(*scene.movie.starts[each : each + 2]) for each in (index, index + 1))
        whole = stays[here].mean() < 0.5
        known = _match(scene, here[whole | ~stays[here]], there[whole | ~reached[there]])
        if known is None:
            return False
        size, misfit = (
            np.median(length(known[1] - each)) for each in (0, _interpolate(scene, *known, known[0]))
        )
        if size < _VAGUE * misfit:
            return False
        jumps = clear if size > _CLEAR * misfit else vague
        if whole:
            jumps[:, here] = _interpolate(scene, *known, here)
        else:
            near = here[np.isin(scene.neighbours[here], known[0]).any(axis=1)]
            shifts = _interpolate(scene, *known, near)
            better = scene.nearest_ahead(near, scene.shifted(near, shifts), 1)[1] < distances[near]
            jumps[:, near[better]] = shifts[:, better]
        return True

    suspects, unusual = _suspects(scene, stays)
    # In a restless movie every frame is a suspect. If two of them show no pattern, the rest are spared.
    usual = np.flatnonzero(suspects & ~unusual)
    probes = usual[[len(usual) // 3, -1]] if len(usual) > 3 else usual[:0]
    if len(probes) and not any(parallel_map(seek, probes.tolist())):
        suspects &= unusual
    parallel_map(seek, np.setdiff1d(np.flatnonzero(suspects), probes).tolist(), "Seeking jumps")
    return clear, vague


def _suspects(scene: Geometry, stays: Bools) -> tuple[Bools, Bools]:
    """Return the frames whose lost points lie together, and those that lose far more than most."""
    among_lost = ~stays & (scene.around(stays.astype(np.float32), 6) <= 3)
    n_lost, n_together = totals(scene.frame_index, np.stack((~stays, among_lost)), scene.n_frames)[:, :-1]
    lost = n_lost / scene.counts[:-1]
    usual = np.minimum(lost, np.median(lost))
    three_of_six = 20 * usual**3 - 45 * usual**4 + 36 * usual**5 - 10 * usual**6
    by_chance = np.where(lost > 0.5, 0, 1.5 * n_lost * three_of_six)
    excess = lost - np.median(lost)
    return n_together >= _FEWEST + by_chance, excess > np.clip(4 * np.median(np.abs(excess)), 0.03, 0.15)


def _match(scene: Geometry, before: Ints, after: Ints) -> tuple[Ints, Array] | None:
    """Return the points that their pattern pairs, and their steps, if many go beyond mere nearness."""
    positions = scene.movie.positions[:, -scene.ndim :]
    pairs, confidence = find_pairs(positions[before], positions[after])
    sources, targets = before[pairs[confidence > 0.5, 0]], after[pairs[confidence > 0.5, 1]]
    steps = scene.steps(sources, targets)
    n_far = np.count_nonzero(length(steps) > 1.3 * _STRAYED * scene.spacing[sources])
    return (sources, steps) if len(sources) >= _FEWEST and n_far > 0.4 * len(sources) else None


def _interpolate(scene: Geometry, known: Ints, steps: Array, points: Ints) -> Array:
    """Return each point's step as the others tell it, so that no pair is taken on trust."""
    forest = Forest.of(scene.movie.positions[known])
    known, (nearest, _) = known[forest.rows], forest.nearest(scene.movie.positions[points], 16)
    nearest[known[nearest] == points[:, None]] = -1
    fit = fit_locally(scene.places[known], steps.T[forest.rows], scene.places[points], nearest, robust=True)
    return fit.values.T.astype(np.float32)
