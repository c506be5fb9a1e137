"""The columns in which kinlink's own tables state their spacing, their units and their record."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.tables import Table, read_numbers, wrap
from kinlink.formats.reading import Sheet
from kinlink.formats.record import Record, as_json
from kinlink.formats.tables.column_names import listed, unit_named

LENGTH_UNIT = "length_unit"
TIME_UNIT = "time_unit"
RECORD = "kinlink"
"""The key of the record in Parquet's metadata, and the column whose first cell holds it in text."""

AUTO = {"method": "auto"}
"""The settings of a text table that has ``Auto``'s columns and no record."""

_LONGEST_CELL = 32_767  # what a spreadsheet keeps


def scale_columns(points: Points) -> dict[str, pl.Series]:
    """Return the spacing and the units, in every row so that no filter loses them."""
    values: dict[str, Any] = {
        f"spacing_{axis}": size for axis, size in zip(points.axes, points.spacing or (), strict=False)
    }
    values |= {LENGTH_UNIT: points.unit, TIME_UNIT: points.time_unit}
    return {name: pl.repeat(value, len(points), eager=True) for name, value in values.items() if value}


def stated_spacing(table: Table, axes: Sequence[str]) -> list[float] | None:
    frame, names = wrap(table), [f"spacing_{axis}" for axis in axes]
    if len(frame) == 0 or not set(names) <= set(frame.columns):
        return None
    sizes = [read_numbers(frame, name) for name in names]
    if any((each != each[0]).any() for each in sizes):
        raise InvalidInput(f"The columns {listed(names)} differ between rows. Give one result at a time.")
    return [float(each[0]) for each in sizes]


def stated_unit(table: Table, name: str) -> str | None:
    frame = wrap(table)
    units = frame.get_column(name).drop_nulls().unique().to_list() if name in frame.columns else []
    if len(units := sorted({unit_named(str(unit)) or str(unit).strip() for unit in units})) > 1:
        raise InvalidInput(f"Column {name!r} mixes the units {listed(units)}. Convert to one.")
    return units[0] if units else None


def with_record(table: pl.DataFrame, record: Record, *, filled: bool) -> pl.DataFrame:
    """Return a table for a text file, with the record if solving it again or finding its image needs one."""
    settings = record.get("settings") or {}
    options = (value for name, value in settings.items() if name not in AUTO)
    has_options = AUTO.items() <= settings.items() and any(map(_is_set, options))
    if not (has_options or record.get("origin")) or RECORD in table.columns:
        return table
    text = as_json({**record, "recorded_frames": None})  # which may be longer than the table
    pieces = [text[start : start + _LONGEST_CELL] for start in range(0, len(text), _LONGEST_CELL)]
    cells = pl.Series(RECORD, pieces if len(pieces) <= len(table) else [text], pl.String)
    cells = cells.head(len(table) if filled else 0)
    return table.with_columns(cells.extend_constant(None, len(table) - len(cells)))


def record_taken_out(sheet: Sheet) -> Sheet:
    """Return a polars sheet with the record as such, and not as a column."""
    if RECORD not in sheet.table.columns:
        return sheet
    text = "".join(sheet.table[RECORD].drop_nulls().cast(pl.String))
    if text and not text.startswith('{"'):
        return sheet
    try:
        record = json.JSONDecoder().raw_decode(text or "{}")[0]
    except ValueError:
        return replace(sheet, notes=(*sheet.notes, f"column {RECORD} was edited, so the settings are lost"))
    return replace(sheet, table=sheet.table.drop(RECORD), record=record)


def _is_set(value: object) -> bool:
    return value is not None and np.size(np.asarray(value, object)) > 0
