"""A table's time: which frame each row is in, which image that is, and what the clock read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput, InvalidOption, MissingColumn
from kinlink.core.tables import read_times
from kinlink.core.times import first_of_runs, number_frames, numbering_of
from kinlink.formats.reading import NONE, Reading, Sheet, spelled
from kinlink.formats.tables.column_names import (
    TIME_UNITS,
    Roles,
    key_of,
    listed,
    matching,
    unit_in,
    unit_named,
)
from kinlink.formats.tables.own_columns import TIME_UNIT, stated_unit

_Frame = nw.DataFrame[Any]
_TIME_IN_LABEL = re.compile(r".+:(?:[^:]*_)?(\d+(?:\.\d+)?)(?: [a-z]+)?")  # a:slice:49, a:b_001, a:1.4 s
_WITH_UNIT = r"\s*(-?\d+(?:[.,]\d+)?)\s*([^\W\d]*)\s*"
_LONGEST_LABEL = 200

# Columns by which the tool that wrote a table is known, and with it the number of the first image.
_COUNT_FROM_0 = (
    "visibility|rawmass|lpx|npscore"  # TrackMate, trackpy, Picasso, Mosaic
    "|labelimageid|spotposition.|axis0"  # ilastik, Mastodon, napari
    "|quality|equivalentdiameterarea"  # kinlink's own detection
)
_COUNT_FROM_1 = "bkgstd|uncertainty(xy)?|collection|firstframe|slicen?"  # ThunderSTORM, Imaris, Elyra, ImageJ
_LATEST_START = 1000  # frames. A clock that starts later did not start with the movie.


def read_time(frame: _Frame, roles: Roles, reading: Reading, notes: list[str]) -> Floats:
    if roles.time is not None:
        times = read_times(frame, roles.time)
        if not np.isfinite(times).all():
            row = np.argmin(np.isfinite(times))
            raise InvalidInput(
                f"Row {row} (counting from 0) has {times[row]} for {roles.time}. Give it a time or remove it."
            )
        return times
    if reading.single_frame or reading.time_column == NONE:
        return np.zeros(len(frame))
    for name in matching(frame.columns, "label"):
        labels = frame.get_column(name).to_list()
        found = [_TIME_IN_LABEL.fullmatch(str(label)[-_LONGEST_LABEL:]) for label in labels]
        if found and all(found):
            notes.append(f"time is the number at the end of {name}")
            return np.array([float(each[1]) for each in found if each])
    raise MissingColumn(
        f"The table has no frame or time column among {listed(frame.columns)}. Name it with "
        f"{spelled('time_column')}. If each file is one frame, give their folder."
    )


def number_movies(times: Floats, movies: list[Ints], roles: Roles, reading: Reading) -> tuple[Ints, float]:
    """Number each movie by itself, since a microscope visits its positions at different times."""
    if len(movies) < 2 or _is_shared_count(roles):
        return number_frames(times, reading.frame_step, counted=roles.counted)
    frames, steps = np.empty(len(times), np.int64), []
    for rows in movies:
        frames[rows], step = number_frames(times[rows], reading.frame_step, counted=roles.counted)
        steps.append(step)
    return frames, float(np.median(steps))


def number_images(
    sheet: Sheet, names: Sequence[str], roles: Roles, reading: Reading, times: Floats, frames: Ints
) -> tuple[tuple[int, int], ...]:
    """Return which image of the source movie each frame is, as ``Points.numbering`` has it."""
    if len(frames) == 0:
        return ()
    rows = first_of_runs(frames)
    frames, times = frames[rows], times[rows]
    # In movies that take turns, one frame has several image numbers.
    is_count = roles.counted and not (times % 1).any() and len(np.unique(times)) == len(np.unique(frames))
    numbers = times.astype(np.int64) if is_count else frames
    lowest = int(numbers.min())
    if (first := reading.first_frame) is not None:
        if first > lowest:
            raise InvalidOption(
                f"{spelled('first_frame')} is {first}, but the table has frame {lowest}. Give that or less."
            )
    elif not is_count and (lowest > _LATEST_START or lowest < 0):
        first = lowest
    else:
        first = min(_first_frame(sheet, names, roles, lowest), lowest)
    return numbering_of(frames, numbers - first)


def _first_frame(sheet: Sheet, names: Sequence[str], roles: Roles, lowest: int) -> int:
    if sheet.first_frame is not None:
        return sheet.first_frame
    if matching(names, _COUNT_FROM_0):
        return 0
    return int(lowest == 1 or bool(matching(names, _COUNT_FROM_1)) or _is_image_number(roles))


def read_clock(
    frame: _Frame, sheet: Sheet, roles: Roles, times: Floats, notes: list[str]
) -> tuple[Floats, str | None]:
    """Return each row's time by the clock, or else by the time column, and its unit if that is stated."""
    name = roles.time
    if roles.clock is not None:
        clock = _readings(frame, roles.clock)
        if (n_lost := int(np.count_nonzero(lost := ~np.isfinite(clock)))) * 2 > len(clock):
            notes.append(f"{roles.clock} has cells that are not times, so only {roles.time} is used")
        else:
            if n_lost:
                notes.append(
                    f"{n_lost:,} of the cells of {roles.clock} are not times, and follow from the others"
                )
                clock = np.where(lost, _extended(times, times[~lost], clock[~lost]), clock)
            name, times = roles.clock, clock
    if name is None or len(frame) == 0:
        return times, None
    if name == roles.time and key_of(name) == "frame":
        return times, stated_unit(frame, TIME_UNIT)
    cells = frame.get_column(name)
    is_date = cells.dtype.is_temporal() or ":" in str(cells[0])
    unit = "s" if is_date or key_of(name) == "seconds" else sheet.units.get(name) or unit_in(name)
    if unit is None and (written := re.fullmatch(_WITH_UNIT, str(cells[0]))):
        unit = unit_named(written[2])
    return times, unit if unit in TIME_UNITS else stated_unit(frame, TIME_UNIT)


def _readings(frame: _Frame, name: str) -> Floats:
    """Return a clock's cells, with NaN for those that are no number with or without the first one's unit."""
    with suppress(InvalidInput):
        return read_times(frame, name)
    texts, rows = np.unique(frame.get_column(name).to_numpy().astype(str), return_inverse=True)
    parts = [re.fullmatch(_WITH_UNIT, text) for text in texts.tolist()]
    unit = first[2] if (first := parts[rows[0]]) else ""
    numbers = [float(each[1].replace(",", ".")) if each and each[2] == unit else np.nan for each in parts]
    return np.array(numbers)[rows]


def _extended(frames: Floats, known: Floats, readings: Floats) -> Floats:
    """Return what a clock reads in ``frames``, from its ``readings`` in the ``known`` ones."""
    known, firsts = np.unique(known, return_index=True)
    pace = np.ptp(readings[firsts]) / (np.ptp(known) or 1)
    return np.asarray(np.interp(frames, known, readings[firsts] - pace * known) + pace * frames)


def _is_image_number(roles: Roles) -> bool:
    """CellProfiler's count from 1, and run on from one movie to the next."""
    return key_of(roles.time or "") == "imagenumber"


def _is_shared_count(roles: Roles) -> bool:
    return roles.counted and not _is_image_number(roles)
