"""Our own layout of tracks as a table, out and back. It is described in docs/results.md."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.errors import InvalidInput, KinlinkError, MissingColumn
from kinlink.core.points import Points
from kinlink.core.tables import Table, as_polars, displaced_names, read_numbers, with_columns, wrap
from kinlink.core.times import numbering_of
from kinlink.core.tracks import Tracks, with_spots_renumbered
from kinlink.formats.reading import NONE, Sheet
from kinlink.formats.record import as_recorded, record_of, with_rows_renumbered
from kinlink.formats.tables.columns import points_from_table
from kinlink.formats.tables.groups import find_movies, group_numbers
from kinlink.formats.tables.own_columns import (
    AUTO,
    LENGTH_UNIT,
    RECORD,
    TIME_UNIT,
    record_taken_out,
    scale_columns,
)

LAYOUT = 1
_LINKS = ("spot_id", "parent_spot", "merged_spot")
RESULT_COLUMNS = (*_LINKS, "track_id", "lineage_id")
_EMPTY = -(2**63)
_OPTIONAL_COLUMNS = (
    "confidence",
    "merged_confidence",
    "spot_frame",
    "spot_time",
    "spot_image",
    LENGTH_UNIT,
    TIME_UNIT,
    *(f"{kind}_{axis}" for kind in ("spot", "spacing") for axis in "zyx"),
)


def table_from_tracks(tracks: Tracks) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the table to save, and the record for formats that have room for one."""
    points = replace(tracks.points, source_table=as_polars(tracks.points.table))
    added = tracks.columns()
    if tracks.confidence is not None and len(tracks.merges):
        added["merged_confidence"] = tracks.per_row(tracks.confidence, rank=1)
    return laid_out(points, added | _unstated_columns(points), tracks.settings)


def table_from_points(points: Points) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return detections as a table to save, with their spacing and units, and its record."""
    return laid_out(replace(points, source_table=as_polars(points.table)), {}, {})


def laid_out(
    points: Points, results: Mapping[str, Any], settings: Mapping[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the points' polars table with the results, the spacing and the units, and its record."""
    own, added = points.table, dict(results)
    for name, column in scale_columns(points).items():
        if name not in own.columns or own[name].head(1).to_list() != column.head(1).to_list():
            added[name] = column
    record = {"layout": LAYOUT} | record_of(points, settings)
    record |= {"recorded_frames": points.recorded_frames, "renamed": displaced_names(own.columns, added)}
    return with_columns(own, added), record


def tracks_from_table(sheet: Sheet) -> Tracks:
    """Return the tracks in a saved table, whose rows may since have been sorted or filtered."""
    table = as_polars(sheet.table)
    sheet = record_taken_out(replace(sheet, table=table.rename(_respelled(table.columns))))
    table, record = sheet.table, sheet.record
    if record.get("layout", LAYOUT) != LAYOUT:
        raise InvalidInput(
            f"The table has layout {record['layout']}, from a later kinlink. Upgrade to read it."
        )
    if missing := [name for name in _LINKS if name not in table.columns]:
        raise MissingColumn(
            f"The table has no column {missing[0]}, so it is not a result of kinlink. Track it first."
        )
    # Left of spot_id, a column such as confidence is the input's own.
    later = table.columns[table.columns.index("spot_id") :]
    ours = [n for n in table.columns if n in RESULT_COLUMNS or (n in _OPTIONAL_COLUMNS and n in later)]
    renamed = record.get("renamed", _guess_renamed(table.columns, ours))
    own = table.drop(ours).rename({new: old for old, new in renamed.items() if old in ours}, strict=False)
    spot_ids = _read_ids(table, "spot_id")
    settings = with_rows_renumbered(record.get("settings", AUTO if "end_reason" in later else {}), spot_ids)
    if not np.array_equal(spot_ids, np.arange(len(table))):
        own = with_spots_renumbered(own, spot_ids)
    points = _saved_points(replace(sheet, table=own), table.select(ours))
    recorded = record.get("recorded_frames")
    points = replace(
        as_recorded(points, record),
        recorded_frames=None if recorded is None else np.array(recorded, np.int64),
    )
    main, second = _links(table, "spot_id", ("parent_spot", "merged_spot"))
    confidence = _saved_confidence(table.select(ours), main, second)
    edges = np.concatenate((main, second)) if len(second) else main
    points = replace(points, group_by=_saved_groups(points, edges, settings.get("group_by")))
    return Tracks(points, edges, confidence, settings)


def is_result(names: Sequence[object]) -> bool:
    """Return whether a table has kinlink's columns of links."""
    return set(_LINKS) <= {_plain(name) for name in names}


def _plain(name: object) -> str:
    return str(name).strip().lower().replace(" ", "_")


def _respelled(names: Sequence[str]) -> dict[str, str]:
    """Return our spelling of our columns, if another program has made them Spot Id or SPOT_ID."""
    if set(_LINKS) <= set(names):
        return {}
    ours = {*RESULT_COLUMNS, *_OPTIONAL_COLUMNS, "end_reason", "rejected_spot", "mask_error", RECORD} - set(
        names
    )
    return {name: plain for plain, name in {_plain(name): name for name in names}.items() if plain in ours}


def edges_from_columns(points: Points, id_column: str, parent_columns: Sequence[str]) -> Ints:
    """Return (k, 2) rows. An empty or negative parent means none."""
    return np.concatenate(_links(points.table, id_column, parent_columns))


def stated_columns(points: Points) -> dict[str, NDArray[Any]]:
    """Return the frames and positions, as columns that need no option to be read."""
    places = {f"spot_{axis}": each for axis, each in zip(points.axes, points.positions.T, strict=True)}
    return {"spot_frame": points.frames, **places}


def _unstated_columns(points: Points) -> dict[str, NDArray[Any]]:
    """Return the positions, frames, times and images, if reading without options would find others."""
    try:
        found = points_from_table(points.table.with_columns(**scale_columns(points)), group_by=NONE)
    except KinlinkError:
        found = None
    stated = {}
    if found is None or not np.array_equal(found.positions, points.positions):
        stated = stated_columns(points)
    elif not np.array_equal(found.frames, points.frames):
        stated = {"spot_frame": points.frames}
    times, images = (points.frames,) * 2 if stated or found is None else (found.times, found.image_indices())
    if points.times is not None and not np.array_equal(np.asarray(times), points.times):
        stated["spot_time"] = points.times
    if not np.array_equal(images, points.image_indices()):
        stated["spot_image"] = points.image_indices()
    return stated


def _saved_points(sheet: Sheet, ours: pl.DataFrame) -> Points:
    options: dict[str, Any] = {f"{axis}_column": f"spot_{axis}" for axis in "zyx" if f"spot_{axis}" in ours}
    if options:
        options.setdefault("z_column", NONE)
    if "spot_frame" in ours:
        options |= {"time_column": "spot_frame", "frame_step": 1}
    table = sheet.table.with_columns(ours.drop(RESULT_COLUMNS, strict=False).get_columns())
    points = points_from_table(replace(sheet, table=table), group_by=NONE, **options)
    if "spot_time" in ours:
        points = replace(points, times=as_floats(read_numbers(ours, "spot_time")))
    if "spot_image" in ours:
        points = replace(points, numbering=numbering_of(points.frames, _read_ids(ours, "spot_image")))
    elif "spot_frame" in ours:
        points = replace(points, numbering=())
    return replace(points, source_table=sheet.table, group_by=None)


def _saved_groups(points: Points, edges: Ints, recorded: Sequence[str] | None) -> tuple[str, ...] | None:
    """Return the columns that tell movies apart. Text does not record them, but no link crosses them."""
    names = recorded or find_movies(points.table, points.frames, points.time_column, points.positions).columns
    if not names or any(name not in points.table or points.table[name].has_nulls() for name in names):
        return None
    ends = group_numbers(points.table, names).take(edges)
    return tuple(names) if (ends[:, 0] == ends[:, 1]).all() else None


def _saved_confidence(ours: pl.DataFrame, main: Ints, second: Ints) -> Floats | None:
    if "confidence" not in ours.columns:
        return None
    merged = (
        read_numbers(ours, "merged_confidence") if "merged_confidence" in ours else np.full(len(ours), np.nan)
    )
    return as_floats(np.concatenate((read_numbers(ours, "confidence")[main[:, 1]], merged[second[:, 1]])))


def _guess_renamed(names: Sequence[str], ours: Sequence[str]) -> dict[str, str]:
    """A column that was in the way took the first free name of NAME_input, NAME_input_input and so on."""
    renamed: dict[str, str] = {}
    for name in ours:
        while (longer := renamed.get(name, name) + "_input") in names:
            renamed[name] = longer
    return renamed


def _links(table: Table, id_column: str, parent_columns: Sequence[str]) -> list[Ints]:
    ids = _read_ids(table, id_column)
    in_order = np.array_equal(ids, np.arange(len(ids)))
    order = ids if in_order else np.argsort(ids)
    sorted_ids = ids if in_order else ids[order]
    if not in_order and ((np.diff(sorted_ids) == 0).any() or sorted_ids[0] == _EMPTY):
        raise InvalidInput(f"Column {id_column!r} repeats or lacks a value. Give every row an id of its own.")
    frame, links = wrap(table), []
    for name in parent_columns:
        if name in frame.columns and frame.get_column(name).null_count() == len(frame):
            links.append(np.empty((0, 2), np.int64))
            continue
        parents = _read_ids(table, name)
        children = np.flatnonzero(parents >= 0)
        wanted = parents[children]
        if in_order:
            rows, absent = wanted, wanted >= len(ids)
        else:
            rows = order.take(np.searchsorted(sorted_ids, wanted), mode="clip")
            absent = ids[rows] != wanted
        if (lost := children[absent]).size:
            raise InvalidInput(
                f"Row {lost[0]} (counting from 0) has {name} {parents[lost[0]]}, but no row has that "
                f"{id_column}. Keep whole lineages when you filter, or empty that cell."
            )
        links.append(np.column_stack((rows, children)))
    return links


def _read_ids(table: Table, name: str) -> Ints:
    """Read integers as such, because floats cannot tell large ones apart."""
    frame = wrap(table)
    if name in frame.columns and (column := frame.get_column(name)).dtype.is_signed_integer():
        return column.cast(nw.Int64).fill_null(_EMPTY).to_numpy().astype(np.int64, copy=False)
    ids = read_numbers(frame, name)
    known = ~np.isnan(ids)
    if (bad := np.flatnonzero(known & ~((ids == np.rint(ids)) & (np.abs(ids) <= 2.0**53)))).size:
        raise InvalidInput(
            f"Row {bad[0]} (counting from 0) has {ids[bad[0]]} for {name}. Use whole numbers as ids."
        )
    return np.where(known, ids, _EMPTY).astype(np.int64)
