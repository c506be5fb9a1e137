import numpy as np
import pandas as pd
import polars as pl
import pytest
from graphs import confidences, placed, random_tracks
from polars.testing import assert_frame_equal

import kinlink as kl

FULL = ["a.xml", "a.xml.gz", "a.geff", "01_RES"]


def assert_same(loaded, tracks):
    assert confidences(loaded) == confidences(tracks)
    assert loaded.parents.tolist() == tracks.parents.tolist()
    assert_frame_equal(loaded.points.table, tracks.points.table, check_exact=True)
    assert loaded.settings == tracks.settings
    assert loaded.points.spacing == tracks.points.spacing


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", FULL)
def test_a_file_keeps_every_edge_column_and_setting(tmp_path, name, seed):
    tracks = random_tracks(seed, merges=name != "01_RES", spacing=0.3 if seed > 1 else None)
    tracks.save(tmp_path / name)
    assert_same(kl.load(tmp_path / name), tracks)
    assert np.array_equal(kl.read_points(tmp_path / name).physical, tracks.points.physical)


@pytest.mark.parametrize("seed", range(3))
def test_networkx_keeps_every_edge_column_and_setting(seed):
    tracks = random_tracks(seed, spacing=2)
    graph = kl.to_networkx(tracks)
    assert set(graph.edges) == set(map(tuple, tracks.edges.tolist()))
    assert_same(kl.from_networkx(graph), tracks)


def test_a_foreign_graph_may_be_undirected_with_any_nodes():
    networkx = pytest.importorskip("networkx")
    graph = networkx.Graph([("late", "early")])
    networkx.set_node_attributes(graph, {"late": {"t": 4, "y": 0, "x": 1}, "early": {"t": 3, "y": 0, "x": 0}})
    tracks = kl.from_networkx(graph)
    assert tracks.edges.tolist() == [[1, 0]]
    assert tracks.table["node"].to_list() == ["late", "early"]


@pytest.mark.parametrize("seed", range(3))
def test_naparis_own_layer_keeps_every_edge(seed):
    layers = pytest.importorskip("napari.layers")
    tracks = random_tracks(seed)
    layer = layers.Tracks(**kl.to_napari(tracks)._asdict())
    back = kl.from_napari(layer.data, layer.graph, layer.features)
    assert placed(back) == placed(tracks)
    rows = back.points.table["spot_id"].to_numpy()
    for name in ("note/a", "barcode", "track_id"):
        assert back.points.table[name].to_list() == tracks.points.table[name].gather(rows).to_list()


@pytest.mark.parametrize(("name", "format"), [("a.xml", None), ("a.geff", None), ("a.xml", "isbi")])
@pytest.mark.parametrize("frames", [[], [[[1.0, 2.0]]], [[[1.0, 2.0]], [], [[3.0, 4.0]]]])
def test_movies_without_links_or_points_come_back(tmp_path, name, format, frames):
    tracks = kl.track(frames, kl.Assignment())
    tracks.save(tmp_path / name, format)
    loaded = kl.load(tmp_path / name)
    assert len(loaded.edges) == 0
    assert loaded.points.frames.tolist() == tracks.points.frames.tolist()


@pytest.mark.parametrize("name", FULL)
def test_a_pandas_table_with_other_names_and_types_is_kept(tmp_path, name):
    table = pd.DataFrame(
        {
            "time": [0.0, 0.5, 1.0],
            "XM": np.float32([1, 2, 3]),
            "YM": 4,
            "kind": pd.Categorical(["a", "b", None]),
            "seen": pd.array([1, None, 3], "Int64"),
            "ID": [9, 8, 7],
            "name": ["p", "q", "r"],
        },
        index=[5, 3, 1],
    )
    kl.track(table, kl.Assignment()).save(tmp_path / name)
    loaded = kl.load(tmp_path / name)
    assert loaded.parents.tolist() == [-1, 0, 1]
    assert loaded.points.table.to_dict(as_series=False) == {
        "frame": [0, 1, 2],
        "y": [4, 4, 4],
        "x": [1, 2, 3],
        "time": [0, 0.5, 1],
        "kind": ["a", "b", None],
        "seen": [1, None, 3],
        "ID": [9, 8, 7],
        "name": ["p", "q", "r"],
    }
    assert loaded.points.times.tolist() == [0, 0.5, 1]


def test_a_chain_of_conversions_keeps_the_links(tmp_path):
    tracks = current = random_tracks(7, merges=False)
    for name in ["a.xml", "b.geff", "c.csv", "02_RES", "d.parquet", "e.xml", "f.geff"]:
        current.save(tmp_path / name)
        current = kl.load(tmp_path / name)
        assert confidences(current) == confidences(tracks), name


@pytest.mark.parametrize(
    ("name", "format", "lost"),
    [("01_RES", None, r"\d+ merges"), ("a.xml", "isbi", r"divisions and \d+ merges")],
)
def test_a_format_without_room_says_what_would_be_lost(tmp_path, name, format, lost):
    with pytest.raises(kl.OutputRefused, match=lost):
        random_tracks(0).save(tmp_path / name, format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", FULL)
def test_a_column_of_lists_is_refused_and_not_dropped(tmp_path, name):
    table = pl.DataFrame({"frame": [0], "y": [0], "x": [0], "outline": [[1, 2]]})
    with pytest.raises(kl.OutputRefused, match="outline"):
        kl.track(table, kl.Assignment()).save(tmp_path / name)


@pytest.mark.parametrize("name", FULL)
def test_options_for_tables_are_not_ignored(tmp_path, name):
    random_tracks(0, merges=False).save(tmp_path / name)
    with pytest.raises(kl.InvalidOption, match="frame_step"):
        kl.read_points(tmp_path / name, frame_step=2)
