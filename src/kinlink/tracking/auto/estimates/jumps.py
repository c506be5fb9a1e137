"""Shared motion that exceeds the spacing: a stage jump, a rotation, or a slip of one part of the sample.

The nearest point of the next frame says nothing there, so points are matched by pattern, as beads are.
"""

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest
from kinlink.matching import field
from kinlink.matching.local_fit import fit_locally
from kinlink.tracking.auto.displacements import Jumps
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import Array, length, sample_of

_STRAYED = 0.3  # spacings from the nearest point of the next frame; in an unrelated frame most are farther
_AT_REST = 0.02  # spacings that no point is said to have strayed by
_BETTER_THAN_CHANCE = 0.65  # the nearest point of the next frame over the nearest of its own
_FEWEST = 8
_VAGUE, _CLEAR = 1.4, 6.0  # how much longer a jump is than what the neighbours leave unexplained of it
_SURE = 0.5  # the confidence of a pair
_FAR, _FAR_SHARE = 0.39, 0.4  # spacings beyond which nearness fails, and the share of a jump's pairs that are
_GUIDES = 16  # pairs that tell a point's jump
_GUIDED = 12  # neighbours, one of which must be paired for a point to share a patch's jump
_TRIES = 2  # frames
_POINTS_A_TASK = 2000


def find_jumps(scene: Scene) -> tuple[Jumps | None, Jumps | None]:
    """Return the clear jumps and the vague ones, if there are any."""
    strides = scene.strides / scene.spacing
    stays = scene.has_after & (strides < np.clip(3 * np.median(sample_of(strides)), _AT_REST, _STRAYED))
    usual = np.median(sample_of(scene.strides))
    if not scene.is_packed and usual < _BETTER_THAN_CHANCE * np.median(sample_of(scene.nearest)):
        stays |= scene.strides < 2 * usual  # in a chance cluster, a usual step spans much of the spacing
    suspects = _suspects(scene, stays)
    if len(suspects) == 0:
        return None, None
    clear, vague = np.zeros((2, len(scene.axes), scene.n), np.float32)
    reached = np.zeros(scene.n, bool)
    reached[scene.ahead[stays, 0]] = True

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
            near = here[np.isin(scene.neighbours_of(here, _GUIDED)[0], known[0]).any(axis=1)]
            shifts = _interpolate(scene, *known, near)
            better = scene.nearest_ahead(near, scene.landings(near, shifts), 1)[1] < scene.strides[near]
            jumps[:, near[better]] = shifts[:, better]
        return True

    # In a restless movie every frame is a suspect. Once the worst few show no pattern, the rest are spared.
    for batch in slices(len(suspects), _TRIES):
        if not any(parallel_map(seek, suspects[batch].tolist())):
            break
    found = [
        Jumps.of(each, scene.frame_index, scene.counts) if each.any() else None for each in (clear, vague)
    ]
    return found[0], found[1]


def _suspects(scene: Scene, stays: Bools) -> Ints:
    """Return the frames whose lost points lie together, those that lose the most first."""
    strays = np.flatnonzero(~stays & scene.has_after)
    parts = slices(len(strays), _POINTS_A_TASK)
    around = np.concatenate(parallel_map(lambda part: scene.neighbours_of(strays[part], 6)[0], parts))
    among_lost = strays[np.append(stays, False)[around].sum(axis=1) <= 3]
    n_lost, n_together = (
        np.diff(np.searchsorted(each, scene.movie.starts[:-1])) for each in (strays, among_lost)
    )
    lost = n_lost / scene.counts[:-1]
    usual = np.minimum(lost, np.median(lost))
    three_of_six = 20 * usual**3 - 45 * usual**4 + 36 * usual**5 - 10 * usual**6
    by_chance = np.where(lost > 0.5, 0, 1.5 * n_lost * three_of_six)
    suspects = np.flatnonzero(
        (n_together >= _FEWEST + by_chance) & ~scene.in_a_burst[scene.movie.starts[:-2]]
    )
    return suspects.take(np.argsort(-(n_together / scene.counts[:-1])[suspects], kind="stable"))


def _match(scene: Scene, before: Ints, after: Ints) -> tuple[Ints, Array] | None:
    """Return the points that their pattern pairs, and their steps, if many go beyond mere nearness."""
    positions = scene.movie.positions[:, -scene.ndim :]
    pairs, confidence = field.find_pairs(positions[before], positions[after])
    sources, targets = before[pairs[confidence > _SURE, 0]], after[pairs[confidence > _SURE, 1]]
    steps = scene.moves(sources, targets)
    n_far = np.count_nonzero(length(steps) > _FAR * scene.spacing[sources])
    return (sources, steps) if len(sources) >= _FEWEST and n_far > _FAR_SHARE * len(sources) else None


def _interpolate(scene: Scene, known: Ints, steps: Array, points: Ints) -> Array:
    """Return each point's step as the others tell it, so that no pair is taken on trust."""
    forest = Forest.of(scene.movie.positions[known])
    known, (nearest, _) = known[forest.rows], forest.nearest(scene.movie.positions[points], _GUIDES)
    nearest[known[nearest] == points[:, None]] = -1
    fit = fit_locally(scene.places[known], steps.T[forest.rows], scene.places[points], nearest, robust=True)
    return fit.values.T.astype(np.float32)
