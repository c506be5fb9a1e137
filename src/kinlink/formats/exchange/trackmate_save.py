"""Writes TrackMate's XML, with all that Fiji's loader demands.

Fiji takes nothing but numbers on a spot, so other columns go in a ``Kinlink`` element, which it passes over.
"""

import json
import re
import warnings
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import polars as pl

from kinlink import __version__
from kinlink.core.errors import KinlinkWarning, OutputRefused
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.plain import clock_of, free_name, plain_record, results_table, same_numbers
from kinlink.formats.exchange.trackmate_image import image_element, length_name, outlines, radii
from kinlink.formats.exchange.trackmate_settings import tracker_element
from kinlink.formats.exchange.xml_write import attributes, refuse_control_characters, write_tags, xml_file

_LAYOUT_VERSION = "7.11.1"
_LARGEST_INT = 2**31 - 1
_DIMENSIONS = {"QUALITY": "QUALITY", "RADIUS": "LENGTH", "POSITION_T": "TIME", "LINK_COST": "COST"} | {
    f"POSITION_{axis}": "POSITION" for axis in "XYZ"
}
_TIME_NAMES = {"s": "sec", "us": "µs"}
_OUTRANKED_BY_COLUMNS = ("QUALITY", "RADIUS")


def save(tracks: Tracks, path: Path) -> None:
    """Write physical positions, as TrackMate does. A spot's ``ID`` is its row."""
    points = tracks.points
    if np.abs(points.image_indices()).max(initial=0) >= _LARGEST_INT:
        raise OutputRefused(f"TrackMate's frames end at {_LARGEST_INT:,}. Count the frames from 0.")
    if path.suffix.lower() == ".gz":
        message = f"Fiji opens only plain XML. Unpack {path.name} first, or save as .xml."
        warnings.warn(message, KinlinkWarning, stacklevel=2)
    table = results_table(tracks)
    refuse_control_characters(table)
    spots, others, columns = _sort_columns(table, points)
    links, lineages = _links(tracks)
    record: dict[str, Any] = plain_record(tracks, table) | {"columns": columns}
    features = {name: key for name, key, _ in columns if key in spots.columns}
    features |= dict(zip(points.position_columns, (features[axis] for axis in points.axes), strict=True))
    time_unit = _TIME_NAMES.get(points.time_unit or "", points.time_unit) or "time"
    units = {"spatialunits": length_name(points), "timeunits": time_unit if clock_of(points) else "frame"}
    with xml_file(path) as file:
        file.write(f'<TrackMate version="{_LAYOUT_VERSION}">\n'.encode())
        file.write(f"  <Log>Written by kinlink {__version__}.</Log>\n  <Model{attributes(units)}>\n".encode())
        _write_element(file, _declarations(Spot=spots.drop("ID"), Edge=links, Track=lineages), 2)
        _write_spots(file, spots, points)
        file.write(b"    <AllTracks>\n")
        named = lineages.with_columns(name="Track_" + pl.col("TRACK_ID").cast(pl.String))
        write_tags(file, "Edge", links, ("Track", named), 3)
        file.write(b"    </AllTracks>\n    <FilteredTracks>\n")
        write_tags(file, "TrackID", lineages.select("TRACK_ID").unique(maintain_order=True), depth=3)
        file.write(b"    </FilteredTracks>\n  </Model>\n")
        _write_element(file, _settings(points, path, tracker_element(record["settings"], features)), 1)
        file.write(b'  <GUIState state="ConfigureViews" />\n  <DisplaySettings />\n')
        file.write(f"  <Kinlink{attributes({'record': json.dumps(record)})}>\n".encode())
        if others.width > 1:
            write_tags(file, "Row", others)
        file.write(b"  </Kinlink>\n</TrackMate>\n")


def _sort_columns(table: pl.DataFrame, points: Points) -> tuple[pl.DataFrame, pl.DataFrame, list[list[str]]]:
    """Return the attributes of spots and of other columns, and each column's name, attribute and type."""
    spots, others = _required_features(points), {"ID": pl.Series(np.arange(len(points)))}
    # With a spacing, the input's own positions are features like any other, so that they come back exactly.
    keys = {"frame": "FRAME"} | {
        axis: f"POSITION_{axis.upper()}" for axis in points.axes if not points.spacing
    }
    taken = {*spots, "name", "ROI_N_POINTS", "xmlns"} - set(_OUTRANKED_BY_COLUMNS)
    for column in table.drop(keys).iter_columns():
        name = column.name
        if name in spots and same_numbers(column, spots[name]):
            keys[name] = name
        elif name == "name" and column.dtype == pl.String:
            keys[name], spots[name] = name, column
        elif _is_feature(column):
            keys[name] = free_name(re.sub(r"\W|^(?=\d|c\d+$|$)", "_", name, flags=re.ASCII), taken)
            spots[keys[name]] = column.cast(pl.Float64) if column.dtype.is_float() else column
        else:
            keys[name] = f"c{len(others)}"
            others[keys[name]] = column.cast(pl.String)
    columns = [[name, keys[name], _kind(dtype)] for name, dtype in table.schema.items()]
    return pl.DataFrame(spots), pl.DataFrame(others), columns


def _required_features(points: Points) -> dict[str, pl.Series]:
    n, physical, images = len(points), points.physical, points.image_indices()
    features: dict[str, Any] = {
        "ID": np.arange(n),
        "FRAME": images,
        "POSITION_T": points.times if clock_of(points) else images.astype(np.float64),
        "POSITION_X": physical[:, -1],
        "POSITION_Y": physical[:, -2],
        "POSITION_Z": physical[:, 0] if physical.shape[1] == 3 else np.zeros(n),
        "VISIBILITY": np.ones(n, np.int64),
        "QUALITY": np.ones(n),
        "RADIUS": radii(points),
    }
    return {key: pl.Series(values) for key, values in features.items()}


def _is_feature(column: pl.Series) -> bool:
    """Whether TrackMate keeps the column exact: its integers have 32 bits."""
    if column.dtype.is_integer():
        return bool((column.cast(pl.Float64).abs() <= _LARGEST_INT).all())
    return column.dtype.is_float()


def _kind(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "unsigned" if dtype == pl.UInt64 else "integer"
    return "float" if dtype.is_float() else "truth" if dtype == pl.Boolean else "text"


def _links(tracks: Tracks) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the attributes of each link and of its track, which in TrackMate is a whole lineage."""
    lineages = tracks.lineage_ids[tracks.edges[:, 0]]
    order = np.argsort(lineages, kind="stable")
    sources, targets = tracks.edges[order].T
    links = {"SPOT_SOURCE_ID": sources, "SPOT_TARGET_ID": targets, "LINK_COST": np.full(len(order), -1.0)}
    confidence = {} if tracks.confidence is None else {"CONFIDENCE": tracks.confidence[order]}
    ids = pl.DataFrame({"TRACK_ID": lineages[order]})
    return pl.DataFrame(links | confidence), ids.with_columns(TRACK_INDEX=pl.col("TRACK_ID").rle_id())


def _write_spots(file: IO[bytes], spots: pl.DataFrame, points: Points) -> None:
    file.write(f'    <AllSpots nspots="{len(spots)}">\n'.encode())
    order, text = np.argsort(points.frames, kind="stable"), None
    if (corners := outlines(points)) is not None:
        spots = spots.with_columns(ROI_N_POINTS=corners.list.len() // 2)
        text = corners.cast(pl.List(pl.String)).list.join(" ").gather(order)
    spots = spots[order]
    write_tags(file, "Spot", spots, ("SpotsInFrame", spots.select(frame="FRAME")), 3, text)
    # TrackMate steps over absent frames, so one empty frame marks each break in the movie.
    filled = np.unique(points.frames)
    recorded = filled[:-1] + 1 if points.recorded_frames is None else points.recorded_frames
    empty = points.image_indices(np.setdiff1d(recorded, filled))
    write_tags(file, "SpotsInFrame", pl.DataFrame({"frame": empty}), depth=3)
    file.write(b"    </AllSpots>\n")


def _declarations(**tables: pl.DataFrame) -> Element:
    declarations = Element("FeatureDeclarations")
    for owner, table in tables.items():
        group = SubElement(declarations, f"{owner}Features")
        for key, dtype in table.drop("name", strict=False).schema.items():
            names = dict.fromkeys(("feature", "name", "shortname"), key)
            isint = str(dtype.is_integer()).lower()
            SubElement(group, "Feature", names, dimension=_DIMENSIONS.get(key, "NONE"), isint=isint)
    return declarations


def _settings(points: Points, path: Path, tracker: Element) -> Element:
    settings = Element("Settings")
    settings.append(image_element(points, path))
    radius = np.median(radii(points)) if len(points) else 1.0
    SubElement(settings, "DetectorSettings", DETECTOR_NAME="MANUAL_DETECTOR", RADIUS=str(radius))
    SubElement(settings, "InitialSpotFilter", feature="QUALITY", value="-Infinity", isabove="true")
    SubElement(settings, "SpotFilterCollection")
    settings.append(tracker)
    SubElement(settings, "TrackFilterCollection")
    analyzers = SubElement(settings, "AnalyzerCollection")
    analyzers.extend(Element(f"{owner}Analyzers") for owner in ("Spot", "Edge", "Track"))
    return settings


def _write_element(file: IO[bytes], element: Element, depth: int) -> None:
    indent(element, level=depth)
    file.write(f"{'  ' * depth}{tostring(element, 'unicode')}\n".encode())
