"""TrackMate's XML: its spots, its links and the settings of its LAP tracker."""

import json
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import polars as pl

from kinlink.core.arrays import Bools, Ints, as_floats
from kinlink.core.errors import InvalidInput
from kinlink.core.points import Origin, Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange import isbi
from kinlink.formats.exchange.plain import as_saved, forward_tracks, plain_points, rows_with_ids, with_units
from kinlink.formats.exchange.trackmate_save import save as save
from kinlink.formats.exchange.trackmate_settings import lap_options
from kinlink.formats.exchange.xml_read import PLACE, Document, Wanted, read_document
from kinlink.formats.limits import opening
from kinlink.formats.reading import refuse_table_options

_KIND = "TrackMate XML"
_ROOT = "TrackMate"
_ENDS = ("SPOT_SOURCE_ID", "SPOT_TARGET_ID")
_SKIPPED = dict.fromkeys(("SpotsInFrame", "Spot", "Row", "Track", "Edge", "TrackID"), Wanted())
_SPOTS = _SKIPPED | {
    "SpotsInFrame": Wanted("frame"),
    "Spot": Wanted(".*", "name"),
    "Row": Wanted("ID", "c\\d+"),
}
_LINKS = {"Edge": Wanted("SPOT_(SOURCE|TARGET)_ID|CONFIDENCE")}
_TYPES = {"text": pl.String, "float": pl.Float64, "integer": pl.Int64, "unsigned": pl.UInt64}


def read_points(path: Path, **reading: Any) -> Points:
    """Return the visible spots."""
    refuse_table_options(reading, path)
    with opening(path, _KIND):
        document = _read(path, _SPOTS)
        return _spots(document)[0] if document.root.tag == _ROOT else isbi.tracks_in(document, path).points


def load(path: Path) -> Tracks:
    """Return the visible spots and all links between them."""
    with opening(path, _KIND):
        document = _read(path, _SPOTS | _LINKS)
        if document.root.tag != _ROOT:
            return isbi.tracks_in(document, path)
        points, ids, visible = _spots(document)
        links = document.tables["Edge"]
        ends = np.column_stack([_whole(links, end) for end in _ENDS])
        edges = rows_with_ids(ids, ends)
        shown = visible[edges].all(axis=1)
        if not shown.all():
            points = replace(
                points, notes=(*points.notes, f"left out {(~shown).sum():,} links of hidden spots")
            )
        if (n_hidden := len(document.tables["Track"]) - len(document.tables["TrackID"])) > 0:
            note = f"kept {n_hidden:,} tracks that TrackMate's track filters hide"
            points = replace(points, notes=(*points.notes, note))
        confidence = (
            as_floats(links["CONFIDENCE"].to_numpy())[shown] if "CONFIDENCE" in links.columns else None
        )
        settings = _record(document.root).get("settings")
        if settings is None and (options := lap_options(document.root, {})):
            settings = {"method": "lap"} | options
        return forward_tracks(points, (np.cumsum(visible) - 1)[edges[shown]], confidence, settings)


def read_lap_settings(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the file's tracker settings as the options of ``Lap``."""
    with opening(Path(path), _KIND):
        root = _read(Path(path), _SKIPPED).root
        options = lap_options(root, {key: name for name, key, _ in _record(root).get("columns", [])})
    if options is None:
        raise InvalidInput(f"{path} holds no settings of a LAP tracker. Give Lap its options directly.")
    return options


def _read(path: Path, wanted: dict[str, Wanted]) -> Document:
    """Read TrackMate's XML or ISBI's, which share their ending."""
    document = read_document(path, wanted | isbi.TAGS)
    if (tag := document.root.tag) != _ROOT and tag not in isbi.ROOTS:
        raise InvalidInput(
            f"{path} is XML about <{tag[:40]}>, and neither TrackMate's nor ISBI's. Check the path."
        )
    return document


def _record(root: Element) -> dict[str, Any]:
    """Return what kinlink noted in a file of its own. Fiji drops it when it saves."""
    element = root.find("Kinlink")
    return {} if element is None else dict(json.loads(element.attrib["record"]))


def _whole(table: pl.DataFrame, name: str) -> Ints:
    if table.is_empty():
        return np.empty(0, np.int64)
    if name not in table.columns or table[name].has_nulls():
        raise KeyError(name)
    return table[name].cast(pl.Int64).to_numpy()


def _spots(document: Document) -> tuple[Points, Ints, Bools]:
    """Return the visible spots as points, and the id and the visibility of every spot."""
    root, tables = document
    if (model := root.find("Model")) is None:
        raise KeyError("Model")
    spots, record = tables["Spot"], _record(root)
    recorded = _whole(tables["SpotsInFrame"], "frame")
    if spots.is_empty():
        spots = spots.with_columns(
            pl.Series(key, [], pl.Float64) for key in ("ID", "POSITION_X", "POSITION_Y")
        )
    holders = np.searchsorted(tables["SpotsInFrame"][PLACE].to_numpy(), spots[PLACE].to_numpy()) - 1
    if (holders < 0).any():
        raise KeyError("SpotsInFrame")
    spots = spots.drop(PLACE).with_columns(FRAME=recorded[holders], ID=_whole(spots, "ID"))
    spots = spots.sort("ID") if record else spots
    ids, visible = spots["ID"].to_numpy(), np.ones(len(spots), bool)
    if "VISIBILITY" in spots.columns:
        visible = spots["VISIBILITY"].fill_null(1).to_numpy() > 0
        spots = spots if visible.all() else spots.filter(visible)
    points = plain_points(
        _saved_table(spots, tables["Row"], record) if record else _as_features(spots, root),
        times=spots["POSITION_T"].to_numpy() if _has_clock(spots) else None,
        recorded_frames=np.unique(recorded),
        notes=()
        if visible.all()
        else (f"left out {(~visible).sum():,} spots that TrackMate's filters hide",),
    )
    if record:
        return as_saved(points, record), ids, visible
    points = with_units(points, model.get("spatialunits"), model.get("timeunits"))
    return replace(points, origin=_image(root, points.axes)), ids, visible


def _image(root: Element, axes: tuple[str, ...]) -> Origin | None:
    """Return the image that Fiji tracked, so that a result made from these spots names it too."""
    if (image := root.find("Settings/ImageData")) is None or not image.get("filename"):
        return None
    counts = ("nframes", *("nslices", "height", "width")[-len(axes) :])
    sizes = [float(image.get(key, 1)) for key in ("voxeldepth", "pixelheight", "pixelwidth")[-len(axes) :]]
    path = "/".join(filter(None, (image.get("folder", "").rstrip("/\\"), image.get("filename"))))
    shape = [int(image.get(key, 1)) for key in counts]
    return Origin([path], shape, voxel=sizes if set(sizes) != {1} else ())


def _has_clock(spots: pl.DataFrame) -> bool:
    return "POSITION_T" in spots.columns and bool(np.isfinite(spots["POSITION_T"].to_numpy()).all())


def _as_features(spots: pl.DataFrame, root: Element) -> pl.DataFrame:
    """Return ``frame`` and the axes, then every attribute under TrackMate's name."""
    flat = "POSITION_Z" not in spots.columns or not (spots["POSITION_Z"] != 0).any()
    own = {"frame": spots["FRAME"]} | {axis: spots[f"POSITION_{axis.upper()}"] for axis in "zyx"[flat:]}
    declared = root.iterfind("Model/FeatureDeclarations/SpotFeatures/Feature[@isint='true']")
    counts = [spots[key] for each in declared if (key := each.get("feature", "")) in spots.columns]
    whole = [
        each.cast(pl.Int64) for each in counts if each.dtype.is_float() and not (each.to_numpy() % 1).any()
    ]
    spots = spots.with_columns(whole).rename(
        {name: f"{name}_input" for name in ("frame", *"zyx")}, strict=False
    )
    return pl.DataFrame(own).hstack(spots)


def _saved_table(spots: pl.DataFrame, rows: pl.DataFrame, record: dict[str, Any]) -> pl.DataFrame:
    """Return the table that kinlink saved, with its own names and types."""
    if len(rows):
        spots = spots.hstack(
            rows.drop("ID", PLACE)[rows_with_ids(_whole(rows, "ID"), spots["ID"].to_numpy())]
        )
    columns = []
    for name, key, kind in record["columns"]:
        column = spots.get_column(key, default=pl.repeat(None, len(spots), dtype=pl.String, eager=True))
        column = column.fill_nan(None) if column.dtype.is_float() else column
        columns.append((column == "true" if kind == "truth" else column.cast(_TYPES[kind])).alias(name))
    return pl.DataFrame(columns)
