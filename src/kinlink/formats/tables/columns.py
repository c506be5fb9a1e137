"""Turns a table into points: takes the columns that its header names, and judges their cells."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput
from kinlink.core.parallel import COPIES_A_TASK, parallel_map, slices
from kinlink.core.points import PIXELS, Origin, Points
from kinlink.core.tables import Table, read_numbers, with_named_index, wrap
from kinlink.formats.reading import Reading, Sheet, as_names, spelled
from kinlink.formats.tables.column_names import (
    DEPTHS,
    Roles,
    find_columns,
    in_brackets,
    listed,
    matching,
    unit_in,
    unit_named,
)
from kinlink.formats.tables.groups import find_movies, group_columns, rows_of_groups
from kinlink.formats.tables.own_columns import LENGTH_UNIT, stated_spacing, stated_unit
from kinlink.formats.tables.stray_rows import SUMMARY, count_summary_rows
from kinlink.formats.tables.time_columns import number_images, number_movies, read_clock, read_time

_Frame = nw.DataFrame[Any]
_ROWS_IN_CACHE = 1 << 13


def points_from_table(table: Table | Sheet, **options: Any) -> Points:
    """Return the points of a table. The options are those of :class:`Reading`."""
    reading = Reading.of(options)
    sheet = table if isinstance(table, Sheet) else Sheet(table)
    frame, notes = with_named_index(wrap(sheet.table)), list(sheet.notes)
    roles = find_columns(frame.columns, reading, partial(_varies, frame))
    if len(frame.columns) > len(roles.positions) + 1:
        _refuse_summary_rows(frame)
    axes = {name: read_numbers(frame, name) for name in roles.positions}
    times = read_time(frame, roles, reading, notes)
    axes = _with_depth_settled(frame, axes, times, roles, reading, notes)
    positions = _side_by_side(list(axes.values()))
    groups = group_columns(frame.columns, reading)
    if groups is None and not reading.single_frame:
        found = find_movies(frame, times, roles.time, positions)
        groups = None if found.doubt else found.columns
    movies = rows_of_groups(frame, groups) if groups and len(times) else []
    if groups and len(movies) > 1:
        notes.append(f"{len(movies):,} movies, told apart by {', '.join(map(str, groups))}")
    frames, step = number_movies(times, movies, roles, reading)
    clock, time_unit = read_clock(frame, sheet, roles, times, notes)
    points = Points(
        positions,
        frames,
        sheet.table,
        position_columns=tuple(axes),
        time_column=roles.time,
        frame_step=step,
        times=clock,
        group_by=groups,
        notes=tuple(notes),
        time_unit=time_unit,
        numbering=number_images(sheet, frame.columns, roles, reading, times, frames),
    )
    if origin := sheet.record.get("origin"):
        points = replace(points, origin=Origin(**origin), numbering=sheet.record["numbering"])
    return _with_scale(points, frame, sheet.units, reading)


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


def _refuse_summary_rows(frame: _Frame) -> None:
    """A file's are left out, but a data frame's rows must all come back."""
    for cells in frame.iter_columns():
        if len(cells) < 2 or cells.dtype.is_numeric() or not re.match(SUMMARY, word := str(cells[-1])):
            continue
        if count_summary_rows(pl.Series([str(cell) for cell in cells.to_list()]).to_frame()):
            raise InvalidInput(f"The last row is marked {word!r}, so it is no point. Remove it.")


def _varies(frame: _Frame, name: str) -> bool:
    cells = frame.get_column(name)
    return len(cells) > 1 and bool(cells[[0, len(cells) - 1]].n_unique() > 1 or cells.n_unique() > 1)


def _with_depth_settled(
    frame: _Frame, axes: dict[str, Floats], times: Floats, roles: Roles, reading: Reading, notes: list[str]
) -> dict[str, Floats]:
    """Leave out a z that only fills its column, and ask about a column of planes that may be z."""
    first = roles.positions[0]
    if reading.z_column is not None:
        return axes
    if len(axes) == 3 and _is_flat(frame, first, axes[first], times, reading):
        notes.append(f"{first} does not vary, so the points are 2D")
        return {name: axes[name] for name in roles.positions[1:]}
    if len(axes) == 2 and reading.time_column is None and roles.time is not None:
        for name in matching(frame.columns, DEPTHS):
            if name != roles.time and _varies(frame, name) and not _only_follows(frame, name, roles.time):
                raise InvalidInput(
                    f"The table has both {roles.time} and {name}, which may be depth or time. Give {name} as "
                    f"{spelled('z_column')} with a spacing, or as {spelled('time_column')}. "
                    "A z_column of none ignores it."
                )
    return axes


def _only_follows(frame: _Frame, name: str, time: str) -> bool:
    """Whether a column is just another count of the times, in a table with several points at each."""
    n_pairs = len(frame.select(name, time).unique())
    return (
        n_pairs < len(frame)
        and n_pairs == frame.get_column(name).n_unique() == frame.get_column(time).n_unique()
    )


def _side_by_side(columns: list[Floats]) -> Floats:
    """Stack columns in blocks that stay in the processor's cache, which takes half the time."""
    stacked = np.empty((len(columns[0]), len(columns)))
    blocks = slices(len(stacked), _ROWS_IN_CACHE)

    def fill(run: slice) -> None:
        for block in blocks[run]:
            for axis, column in enumerate(columns):
                stacked[block, axis] = column[block]

    parallel_map(fill, slices(len(blocks), COPIES_A_TASK // _ROWS_IN_CACHE))
    return stacked


def _is_flat(frame: _Frame, name: str, depths: Floats, times: Floats, reading: Reading) -> bool:
    """Tools fill in a z for 2D images. One frame is too little to tell that of a z that a user named."""
    if len(depths) and np.isnan(depths[0]):
        return bool(np.isnan(depths).all())
    spacing = stated_spacing(frame, "zyx") if reading.spacing is None else reading.spacing
    n_sizes = np.size(np.asarray(spacing, object))
    if n_sizes == 3 or (depths[-1:] != depths[:1]).any() or (depths != depths[:1]).any():
        return False
    return n_sizes == 2 or str(name).strip().lower() != "z" or bool((times != times[:1]).any())


def _with_scale(points: Points, frame: _Frame, stated: Mapping[str, str], reading: Reading) -> Points:
    """Return the points with the unit of their columns, and with the spacing that is given or saved."""
    axes = points.position_columns
    units = {name: unit for name in axes if (unit := stated.get(name) or unit_in(name))}
    if units:  # beside a unit, whatever stands in its place is another one
        units = {name: unit for name in axes if (unit := units.get(name) or in_brackets(name))}
    spacing = stated_spacing(frame, points.axes) if reading.spacing is None else reading.spacing
    if len(set(units.values())) > 1 and spacing is None:
        each = ", ".join(f"{name} is in {unit}" for name, unit in units.items())
        raise InvalidInput(
            f"The axes have different units: {each}. "
            f"Give {spelled('spacing')}, the size of each one's unit in a common one, in that order."
        )
    physical = next((unit for unit in units.values() if unit != PIXELS), PIXELS if units else None)
    points = replace(points, unit=_unit_in_cells(frame) or physical)
    if reading.spacing is not None:
        saved_in_pixels = stated_spacing(frame, points.axes) is not None
        unit = points.unit if saved_in_pixels else points.unit or stated_unit(frame, LENGTH_UNIT)
        return replace(points, unit=unit).with_spacing(spacing)
    points = points.with_spacing(spacing)
    return replace(points, unit=stated_unit(frame, LENGTH_UNIT) or points.unit)


def _unit_in_cells(frame: _Frame) -> str | None:
    """Imaris has a column for it."""
    for name in matching(frame.columns, "units?"):
        found = {unit_named(str(cell)) for cell in frame.get_column(name).unique().to_list()} - {None}
        if len(found) > 1:
            raise InvalidInput(
                f"Column {name!r} mixes the units {listed(sorted(map(str, found)))}. Convert to one."
            )
        if found:
            return found.pop()
    return None
