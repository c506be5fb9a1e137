"""Tracks from any table that states its links: by a column of parents, or by one of track ids."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, InvalidOption, MissingColumn
from kinlink.core.keywords import Input, ReadKeywords
from kinlink.core.points import Points
from kinlink.core.tables import MISSING_MARKS, as_polars, wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.runs import edges_of_runs
from kinlink.formats.files import FORMATS, format_of, handler, load
from kinlink.formats.reading import Reading, Sheet, refuse_table_options, spelled
from kinlink.formats.sources import Source, read_points
from kinlink.formats.tables.column_names import column_named, listed, matching
from kinlink.formats.tables.groups import rows_of_groups
from kinlink.formats.tables.track_table import edges_from_columns, is_result, tracks_from_table

_TRACK_IDS = (
    "particle|trackid|trackn|track"  # trackpy; TrackMate, Imaris, ilastik; Manual Tracking; Icy
    "|track(no|nr|num|number|idx|index)|traj(ectory)?(id|no|nr|number|idx|index)?|tid"  # Mosaic; MTrackJ
)


def read_tracks(
    source: Tracks | Input,
    *,
    parent_column: str | None = None,
    id_column: str | None = None,
    track_column: str | None = None,
    find_parents: bool = True,
    **reading: Unpack[ReadKeywords],
) -> Tracks:
    """Return the tracks in whatever :func:`load` reads, or in a table or data frame of another tool.

    ``parent_column`` holds the ``id_column`` of each row's predecessor. ``track_column`` holds track ids;
    with both, the parents are tracks. Unless they are named, the links are those of a kinlink result, or else
    ``id`` and ``parent_id`` (if ``find_parents``), or else track ids such as ``particle``, ``track_id`` or
    ``Trajectory``. ``reading`` is for :func:`read_points`.

    >>> import polars as pl
    >>> read_tracks(pl.DataFrame({"frame": [0, 2], "y": 0, "x": 0, "particle": 7})).edges.tolist()
    [[0, 1]]
    """
    if id_column is not None and track_column is not None:
        raise InvalidOption(f"{spelled('id_column')} and {spelled('track_column')} clash. Give one of them.")
    named = (parent_column, id_column, track_column) != (None, None, None)
    if not named and (tracks := _as_saved(source, reading)) is not None:
        spacing = reading.get("spacing")
        return tracks if spacing is None else replace(tracks, points=tracks.points.with_spacing(spacing))
    points = source.points if isinstance(source, Tracks) else read_points(source, **reading)
    names = wrap(points.table).columns
    parent = parent_column and column_named(names, parent_column, "parent_column")
    track = track_column and column_named(names, track_column, "track_column")
    if not (parent or track):
        parent, track = _find_links(names, find_parents or id_column is not None)
    if track:
        edges, columns = _edges_of_tracks(points, track, parent), [track, parent]
    else:
        ids = column_named(names, id_column, "id_column") if id_column else _find_ids(names, str(parent))
        edges, columns = _edges_of_parents(points, ids, str(parent)), [ids, parent]
    note = f"links are from {' and '.join(filter(None, columns))}"
    return Tracks(replace(points, notes=(*points.notes, note)), edges)


def _as_saved(source: Tracks | Source, reading: Mapping[str, Any]) -> Tracks | None:
    """Return the tracks of a format that holds links, or of our own table, which may be a data frame."""
    if isinstance(source, Tracks):
        return source
    if not isinstance(source, str | PathLike):
        ours = is_result(getattr(source, "column_names", getattr(source, "columns", ())))
        return tracks_from_table(Sheet(source)) if ours else None
    path = Path(source).expanduser()
    format = format_of(path)
    if format is not None and FORMATS[format].holds_links:
        refuse_table_options(reading, path)
        return load(path)
    if format not in ("csv", "excel", "parquet") or not path.is_file():
        return None
    sheet = handler(path, "read_sheet")(path, Reading.of(reading))
    if not is_result(wrap(sheet.table).columns):
        return None
    tracks = tracks_from_table(sheet)
    return replace(tracks, points=replace(tracks.points, sources=(path.resolve(),)))


def _find_links(names: list[str], find_parents: bool) -> tuple[str | None, str | None]:
    """Return the column of parents and that of tracks. With both, the parents are tracks."""
    parents, tracks, ids = (matching(names, each) for each in ("parent(id)?", _TRACK_IDS, "id"))
    if len(parents) == len(ids) == 1 and not tracks and matching(names, "root"):  # btrack's ID is a track's
        return parents[0], ids[0]
    if find_parents and len(parents) == 1 and (ids or not tracks):
        return parents[0], None
    if len(mothers := matching(names, "parenttrack(id)?")) == len(tracks) == 1:  # ilastik
        return mothers[0], tracks[0]
    # Beside track ids, a column of parents holds divisions, which must not be lost in silence.
    if len(tracks) == 1 and (matching(tracks, "particle") or not matching(names, ".*parent.*")):
        return None, tracks[0]
    raise MissingColumn(
        f"It is not clear which of {listed(names)} holds the links. Track the table first, or name "
        f"{spelled('parent_column')}, {spelled('track_column')} or, if the parents are tracks, both."
    )


def _find_ids(names: list[str], parent: str) -> str:
    found = matching(names, "spotid" if parent == "parent_spot" else "id") or matching(names, "(spot|node)id")
    if len(found) != 1:
        raise MissingColumn(
            f"{parent} must refer to one of {listed(names)}. Name it with {spelled('id_column')}."
        )
    return found[0]


def _movies(points: Points) -> list[Ints]:
    """Return the rows of each movie, since ids may start again in each."""
    if not points.group_by or len(points) == 0:
        return [np.arange(len(points))]
    return list(rows_of_groups(wrap(points.table), points.group_by))


def _edges_of_parents(points: Points, ids: str, parents: str) -> Ints:
    if len(movies := _movies(points)) == 1:
        return edges_from_columns(_zero_as_none(points, ids, parents), ids, [parents])
    parts = ((rows, _zero_as_none(points.take(rows), ids, parents)) for rows in movies)
    return np.concatenate([rows[edges_from_columns(part, ids, [parents])] for rows, part in parts])


def _zero_as_none(points: Points, ids: str, parents: str) -> Points:
    """Where ids count from 1, a parent of 0 means none."""
    if (points.column(ids) == 0).any() or not (zero := points.column(parents) == 0).any():
        return points
    table = as_polars(points.table).select(ids, parents)
    return replace(
        points, source_table=table.with_columns(table[parents].scatter(np.flatnonzero(zero), None))
    )


def _edges_of_tracks(points: Points, track: str, parent: str | None) -> Ints:
    """A row whose track is empty or negative is in none."""
    cells = as_polars(points.table)[track]
    if parent is None and not cells.dtype.is_numeric():
        text = cells.cast(str).str.strip_chars()
        blank = text.str.to_lowercase().is_in([*MISSING_MARKS, "-1"]).fill_null(True).to_numpy()
        runs = np.where(blank, -1, text.rank("dense").fill_null(0).to_numpy().astype(np.int64))
    else:
        runs = _whole(points, track)
    parents = np.full(len(runs), -1) if parent is None else _whole(points, parent)
    parts = []
    for movie in _movies(points):
        rows = movie[runs[movie] >= 0]
        pairs = np.column_stack((parents[rows], runs[rows]))
        has_parent = (pairs[:, 0] >= (0 if (runs[rows] == 0).any() else 1)) & (pairs[:, 0] != pairs[:, 1])
        parts.append(
            rows[edges_of_runs(runs[rows], points.frames[rows], np.unique(pairs[has_parent], axis=0))]
        )
    return np.concatenate(parts)


def _whole(points: Points, name: str) -> Ints:
    values = np.nan_to_num(points.column(name), nan=-1)
    if (bad := np.flatnonzero((values % 1 != 0) | (np.abs(values) >= 2**53))).size:
        raise InvalidInput(
            f"Row {bad[0]} (counting from 0) has {values[bad[0]]} for {name}. Use whole numbers as ids."
        )
    return values.astype(np.int64)
