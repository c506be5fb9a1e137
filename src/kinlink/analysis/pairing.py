"""Which tracked point is which point of a truth."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.solver import best_matching

_INCLUSIVE = 1 + 1e-9  # a pair at exactly the distance still gains something
_SAMPLE = 20_000  # points whose neighbours are measured
_SAME_FRAME_STEP = 0.05  # two clocks of one movie may differ by this share


class Pairing(NamedTuple):
    true_rows: Ints
    """For each tracked point, its row in the truth, or -1."""
    distance: float | None
    """How far apart a pair could be, or ``None`` if the two have the same rows."""


def pair_points(found: Points, truth: Points, distance: float | None = None) -> Pairing:
    """Pair points one to one within each frame, so that the sum of ``distance`` less their own is greatest.

    The default distance is half the usual one between neighbours.
    """
    if np.array_equal(found.frames, truth.frames) and np.array_equal(found.positions, truth.positions):
        return Pairing(np.arange(len(found)), None)
    if len(found) == 0 or len(truth) == 0:
        return Pairing(np.full(len(found), -1), distance or 0.0)
    if found.axes != truth.axes:
        raise InvalidInput(
            f"The tracks are {len(found.axes)}D and the truth is {len(truth.axes)}D. Give both the same axes."
        )
    pairings = (
        _pair(ours, found.frames, theirs, frames, distance)
        for (ours, theirs), frames in product(_spaces(found, truth), _frames(found, truth))
    )
    return max(pairings, key=lambda pairing: np.count_nonzero(pairing.true_rows >= 0))


def _spaces(found: Points, truth: Points) -> Iterator[tuple[Floats, Floats]]:
    """Where only one side has a spacing, the other may be in the same pixels or already physical."""
    if (found.spacing is None) != (truth.spacing is None):
        spacing = np.array(found.spacing or truth.spacing)
        yield found.positions * spacing, truth.positions * spacing
    yield found.physical, truth.physical


def _frames(found: Points, truth: Points) -> Iterator[Ints]:
    """A truth of frames 0, 10 and 20 was read as 0, 1 and 2, which is wrong beside a full movie."""
    yield truth.frames
    if not np.isclose(ratio := truth.frame_step / found.frame_step, 1, rtol=_SAME_FRAME_STEP):
        literal = truth.frames * ratio if truth.times is None else truth.times / found.frame_step
        yield np.rint(literal).astype(np.int64)


def _pair(
    ours: Floats, our_frames: Ints, theirs: Floats, their_frames: Ints, distance: float | None
) -> Pairing:
    found, truth = Forest.of(ours, our_frames), Forest.of(theirs, their_frames)
    if distance is None:
        extent = float(np.linalg.norm(np.ptp(theirs, axis=0))) or 1.0
        distance = min(_usual_separation(found), _usual_separation(truth), extent) / 2
    frame_index = truth.index_of_group(found.per_point(found.groups))
    near = truth.within(found.positions, distance * _INCLUSIVE, frame_index)
    taken = near.take(
        best_matching(near.sources, near.targets, distance * _INCLUSIVE - np.sqrt(near.squared))
    )
    true_rows = np.full(len(ours), -1)
    true_rows[found.rows[taken.sources]] = truth.rows[taken.targets]
    return Pairing(true_rows, distance)


def _usual_separation(movie: Forest) -> float:
    sample = slice(None, None, 1 + len(movie) // _SAMPLE)
    frame_index = movie.per_point(np.arange(len(movie.groups)))
    squared = movie.nearest(movie.positions[sample], 2, group_index=frame_index[sample])[1][:, 1]
    squared = squared[np.isfinite(squared) & (squared > 0)]
    return float(np.sqrt(np.median(squared))) if len(squared) else np.inf
