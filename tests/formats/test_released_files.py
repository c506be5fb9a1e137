"""The files in released/ were saved by commit 71fd708. Every later version must open them whole."""

from pathlib import Path

import numpy as np
import pytest
from graphs import confidences, placed

import kinlink as kl
from kinlink.api.saved import load_result

RELEASED = Path(__file__).with_name("released")
TABLE = {
    "frame": [1, 2, 3, 3, 1, 3],
    "time": [0.5, 1.0, 1.5, 1.5, 0.5, 1.5],
    "y": [5.0, 5.25, 3.0, 8.0, 20.0, 21.0],
    "x": [4.0, 5.0, 6.0, 6.5, 9.0, 9.0],
    "name": ["a", "=b", "c, d", "é", "e", "f"],
    "track_id": [7, 7, 8, 9, 3, 3],
}
LINKS = {(0, 1): 0.9, (1, 2): 0.8, (1, 3): 0.7, (4, 5): 0.6}


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.parquet", "tracks.xml", "tracks.geff", "01_RES"])
def test_tracks_keep_every_cell_link_and_setting(name):
    tracks = kl.load(RELEASED / name)
    points = tracks.points
    assert points.table.to_dict(as_series=False) == TABLE
    assert confidences(tracks) == LINKS
    assert (points.frames.tolist(), points.times.tolist()) == (TABLE["frame"], TABLE["time"])
    assert (points.spacing, points.unit) == ((2, 0.5), "um")
    assert tracks.settings.get("max_gap") == (None if name == "tracks.csv" else 1)


def test_isbi_keeps_its_links_and_settings():
    tracks = kl.load(RELEASED / "isbi.xml")
    places = list(zip(TABLE["frame"], TABLE["y"], TABLE["x"], strict=True))
    assert placed(tracks) == {(places[one], places[other]) for one, other in LINKS if other != 3}
    assert (len(tracks.points), tracks.points.spacing, tracks.settings["max_gap"]) == (6, (2, 0.5), 1)


@pytest.mark.parametrize("name", ["matches.csv", "matches.parquet"])
def test_matches_keep_every_pair(name):
    matches = load_result(RELEASED / name)
    expected = np.genfromtxt(RELEASED / "matches.csv", delimiter=",", names=True)
    assert len(matches) == 30
    for column in expected.dtype.names:
        assert matches.columns()[column] == pytest.approx(expected[column]), column
