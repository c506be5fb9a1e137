"""Turns a table into points: takes the columns that its header names, and judges their cells."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput, MissingColumn
from kinlink.core.parallel import COPIES_A_TASK, parallel_map, slices
from kinlink.core.points import Points
from kinlink.core.tables import Table, read_numbers, read_times, with_named_index, wrap
from kinlink.core.times import number_frames
from kinlink.formats.reading import NONE, Reading, Sheet, as_names, spelled
from kinlink.formats.tables.column_names import (
    Roles,
    find_columns,
    key_of,
    listed,
    matching,
    unit_in,
    unit_named,
)
from kinlink.formats.tables.groups import find_movies, group_columns, rows_of_groups

_Frame = nw.DataFrame[Any]
_TIME_IN_LABEL = re.compile(
    r".+:(?:[^:]*_)?(\d+(?:\.\d+)?)(?: [a-z]+)?"
)  # name:slice:49, name:a_001, name:1.4 s


def points_from_table(table: Table | Sheet, **options: Any) -> Points:
    """Return the points of a table. The options are those of :class:`Reading`."""
    reading = Reading.of(options)
    sheet = table if isinstance(table, Sheet) else Sheet(table)
    frame, notes = with_named_index(wrap(sheet.table)), list(sheet.notes)
    roles = find_columns(frame.columns, reading)
    axes = _read_axes(frame, roles, reading, notes)
    times = _read_time(frame, roles, reading, notes)
    groups = group_columns(frame.columns, reading)
    if groups is None and not reading.single_frame:
        found, sure = find_movies(frame, times, roles.time)
        groups = found if found and sure else None
    movies = rows_of_groups(frame, groups) if groups and len(times) else []
    if groups and len(movies) > 1:
        notes.append(f"{len(movies):,} movies, told apart by {', '.join(map(str, groups))}")
    frames, step = _number_frames(times, movies, roles, reading)
    points = Points(
        _side_by_side(list(axes.values())),
        frames,
        sheet.table,
        position_columns=tuple(axes),
        time_column=roles.time,
        frame_step=step,
        times=_read_clock(frame, roles, times, notes),
        unit=_find_unit(frame, tuple(axes), sheet.units, reading),
        group_by=groups,
        notes=tuple(notes),
    )
    return points.with_spacing(
        stated_spacing(frame, points.axes) if reading.spacing is None else reading.spacing
    )


def named(sheet: Sheet, reading: Reading) -> Sheet:
    """Return the sheet with the names that ``column_names`` gives, if it gives any."""
    if reading.column_names is None:
        return sheet
    frame, names = wrap(sheet.table), as_names(reading.column_names)
    if not len(names) == len(set(names)) == len(frame.columns):
        raise InvalidInput(
            f"{spelled('column_names')} is {listed(names)}, but the table has {len(frame.columns)} columns. "
            "Give each a name of its own."
        )
    return replace(sheet, table=frame.rename(dict(zip(frame.columns, names, strict=True))).to_native())


def stated_spacing(table: Table, axes: Sequence[str]) -> list[float] | None:
    """Return the spacing in the columns that kinlink writes for it, if the table has them."""
    frame, names = wrap(table), [f"spacing_{axis}" for axis in axes]
    if len(frame) == 0 or not set(names) <= set(frame.columns):
        return None
    sizes = [read_numbers(frame, name) for name in names]
    if any((each != each[0]).any() for each in sizes):
        raise InvalidInput(f"The columns {listed(names)} differ between rows. Give one result at a time.")
    return [float(each[0]) for each in sizes]


def _read_axes(frame: _Frame, roles: Roles, reading: Reading, notes: list[str]) -> dict[str, Floats]:
    axes = {name: read_numbers(frame, name) for name in roles.positions}
    first = roles.positions[0]
    if reading.z_column is not None:
        return axes
    if len(axes) == 3 and _is_flat(first, axes[first], reading):
        del axes[first]
        notes.append(f"{first} does not vary, so the points are 2D")
    elif len(axes) == 2 and reading.time_column is None and roles.time is not None:
        for name in matching(frame.columns, "slice"):
            if key_of(roles.time) == "frame" and frame.get_column(name).n_unique() > 1:
                raise InvalidInput(
                    f"The table has both {roles.time} and {name}, which may be depth or time. Give {name} as "
                    f"{spelled('z_column')} with a spacing, or as {spelled('time_column')}. "
                    "A z_column of none ignores it."
                )
    return axes


def _side_by_side(columns: list[Floats]) -> Floats:
    """Stack columns in blocks that stay in the processor's cache, which takes half the time."""
    stacked = np.empty((len(columns[0]), len(columns)))
    blocks = slices(len(stacked), 1 << 13)

    def fill(run: slice) -> None:
        for block in blocks[run]:
            for axis, column in enumerate(columns):
                stacked[block, axis] = column[block]

    parallel_map(fill, slices(len(blocks), COPIES_A_TASK >> 13))
    return stacked


def _is_flat(name: str, depths: Floats, reading: Reading) -> bool:
    """Tools fill in a z for 2D images. A plain z is the user's own, unless the spacing says otherwise."""
    n_sizes = 1 if reading.spacing is None else np.size(np.asarray(reading.spacing, object))
    if len(depths) and np.isnan(depths[0]):
        return bool(np.isnan(depths).all())
    is_filler = n_sizes == 2 or (n_sizes == 1 and str(name).strip().lower() != "z")
    return is_filler and bool((depths == depths[:1]).all())


def _read_time(frame: _Frame, roles: Roles, reading: Reading, notes: list[str]) -> Floats:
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
        found = [_TIME_IN_LABEL.fullmatch(str(label)[-200:]) for label in frame.get_column(name).to_list()]
        if found and all(found):
            notes.append(f"time is the number at the end of {name}")
            return np.array([float(each[1]) for each in found if each])
    raise MissingColumn(
        f"The table has no frame or time column among {listed(frame.columns)}. Name it with "
        f"{spelled('time_column')}. If each file is one frame, give their folder."
    )


def _number_frames(times: Floats, movies: list[Ints], roles: Roles, reading: Reading) -> tuple[Ints, float]:
    """Number each movie by itself, since a microscope visits its positions at different times."""
    if not movies or (roles.counted and key_of(roles.time or "") != "imagenumber"):
        return number_frames(times, reading.frame_step, counted=roles.counted)
    frames, steps = np.empty(len(times), np.int64), []
    for rows in movies:
        frames[rows], step = number_frames(times[rows], reading.frame_step, counted=roles.counted)
        steps.append(step)
    return frames, float(np.median(steps))


def _read_clock(frame: _Frame, roles: Roles, times: Floats, notes: list[str]) -> Floats:
    if roles.clock is None:
        return times
    try:
        if np.isfinite(clock := read_times(frame, roles.clock)).all():
            return clock
    except InvalidInput:
        pass
    notes.append(f"{roles.clock} has cells that are not times, so only {roles.time} is used")
    return times


def _find_unit(
    frame: _Frame, axes: tuple[str, ...], stated: Mapping[str, str], reading: Reading
) -> str | None:
    """Return the unit of the positions. A spacing turns them into one that only the user knows."""
    if reading.spacing is not None:
        return None
    units = {name: unit for name in axes if (unit := stated.get(name) or unit_in(name))}
    if len(set(units.values())) > 1:
        each = ", ".join(f"{name} is in {unit}" for name, unit in units.items())
        raise InvalidInput(
            f"The axes have different units: {each}. "
            f"Give {spelled('spacing')}, the size of each one's unit in a common one, in that order."
        )
    for name in matching(frame.columns, "units?"):  # Imaris
        found = {unit_named(str(cell)) for cell in frame.get_column(name).unique().to_list()} - {None}
        if len(found) > 1:
            raise InvalidInput(
                f"Column {name!r} mixes the units {listed(sorted(map(str, found)))}. Convert to one."
            )
        if found:
            return found.pop()
    return next(iter(units.values()), None)
