"""Tests the guess that two beads are one, by whether their neighbours lie the same way around them.

Neighbours are taken nearest first. Each is looked for where the earlier ones say that it should be, so a
patch may be stretched or bent. Its score is the log of how much likelier it is than among unrelated beads.
"""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.matching.field.cloud import Neighbours

PATCH = 18
_MISSED = 0.25
_MOST_DEVIATIONS = 5
_FIRST_SEARCHED = 8  # neighbours, among which the nearest is looked for; each later one adds two
_GIVE_UP_BELOW = -3.5


class Tolerance(NamedTuple):
    """How far a patch may differ between the frames. Lengths are in spacings."""

    strain: float
    bend: float
    noise: float
    depth: float
    """How many times worse all of it is along z."""


_TOLERANCES = (
    Tolerance(0.03, 0.01, 0.02, 1.5),
    Tolerance(0.05, 0.03, 0.08, 2.5),
    Tolerance(0.17, 0.2, 0.04, 1.0),
)
_BEND_LENGTH = 2.0


class Patches(NamedTuple):
    """The surroundings of some beads of the first frame."""

    offsets: Floats
    """(p, k, 3): from each bead to its neighbours."""
    factors: Floats
    """(p, tolerances, k, k): Cholesky factors of the covariance of the changes in those offsets."""
    free_volumes: Floats
    """(p, tolerances, k): the volume that one bead has to itself, over that of a unit normal distribution."""
    depths: Floats


def describe(offsets: Floats, spacings: Floats, ndim: int) -> Patches:
    """Prepare patches from the (p, k, 3) offsets of all neighbours."""
    near = offsets[:, :PATCH]
    scaled = near / spacings[:, None, None]
    dots = scaled @ scaled.swapaxes(-1, -2)
    squares = np.einsum("pkk->pk", dots)
    fade = np.exp(-squares / (2 * _BEND_LENGTH**2))
    bends = (
        fade[:, :, None] * fade[:, None] * np.exp(dots / _BEND_LENGTH**2)
        - fade[:, :, None]
        - fade[:, None]
        + 1
    )
    noises = 1 + np.eye(near.shape[1])
    covariances = [
        each.strain**2 * dots + each.bend**2 * bends + each.noise**2 * noises for each in _TOLERANCES
    ]
    factors = np.linalg.cholesky(np.stack(covariances, axis=1)) * spacings[:, None, None, None]
    # Beads on a sheet have less room than their distances suggest.
    spreads = np.linalg.eigvalsh(
        np.einsum("pki,pkj->pij", offsets, offsets)[:, -ndim:, -ndim:] / offsets.shape[1]
    )
    depths = np.array([each.depth if ndim == 3 else 1.0 for each in _TOLERANCES])
    blur = (np.einsum("pskk->psk", factors) * depths[:, None]) ** 2
    free_volumes = np.sqrt((spreads[:, None, None] + blur[..., None]).prod(axis=3)) * ndim / offsets.shape[1]
    return Patches(as_floats(near), as_floats(factors), as_floats(free_volumes / depths[:, None]), depths)


@kernel
def compare(
    patches: Patches,
    ndim: int,
    ends: Floats,
    guesses: tuple[Ints, Ints, Ints],
    neighbours: Neighbours,
    turned: bool,
    partners: Ints,
) -> Floats:
    """Score the guesses, each a patch, a bead of the (n, 3) ``ends`` and that bead's row in ``neighbours``.

    ``turned`` first lines up the two nearest neighbours. If ``partners`` has rows, they take the pairs found.
    """
    which, beads, rows = guesses
    scores = np.full(len(which), -np.inf)
    around, frames = np.empty((3, neighbours.shape[1])), np.empty((2, 3, 3))
    work, found = np.empty((4, PATCH)), np.empty(PATCH, np.int64)
    for guess in range(len(which)):
        patch, listed = which[guess], neighbours[rows[guess]]
        for place in range(len(listed)):
            for axis in range(3):
                around[axis, place] = ends[np.uint64(listed[place]), axis] - ends[beads[guess], axis]
        if turned and not _line_up(patches.offsets[patch], around, frames, ndim):
            continue
        for tolerance in range(len(patches.depths)):
            factor, free_volumes = patches.factors[patch, tolerance], patches.free_volumes[patch, tolerance]
            depth = patches.depths[tolerance]
            score = _follow(
                patches.offsets[patch], factor, free_volumes, depth, ndim, around, 2 * turned, work, found
            )
            if score > scores[guess]:
                scores[guess] = score
                for member in range(partners.shape[1] if len(partners) and score > 0 else 0):
                    partners[guess, member] = listed[found[member]] if found[member] >= 0 else -1
    return scores


@lean_kernel
def _follow(
    offsets: Floats,
    factor: Floats,
    free_volumes: Floats,
    depth: float,
    ndim: int,
    around: Floats,
    unscored: int,
    work: Floats,
    found: Ints,
) -> float:
    """``work`` holds each neighbour's innovation along z, y and x, and 1 if it was missed."""
    score, taken, flatten = 0.0, 0, 1 / (depth * depth)
    for member in range(len(offsets)):
        z, y, x = offsets[member, 0], offsets[member, 1], offsets[member, 2]
        variance = factor[member, member] ** 2
        for earlier in range(member):
            share = factor[member, earlier]
            z, y, x = z + share * work[0, earlier], y + share * work[1, earlier], x + share * work[2, earlier]
            variance += share * share * work[3, earlier]
        least, best = np.inf, 0
        for place in range(min(around.shape[1], _FIRST_SEARCHED + 2 * member)):
            squared = (
                flatten * (around[0, place] - z) ** 2
                + (around[1, place] - y) ** 2
                + (around[2, place] - x) ** 2
            )
            if squared < least and not taken >> place & 1:
                least, best = squared, place
        gain = -np.inf
        if least < _MOST_DEVIATIONS**2 * variance:
            width = variance * np.sqrt(variance) if ndim == 3 else variance
            gain = np.log((1 - _MISSED) * free_volumes[member] / width) - least / (2 * variance)
        hit = gain > np.log(_MISSED)
        pull = hit * factor[member, member] / variance
        work[0, member], work[1, member] = pull * (around[0, best] - z), pull * (around[1, best] - y)
        work[2, member], work[3, member] = pull * (around[2, best] - x), 1 - hit
        found[member], taken = best if hit else -1, taken | hit << best
        score += max(gain, np.log(_MISSED)) if member >= unscored else 0.0
        if score < _GIVE_UP_BELOW:
            return -np.inf
    return score


@lean_kernel
def _line_up(offsets: Floats, around: Floats, frames: Floats, ndim: int) -> bool:
    """Turn ``around`` so that its first two vectors lie as those of ``offsets`` do, if a rotation can."""
    for member in range(2):
        for axis in range(3):
            frames[0, member, axis], frames[1, member, axis] = offsets[member, axis], around[axis, member]
    for side in range(2):
        frame = frames[side]
        for axis in range(3):  # the sum is steadier than either vector
            frame[0, axis] += frame[1, axis] * np.sign(_dot(offsets[0], offsets[1]))
        _cross(frame[0], frame[1], frame[2])
        _cross(frame[2], frame[0], frame[1])
        for member in range(3):
            length = np.sqrt(_dot(frame[member], frame[member]))
            if not length > 0:
                return False
            for axis in range(3):
                frame[member, axis] /= length
    if ndim == 2 and frames[0, 2, 0] * frames[1, 2, 0] < 0:
        return False
    for place in range(around.shape[1]):
        vector = around[:, place]
        first, second, third = (
            _dot(frames[1, 0], vector),
            _dot(frames[1, 1], vector),
            _dot(frames[1, 2], vector),
        )
        for axis in range(3):
            vector[axis] = (
                first * frames[0, 0, axis] + second * frames[0, 1, axis] + third * frames[0, 2, axis]
            )
    return True


@lean_kernel
def _dot(one: Floats, other: Floats) -> float:
    return float(one[0] * other[0] + one[1] * other[1] + one[2] * other[2])


@lean_kernel
def _cross(one: Floats, other: Floats, product: Floats) -> None:
    for axis in range(3):
        product[axis] = one[axis - 2] * other[axis - 1] - one[axis - 1] * other[axis - 2]
