"""Problems that people reported against other trackers. Auto must get each right with no option."""

import numpy as np
import pandas as pd
import pytest

import kinlink as kl

SEEDS = pytest.mark.parametrize("seed", range(3))


def table_of(paths, seed=0, **columns):
    """Return (frames, tracks, axes) places, NaN where unseen, as shuffled rows whose track is ``who``."""
    n_frames, n_tracks, ndim = paths.shape
    frames, who = np.indices((n_frames, n_tracks)).reshape(2, -1)
    table = pd.DataFrame(
        {"frame": frames, "who": who} | dict(zip("zyx"[-ndim:], paths.reshape(-1, ndim).T, strict=True))
    )
    table = table.assign(
        **{name: np.broadcast_to(each, (n_frames, n_tracks)).ravel() for name, each in columns.items()}
    )
    return table.dropna().sample(frac=1, random_state=seed).reset_index(drop=True)


def mistakes(table, tracks):
    """Count false and missed links, where rows of one ``who`` of 0 or more are one track."""
    real = table[table.who >= 0].sort_values(["who", "frame"])
    rows, same = real.index.to_numpy(), np.diff(real.who) == 0
    return len(set(zip(rows[:-1][same], rows[1:][same], strict=True)) ^ set(map(tuple, tracks.edges)))


def quiet(random, n_frames, n_points, ndim=2, step=0.03):
    """Return points one unit apart, on average, that hardly move."""
    start = random.uniform(0, n_points ** (1 / ndim), (n_points, ndim))
    return start + np.cumsum(random.normal(0, step, (n_frames, n_points, ndim)), axis=0)


@pytest.mark.parametrize("method", [kl.Auto(), kl.Auto(max_distance=1.5), kl.Assignment(max_distance=1.5)])
def test_a_shifted_grid_keeps_all_its_links(method):
    grid = np.indices((10, 10)).reshape(2, -1).T.astype(float)
    table = table_of(np.stack((grid, grid + np.array([0, 0.3]))))
    assert mistakes(table, kl.track(table, method)) == 0


def test_a_tie_goes_the_same_way_for_any_order_and_says_that_it_is_one():
    table = pd.DataFrame({"frame": [1, 1, 2], "x": [0, 2, 1], "y": [0, 0, 1]})
    winners = set()
    for order, workers in (([0, 1, 2], 1), ([1, 0, 2], 2), ([2, 1, 0], 3)):
        tracks = kl.track(table.iloc[order], workers=workers)
        (link,), (confidence,) = tracks.edges, tracks.confidence
        winners.add(order[link[0]])
        assert confidence == pytest.approx(0.5, abs=0.1)
    assert len(winners) == 1


def test_a_resting_point_is_one_track_and_keeps_its_times():
    table = pd.DataFrame({"time": [0, 0.5, 1.0], "x": 3.0, "y": 4.0})
    result = kl.track(table).table
    assert result.track_id.tolist() == [0, 0, 0]
    assert result.time.tolist() == [0, 0.5, 1.0]


@pytest.mark.parametrize(("max_gap", "expected"), [(1, [0, 0, 0, 0, 1]), (2, [0] * 5), (None, [0] * 5)])
def test_empty_frames_count_as_time(max_gap, expected):
    table = pd.DataFrame({"frame": [0, 1, 2, 3, 6], "x": 3.0, "y": 4.0})
    assert kl.track(table, kl.Auto(max_gap=max_gap)).track_ids.tolist() == expected


@pytest.mark.parametrize("neighbour", [(30, 20), (15, 0), (100, 0), (0, -25), (20, 60)])
def test_the_reach_grows_with_a_gap(neighbour):
    mover = [[0, x] for x in (0, 10, np.nan, np.nan, 40)]
    table = table_of(np.stack((mover, [neighbour] * 5), axis=1))
    assert mistakes(table, kl.track(table)) == 0


@SEEDS
@pytest.mark.parametrize(("n_points", "step"), [(3, 0.01), (20, 0.01), (5, 0)])
def test_a_spot_seen_every_second_frame_is_one_track(seed, n_points, step):
    paths = quiet(np.random.default_rng(seed), 21, n_points, step=step)
    paths[1::2, 0] = np.nan
    table = table_of(paths)
    assert mistakes(table, kl.track(table)) == 0


@SEEDS
def test_a_cloud_moved_by_three_spacings_and_strained_is_all_linked(seed):
    before = quiet(np.random.default_rng(seed), 1, 500, 3)[0]
    table = table_of(np.stack((before, before * [1.02, 1, 0.99] + [1, 2, 2])))
    assert mistakes(table, kl.track(table)) == 0


@SEEDS
@pytest.mark.parametrize("ndim", [2, 3])
def test_a_corner_that_jumps_keeps_its_identities_and_is_reported(seed, ndim):
    paths = quiet(np.random.default_rng(seed), 50, 300, ndim, step=0.003)
    # Two points that pass within a few steps of each other may swap in any movie, so only lone ones are kept.
    gaps = np.linalg.norm(paths[0, :, None] - paths[0], axis=2) + np.eye(300)
    paths = paths[:, gaps.min(axis=1) > 0.15]
    corner = (paths[0, :, -2:] > 0.6 * paths[0].max()).all(axis=1)
    paths[30:, corner, -1] += 2
    table = table_of(paths)
    tracks = kl.track(table)
    assert mistakes(table, tracks) == 0
    assert tracks.oddities == {30: "the points jump"}


@SEEDS
def test_an_unrelated_frame_is_flagged_and_left_out(seed):
    random = np.random.default_rng(seed)
    paths = quiet(random, 20, 300, 3)
    paths[12] = quiet(random, 1, 300, 3)
    tracks = kl.track(table_of(paths))
    assert tracks.odd_frames.tolist() == [12]
    assert (tracks.points.frames[tracks.edges] == 12).sum() <= 6
    shares = tracks.frames.set_index("frame").linked_share
    assert shares[12] < 0.02 and shares.drop([0, 12]).min() > 0.98


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
@pytest.mark.parametrize("xs", [[-5, 2], [-3, -1, 1, 3], [-5, -3, -1, 1, 3, 5]])
def test_sizes_keep_identities_where_distance_prefers_the_swap(unit, xs):
    xs = np.array(xs, float)
    paths = np.stack((np.column_stack((0 * xs, xs)), np.column_stack((0 * xs + 0.5, -xs))), axis=1)
    table = table_of(paths, area=np.array([10, 100]) * unit)
    assert mistakes(table, kl.track(table, kl.Assignment(max_distance=20))) > 0
    assert mistakes(table, kl.track(table)) == 0


@pytest.mark.parametrize("reached", [6, 8, 10])
def test_sizes_alone_keep_identities_over_two_frames(reached):
    table = table_of(np.array([[[0, 0], [0, 10.0]], [[0, reached], [0, 10 - reached]]]), area=[10, 100])
    assert mistakes(table, kl.track(table)) == 0


@SEEDS
def test_a_cell_divides_once_and_specks_never(seed):
    random = np.random.default_rng(seed)
    cells = [(t, 0, 200) for t in range(5)] + [(t, side * 6, 100) for t in range(5, 10) for side in (-1, 1)]
    rows = [(t, *random.normal((0, x), 0.5), area) for t, x, area in cells]
    rows += [(t, *random.uniform(-15, 15, 2), 1) for t in range(10) for _ in range(random.integers(1, 5))]
    tracks = kl.track(pd.DataFrame(rows, columns=["frame", "y", "x", "area"]))
    assert tracks.divisions.tolist() == [4]
    assert tracks.parents[5:7].tolist() == [4, 4]


@SEEDS
def test_doubled_detections_bring_no_flood_of_divisions(seed):
    random = np.random.default_rng(seed)
    sites = np.indices((7, 7, 7)).reshape(3, -1).T + random.normal(0, 0.15, (343, 3))
    paths = sites + np.cumsum(random.normal(0, 0.06, (15, 343, 3)), axis=0)
    doubles = np.where(
        random.random((15, 343, 1)) < 0.05, paths + random.normal(0, 0.15, paths.shape), np.nan
    )
    assert len(kl.track(table_of(np.concatenate((paths, doubles), axis=1))).divisions) <= 3


@SEEDS
def test_movers_and_diffusers_are_each_followed_among_false_detections(seed):
    random = np.random.default_rng(seed)
    angles = random.uniform(0, 2 * np.pi, 20)
    steps = random.normal(0, [[0.1]] * 20 + [[0.5]] * 20, (30, 40, 2))
    steps[:, :20] += 3 * np.column_stack((np.sin(angles), np.cos(angles)))
    paths = random.uniform(0, 100, (40, 2)) + np.cumsum(steps, axis=0)
    table = table_of(np.concatenate((paths, random.uniform(0, 100, (30, 8, 2))), axis=1))
    table.loc[table.who >= 40, "who"] = -1
    tracks = kl.track(table)
    assert mistakes(table, tracks) <= 0.025 * 40 * 29
    assert (table.who.to_numpy()[np.unique(tracks.edges)] < 0).sum() <= 0.05 * 240
    assert len(tracks.divisions) == 0


def test_a_track_that_a_limit_ends_says_so_and_names_the_candidate():
    table = pd.DataFrame({"frame": range(8), "x": [0, 1, 2, 3, 9, 10, 11, 12], "y": 0})
    tracks = kl.track(table, kl.Auto(max_distance=5))
    assert tracks.track_ids.tolist() == [0] * 4 + [1] * 4
    cut, last = tracks.ends.to_dict("records")
    assert (cut["spot_id"], cut["end_reason"], cut["rejected_spot"], cut["distance"]) == (
        3,
        "beyond max_distance",
        4,
        6,
    )
    assert cut["probability"] > 0.1
    assert (last["spot_id"], last["end_reason"]) == (7, "last frame")
    assert tracks.table.end_reason.dropna().to_dict() == {3: "beyond max_distance", 7: "last frame"}


def crossing():
    """Row ``2 t`` goes up and row ``2 t + 1`` goes down. They cross between frames 3 and 4."""
    return [[[t - 3.5, t], [3.5 - t, t + 0.2]] for t in range(8)]


def test_corrections_hold_after_solving_again():
    first = kl.track(crossing())
    assert first.parents[8:10].tolist() == [6, 7]
    second = first.solve_again(force=[(6, 9)])
    assert second.parents[8:10].tolist() == [7, 6]
    third = second.solve_again(forbid=[(0, 2)])
    assert third.parents[9] == 6 and third.parents[2] != 0


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"forced": [(6, 9)], "forbidden": [(9, 6)]}, r"\(6, 9\) is forbidden"),
        ({"forced": [(6, 9), (7, 9)]}, "second parent"),
        ({"forced": [(6, 8), (6, 9)], "divisions": False}, "more than 1"),
        ({"forced": [(0, 9)], "max_gap": 1}, "beyond max_gap"),
        ({"forced": [(0, 3)], "max_distance": 2}, "beyond max_distance"),
        ({"forced": [(0, 1)]}, "one frame"),
        ({"forbidden": [(0, 16)]}, "not between rows 0 and 15"),
    ],
)
def test_contradictory_constraints_are_named(options, named):
    with pytest.raises(kl.KinlinkError, match=named):
        kl.track(crossing(), kl.Auto(**options))
