import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import kinlink as kl
from kinlink.analysis.filters import filter_tracks
from kinlink.analysis.lineages import Pedigree, measure_cycles, measure_lineages
from kinlink.core.tables import wrap
from kinlink.simulation.movies import seen_ancestors


def colony(cycle=4, n_frames=14, unseen=()):
    """One founder whose descendants all divide every ``cycle`` frames."""
    frames, parents, living = [0], [-1], [0]
    for frame in range(1, n_frames):
        mothers = np.repeat(living, 1 if frame % cycle else 2)
        living = len(frames) + np.arange(len(mothers))
        frames += [frame] * len(mothers)
        parents += mothers.tolist()
    rows = np.arange(len(frames))
    seen = ~np.isin(rows, unseen)
    ancestors = seen_ancestors(np.array(parents), seen)
    children = np.flatnonzero(ancestors >= 0)
    points = kl.Points(np.outer(rows, [0.0, 1])[seen], np.array(frames)[seen])
    return kl.Tracks(points, np.column_stack((ancestors[children], children)))


def test_only_cells_seen_from_birth_to_division_have_a_cycle_time():
    cycles = measure_cycles(colony(), frame_interval=5)
    assert cycles["generation"].to_list() == [0] + [1] * 2 + [2] * 4 + [3] * 8
    assert cycles["cycle_time"].to_list() == [None] + [20] * 6 + [None] * 8
    assert cycles["censored"].to_list() == [True] + [False] * 6 + [True] * 8
    assert cycles["start", "end", "lifetime", "parent_track"].row(0) == ("movie", "division", 20, None)
    assert cycles["start", "end", "lifetime", "parent_track"].row(-1) == ("division", "movie", 5, 6)
    assert measure_lineages(colony(), frame_interval=5).rows() == [(0, 0, 13, 44, 15, 7, 4, 6, 9, 20)]


@pytest.mark.parametrize("row", [3, 4, 7, 10, 12])
def test_a_missed_detection_leaves_cycle_times_as_they_are(row):
    assert measure_cycles(colony(unseen=[row]))["cycle_time"].drop_nulls().to_list() == [4] * 6


def test_merges_and_lost_cells_are_told_from_the_movies_ends():
    points = kl.Points.from_frames([[[0, 0], [0, 2]], [[0, 1]], [[0, 9]], [[0, 9]]])
    cycles = measure_cycles(kl.Tracks(points, np.array([[0, 2], [1, 2], [3, 4]])))
    assert cycles["start"].to_list() == ["movie", "movie", "merge", "appeared"]
    assert cycles["end"].to_list() == ["merge", "merge", "lost", "movie"]
    assert cycles["generation"].to_list() == [0] * 4


@pytest.mark.parametrize("seed", range(3))
def test_generations_count_the_divisions_among_a_cells_ancestors(seed):
    tracks = kl.simulation.movie(8, 25, division_rate=0.1, death_rate=0.03, missed=0.1, seed=seed)
    expected = np.zeros(len(tracks.points), int)
    for earlier, later in tracks.edges:
        expected[later] = expected[earlier] + (tracks.n_successors[earlier] > 1)
    assert (measure_cycles(tracks)["generation"].to_numpy()[tracks.track_ids] == expected).all()
    family = Pedigree.of(tracks)
    places = family.tree_positions()
    leaves = np.flatnonzero(family.n_successors == 0)
    assert sorted(places[leaves]) == list(range(len(leaves)))
    assert (np.diff(family.lineages[leaves[places[leaves].argsort()]]) >= 0).all()
    for mother in np.flatnonzero(family.divides):
        daughters = places[family.parents == mother]
        assert daughters.min() < places[mother] < daughters.max()


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("n", [0, 2])
def test_tables_are_of_the_inputs_kind(kind, n):
    table = kind({"frame": np.arange(n), "y": np.zeros(n), "x": np.zeros(n)})
    tracks = kl.track(table, kl.Assignment())
    for result in (measure_cycles(tracks), measure_lineages(tracks), filter_tracks(tracks, 3).table):
        assert type(result) is type(table)
    assert wrap(measure_cycles(tracks))["end"].to_list() == ["movie"] * (n // 2)


def test_filtering_keeps_rows_index_links_and_confidence_together():
    table = pd.DataFrame(
        {"frame": [0, 0, 1, 1, 2, 3], "y": 0.0, "x": [50.0, 0, 1, 51, 2, 90]}, list("abcdef")
    )
    tracks = kl.Tracks(kl.read_points(table), np.array([[0, 3], [1, 2], [2, 4]]), np.array([0.1, 0.2, 0.3]))
    kept = filter_tracks(tracks, 3)
    assert kept.table.index.tolist() == list("bce")
    assert kept.edges.tolist() == [[0, 1], [1, 2]]
    assert kept.confidence.tolist() == [0.2, 0.3]
    assert measure_cycles(kept)["end"].tolist() == ["lost"]


def test_filtering_keeps_families_whole_unless_asked_by_track():
    assert len(filter_tracks(colony(), 4).points) == 44
    assert len(filter_tracks(colony(), 4, by="track").points) == 28
