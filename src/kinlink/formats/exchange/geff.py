"""GEFF, the Graph Exchange File Format: a folder of zarr arrays."""

import math
import re
from collections.abc import Iterator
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
    as_recorded,
    forward_tracks,
    free_name,
    plain_points,
    record_of,
    rows_with_ids,
    series_of,
    with_derived,
    without_derived,
)
from kinlink.formats.limits import MOST_BYTES, parsing
from kinlink.formats.reading import refuse_table_options
from kinlink.formats.safe_write import files_written

with needs_extra("geff"):
    from geff import GeffReader
    from geff.core_io import write_arrays
    from geff_spec import Axis, GeffMetadata  # type: ignore[import-untyped, unused-ignore]

MAX_PACKING = 2000
"""How many times larger than their files the arrays may say that they are, beyond the first 256 MB."""

_FREE_BYTES = 256 << 20
_UNITS = {"um": "micrometer", "µm": "micrometer", "μm": "micrometer", "micron": "micrometer"} | {
    "nm": "nanometer",
    "mm": "millimeter",
    "px": "pixel",
}


def save(tracks: Tracks, path: Path) -> None:
    """Write the input's own positions, with the spacing as the scale of the axes. A node's id is its row."""
    table, taken = with_derived(tracks), set[str]()
    # A property is a folder, so its name must be harmless on any disk, and unique in any letter case.
    keys = {name: _key(name, taken) for name in sorted(table.columns, key=lambda name: not name.islower())}
    metadata = GeffMetadata(
        directed=True,
        axes=[Axis(name="frame", type="time", unit="frame"), *_space_axes(tracks.points)],
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props={"tracklet": "track_id", "lineage": "lineage_id"},
        extra={
            "kinlink": record_of(tracks, table) | {"columns": [[name, keys[name]] for name in table.columns]}
        },
    )
    nodes = {keys[column.name]: _property(column) for column in table.iter_columns()}
    links = {} if tracks.confidence is None else {"confidence": _property(pl.Series(tracks.confidence))}
    ids = np.arange(len(table), dtype=np.uint64)
    write_arrays(path, ids, nodes, tracks.edges.view(np.uint64), links, metadata, structure_validation=False)


def _key(name: str, taken: set[str]) -> str:
    key = re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[.~ ]|[. ]$|^$', "_", name[:60])
    return key + free_name(key.lower(), taken)[len(key.lower()) :]


def _space_axes(points: Points) -> Iterator[Axis]:
    unit = _UNITS.get(points.unit or "", points.unit)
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
        if 4 * len(column) * int(lengths.max(initial=0)) > _FREE_BYTES + 100 * int(lengths.sum()):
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
        names, space = _axis_names(metadata, table.columns)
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
        points = plain_points(
            table,
            unit=next((axis.scaled_unit or axis.unit for axis in space), None),
            notes=(f"left out properties of several values: {', '.join(skipped)}",) if skipped else (),
        )
        if any(axis.scale for axis in space):
            points = points.with_spacing([axis.scale or 1 for axis in space])
        confidence = None
        if each := graph["edge_props"].get("confidence"):
            confidence = as_floats(series_of("", *_cells(each)).to_numpy())
        edges = rows_with_ids(ids, graph["edge_ids"].reshape(-1, 2))
        return forward_tracks(as_recorded(points, record), edges, confidence, record.get("settings"))


def _is_column(each: Any) -> bool:
    return bool(each["values"].ndim == 1 and each["values"].dtype != object)


def _cells(each: Any) -> tuple[Any, Any]:
    values = each["values"]
    return values.astype(object) if values.dtype.kind == "T" else values, each["missing"]


def _axis_names(metadata: GeffMetadata, keys: list[str]) -> tuple[dict[str, str], list[Axis]]:
    """Return our name for the property of each axis, and the axes of space in (z,) y, x order."""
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
    return {time: "frame"} | dict(
        zip((axis.name for axis in space), "zyx"[-len(space) :], strict=True)
    ), space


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
    if declared > min(MOST_BYTES, _FREE_BYTES + MAX_PACKING * stored):
        raise InvalidInput(
            f"{path} declares {declared:,} bytes of arrays in {stored:,} bytes of files, which is past the "
            "limit. Check that it is whole."
        )
    return reader.build()
