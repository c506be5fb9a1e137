"""The XML of the 2012 ISBI particle tracking challenge, and TrackMate's similar export of tracks alone."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.core.numbers import is_positive
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.plain import (
    Clock,
    as_saved,
    plain_points,
    plain_record,
    refuse_branches,
    refuse_several_movies,
    with_clock,
    with_units,
)
from kinlink.formats.exchange.runs import edges_of_runs
from kinlink.formats.exchange.xml_read import PLACE, Document, Wanted, read_document
from kinlink.formats.exchange.xml_write import attributes, write_tags, xml_file
from kinlink.formats.limits import opening
from kinlink.formats.reading import refuse_table_options

ROOTS = ("root", "TrackContestISBI2012", "Tracks")
TAGS = {"particle": Wanted(), "detection": Wanted("[tzyx]")}


def read_points(path: Path, **reading: Any) -> Points:
    refuse_table_options(reading, path)
    return load(path).points


def load(path: Path) -> Tracks:
    with opening(path, "ISBI 2012 XML"):
        return tracks_in(read_document(path, TAGS), path)


def tracks_in(document: Document, path: Path) -> Tracks:
    """Return the tracks of a document that was read for ``TAGS``."""
    root, tables = document
    contest = next(root.iter("TrackContestISBI2012"), root if root.tag == "Tracks" else None)
    if contest is None:
        raise InvalidInput(f"{path} has no TrackContestISBI2012 element. Check the file and its format.")
    found = tables["detection"]
    if found.is_empty():
        found = pl.DataFrame(schema=dict.fromkeys((PLACE, "t", "y", "x"), pl.Float64))
    axes = "zyx" if "z" in found.columns and (found["z"] != 0).any() else "yx"
    points = plain_points(found.select(pl.col("t").alias("frame"), *axes))
    if is_positive(interval := float(root.get("frameInterval", 0))):
        points = with_clock(points, Clock(interval, 0))
    points = with_units(points, root.get("spaceUnits"), root.get("timeUnits"))
    particles = np.searchsorted(tables["particle"][PLACE].to_numpy(), found[PLACE].to_numpy())
    record = json.loads(contest.get("kinlink", "{}"))
    edges = edges_of_runs(particles, points.frames)
    return Tracks(as_saved(points, record), edges, settings=dict(record.get("settings", {})))


def save(tracks: Tracks, path: Path) -> None:
    """Write each track as a particle, in the input's own units. There is no room for other columns."""
    refuse_branches("ISBI 2012 XML", [("division", tracks.divisions), ("merge", tracks.merges)])
    refuse_several_movies("ISBI 2012 XML", points := tracks.points)
    order = np.lexsort((points.frames, tracks.track_ids))
    axes = dict(zip("xyz", points.positions[order].T[::-1], strict=False))
    rows = pl.DataFrame(
        {"t": points.image_indices()[order]} | axes | {"z": axes.get("z", np.zeros(len(order)))}
    )
    header = {"SNR": "NA", "density": "NA", "scenario": "NA", "kinlink": json.dumps(plain_record(tracks))}
    with xml_file(path) as file:
        file.write(f"<root>\n  <TrackContestISBI2012{attributes(header)}>\n".encode())
        write_tags(file, "detection", rows, ("particle", pl.DataFrame({"_": tracks.track_ids[order]})))
        file.write(b"  </TrackContestISBI2012>\n</root>\n")
