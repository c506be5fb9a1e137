import numpy as np
import pandas as pd
import pytest

import kinlink as kl
from kinlink.trackpy import link, link_iter

trackpy = pytest.importorskip("trackpy")
trackpy.quiet()
PLAIN = {"link_strategy": "recursive"}  # spares trackpy's own compiling


def scene(seed, ndim):
    table = kl.simulation.movie(40, 9, ndim=ndim, separation=6, step=1, missed=0.15, seed=seed).points.table
    table = table.to_pandas().query("frame != 4").sample(frac=1, random_state=seed)
    return table.assign(frame=table["frame"] + 3, mass=np.arange(len(table)))


def same_groups(ours, theirs):
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


@pytest.mark.parametrize("memory", [0, 1, 3])
@pytest.mark.parametrize(("ndim", "reach"), [(2, 3), (2, (2, 3.5)), (3, 4), (3, (4.5, 3, 2))])
@pytest.mark.parametrize("seed", range(3))
def test_link_gives_trackpys_table_and_tracks(seed, ndim, reach, memory):
    table = scene(seed, ndim)
    before = table.copy()
    ours, theirs = link(table, reach, memory=memory), trackpy.link(table, reach, memory=memory, **PLAIN)
    pd.testing.assert_frame_equal(ours.drop(columns="particle"), theirs.drop(columns="particle"))
    pd.testing.assert_frame_equal(table, before)
    assert same_groups(ours["particle"], theirs["particle"])
    assert ours["particle"].unique().tolist() == list(range(theirs["particle"].nunique()))


@pytest.mark.parametrize(("n_points", "reach"), [(400, 3), (12, 100)])
def test_large_and_crowded_frames_link_alike_frame_by_frame_and_at_once(n_points, reach):
    table = kl.simulation.movie(n_points, 5, step=3, missed=0.05).points.table.to_pandas()
    frames = (frame[["z", "y", "x"]].to_numpy() for _, frame in table.groupby("frame"))
    in_turn = [each for _, ids in link_iter(frames, reach) for each in ids]
    assert same_groups(in_turn, link(table, reach)["particle"].sort_index())


@pytest.mark.parametrize("columns", [["b", "a"], ["a"]])
def test_columns_are_named_and_frames_are_taken_literally(columns):
    table = scene(0, 2).rename(columns={"frame": "t", "y": "a", "x": "b"}).eval("t = t * 2.0")
    reach = 3 if len(columns) == 2 else 0.4
    for memory in (0, 1):
        options = {"pos_columns": columns, "t_column": "t", "memory": memory}
        ours, theirs = link(table, reach, **options), trackpy.link(table, reach, **options, **PLAIN)
        assert same_groups(ours["particle"], theirs["particle"])
        assert ours["t"].dtype == theirs["t"].dtype


@pytest.mark.parametrize("memory", [0, 2])
def test_link_iter_gives_trackpys_tracks_frame_by_frame(memory):
    table = scene(1, 2)
    frames = [(10 * t, table.loc[table["frame"] == t, ["y", "x"]].to_numpy()) for t in range(3, 12)]
    for items in (frames, [positions for _, positions in frames]):
        ours = list(link_iter(iter(items), 3, memory=memory))
        theirs = list(trackpy.link_iter(iter(items), 3, memory=memory, **PLAIN))
        assert [(t, len(ids)) for t, ids in ours] == [(t, len(ids)) for t, ids in theirs]
        assert same_groups(*([each for _, ids in side for each in ids] for side in (ours, theirs)))


def test_a_subnetwork_that_stops_trackpy_is_solved():
    truth = kl.simulation.movie(300, 3, ndim=2, step=0.01)
    table = truth.points.table.to_pandas()
    with pytest.raises(trackpy.SubnetOversizeException):
        trackpy.link(table, 30, **PLAIN)
    assert same_groups(link(table, 30)["particle"].sort_index(), truth.track_ids)


@pytest.mark.parametrize("memory", [0, 1])
def test_a_step_of_exactly_the_range_links_and_no_rows_give_no_rows(memory):
    table = pd.DataFrame({"frame": [0, 1], "y": [0, 3], "x": [0, 4]})
    assert link(table, 5, memory=memory)["particle"].tolist() == [0, 0]
    assert link(table[:0], 5, memory=memory).columns.tolist() == ["frame", "y", "x", "particle"]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"x": np.nan}, {}, "nan for x"),
        ({"frame": np.nan}, {}, "no frame"),
        ({}, {"search_range": (1, 2, 3)}, "search_range"),
        ({}, {"search_range": 0}, "search_range"),
        ({}, {"memory": -1}, "memory"),
        ({}, {"t_column": "t"}, "no column 't'"),
        ({}, {"predictor": print}, "predictor"),
    ],
)
def test_bad_input_names_its_cause(change, options, cause):
    with pytest.raises(kl.KinlinkError, match=cause):
        link(scene(0, 2).assign(**change), **{"search_range": 3} | options)
