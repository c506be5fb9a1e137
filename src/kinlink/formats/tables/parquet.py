"""Parquet, whose key-value metadata holds the record of how a result was made."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kinlink.core.errors import OutputRefused
from kinlink.core.points import Points
from kinlink.core.tables import Table, as_polars, interrupted_once
from kinlink.core.tracks import Tracks
from kinlink.formats.limits import cause_of, check_size, check_width, opening, parsing
from kinlink.formats.reading import Reading, Sheet
from kinlink.formats.record import as_json
from kinlink.formats.tables.columns import named, points_from_table
from kinlink.formats.tables.own_columns import RECORD
from kinlink.formats.tables.track_table import table_from_tracks, tracks_from_table

_KIND = "Parquet"


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def read_table(path: Path, **reading: Any) -> pl.DataFrame:
    """Return the file's cells, whatever its columns are."""
    return as_polars(read_sheet(path, Reading.of(reading)).table)


def read_metadata(path: Path) -> dict[str, Any]:
    """Return what :func:`write_table` was given, or nothing for another program's file."""
    with opening(path, _KIND), path.open("rb") as stream:
        return dict(json.loads(pl.read_parquet_metadata(stream).get(RECORD, "{}")))


def load(path: Path) -> Tracks:
    return tracks_from_table(read_sheet(path, Reading()))


def save(tracks: Tracks, path: Path) -> None:
    table, record = table_from_tracks(tracks)
    write_table(table, path, record)


@interrupted_once()
def write_table(table: Table, path: Path, metadata: Mapping[str, Any] | None = None) -> None:
    """Write the table, and ``metadata`` as JSON under the key ``kinlink``."""
    cells = as_polars(table)
    if objects := [name for name, kind in cells.schema.items() if kind == pl.Object]:
        raise OutputRefused(f"Column {objects[0]!r} holds Python objects, which Parquet cannot. Drop it.")
    try:
        cells.write_parquet(path, metadata=as_metadata(metadata or {}))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:  # a full disk is one of these
        raise OSError(cause_of(error).rpartition("error: ")[2]) from error


def as_metadata(record: Mapping[str, Any]) -> dict[str, str]:
    return {RECORD: as_json(record)}


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)


def count_rows(path: Path) -> int:
    with parsing(path, _KIND):
        return int(scan(path).select(pl.len()).collect().item())


def read_sheet(path: Path, reading: Reading) -> Sheet:
    with opening(path, _KIND):
        check_width(width := len(scan(path).collect_schema()))
        check_size(path, 4 * width * count_rows(path))
        return named(Sheet(scan(path).collect(), record=read_metadata(path)), reading)
