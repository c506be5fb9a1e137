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
from kinlink.core.times import WELL_FILLED, number_frames

_DIGITS = re.compile(r"[0-9]+")
_DECIMAL = re.compile(r"[0-9]+\.[0-9]+")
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


_Reading = tuple[Floats, Timing | None]
"""The times in the names, and their frames if they lie on a regular step."""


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
    readings = [*_as_clocks(names), *(list(_as_decimals(names)) or _as_counters(names))]
    if regular := [timing for _, timing in readings if timing is not None]:
        return min(regular, key=lambda each: (each.frames.max(), each.interval is None))
    return Timing(_ranks(readings[0][0])) if readings else None


def frames_of_times(times: Floats) -> Ints:
    """Return a frame from 0 for each distinct time. Times on no regular step are taken in turn."""
    timing = _on_a_step(times, counted=False)
    return _ranks(times) if timing is None else timing.frames


def _ranks(times: Floats) -> Ints:
    return np.argsort(np.argsort(times))


def _on_a_step(times: Floats, *, counted: bool) -> Timing | None:
    with suppress(InvalidInput):
        # Each time has a file, so none is there by chance as a lone molecule's may be.
        frames = number_frames(times - times.min(), counted=counted, counts=WELL_FILLED)[0]
        gaps = np.diff(np.sort(frames))
        if len(gaps) == 0 or (gaps.min() > 0 and np.quantile(gaps, 0.25) <= _MOST_FRAMES_APART):
            return Timing(frames - int(frames.min()))
    return None


def _as_counters(names: list[str]) -> Iterator[_Reading]:
    """Yield the reading of each number that differs in all names, if the others only rise with it."""
    varying = [each for each in _numbers(names) if len(set(each)) > 1]
    for numbers in varying:
        order = np.argsort(numbers)
        if len(set(numbers)) == len(names) and all((np.diff(each[order]) > 0).all() for each in varying):
            yield numbers, _on_a_step(numbers, counted=True) or _on_a_step(numbers, counted=False)


def _as_decimals(names: list[str]) -> Iterator[_Reading]:
    if len({_DECIMAL.sub("", name) for name in names}) == 1:
        for texts in zip(*map(_DECIMAL.findall, names), strict=False):
            if len(set(times := np.array(texts, float))) == len(names):
                yield times, _on_a_step(times, counted=False)


def _numbers(names: list[str]) -> list[Floats]:
    """Return the first number of every name, then the second, and so on."""
    rows = [[int(digits) for digits in _DIGITS.findall(name)] for name in names]
    return [np.array([n - each[0] for n in each], float) for each in zip(*rows, strict=True)]


def _as_clocks(names: list[str]) -> Iterator[_Reading]:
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
            if (timing := _on_a_step(seconds, counted=False)) and _is_surely_a_clock(matches):
                timing = timing._replace(interval=float(np.ptp(seconds) / timing.frames.max()))
            yield seconds, timing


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
