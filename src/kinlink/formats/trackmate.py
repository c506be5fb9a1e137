"""TrackMate's XML: its spots, its links and the settings of its LAP tracker."""

import gzip
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks


def _root(path: Path) -> ElementTree.Element:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        return ElementTree.parse(stream).getroot()


def read_points(path: Path, **reading: Any) -> Points:
    root = _root(path)
    spots = [spot.attrib for spot in root.iter("Spot") if float(spot.get("VISIBILITY", 1)) > 0]
    table = pl.DataFrame(spots, infer_schema_length=None).with_columns(pl.exclude("name").cast(pl.Float64))
    axes = ("POSITION_Z", "POSITION_Y", "POSITION_X")
    recorded = np.unique([int(frame.attrib["frame"]) for frame in root.iter("SpotsInFrame")])
    frames = table["FRAME"].to_numpy().astype(np.int64)
    return Points(table.select(axes).to_numpy(), frames, table, axes, "FRAME", recorded_frames=recorded)


def load(path: Path) -> Tracks:
    points = read_points(path)
    rows = {int(spot): row for row, spot in enumerate(points.column("ID"))}
    ends = ("SPOT_SOURCE_ID", "SPOT_TARGET_ID")
    edges = np.array([[rows[int(edge.attrib[end])] for end in ends] for edge in _root(path).iter("Edge")])
    return Tracks(points, np.take_along_axis(edges, points.frames[edges].argsort(axis=1), axis=1))


def read_lap_settings(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the file's tracker settings as the options of ``Lap``."""
    tracker = _root(Path(path)).find("Settings/TrackerSettings")
    if tracker is None or "LAP_TRACKER" not in tracker.get("TRACKER_NAME", ""):
        raise InvalidInput(f"{path} holds no settings of a LAP tracker. Give Lap its options directly.")
    settings: dict[str, Any] = {
        "alternative_cost_factor": float(tracker.get("ALTERNATIVE_LINKING_COST_FACTOR", 1.05)),
        "cutoff_percentile": float(tracker.get("CUTOFF_PERCENTILE", 0.9)),
    }
    for tag, key, switch, distance, penalties in (
        ("Linking", "LINKING", "", "max_distance", "penalties"),
        ("GapClosing", "GAP_CLOSING", "ALLOW_GAP_CLOSING", "gap_distance", "gap_penalties"),
        ("TrackSplitting", "SPLITTING", "ALLOW_TRACK_SPLITTING", "split_distance", "split_penalties"),
        ("TrackMerging", "MERGING", "ALLOW_TRACK_MERGING", "merge_distance", "merge_penalties"),
    ):
        if (event := tracker.find(tag)) is None:
            continue
        allowed = event.get(switch, "true") == "true"
        settings[distance] = float(event.attrib[f"{key}_MAX_DISTANCE"]) if allowed else None
        weights = {name: float(weight) for each in event for name, weight in each.attrib.items()}
        settings[penalties] = weights or None
        if "MAX_FRAME_GAP" in event.attrib:
            settings["max_frame_gap"] = int(event.attrib["MAX_FRAME_GAP"])
    return settings
