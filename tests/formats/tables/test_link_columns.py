import polars as pl
import pytest

import kinlink as kl

DIVISION = {"frame": [0, 1, 2, 2], "y": [0, 0, 1, -1], "x": 0}


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"id": [7, 0, 9, 4], "parent_id": [-1, 7, 0, 0]}, {}),
        ({"ID": [1, 2, 3, 4], "Parent ID": [0, 1, 2, 2]}, {}),
        ({"id": [1, 2, 3, 4], "parent_id": [None, 1.0, 2.0, 2.0], "track_id": 5}, {}),
        ({"ID": [1, 1, 2, 3], "parent": 1, "root": 1, "generation": [0, 0, 1, 1]}, {}),
        ({"trackId": [2.0, 2.0, 3.0, 4.0], "parentTrackId": [0.0, 0.0, 2.0, 2.0]}, {}),
        ({"cell": [1, 2, 3, 4], "mother": [None, 1, 2, 2]}, {"parent_column": "Mother", "id_column": "cell"}),
        (
            {"label": [1, 1, 2, 3], "parent": [0, 0, 1, 1]},
            {"parent_column": "parent", "track_column": "label"},
        ),
    ],
)
def test_parents_are_read_from_a_file_or_a_data_frame(tmp_path, columns, options):
    table = pl.DataFrame(DIVISION | columns)
    table.write_csv(tmp_path / "a.csv", separator=";")
    for source in (table, table.to_pandas(), tmp_path / "a.csv"):
        assert kl.read_tracks(source, **options).parents.tolist() == [-1, 0, 1, 1]


@pytest.mark.parametrize(
    "ids",
    [
        {"particle": [0, 0, 0, -1]},
        {"TrackID": [8, 8, 8, None]},
        {"track": [*"aaab"]},
        {"Trajectory": [1, 1, 1, 2]},
        {"TID": [1, 1, 1, 2]},
    ],
)
def test_track_ids_give_links(ids):
    assert kl.read_tracks(pl.DataFrame(DIVISION | ids)).parents.tolist() == [-1, 0, 1, -1]


@pytest.mark.parametrize("links", [{"particle": 0}, {"id": [0, 1, 0, 1], "parent_id": [-1, 0, -1, 0]}])
def test_ids_may_start_again_in_each_movie(links):
    table = pl.DataFrame({"well": [*"AABB"], "frame": [0, 1, 0, 1], "y": 0, "x": 0} | links)
    assert kl.read_tracks(table, group_by="well").parents.tolist() == [-1, 0, -1, 2]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({}, "not clear which"),
        ({"track_id": [1, 1, 2, 3], "parent_id": [0, 0, 1, 1]}, "parents are tracks"),
        ({"track_id": 1}, "two points in frame 2"),
        ({"id": [1, 2, 3, 4], "parent_id": [-1, 1, 2, 9]}, "no row has that id"),
        ({"id": [1, 2, 3, 4], "parent_id": [2, -1, 2, 2]}, "forward in time"),
    ],
)
def test_unclear_or_broken_links_are_refused(columns, cause):
    with pytest.raises(kl.InvalidInput, match=cause):
        kl.read_tracks(pl.DataFrame(DIVISION | columns))


def test_a_results_own_links_outrank_the_columns_that_it_passed_on():
    tracks = kl.track(
        pl.DataFrame(DIVISION | {"id": range(4), "parent_id": [-1, 0, 1, 1]}).to_pandas(), kl.Assignment()
    )
    assert len(kl.read_tracks(tracks.table).edges) == 2
    assert kl.score(tracks).missed_links == 1
