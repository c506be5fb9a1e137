"""Parquet."""

from pathlib import Path
from typing import Any

import polars as pl

from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.columns import points_from_table
from kinlink.formats.track_table import tracks_from_table


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(pl.read_parquet(path, glob=False), **reading)


def load(path: Path) -> Tracks:
    return tracks_from_table(read_points(path))


def save(tracks: Tracks, path: Path) -> None:
    wrap(tracks.table).to_polars().write_parquet(path)
