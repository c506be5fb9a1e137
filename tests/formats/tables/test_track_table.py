import csv
import signal
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kinlink as kl

NAMES = ["a.csv", "a.tsv", "a.csv.gz", "a.parquet"]
TEXTS = [
    "=1+1",
    "+SUM(A1)",
    "-cmd|x",
    "@a",
    "'=quoted",
    "\t=1",
    'a,"b"\nc',
    " padded ",
    "007",
    "NA",
    "细胞 é",
]


def random_tracks(seed, n=60):
    """A graph with gaps, divisions and merges, on a table with awkward names and cells."""
    random = np.random.default_rng(seed)
    frames = random.integers(0, 8, n)
    table = pl.DataFrame(
        {
            "frame": frames,
            "x": random.random(n),
            "y": random.normal(size=n) * 1e6,
            "=name": random.choice(TEXTS, n),
            "id": random.integers(0, 2**62, n),
            "seen": random.random(n) < 0.5,
            "track_id": random.integers(0, 9, n),
            "confidence": random.random(n),
        }
    )
    edges = [
        (parent, row)
        for row in range(n)
        for parent in random.permutation(np.flatnonzero(frames < frames[row]))[: random.integers(0, 3)]
    ]
    points = kl.read_points(table, spacing=(0.5, 3) if seed % 2 else None)
    return kl.Tracks(points, np.array(edges), random.random(len(edges)) if seed % 3 else None)


def links(tracks):
    confidence = np.ones(len(tracks.edges)) if tracks.confidence is None else tracks.confidence
    return sorted(zip(tracks.edges.tolist(), confidence.tolist(), strict=True))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(6))
def test_a_round_trip_keeps_every_link_and_cell(tmp_path, name, seed):
    tracks = random_tracks(seed)
    tracks.save(tmp_path / name)
    loaded = kl.load(tmp_path / name)
    assert links(loaded) == links(tracks)
    assert loaded.table.equals(tracks.table)
    assert np.array_equal(loaded.points.physical, tracks.points.physical)


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)])
def test_pandas_finds_the_same_links(tmp_path, name, read):
    (tracks := random_tracks(0)).save(tmp_path / name)
    pairs = read(tmp_path / name).melt("spot_id", ["parent_spot", "merged_spot"]).dropna()
    assert sorted(pairs[["value", "spot_id"]].to_numpy().tolist()) == sorted(tracks.edges.tolist())


def test_no_cell_is_a_formula(tmp_path):
    random_tracks(0).save(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="", encoding="utf-8") as stream:
        assert not [row[3] for row in csv.reader(stream) if row[3].startswith(tuple("=+-@\t"))]


def test_layout_1_opens(tmp_path):
    (tmp_path / "a.csv").write_text(
        "t,x,y,spot_id,parent_spot,merged_spot,track_id,lineage_id,confidence,spacing_y,spacing_x\n"
        "2,1.0,1.0,2,0,1,2,0,0.5,2.0,3.0\n0,0.0,0.0,0,,,0,0,,2.0,3.0\n0,2.0,2.0,1,,,1,0,,2.0,3.0\n"
    )
    tracks = kl.load(tmp_path / "a.csv")
    assert (tracks.edges.tolist(), tracks.confidence[0]) == ([[1, 0], [2, 0]], 0.5)
    assert (tracks.points.frames.tolist(), tracks.points.spacing) == ([2, 0, 0], (2, 3))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_columns_that_options_named_need_no_options_to_load(tmp_path, name):
    table = pd.DataFrame({"when": [0, 10, 20], "a": [1.0, 2, 3], "b": 5.0, "x": 0.0, "y": 0.0})
    tracks = kl.track(table, kl.Assignment(), x_column="a", y_column="b", time_column="when", frame_step=5)
    tracks.save(tmp_path / name)
    loaded = kl.load(tmp_path / name).points
    assert (loaded.frames.tolist(), loaded.positions.tolist()) == ([0, 2, 4], [[5, 1], [5, 2], [5, 3]])
    assert loaded.table.columns == list(table.columns)


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_movie_survives(tmp_path, name):
    kl.track([np.empty((0, 2))], kl.Assignment()).save(tmp_path / name)
    assert kl.load(tmp_path / name).points.positions.shape == (0, 2)


def test_parquet_records_the_method_and_refuses_a_later_layout(tmp_path):
    path = tmp_path / "a.parquet"
    replace(random_tracks(0), settings=kl.Assignment(max_distance=3).settings()).save(path)
    assert kl.load(path).settings == {"method": "assignment", "max_distance": 3}
    pl.read_parquet(path.read_bytes()).write_parquet(path, metadata={"kinlink": '{"layout": 2}'})
    with pytest.raises(kl.InvalidInput, match="later kinlink"):
        kl.load(path)


def test_a_result_that_lost_a_parent_is_refused(tmp_path):
    (tracks := random_tracks(0)).table.remove(pl.col("spot_id") == tracks.edges[0, 0]).write_csv(
        tmp_path / "a.csv"
    )
    with pytest.raises(kl.InvalidInput, match="whole lineages"):
        kl.load(tmp_path / "a.csv")


def test_the_input_is_never_overwritten(tmp_path):
    (path := tmp_path / "a.csv").write_text("frame,x,y\n0,1,2\n")
    with pytest.raises(kl.OutputRefused, match="input"):
        kl.track(path, kl.Assignment()).save(path)
    assert path.read_text() == "frame,x,y\n0,1,2\n"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_ctrl_c_during_a_write_leaves_no_draft(tmp_path, name):
    tracks = kl.Tracks(
        kl.read_points(np.random.default_rng(0).random((10, 50_000, 3))), np.empty((0, 2), int)
    )

    def interrupt():
        while not (written.is_set() or any(tmp_path.glob(f"*/{name}"))):
            written.wait(0.001)
        signal.raise_signal(signal.SIGINT)

    written = threading.Event()
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        pytest.skip("this process ignores Ctrl-C")
    with pytest.raises(KeyboardInterrupt):
        (thread := threading.Thread(target=interrupt)).start()
        try:
            tracks.save(tmp_path / name)
        finally:
            written.set()
            thread.join()
    assert {path.name for path in tmp_path.iterdir()} <= {name}


def test_corrections_follow_their_rows_through_sorting_and_filtering(tmp_path):
    settings = {"method": "auto", "forced": [(0, 2)], "forbidden": [(0, 3), (1, 2)], "dropped": [3]}
    kl.Tracks(kl.read_points([[[0, 0], [0, 9]]] * 2), np.array([[0, 2]]), settings=settings).save(
        tmp_path / "a.csv"
    )
    pl.read_csv(tmp_path / "a.csv")[[3, 2, 0]].write_csv(tmp_path / "b.csv")
    loaded = kl.load(tmp_path / "b.csv")
    assert loaded.settings == {"method": "auto", "forced": [[2, 1]], "forbidden": [[2, 0]], "dropped": [0]}
    assert loaded.points.table.columns == ["frame", "y", "x"]


def test_a_result_opens_with_its_names_in_capitals(tmp_path):
    (tracks := random_tracks(3)).save(tmp_path / "a.csv")
    pl.read_csv(tmp_path / "a.csv").rename(str.upper).write_csv(tmp_path / "b.csv")
    assert sorted(kl.read_tracks(tmp_path / "b.csv").edges.tolist()) == sorted(tracks.edges.tolist())


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_write_that_runs_out_of_room_is_one_line_and_leaves_nothing(tmp_path, name):
    resource, tracks = pytest.importorskip("resource"), random_tracks(0, 500)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(kl.OutputRefused, match=r"\A.*could not be written.*too large.*\Z"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            tracks.save(tmp_path / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
