"""GEFF, the Graph Exchange File Format: a folder of zarr arrays."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinlink.core.arrays import as_floats
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.extras import needs_extra
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.plain import (
    DERIVED,
    Clock,
    as_saved,
    clock_of,
    forward_tracks,
    free_name,
    plain_points,
    plain_record,
    rows_with_ids,
    series_of,
    with_clock,
    with_derived,
    with_units,
    without_derived,
)
from kinlink.formats.limits import MOST_BYTES, parsing
from kinlink.formats.reading import refuse_table_options
from kinlink.formats.safe_write import files_written
from kinlink.formats.tables.column_names import TIME_UNITS, unit_named

with needs_extra("geff"):
    from geff import GeffReader
    from geff.core_io import write_arrays
    from geff_spec import Axis, GeffMetadata  # type: ignore[import-untyped, unused-ignore]

_MOST_EXPANSION = 2000
"""How many times larger than their files the arrays may say that they are, beyond the first 256 MB."""

_FREE_BYTES = 256 << 20
_MOST_PADDING = 100  # bytes of zarr's for each character of text
_LONGEST_KEY = 60
_SPELLED_OUT = {
    **{"nm": "nanometer", "um": "micrometer", "mm": "millimeter", "cm": "centimeter", "m": "meter"},
    **{"px": "pixel", "us": "microsecond", "ms": "millisecond", "s": "second", "min": "minute", "h": "hour"},
}


def save(tracks: Tracks, path: Path) -> None:
    """Write the input's own positions, with the spacing as the scale of the axes. A node's id is its row."""
    table, taken = with_derived(tracks), set[str]()
    # A property is a folder, so its name must be harmless on any disk, and unique in any letter case.
    keys = {name: _key(name, taken) for name in sorted(table.columns, key=lambda name: not name.islower())}
    metadata = GeffMetadata(
        directed=True,
        axes=[_time_axis(tracks.points), *_space_axes(tracks.points)],
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props={"tracklet": "track_id", "lineage": "lineage_id"},
        extra={
            "kinlink": plain_record(tracks, table)
            | {"columns": [[name, keys[name]] for name in table.columns]}
        },
    )
    nodes = {keys[column.name]: _property(column) for column in table.iter_columns()}
    links = {} if tracks.confidence is None else {"confidence": _property(pl.Series(tracks.confidence))}
    ids = np.arange(len(table), dtype=np.uint64)
    write_arrays(path, ids, nodes, tracks.edges.view(np.uint64), links, metadata, structure_validation=False)


def _key(name: str, taken: set[str]) -> str:
    key = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[.~ ]|[. ]$|^$', "_", name[:_LONGEST_KEY])
    return key + free_name(key.lower(), taken)[len(key.lower()) :]


def _time_axis(points: Points) -> Axis:
    axis: dict[str, Any] = {"name": "frame", "type": "time", "unit": "frame"}
    if clock := clock_of(points):
        unit = _SPELLED_OUT.get(points.time_unit or "", points.time_unit)
        axis |= {"scale": clock.interval, "scaled_unit": unit, "offset": clock.start or None}
    return Axis(**axis)


def _space_axes(points: Points) -> Iterator[Axis]:
    unit = _SPELLED_OUT.get(unit_named(points.unit or "") or "", points.unit)
    for axis, name in enumerate(points.axes):
        if points.spacing is None:
            yield Axis(name=name, type="space", unit=unit)
        else:
            yield Axis(name=name, type="space", unit="pixel", scale=points.spacing[axis], scaled_unit=unit)


def _property(column: pl.Series) -> Any:
    missing = column.is_null().to_numpy() if column.has_nulls() else None
    if column.dtype == pl.String:
        # zarr pads every text to the longest, at four bytes a character.
        lengths = column.str.len_chars().fill_null(0).to_numpy()
        if 4 * len(column) * int(lengths.max(initial=0)) > _FREE_BYTES + _MOST_PADDING * int(lengths.sum()):
            raise OutputRefused(
                f"Column {column.name!r} has a text too long for GEFF. Shorten it, or use .parquet."
            )
        return {"values": np.array(column.fill_null("").to_list(), str), "missing": missing}
    return {"values": column.fill_null(strategy="zero").to_numpy(), "missing": missing}


def read_points(path: Path, **reading: Any) -> Points:
    refuse_table_options(reading, path)
    return load(path).points


def load(path: Path) -> Tracks:
    with parsing(path, "GEFF"):
        graph = _read(path)
        metadata, ids = graph["metadata"], graph["node_ids"]
        record = metadata.extra.get("kinlink", {})
        properties = {key: each for key, each in graph["node_props"].items() if _is_column(each)}
        table = pl.DataFrame([series_of(key, *_cells(each)) for key, each in properties.items()])
        names, time, space = _axis_names(metadata, table.columns)
        if record:
            saved = {key: name for name, key in record["columns"] if key in table.columns}
            table = without_derived(
                table.select(*saved, *(key for key in properties if key not in saved)).rename(saved)
            )
        else:
            taken = {"frame", "z", "y", "x"}
            names |= {key: free_name(key, taken) for key in table.columns if key not in names}
            table = pl.DataFrame([*(table[key].alias(name) for key, name in names.items())])
            table = table.with_columns(pl.Series(free_name("id", taken), ids))
        skipped = sorted(graph["node_props"].keys() - properties.keys())
        notes = [f"left out properties of several values: {', '.join(skipped)}"] if skipped else []
        if any(axis.offset for axis in space):
            notes.append("positions are as stored, without the offsets of their axes")
        points = plain_points(table) if record else _as_declared(table, time, names[time.name], space)
        points = replace(points, notes=tuple(notes))
        confidence = None
        if each := graph["edge_props"].get("confidence"):
            confidence = as_floats(series_of("", *_cells(each)).to_numpy())
        edges = rows_with_ids(ids, graph["edge_ids"].reshape(-1, 2))
        return forward_tracks(as_saved(points, record), edges, confidence, record.get("settings"))


def _as_declared(table: pl.DataFrame, time: Axis, time_column: str, space: list[Axis]) -> Points:
    """Return another tool's points, with the units, spacing and clock of its axes."""
    is_clock = unit_named(time.unit or "") in TIME_UNITS
    points = plain_points(table, counted=not is_clock or time_column != "frame")
    if time_column != "frame":
        points = replace(points, times=points.column(time_column))
    if time.scale or time.offset or points.times is not None:
        points = with_clock(points, Clock(time.scale or 1, time.offset or 0))
    scaled = any(axis.scale for axis in space)
    stated = {axis.scaled_unit or (None if axis.scale else axis.unit) for axis in space} - {None}
    if len(units := {unit_named(str(unit)) or str(unit) for unit in stated}) > 1:
        raise InvalidInput(f"The GEFF's axes are in {' and '.join(sorted(units))}. Scale them to one unit.")
    points = points.with_spacing([axis.scale or 1 for axis in space] if scaled else None)
    time_unit = time.scaled_unit or (None if time.scale else time.unit)
    return with_units(points, next(iter(units), None), time_unit)


def _is_column(each: Any) -> bool:
    return bool(each["values"].ndim == 1 and each["values"].dtype != object)


def _cells(each: Any) -> tuple[Any, Any]:
    values = each["values"]
    return values.astype(object) if values.dtype.kind == "T" else values, each["missing"]


def _axis_names(metadata: GeffMetadata, keys: list[str]) -> tuple[dict[str, str], Axis, list[Axis]]:
    """Return our name for each axis's property, the axis of time, and those of space in (z,) y, x order."""
    axes = metadata.axes or [Axis(name=key) for key in keys]
    times = [axis for axis in axes if axis.type == "time" or axis.name.lower() in ("frame", "t", "time")]
    space = [axis for axis in axes if axis.type == "space" or axis.name.lower() in ("z", "y", "x")]
    if not times or len(space) not in (2, 3):
        raise InvalidInput(
            "The GEFF lacks an axis of time, or two or three of space. Declare them in its axes."
        )
    if {axis.name[-1].lower() for axis in space} == set("zyx"[-len(space) :]):
        space.sort(key=lambda axis: axis.name[-1].lower(), reverse=True)
    # Converted TrackMate files declare their clock as the axis, and hold the frames as well.
    time = next((key for key in keys if key.lower() == "frame"), times[0].name)
    return (
        {time: "frame"} | dict(zip((axis.name for axis in space), "zyx"[-len(space) :], strict=True)),
        times[0],
        space,
    )


def _read(path: Path) -> Any:
    """Look at what every array declares before any of them is decoded."""
    if not path.is_dir():
        raise ValueError("it is no folder")
    # zarr reads a chunk that is gone as zeros.
    for name in files_written(path):
        if not (path / name).exists() and (path / name).parent.exists():
            raise InvalidInput(f"{path} lacks a part, {name}. Copy the whole folder again.")
    reader = GeffReader(path.resolve())
    derived = DERIVED if "kinlink" in reader.metadata.extra else ()
    reader.read_node_props([name for name in reader.node_prop_names if name not in derived])
    reader.read_edge_props({"confidence"}.intersection(reader.edge_prop_names))
    properties: list[Any] = [*reader.node_props.values(), *reader.edge_props.values()]
    arrays = [reader.nodes, reader.edges, *(array for each in properties for array in each.values())]
    if any("pickle" in str(array.metadata.to_dict() | {"attributes": None}).lower() for array in arrays):
        raise InvalidInput(f"{path} holds pickled data, which is never loaded. Save it with plain arrays.")
    declared = sum(max(array.size, math.prod(array.chunks)) * array.dtype.itemsize for array in arrays)
    stored = sum(file.stat().st_size for file in path.rglob("*"))
    if declared > min(MOST_BYTES, _FREE_BYTES + _MOST_EXPANSION * stored):
        raise InvalidInput(
            f"{path} declares {declared:,} bytes of arrays in {stored:,} bytes of files, which is past the "
            "limit. Check that it is whole."
        )
    return reader.build()
