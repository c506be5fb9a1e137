"""Turns a time column, of frame numbers or of clock readings, into whole frame numbers."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.method import POSITIVE

_JITTER = 0.3  # of a step: how far a reading may stray and still be on the beat
_LARGEST_TIME = 2.0**53


def number_frames(times: Floats, step: float | None = None, *, counted: bool = False) -> tuple[Ints, float]:
    """Return the frame number of each finite time, and the time that one frame takes.

    Whole numbers keep their gaps as empty frames, unless three or more all lie on a coarser step. Other
    times are put on their typical step. ``counted`` says that they are frame numbers, which never jitter.

    >>> number_frames(np.array([0.0, 10, 20, 40]))
    (array([0, 1, 2, 4]), 10.0)
    """
    POSITIVE.or_none().check("frame_step", step)
    # Tables are mostly in frame order, so the sort below seldom sees more than one time a frame.
    changes = np.flatnonzero(times[1:] != times[:-1]) + 1
    run_starts = np.concatenate(([0], changes))[: len(times)]
    distinct, run_ranks = np.unique(times[run_starts], return_inverse=True)
    if len(distinct) == 0:
        return np.empty(0, np.int64), step or 1.0
    intervals = np.diff(distinct)
    if step is None:
        step = _find_step(distinct, intervals, counted)
        # Rounding each interval, not each time, keeps a clock that runs slightly off from skipping frames.
        elapsed = np.concatenate(([0], np.cumsum(np.rint(intervals / step))))
    else:
        elapsed = np.rint((distinct - distinct[0]) / step)
    numbers = np.rint(distinct[0] / step) + elapsed
    if np.abs(numbers).max() > _LARGEST_TIME:
        raise InvalidInput(
            f"Times from {distinct[0]:g} to {distinct[-1]:g} are too large to count in steps of {step:g}. "
            "Subtract the first time, or check frame_step."
        )
    return np.repeat(numbers.astype(np.int64)[run_ranks], np.diff(run_starts, append=len(times))), float(step)


def _find_step(distinct: Floats, intervals: Floats, counted: bool) -> float:
    if (distinct == np.rint(distinct)).all() and np.abs(distinct).max() < _LARGEST_TIME:
        if len(distinct) < 3:
            return 1.0
        common = float(np.gcd.reduce(intervals.astype(np.int64)))
        may_be_a_clock = not counted and intervals.min() >= 5 * common
        return (may_be_a_clock and _typical_step(intervals)) or common
    if len(distinct) == 1:
        return 1.0
    if step := _typical_step(intervals):
        return step
    raise InvalidInput(
        f"The times lie on no regular step: they are from {intervals.min():g} to {intervals.max():g} apart. "
        "Give frame_step, the time from one frame to the next, or a column of frame numbers."
    )


def _typical_step(intervals: Floats) -> float | None:
    """Return the usual interval, or else the shortest kind, if nearly all are whole multiples of it."""
    for usual in (np.median(intervals), np.median(intervals[intervals < 1.5 * intervals.min()])):
        multiples = np.rint(intervals / usual)
        on_the_beat = np.abs(intervals / usual - multiples) <= _JITTER
        if multiples.min() >= 1 and np.median(multiples) <= 4 and on_the_beat.mean() >= 0.9:
            return float(intervals[multiples == 1].mean()) if (multiples == 1).any() else float(usual)
    return None
