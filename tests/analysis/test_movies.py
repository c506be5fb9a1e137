"""Measures of tables that hold several movies, or count their frames in steps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kinlink as kl


def plate(kind=pd.DataFrame):
    """Twelve resting points a well. A drifts right for 4 frames; B, filmed later, drifts left for 6."""
    rows = [
        {"well": well, "frame": frame, "time": start + 2.0 * frame, "y": 10.0 * point, "x": speed * frame}
        for well, n_frames, start, speed in [("A", 4, 0, 1.0), ("B", 6, 1000, -2.0)]
        for frame in range(n_frames)
        for point in range(12)
    ]
    later = np.array([row for row, cells in enumerate(rows) if cells["frame"]])
    return kl.Tracks(kl.read_points(kind(rows), group_by="well"), np.column_stack((later - 12, later)))


def test_each_movie_has_its_own_drift():
    drift = kl.measure_drift(plate())
    assert drift["well"].tolist() == ["A"] * 4 + ["B"] * 6
    assert drift["x"].tolist() == [0, 1, 2, 3, 0, -2, -4, -6, -8, -10]
    assert kl.msd(plate(), remove_drift=True)["msd"].max() == 0


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_each_movie_has_its_own_clock_and_ends(kind):
    measures = kl.measure_tracks(plate(kind))
    assert set(zip(measures["well"], measures["speed"], strict=True)) == {("A", 0.5), ("B", 1)}
    assert set(kl.measure_cycles(plate(kind))["end"]) == {"movie"}
    assert sorted(kl.measure_lineages(plate(kind))["well"]) == ["A"] * 12 + ["B"] * 12
    assert set(kl.measure_tracks(kl.filter_tracks(plate(kind), 5))["well"]) == {"B"}


@pytest.mark.parametrize("name", ["frame", "Frame number", "timepoint"])
def test_thinned_frames_keep_their_numbers_and_the_cameras_interval(name):
    tracks = kl.track(pd.DataFrame({name: [5, 15, 25], "y": 0.0, "x": [0.0, 1, 2]}), kl.Assignment())
    for measure in (kl.measure_tracks, kl.measure_cycles, kl.measure_lineages):
        assert measure(tracks)[["first_frame", "last_frame"]].to_numpy().tolist() == [[5, 25]]
    assert kl.measure_drift(tracks)["frame"].tolist() == [5, 15, 25]
    assert kl.measure_tracks(tracks, frame_interval=0.1)["duration"].tolist() == [2]


@pytest.mark.parametrize("measure", [kl.measure_tracks, kl.msd, kl.measure_drift, kl.measure_cycles])
def test_a_table_in_place_of_tracks_is_refused(measure):
    with pytest.raises(kl.InvalidInput, match=r"kinlink\.track or kinlink\.load"):
        measure(plate().table)


def test_a_dropped_object_is_not_measured_and_a_filter_renumbers_the_other_corrections():
    points = kl.Points.from_frames([[[0, 0], [0, 9]], [[0, 1]]])
    tracks = kl.Tracks(points, [[1, 2]], settings={"dropped": [0], "forced": [(1, 2)], "forbidden": [(0, 2)]})
    for measure in (kl.measure_tracks, kl.measure_cycles, kl.measure_lineages):
        assert measure(tracks)["lineage_id"].to_list() == [1]
    assert kl.filter_tracks(tracks, 1).settings == {"dropped": [], "forced": [[0, 1]], "forbidden": []}
