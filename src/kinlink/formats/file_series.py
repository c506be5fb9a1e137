"""Many files as one movie: which files a pattern or a list means, and the frame that each name stands for."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.errors import InvalidInput
from kinlink.core.times import number_frames

_DIGITS = re.compile(r"[0-9]+")
_DAY = 86_400
_MOST_FRAMES_APART = 4  # if the usual two files are further apart, their numbers count no frames
_DATE = r"(?P<year>(?:19|20)?\d\d)[-_.y]?(?P<month>[01]\d)[-_.m]?(?P<day>[0-3]\d)(?:d?[-_ T.]{0,2}| at )"
_TIME = (
    r"(?P<hour>[0-2]\d)(?P<mark>[-_.:h]?)(?P<minute>[0-5]\d)"
    r"(?:[-_.:m]?(?P<second>[0-5]\d)(?:[-_.,s]?(?P<fraction>\d{6}|\d{3}))??)?"
)
_CLOCKS = [
    re.compile(rf"(?<!\d){start}{_TIME}{end}(?!\d)")
    for start in (_DATE, r"(?P<days>\d+)d[-_]?", "")
    for end in (r"(?![-_.:,ms]\d)", "")  # the longest reading first
]


class Timing(NamedTuple):
    frames: Ints
    """From 0, one for each name."""
    interval: float | None = None
    """In seconds, if the names hold the time of day."""


def files_of(source: object) -> list[Path] | None:
    """Return the paths of a list, or those that match a pattern such as ``t*.png``; else ``None``."""
    if isinstance(source, list | tuple) and source and all(isinstance(s, str | PathLike) for s in source):
        return [path for each in source for path in files_of(each) or [Path(each).expanduser()]]
    if not isinstance(source, str | PathLike):
        return None
    path = Path(source).expanduser()
    wild = [place for place, part in enumerate(path.parts) if glob.escape(part) != part]
    if not wild or path.exists():
        return None
    for place in reversed(wild):  # brackets may be a part of a folder's name
        if (root := Path(*path.parts[:place])).is_dir():
            found = sorted(root.glob(str(Path(*path.parts[place:]))))
            if visible := [each for each in found if not each.name.startswith((".", "~$"))]:
                return visible
    raise InvalidInput(f"{path} does not exist, and no file matches it as a pattern. Check the path.")


def frames_in_names(paths: Sequence[Path | str]) -> Timing | None:
    """Return the frames of names that differ only in a counter or a time, or ``None`` if they do not.

    Of several readings, the one that leaves the fewest frames empty is taken.

    >>> frames_in_names(["t8.tif", "t9.tif", "t11.tif"]).frames.tolist()
    [0, 1, 3]
    >>> frames_in_names(["115930.png", "120000.png", "120030.png"])
    Timing(frames=array([0, 1, 2]), interval=30.0)
    """
    names = [str(path) for path in paths]
    if len({_DIGITS.sub("0", name.lower()) for name in names}) > 1:
        return None
    if len(names) == 1:
        return Timing(np.zeros(1, np.int64))
    readings = [*_as_clocks(names), *_as_counters(names)]
    return min(readings, key=lambda each: (each.frames.max(), each.interval is None), default=None)


def frames_of_times(times: Floats, *, counted: bool = False) -> Ints:
    """Return a frame from 0 for each distinct time. Times on no regular step are taken in turn."""
    for are_counts in (True, False)[not counted :]:
        with suppress(InvalidInput):
            frames = number_frames(times - times.min(), counted=are_counts)[0]
            gaps = np.diff(np.sort(frames))
            if len(gaps) == 0 or (gaps.min() > 0 and np.quantile(gaps, 0.25) <= _MOST_FRAMES_APART):
                return frames - int(frames.min())
    return np.argsort(np.argsort(times))


def _as_counters(names: list[str]) -> Iterator[Timing]:
    """Yield the reading of each number that differs in all names, if the others only rise with it."""
    varying = [each for each in _numbers(names) if len(set(each)) > 1]
    for numbers in varying:
        order = np.argsort(numbers)
        if len(set(numbers)) == len(names) and all((np.diff(each[order]) > 0).all() for each in varying):
            yield Timing(frames_of_times(numbers, counted=True))
    if len(varying) == 2:  # a number with a decimal point
        decimals = [[float(each) for each in re.findall(r"\d+\.\d+", name)] for name in names]
        rest = {re.sub(r"\d+\.\d+", "", name) for name in names}
        for times in zip(*decimals, strict=False):
            if len(rest) == 1 and len(set(times)) == len(names):
                yield Timing(frames_of_times(np.array(times)))


def _numbers(names: list[str]) -> list[Floats]:
    """Return the first number of every name, then the second, and so on."""
    rows = [[int(digits) for digits in _DIGITS.findall(name)] for name in names]
    return [np.array([n - each[0] for n in each], float) for each in zip(*rows, strict=True)]


def _as_clocks(names: list[str]) -> Iterator[Timing]:
    for clock in _CLOCKS:
        for matches in zip(*(clock.finditer(name) for name in names), strict=False):
            if (seconds := _seconds(matches)) is None or len(set(seconds)) < len(names):
                continue
            rest = _numbers(
                [each.string[: each.start()] + "|" + each.string[each.end() :] for each in matches]
            )
            order = np.argsort(seconds)
            if not all(len(set(each)) == 1 or (np.diff(each[order]) > 0).all() for each in rest):
                continue
            frames = frames_of_times(seconds)
            interval = float(np.ptp(seconds) / frames.max())
            on_the_beat = np.abs((seconds - seconds.min()) / interval - frames).max() < 0.5
            yield Timing(frames, interval if on_the_beat and _is_surely_a_clock(matches) else None)


def _is_surely_a_clock(matches: Sequence[re.Match[str]]) -> bool:
    """Bare digits may be a counter, or minutes and seconds, unless they pass from 59 to 00."""
    first = matches[0].groupdict()
    if first.get("days") or first["mark"] == "h" or len(first.get("year") or "") == 4:
        return True
    minutes = {(each["hour"], each["minute"]) for each in matches}
    seconds = {each["second"] for each in matches}
    return first["second"] is not None and (bool(first["mark"]) or min(len(minutes), len(seconds)) > 1)


def _seconds(matches: Sequence[re.Match[str]]) -> Floats | None:
    """Return the time of each match. Without dates, the longest pause is before the first, not midnight."""
    seconds = []
    for fields in (each.groupdict("0") for each in matches):
        days = int(fields.get("days", 0))
        if "year" in fields:
            try:
                days = date(
                    2000 + int(fields["year"][-2:]), int(fields["month"]), int(fields["day"])
                ).toordinal()
            except ValueError:
                return None
        of_day = 3600 * int(fields["hour"]) + 60 * int(fields["minute"]) + int(fields["second"])
        seconds.append(days * _DAY + of_day + float("0." + fields["fraction"]))
    times = np.array(seconds)
    if not {"year", "days"} & matches[0].groupdict().keys() and times.max() < _DAY:
        rising = np.sort(times)
        pauses = np.diff(rising, prepend=rising[-1] - _DAY)
        if pauses.max() > 2 * pauses[0]:
            times = (times - rising[np.argmax(pauses)]) % _DAY
    return as_floats(times - times.min())
