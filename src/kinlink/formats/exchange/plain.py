"""What the formats of other tools share: plain column names, links by id, and a record of the method."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints, as_floats, as_ints
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.points import Points
from kinlink.core.tables import read_numbers, with_columns, wrap
from kinlink.core.times import number_frames
from kinlink.core.tracks import Tracks
from kinlink.formats.record import Record, as_recorded, record_of, strict
from kinlink.formats.tables.column_names import TIME_UNITS, unit_named
from kinlink.formats.tables.groups import rows_of_groups

DERIVED = ("track_id", "lineage_id")

_DIGITS_OF_A_CLOCK = 12


class Clock(NamedTuple):
    """The time of image ``i`` is about ``start + i * interval``."""

    interval: float
    start: float


def plain_table(points: Points) -> pl.DataFrame:
    """Return ``frame``, (``z``,) ``y``, ``x`` and the other columns, as numbers, truth values or text.

    ``frame`` is the index of the image. The input's time column stays as well if it says more.
    """
    own = {"frame": points.image_indices()} | dict(zip(points.axes, points.positions.T, strict=True))
    columns = [pl.Series(name, values) for name, values in own.items()]
    table = wrap(points.table)
    taken = {"frame", "z", "y", "x"}
    for name in (name for name in table.columns if name not in points.position_columns):
        column = _plain_column(table.get_column(name))
        if name != points.time_column or not same_numbers(column, pl.Series(points.frames)):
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
    except pl.exceptions.PolarsError, ValueError:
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


def plain_points(table: pl.DataFrame, *, counted: bool = True, **known: Any) -> Points:
    """Return the points of a table of ``frame``, (``z``,) ``y`` and ``x``.

    Whole frames stay as they are, unless they are known not to be ``counted`` but read from a clock.
    """
    axes = ("z", "y", "x") if "z" in table.columns else ("y", "x")
    times = read_numbers(table, "frame")
    if not np.isfinite(times).all():
        raise InvalidInput(f"Point {np.argmin(np.isfinite(times))} has no frame. Give it one or remove it.")
    frames, step = number_frames(times, 1 if counted and (times == np.rint(times)).all() else None)
    positions = as_floats(np.column_stack([read_numbers(table, axis) for axis in axes]))
    known = known if step == 1 and counted else {"times": times} | known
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


def with_units(points: Points, length: str | None, time: str | None) -> Points:
    """Return the points with the units that another tool states, in our spelling where there is one."""
    time = unit_named(time or "") if points.times is not None else None
    unit = unit_named(length or "") or length or None
    return replace(points, unit=unit, time_unit=time if time in TIME_UNITS else None)


def with_clock(points: Points, clock: Clock) -> Points:
    """Return the points with the times that a file states for all frames at once, also as ``time``."""
    times = clock.start + clock.interval * (points.frames if points.times is None else points.times)
    return replace(points, times=times, source_table=with_columns(points.table, {"time": times}))


def clock_of(points: Points) -> Clock | None:
    """Return the pace of the movie, or of the first of several, if the input has more than frame numbers."""
    if points.times is None or len(points) == 0:
        return None
    rows = rows_of_groups(points.table, points.group_by)[0] if points.group_by else slice(None)
    images, times = points.image_indices()[rows], points.times[rows]
    first, last = images.argmin(), images.argmax()
    if not times[last] > times[first]:
        return None
    interval = (times[last] - times[first]) / (images[last] - images[first])
    interval = float(f"{interval:.{_DIGITS_OF_A_CLOCK}g}")
    start = round(float(times[first] / interval - images[first]), _DIGITS_OF_A_CLOCK // 2) * interval
    return Clock(interval, start) if points.time_unit or interval != 1 else None


def plain_record(tracks: Tracks, table: pl.DataFrame | None = None) -> dict[str, Any]:
    """Return the record of a result, with what its saved ``table`` does not show, as strict JSON has it."""
    points = tracks.points
    record = record_of(points, tracks.settings) | {"spacing": points.spacing}
    if table is not None and points.times is not None:
        times = pl.Series(points.times)
        record["clock"] = next(
            (each.name for each in table.iter_columns() if same_numbers(each, times)), None
        )
    if points.frame_step != 1 and str(points.time_column).lower() == "frame":
        own = "frame_input" if points.time_column == "frame" else points.time_column
        record["own_frames"] = {"column": own, "step": points.frame_step}
    if not record.get("clock") and (clock := clock_of(points)):
        record["pace"] = clock
    return dict(strict(record))


def as_saved(points: Points, record: Record) -> Points:
    """Give back to the points of a file of our own what :func:`plain_record` noted."""
    if not record:
        return points
    table, images = points.table, points.frames
    points = as_recorded(points.with_spacing(record.get("spacing")), record)
    if record.get("clock") in table.columns:
        points = replace(points, times=points.column(record["clock"]))
    elif pace := record.get("pace"):
        points = replace(points, times=Clock(*pace).start + Clock(*pace).interval * images)
    frames, recorded = points.frames_of_images(images), points.recorded_frames
    table = table.with_columns(frame=frames)
    if (own := record.get("own_frames")) and own["column"] in table.columns:
        table = table.with_columns(frame=table[own["column"]]).drop(own["column"])
        points = replace(points, frame_step=own["step"])
    recorded = None if recorded is None else points.frames_of_images(recorded)
    return replace(points, frames=frames, source_table=table, recorded_frames=recorded)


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
