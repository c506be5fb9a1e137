"""Turns a time column, of frame numbers or of clock readings, into whole frame numbers."""

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.method import POSITIVE

WELL_FILLED = 5
"""From this many points a frame, a frame is seldom empty by chance."""

_JITTER = 0.3  # of a step: how far a reading may stray and still be on the beat
_EXACT = 0.02  # likewise, for readings that were computed and not measured
_ONE_STEP = 1.5  # intervals within this factor of the usual one count as one step
_MOST_ON_THE_BEAT = 0.9
_SHORT_GAP = 4  # steps. Over more, a small error in the step adds up.
_MANY_INTERVALS = 12  # so many do not share a step by chance
_FEWEST_REPEATS = 3  # of each interval, before their taking turns is put down to rounding
_LARGEST_TIME = 2.0**53


def number_frames(
    times: Floats, step: float | None = None, *, counted: bool = False, counts: ArrayLike | None = None
) -> tuple[Ints, float]:
    """Return the frame number of each finite time, and the time that one frame takes.

    Whole numbers keep their gaps as empty frames, unless they keep to a coarser step. Other times are put on
    their typical step. ``counted`` says that they are frame numbers. ``counts`` is the number of points at
    each time, if ``times`` does not have one entry a point.

    >>> number_frames(np.array([0.0, 10, 20, 40]))
    (array([0, 1, 2, 4]), 10.0)
    >>> number_frames(np.array([0.0, 100, 300, 700]))
    (array([  0, 100, 300, 700]), 1.0)
    """
    POSITIVE.or_none().check("frame_step", step)
    # Tables are mostly in frame order, so the sort below seldom sees more than one time a frame.
    run_starts = first_of_runs(times)
    run_lengths = np.diff(run_starts, append=len(times))
    distinct, run_ranks = np.unique(times[run_starts], return_inverse=True)
    if len(distinct) == 0:
        return np.empty(0, np.int64), step or 1.0
    if step is None:
        filled = np.median(np.asarray(np.bincount(run_ranks, run_lengths) if counts is None else counts))
        steps, step = _count_steps(distinct, counted, bool(filled >= WELL_FILLED))
        elapsed = np.concatenate(([0], np.cumsum(steps)))
    else:
        elapsed = np.rint((distinct - distinct[0]) / step)
    numbers = np.rint(distinct[0] / step) + elapsed
    if np.abs(numbers).max() > _LARGEST_TIME:
        raise InvalidInput(
            f"Times from {distinct[0]:g} to {distinct[-1]:g} are too large to count in steps of {step:g}. "
            "Subtract the first time, or check frame_step."
        )
    return np.repeat(numbers.astype(np.int64)[run_ranks], run_lengths), float(step)


def first_of_runs(values: Floats | Ints) -> Ints:
    """Return the rows at which the value changes, the first row included."""
    return np.concatenate(([0], np.flatnonzero(values[1:] != values[:-1]) + 1))[: len(values)]


def numbering_of(frames: Ints, images: Ints) -> tuple[tuple[int, int], ...]:
    """Return the fewest pairs of a frame and its image from which all follow, for ``Points.numbering``.

    >>> numbering_of(np.array([0, 1, 2, 3]), np.array([0, 9, 19, 29]))
    ((0, 0), (1, 9), (3, 29))
    """
    rows = first_of_runs(frames)
    rows = rows[np.unique(frames[rows], return_index=True)[1]]
    frames, images = frames[rows], images[rows]
    if np.array_equal(frames, images):
        return ()
    bends = np.ones(len(frames), bool)
    bends[1:-1] = np.diff(np.diff(images) / np.diff(frames)) != 0
    return tuple(zip(frames[bends].tolist(), images[bends].tolist(), strict=True))


def _count_steps(distinct: Floats, counted: bool, filled: bool) -> tuple[Floats, float]:
    """Return the frames from each time to the next, and the step."""
    intervals = np.diff(distinct)
    if (intervals == 1).all():
        return intervals, 1.0
    if filled and not counted and _is_coarsely_rounded(distinct):
        return np.ones(len(intervals)), float(intervals.mean())
    if (distinct == np.rint(distinct)).all() and np.abs(distinct).max() < _LARGEST_TIME:
        step: float | None = _step_of_whole_numbers(intervals, counted, filled)
    else:
        step = _typical_step(_without_short_ends(intervals))
    if step is None:
        raise InvalidInput(
            f"The times lie on no regular step: they are from {intervals.min():g} to {intervals.max():g} "
            "apart. Give frame_step, the time from one frame to the next, or a column of frame numbers."
        )
    # Rounding each interval, not each time, keeps a clock that runs slightly off from skipping frames.
    return np.rint(intervals / step).clip(min=1), step


def _step_of_whole_numbers(intervals: Floats, counted: bool, filled: bool) -> float:
    """A coarser step must be likelier than that the frames between are empty, as with lone molecules."""
    if len(intervals) == 1:
        return float(intervals[0]) if filled and not counted else 1.0
    inner = _without_short_ends(intervals)
    if inner.min() == 1:
        return 1.0
    common = float(np.gcd.reduce(inner.astype(np.int64)))
    step, many = _typical_step(inner) or common, len(intervals) >= _MANY_INTERVALS
    if filled or (many and step == common):
        return step
    single = np.mean(np.abs(intervals / step - 1) <= _JITTER)
    if not counted and (step == common or step * _JITTER > common):
        return step if single >= 1 / 2 else 1.0
    if step == common:
        return step if single > 1 / 2 else 1.0
    return step if many and single >= _MOST_ON_THE_BEAT else 1.0


def _without_short_ends(intervals: Floats) -> Floats:
    """Every tenth frame is often saved with the very first and the very last: 1, 10, 20, 30, 34."""
    usual = np.quantile(intervals, 0.5, method="higher")
    if np.count_nonzero(np.abs(intervals / usual - 1) <= _EXACT) < max(2, len(intervals) / 4):
        return intervals
    first, last = intervals[[0, -1]] < usual * (1 - _EXACT)
    return intervals[int(first) : len(intervals) - int(last)]


def _typical_step(intervals: Floats) -> float | None:
    """Return the usual interval, or else the shortest kind, if nearly all are whole multiples of it."""
    shortest, tick = float(intervals.min()), _tick(intervals)
    for usual in (np.quantile(intervals, 0.5, method="lower"), shortest):
        step = float(intervals[(intervals >= usual / _ONE_STEP) & (intervals <= usual * _ONE_STEP)].mean())
        multiples = np.rint(intervals / step)
        if multiples.min() < 1 or np.median(multiples) > _SHORT_GAP:
            continue
        slack = max(_JITTER * step, tick if 2 * tick < step else 0)
        errors = np.abs(intervals - multiples * step)[multiples <= _SHORT_GAP]
        if np.mean(errors <= slack) >= _MOST_ON_THE_BEAT:
            return step
    multiples = intervals / shortest
    return shortest if np.abs(multiples - np.rint(multiples)).max() <= _EXACT else None


def _tick(intervals: Floats) -> float:
    """Return the least by which two intervals differ, which is what a clock was rounded to."""
    differences = np.diff(np.unique(intervals))
    return float(min(differences[differences > _EXACT * intervals.min()], default=0))


def _is_coarsely_rounded(distinct: Floats) -> bool:
    """A step of 1.5 on a clock of whole seconds reads 0, 1, 3, 4, 6, and never strays from a steady pace."""
    intervals = np.diff(distinct)
    ticks = intervals / intervals.min()
    n_short, n_long = (np.count_nonzero(np.abs(ticks - each) <= _EXACT) for each in (1, 2))
    if min(n_short, n_long) < _FEWEST_REPEATS or n_short + n_long < len(ticks):
        return False
    places = np.arange(len(distinct))
    elapsed = (distinct - distinct[0]) / intervals.min()
    return bool(np.ptp(elapsed - np.polyfit(places, elapsed, 1)[0] * places) <= 1 + _JITTER)
