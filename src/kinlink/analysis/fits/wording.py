"""How a fit speaks: its units, its numbers and its doubts."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from kinlink.analysis.fits.intervals import CONFIDENCE
from kinlink.core.errors import KinlinkWarning
from kinlink.core.method import Rule
from kinlink.core.points import Points
from kinlink.formats.tables.column_names import unit_named
from kinlink.formats.tables.own_frames import own_frames

_HOUR = 3600
_UNIT = Rule("a word such as 's' or 'min'", lambda value: isinstance(value, str) and bool(value)).or_none()


@dataclass(frozen=True)
class Units:
    """The names of the units of length and time. One that the input does not state is called ``unit``."""

    length: str
    time: str

    @classmethod
    def of(cls, points: Points, frame_interval: float | None = None, time_unit: str | None = None) -> Self:
        _UNIT.check("time_unit", time_unit)
        length = points.unit or ("um" if points.spacing else "unit")
        length = unit_named(length) or length
        time = time_unit or ("s" if frame_interval is not None else _unit_of_clock(points))
        return cls("µm" if length == "um" else length, time)

    @property
    def coefficient(self) -> str:
        return f"{self.length}²/{self.time}"

    def show(self, coefficient: float, interval: Sequence[float] | None = None) -> str:
        """Return a coefficient for people, who think in µm² even where their table is in nm.

        >>> Units("nm", "s").show(2_580_000)
        '2.58 µm²/s'
        """
        factor, unit = (1e-6, f"µm²/{self.time}") if self.length == "nm" else (1, self.coefficient)
        if interval is None:
            return f"{rounded(coefficient * factor)} {unit}"
        return estimate(coefficient * factor, [bound * factor for bound in interval], unit)

    def duration(self, time: float) -> str:
        """Return a time for people, who count a cell's life in hours.

        >>> Units("µm", "s").duration(12_000)
        '3.33 h'
        """
        if self.time == "s" and time >= _HOUR:
            return f"{rounded(time / _HOUR)} h"
        return f"{rounded(time)} {self.time}"


def estimate(value: float, interval: Sequence[float], unit: str = "") -> str:
    """Return a number with its unit and its interval.

    >>> estimate(0.61234, (0.58, 0.6449), "µm²/s")
    '0.612 µm²/s (95% interval 0.58 to 0.645)'
    """
    low, high = map(rounded, interval)
    return f"{rounded(value)} {unit}".strip() + f" ({CONFIDENCE:.0%} interval {low} to {high})"


def rounded(value: float) -> str:
    """Return three digits, with no exponent for the large numbers that nanometres give."""
    return f"{float(f'{value:.3g}'):.12g}"


def warn(doubts: Iterable[str]) -> None:
    for doubt in doubts:
        warnings.warn(doubt, KinlinkWarning, stacklevel=3)


def _unit_of_clock(points: Points) -> str:
    if points.time_unit:
        return points.time_unit
    counts_frames = points.times is None or np.array_equal(points.times, own_frames(points))
    return "frame" if counts_frames else "time unit"
