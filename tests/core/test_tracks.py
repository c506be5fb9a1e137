import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import on_a_line

import kinlink as kl


def groups(ids):
    return {frozenset(np.flatnonzero(ids == each).tolist()) for each in ids}


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), unique=True, max_size=60))
def test_tracks_are_unbranched_runs_and_lineages_are_connected_families(pairs):
    frames = np.arange(20) * 7 % 10
    graph = nx.DiGraph([pair for pair in pairs if frames[pair[0]] < frames[pair[1]]])
    graph.add_nodes_from(range(20))
    tracks = kl.Tracks(kl.Points(np.zeros((20, 2)), frames), np.array(graph.edges))
    assert groups(tracks.lineage_ids) == set(map(frozenset, nx.weakly_connected_components(graph)))
    graph.remove_edges_from(
        [(a, b) for a, b in graph.edges if graph.out_degree[a] > 1 or graph.in_degree[b] > 1]
    )
    assert groups(tracks.track_ids) == set(map(frozenset, nx.weakly_connected_components(graph)))
    assert set(tracks.lineage_ids) == set(range(tracks.lineage_ids.max() + 1))


def test_a_shuffled_pandas_table_comes_back_with_its_rows_order_and_index():
    table = kl.simulation.movie(20, 4).points.table.to_pandas().sample(frac=1, random_state=0)
    table.index = [f"spot {row % 7}" for row in range(len(table))]
    before = table.copy()
    tracks = kl.track(table, kl.Assignment())
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(tracks.table[before.columns], before)
    assert list(tracks.table.columns[4:]) == [
        "spot_id",
        "parent_spot",
        "merged_spot",
        "track_id",
        "lineage_id",
    ]
    assert (tracks.table.parent_spot.to_numpy(na_value=-1)[tracks.edges[:, 1]] == tracks.edges[:, 0]).all()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_table_keeps_its_type_and_its_own_result_columns(kind):
    given = kind({"frame": [1, 0], "x": [1.0, 0.0], "y": [0.0, 0.0], "track_id": ["b", "a"]})
    table = kl.track(given, kl.Assignment()).table
    assert type(table) is type(given)
    cells = pa.table(table).to_pydict()
    assert (cells["track_id_input"], cells["track_id"], cells["parent_spot"]) == (
        ["b", "a"],
        [0, 0],
        [1, None],
    )


def test_the_first_link_into_a_merge_is_the_parent():
    table = kl.Tracks(kl.read_points(on_a_line([0, 1], [0])), np.array([[1, 2], [0, 2]])).table
    assert table.select("parent_spot", "merged_spot").row(2) == (1, 0)


@pytest.mark.parametrize("edge", [[1, 0], [0, 0], [0, 2], [-1, 1]])
def test_a_link_must_go_forward_between_two_points(edge):
    with pytest.raises(kl.InvalidInput, match="forward"):
        kl.Tracks(kl.read_points(on_a_line([0], [0])), np.array([edge]))
