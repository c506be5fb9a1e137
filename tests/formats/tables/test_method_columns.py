"""What a method adds to the table lasts through every format, and still names the right spots."""

import numpy as np
import polars as pl
import pytest

import kinlink as kl


@pytest.mark.parametrize("name", ["a.csv", "a.xml", "a.geff", "01_RES"])
def test_the_displacements_of_a_series_are_saved(tmp_path, name):
    beads = np.random.default_rng(0).uniform(5, 90, (60, 2))
    series = kl.track([beads * stretch for stretch in (1, 1.01, 1.02)], kl.Field())
    series.save(tmp_path / name)
    for tracks in (kl.load(tmp_path / name), kl.filter_tracks(series, 3)):
        for column in ("dx", "cumulative_dy", "reference_spot"):
            assert tracks.table[column].to_list() == series.table[column].to_list()


def test_a_rejected_spot_is_the_same_one_after_filtering_or_sorting(tmp_path):
    table = pl.DataFrame({"frame": [0, *range(8)], "x": [99, 0, 1, 2, 3, 9, 10, 11, 12], "y": 0})
    tracks = kl.track(table, kl.Auto(max_distance=5))
    tracks.save(tmp_path / "a.csv")
    pl.read_csv(tmp_path / "a.csv").reverse().write_csv(tmp_path / "b.csv")
    loaded = kl.load(tmp_path / "a.csv"), kl.load(tmp_path / "b.csv")
    for result in (*loaded, *(kl.filter_tracks(each, 2) for each in (tracks, *loaded))):
        rejected = result.table.filter(x=3)["rejected_spot"].item()
        assert result.table["x"][rejected] == 9


def test_huge_track_ids_reach_napari_renumbered_and_sorted_with_their_features():
    ids = [10**9 + 7, 10**9, 10**9 + 7, 10**9]
    table = pl.DataFrame({"frame": [1, 1, 0, 0], "y": 0, "x": [5, 1, 4, 0], "particle": ids})
    layer = kl.to_napari(kl.read_tracks(table.with_columns(area=pl.col("x") * 2)))
    assert layer.data.tolist() == [[0, 0, 0, 0], [0, 1, 0, 1], [1, 0, 0, 4], [1, 1, 0, 5]]
    assert layer.features["area"].tolist() == [0, 2, 8, 10]
