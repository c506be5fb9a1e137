"""What the formats of other tools share: plain column names, links by id, and a record of the method."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink import __version__
from kinlink.core.arrays import Bools, Floats, Ints, as_floats, as_ints
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.points import Points
from kinlink.core.tables import read_numbers, with_columns, wrap
from kinlink.core.times import number_frames
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.groups import rows_of_groups

DERIVED = ("track_id", "lineage_id")

_LONGEST_SETTING = 64  # values of an array; a longer one is data, and only its shape is recorded


def plain_table(points: Points) -> pl.DataFrame:
    """Return ``frame``, (``z``,) ``y``, ``x`` and the other columns, as numbers, truth values or text.

    The input's time column stays as well if it says more than ``frame``.
    """
    own = {"frame": points.frames} | dict(zip(points.axes, points.positions.T, strict=True))
    columns = [pl.Series(name, values) for name, values in own.items()]
    table = wrap(points.table)
    taken = {"frame", "z", "y", "x"}
    for name in (name for name in table.columns if name not in points.position_columns):
        column = _plain_column(table.get_column(name))
        if name != points.time_column or not same_numbers(column, columns[0]):
            columns.append(column.alias(free_name(str(name), taken)))
    return pl.DataFrame(columns)


def results_table(tracks: Tracks) -> pl.DataFrame:
    """Return the plain table with the columns that the method adds."""
    own = tracks.method_columns(np.arange(len(tracks.points)))
    table: pl.DataFrame = with_columns(plain_table(tracks.points), own)
    return table


def with_derived(tracks: Tracks) -> pl.DataFrame:
    """Return the table of results with each point's track and lineage."""
    ids = dict(zip(DERIVED, (tracks.track_ids, tracks.lineage_ids), strict=True))
    table: pl.DataFrame = with_columns(results_table(tracks), ids)
    return table


def _plain_column(column: Any) -> pl.Series:
    try:
        if column.implementation.is_pandas() and not (column.dtype.is_numeric() or column.dtype.is_boolean()):
            column = column.to_native().astype("string")
            return pl.Series(column.to_numpy(object, na_value=None).tolist(), dtype=pl.String)
        values: pl.Series = column.to_polars()
        if values.dtype.is_integer() or values.dtype in (pl.Boolean, pl.Float32):
            return values
        return values.cast(pl.Float64 if values.dtype.is_numeric() else pl.String)
    except (pl.exceptions.PolarsError, ValueError):
        raise OutputRefused(
            f"Column {column.name!r} is neither numbers nor text. Drop it, or use .parquet."
        ) from None


def same_numbers(one: pl.Series, other: pl.Series) -> bool:
    alike = one.dtype.is_numeric() and one.head(1).to_list() == other.head(1).to_list()
    return alike and np.array_equal(one.to_numpy(), other.to_numpy())


def free_name(name: str, taken: set[str]) -> str:
    """Return ``name``, or ``NAME_input`` if that is taken, and add it to ``taken``."""
    while name in taken:
        name += "_input"
    taken.add(name)
    return name


def plain_points(table: pl.DataFrame, **known: Any) -> Points:
    """Return the points of a table of ``frame``, (``z``,) ``y`` and ``x``. Whole frames stay as they are."""
    axes = ("z", "y", "x") if "z" in table.columns else ("y", "x")
    times = read_numbers(table, "frame")
    if not np.isfinite(times).all():
        raise InvalidInput(f"Point {np.argmin(np.isfinite(times))} has no frame. Give it one or remove it.")
    frames, step = number_frames(times, 1 if (times == np.rint(times)).all() else None)
    positions = as_floats(np.column_stack([read_numbers(table, axis) for axis in axes]))
    known = known if step == 1 else {"times": times} | known
    return Points(positions, frames, table.with_columns(frame=frames), axes, **known)


def series_of(name: str, values: NDArray[Any], empty: Bools | None = None) -> pl.Series:
    """Return another tool's array as a column. Among objects, None and NaN are empty cells."""
    if values.dtype == object:
        column = pl.Series(name, [None if cell != cell else cell for cell in values], strict=False)
    else:
        column = pl.Series(name, values)
    return column if empty is None else column.scatter(np.flatnonzero(empty), None)


def without_derived(table: pl.DataFrame) -> pl.DataFrame:
    """Drop the ids that follow from the links, and give back their names to the input's own columns."""
    kept = {f"{name}_input": name for name in DERIVED}
    return table.drop(DERIVED, strict=False).rename(kept, strict=False)


def rows_with_ids(ids: NDArray[Any], wanted: NDArray[Any]) -> Ints:
    """Return the row that has each wanted id."""
    if _are_rows(ids) and wanted.size and 0 <= wanted.min() <= wanted.max() < len(ids):
        return as_ints(wanted)
    order = np.argsort(ids, kind="stable")
    ids = ids[order]
    if (twice := ids[1:][ids[1:] == ids[:-1]]).size:
        raise InvalidInput(f"Two points have the id {twice[0]}. Give each point an id of its own.")
    counted = len(ids) and ids.dtype.kind in "iu" and int(ids[-1]) - int(ids[0]) == len(ids) - 1
    places = as_ints(wanted - ids[0] if counted else np.searchsorted(ids, wanted))
    lost = wanted[ids.take(places, mode="clip") != wanted] if len(ids) else wanted.ravel()
    if lost.size:
        raise InvalidInput(f"A link names the point {lost[0]}, which does not exist. Remove that link.")
    return order.take(places)


def _are_rows(ids: NDArray[Any]) -> bool:
    return ids.dtype in (np.int64, np.uint64) and np.array_equal(ids, np.arange(len(ids), dtype=ids.dtype))


def forward_tracks(points: Points, edges: Ints, confidence: Floats | None, settings: Any = None) -> Tracks:
    """Return tracks from links that may point either way in time, and may be given twice."""
    frames = points.frames.take(edges)
    if (backward := frames[:, 0] > frames[:, 1]).any():
        edges = np.where(backward[:, None], edges[:, ::-1], edges)
    merges = np.bincount(edges[:, 1]) > 1
    shared = np.flatnonzero(merges[edges[:, 1]] if merges.any() else ())
    firsts = np.unique(edges[shared], axis=0, return_index=True)[1]
    if (repeats := np.delete(shared, firsts)).size:
        edges = np.delete(edges, repeats, axis=0)
        confidence = None if confidence is None else np.delete(confidence, repeats)
    return Tracks(points, edges, confidence, dict(settings or {}))


def record_of(tracks: Tracks, table: pl.DataFrame | None = None) -> dict[str, Any]:
    """Return the version, the method with its settings, and the units, in the types that strict JSON has.

    ``clock`` is the column of the saved ``table`` that holds the times.
    """
    points = tracks.points
    known = {"settings": tracks.settings, "spacing": points.spacing, "unit": points.unit}
    if table is not None and points.times is not None:
        times = pl.Series(points.times)
        known["clock"] = next((each.name for each in table.iter_columns() if same_numbers(each, times)), None)
    return {"version": __version__} | {name: _plain_value(value) for name, value in known.items()}


def as_recorded(points: Points, record: Mapping[str, Any]) -> Points:
    """Give back to the points of a file of our own what :func:`record_of` noted."""
    if (clock := record.get("clock", "")) in points.table.columns:
        points = replace(points, times=points.column(clock))
    return replace(points, unit=record.get("unit", points.unit)).with_spacing(record.get("spacing"))


def _plain_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _plain_value(value.tolist()) if value.size <= _LONGEST_SETTING else f"array {value.shape}"
    if isinstance(value, Mapping):
        return {str(name): _plain_value(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain_value, value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)


def refuse_branches(kind: str, lost: Iterable[tuple[str, Ints]]) -> None:
    """Refuse to write a ``kind`` of file that has no room for the named events, if there are any."""
    if counts := [f"{len(rows):,} {event}{'s' * (len(rows) > 1)}" for event, rows in lost if len(rows)]:
        raise OutputRefused(
            f"{kind} would lose {' and '.join(counts)}. GEFF, TrackMate XML, CSV and Parquet keep them."
        )


def refuse_several_movies(kind: str, points: Points) -> None:
    if points.group_by and len(points) and len(rows_of_groups(points.table, points.group_by)) > 1:
        raise OutputRefused(
            f"{kind} holds one movie, and would lose {', '.join(points.group_by)}. Save each by itself, "
            "or use CSV or Parquet."
        )
