"""MTrackJ's data file: lines that open a cluster, open a track, or give one of its points."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.core.points import PIXELS, Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.runs import edges_of_runs
from kinlink.formats.limits import opening
from kinlink.formats.reading import Reading, Sheet
from kinlink.formats.tables.columns import points_from_table

_COLUMNS = ("cluster_id", "track_id", "point_id", "x", "y", "z", "frame", "channel")


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def load(path: Path) -> Tracks:
    points = read_points(path)
    return Tracks(points, edges_of_runs(points.table["track_id"].to_numpy(), points.frames))


def read_sheet(path: Path, reading: Reading) -> Sheet:
    rows, cluster, track, used = [], 1, 0, set[int]()
    with opening(path, "MTrackJ's data"):
        lines = path.read_bytes().strip().splitlines()
        if b"MTrackJ" not in lines[0] or not lines[-1].startswith(b"End of MTrackJ"):
            raise InvalidInput(f"{path} lacks the first or last line of MTrackJ's data. Save it again.")
        for kind, *values in filter(None, map(bytes.split, lines)):
            if kind == b"Cluster":
                cluster = int(values[0])
            elif kind == b"Track":  # whose number may come again in another cluster
                used.add(track := max(used) + 1 if int(values[0]) in used else int(values[0]))
            elif kind == b"Point":
                rows.append([cluster, track, *map(float, values)])
        table = pl.DataFrame(np.array(rows, float).reshape(len(rows), len(_COLUMNS)), _COLUMNS, orient="row")
        table = table.with_columns(pl.exclude("x", "y", "z").cast(pl.Int64))
    return Sheet(table, dict.fromkeys("xyz", PIXELS), first_frame=1)
