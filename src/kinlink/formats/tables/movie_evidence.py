"""Whether the values of a column tell movies apart, judged by the points and not by the column's name.

A point is found again close by in the next frame of its own movie, and knows nothing of other movies'
points. A column of states, cell types or regions within one movie fails that in one of three ways: its
points change value, keep clear of the points of other values, or lie in places of their own.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.neighbours import nearest_rows
from kinlink.core.times import first_of_runs

_POINTS_TESTED = 2000
_FEWEST_TESTED = 20
_NEIGHBOURS = 8
_SURE = 4.0  # standard deviations above chance
_MUCH_NEARER = 3  # times
_MANY_CHANGE = 0.1  # of the points
_SELDOM = 0.2  # of what chance would give
_CLOSE = 0.5  # of the median distance between neighbours


class Verdict(Enum):
    MOVIES = auto()
    ONE_MOVIE = auto()
    DOUBTFUL = auto()
    """A few points seem to change value."""
    UNKNOWN = auto()
    """The points are too few, or move too far, to tell."""


class _Bars(NamedTuple):
    """What it takes to doubt, or to refute, that a column tells movies apart."""

    mixing: float
    """Parts lie in places of their own if they are neighbours this seldom, against chance."""
    close_to_doubt: float
    close_to_refute: float
    """Points with a close neighbour that chance must give, before their absence means anything."""
    change_to_doubt: float
    change_to_refute: float
    """Standard deviations by which points seem to change value."""


# Programs write a movie's rows together, or a frame's. What describes objects is scattered among the rows.
_ROWS_TOGETHER = _Bars(
    mixing=0.1, close_to_doubt=8, close_to_refute=16, change_to_doubt=2.5, change_to_refute=8
)
_ROWS_SCATTERED = _Bars(
    mixing=0.3, close_to_doubt=2, close_to_refute=7, change_to_doubt=1, change_to_refute=4
)


class Sample(NamedTuple):
    """Some frames of a table."""

    positions: Floats
    times: Ints
    """The rank of each point's time."""
    movies: Ints
    """The movies that are known so far."""
    parts: Ints
    """Those movies, divided by the column in question."""


def judge_side_by_side(sample: Sample) -> Verdict:
    """Judge parts that share their frames."""
    positions, times, movies, parts = sample
    span = int(times.max()) + 2
    own, pooled = parts * span + times, movies * span + times
    followed = np.flatnonzero(np.isin(own + 1, own))
    if len(rows := _spread(followed)) < _FEWEST_TESTED:
        return Verdict.UNKNOWN
    bars = _ROWS_TOGETHER if len(first_of_runs(parts)) <= len(np.unique(own)) else _ROWS_SCATTERED
    own_now, own_next = _nearest_later(positions, own, rows, (0, 1), 2)[1]
    beside, onward = own_now[:, 1], own_next[:, 0]
    found, distances = _nearest_later(positions, pooled, rows, (-1, 0, 1), _NEIGHBOURS)
    of_others = np.where(parts[found] != parts[rows, None], distances, np.inf)
    other_before, other_now, other_next = of_others.min(axis=2)

    # By chance, the nearest point is another part's as often as other parts have the points.
    chance = np.mean(1 - (_counts(own)[rows] - 1) / np.maximum(_counts(pooled)[rows] - 1, 1))
    if np.mean(other_now < beside) < bars.mixing * chance:
        return Verdict.ONE_MOVIE

    # Cells of one movie cannot overlap. The same cells are in every frame, so only one frame's worth counts.
    by_chance = chance * (1 - 0.5 ** (_CLOSE ** positions.shape[1]))
    keep_clear = np.mean(other_now < _CLOSE * np.median(np.minimum(beside, other_now))) < _SELDOM * by_chance
    missing = keep_clear * by_chance * len(followed) / len(np.unique(times[followed]))

    # A point that changes value is followed by one of another part. Looking both ways cancels any flow.
    changes, control = (other * _MUCH_NEARER < onward for other in (other_next, other_now))
    inner = np.isin(pooled[rows] - 1, pooled)
    nearer = np.add(*(1 * (other < other_now) - (other > other_now) for other in (other_before, other_next)))
    changing = max(_excess(changes, control), _excess(nearer[inner] > 0, nearer[inner] < 0))
    if (
        missing >= bars.close_to_refute
        or changing >= bars.change_to_refute
        or changes.mean() - control.mean() > _MANY_CHANGE
    ):
        return Verdict.ONE_MOVIE
    rare = parts[rows] != np.bincount(parts).argmax()
    if _excess((onward < beside)[rare], (beside < onward)[rare]) < _SURE:
        return Verdict.UNKNOWN
    return (
        Verdict.DOUBTFUL
        if changing >= bars.change_to_doubt or missing >= bars.close_to_doubt
        else Verdict.MOVIES
    )


def judge_in_turn(sample: Sample) -> Verdict:
    """Judge parts that never share a frame, by whether the scene changes where one follows another."""
    positions, times, movies, parts = sample
    span = int(times.max()) + 2
    frames, firsts, ranks = np.unique(movies * span + times, return_index=True, return_inverse=True)
    part, movie = parts[firsts], frames // span
    by_part = np.argsort(part, kind="stable")
    own_next = np.full(len(frames), -1)
    own_next[by_part[:-1]] = np.where(np.diff(part[by_part]) == 0, by_part[1:], -1)
    hands_over = np.append((np.diff(part) != 0) & (np.diff(movie) == 0), False)
    across, within = (_spread(np.flatnonzero(each[ranks])) for each in (hands_over, own_next >= 0))
    if min(len(across), len(within)) < _NEIGHBOURS:
        return Verdict.UNKNOWN
    jumps = nearest_rows(positions, ranks, positions[across], ranks[across] + 1, 1)[1]
    steps = nearest_rows(positions, ranks, positions[within], own_next[ranks[within]], 1)[1]
    return Verdict.MOVIES if np.median(jumps) > _MUCH_NEARER * np.median(steps) else Verdict.ONE_MOVIE


def _nearest_later(
    positions: Floats, frames: Ints, rows: Ints, lags: tuple[int, ...], k: int
) -> tuple[Ints, Floats]:
    """Return the ``k`` points nearest to ``rows``, so many frames on, and how far they are: (lag, row, k)."""
    places, in_frames = np.tile(positions[rows], (len(lags), 1)), np.add.outer(lags, frames[rows]).ravel()
    found, distances = nearest_rows(positions, frames, places, in_frames, k)
    return found.reshape(len(lags), -1, k), distances.reshape(len(lags), -1, k)


def _excess(seen: Bools, control: Bools) -> float:
    """Return by how many standard deviations one is true more often than the other (McNemar's test)."""
    return float((int(seen.sum()) - int(control.sum())) / np.sqrt(max(int((seen != control).sum()), 1)))


def _counts(keys: Ints) -> Ints:
    _, ranks, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[ranks]


def _spread(rows: Ints) -> Ints:
    return rows[:: len(rows) // _POINTS_TESTED + 1]
