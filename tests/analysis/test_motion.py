from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import kinlink as kl
from kinlink.analysis import diffusion, lags
from kinlink.analysis.motion import measure_drift, measure_tracks, msd


def one_track(positions, frames=None):
    frames = np.arange(len(positions)) if frames is None else np.array(frames)
    rows = np.arange(len(frames))
    return kl.Tracks(kl.Points(np.array(positions, float), frames), np.column_stack((rows[:-1], rows[1:])))


def moved(tracks, shifts):
    return kl.Tracks(replace(tracks.points, positions=tracks.points.positions + shifts), tracks.edges)


def test_steady_motion_has_a_squared_displacement_of_speed_times_lag_squared_across_gaps():
    frames = np.array([0, 1, 2, 5, 6])
    tracks = one_track(np.outer(frames, [3, 4]), frames)
    curve = msd(tracks, frame_interval=0.5)
    assert curve["lag"].to_list() == [1, 2, 3, 4, 5, 6]
    assert curve["n_pairs"].to_list() == [3, 1, 1, 2, 2, 1]
    np.testing.assert_allclose(curve["msd"], (10 * curve["time"]) ** 2)
    row = measure_tracks(tracks, frame_interval=0.5).row(0, named=True)
    expected = {"n_points": 5, "duration": 3, "path_length": 30, "speed": 10, "straightness": 1}
    assert {name: row[name] for name in expected} == expected


def test_a_half_circle_has_a_straightness_of_two_over_pi():
    angles = np.linspace(0, np.pi, 2000)
    row = measure_tracks(one_track(np.column_stack((np.sin(angles), np.cos(angles))))).row(0, named=True)
    assert row["straightness"] == pytest.approx(2 / np.pi)
    assert row["displacement"] == pytest.approx(2)


@pytest.mark.parametrize("seed", range(4))
def test_each_tracks_curve_and_line_equal_a_plain_loop_over_its_pairs(seed, monkeypatch):
    monkeypatch.setattr(lags, "_PAIRS_A_CALL", 100)
    tracks = kl.simulation.movie(12, 25, ndim=2 + seed % 2, division_rate=0.04, missed=0.2, seed=seed)
    frames, positions = tracks.points.frames, tracks.points.positions
    pairs = defaultdict(list)
    for track in range(tracks.track_ids.max() + 1):
        for one, other in combinations(np.flatnonzero(tracks.track_ids == track), 2):
            if (lag := frames[other] - frames[one]) <= 7:
                pairs[track, lag].append(np.sum((positions[other] - positions[one]) ** 2))
    curves = msd(tracks, max_lag=7, per_track=True)
    assert {(track, lag): value for track, lag, _, value, _ in curves.rows()} == pytest.approx(
        {key: np.mean(values) for key, values in pairs.items()}
    )
    pooled = [np.mean([x for key in pairs if key[1] == lag for x in pairs[key]]) for lag in range(1, 8)]
    np.testing.assert_allclose(msd(tracks, max_lag=7)["msd"], pooled)
    measures = measure_tracks(tracks, fit_lags=7)
    for (track,), curve in curves.group_by("track_id"):
        found = measures["diffusion", "msd_offset"].row(track)
        if len(curve) == 1:
            assert found == (None, None)
            continue
        slope, offset = np.polyfit(curve["lag"], curve["msd"], 1, w=np.sqrt(curve["n_pairs"].to_numpy()))
        assert found == pytest.approx((slope / (2 * positions.shape[1]), offset))


@pytest.mark.parametrize("missed", [0, 0.3])
def test_long_tracks_take_a_shorter_way_to_the_same_sums(missed, monkeypatch):
    truth = kl.simulation.movie(4, 3000, division_rate=0.001, missed=missed, seed=1)
    tracks = moved(truth, 1e6 + np.outer(truth.points.frames, [0, 0, 3]))
    quick = msd(tracks, max_lag=3000, per_track=True)
    monkeypatch.setattr(lags, "_PAIRS_A_SPECTRAL_FRAME", 10**9)
    plain = msd(tracks, max_lag=3000, per_track=True)
    assert not quick.equals(plain)  # so some track did go the other way
    np.testing.assert_allclose(quick, plain, rtol=1e-8)


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_fit_tells_diffusion_from_localisation_error(ndim):
    truth = kl.simulation.movie(1000, 100, ndim=ndim, step=0.4, missed=0.1)
    noisy = moved(truth, np.random.default_rng(1).normal(0, 0.5, truth.points.positions.shape))
    fit = diffusion(noisy, frame_interval=0.02)
    assert fit.coefficient == pytest.approx(0.4**2 / (2 * 0.02), rel=0.02)
    assert fit.localisation_error == pytest.approx(0.5, rel=0.02)


def test_a_constant_z_is_not_a_third_dimension():
    flat = kl.simulation.movie(50, 30, ndim=2)
    padded = replace(
        flat.points, positions=np.insert(flat.points.positions, 0, 7, axis=1), position_columns=()
    )
    assert diffusion(kl.Tracks(padded, flat.edges)).coefficient == pytest.approx(diffusion(flat).coefficient)


def test_spacing_makes_lengths_physical():
    tracks = one_track([[0, 0], [1, 1]])
    scaled = kl.Tracks(tracks.points.with_spacing((3, 4)), tracks.edges)
    assert measure_tracks(scaled)["path_length"].to_list() == [5]


def test_drift_is_found_exactly_across_gaps_and_empty_frames():
    still = kl.simulation.movie(40, 12, step=0, missed=0.2)
    frames = still.points.frames + (still.points.frames > 5)
    shifts = np.random.default_rng(0).normal(size=(13, 3)).cumsum(axis=0)
    tracks = kl.Tracks(kl.Points(still.points.positions + shifts[frames], frames), still.edges)
    drift = measure_drift(tracks)
    np.testing.assert_allclose(drift["z", "y", "x"], (shifts - shifts[0])[drift["frame"]], atol=1e-12)
    assert msd(tracks, remove_drift=True)["msd"].max() < 1e-20


def test_removing_drift_gives_back_the_diffusion_coefficient():
    truth = kl.simulation.movie(500, 60, ndim=2, step=0.3)
    drifting = moved(truth, np.outer(truth.points.frames, [0.3, -0.2]))
    with pytest.warns(kl.KinlinkWarning, match="the sample drifts"):
        assert diffusion(drifting).coefficient > 0.1
    assert diffusion(drifting, remove_drift=True).coefficient == pytest.approx(0.045, rel=0.03)


def test_drift_from_few_points_is_doubted():
    with pytest.warns(kl.KinlinkWarning, match="only 3 links a frame"):
        msd(kl.simulation.movie(3, 10), remove_drift=True)


@pytest.mark.parametrize(
    ("column", "times", "frame_interval", "duration"),
    [
        ("t", [0, 0.5, 1], None, 1),
        ("t", [0, 10, 20], 2, 4),
        ("frame", [0, 1, 2], 2, 4),
        ("frame", [0, 10, 20], None, 20),
        ("frame", [0, 10, 20], 2, 40),
    ],
)
def test_time_comes_from_the_table_unless_it_is_given(column, times, frame_interval, duration):
    tracks = kl.track(pd.DataFrame({column: times, "y": 0.0, "x": [0.0, 1, 2]}), kl.Assignment())
    measures = measure_tracks(tracks, frame_interval=frame_interval)
    assert isinstance(measures, pd.DataFrame)
    assert measures["duration"].tolist() == [duration]


def test_the_curve_equals_trackpys_on_whole_tracks():
    trackpy = pytest.importorskip("trackpy")
    tracks = kl.simulation.movie(10, 50, ndim=2)
    table = tracks.table.to_pandas().rename(columns={"track_id": "particle"})
    expected = trackpy.emsd(table, mpp=1, fps=20, max_lagtime=30)
    curve = msd(tracks, max_lag=30, frame_interval=1 / 20)
    np.testing.assert_allclose(
        curve["time", "msd"], np.column_stack((expected.index, expected)).astype(float)
    )


@pytest.mark.parametrize("frames", [[], [[[1, 2]]]])
def test_no_links_give_empty_cells_and_no_fit(frames):
    tracks = kl.track(frames, kl.Assignment())
    assert measure_tracks(tracks, remove_drift=True)["speed"].to_list() == [None] * len(frames)
    assert len(msd(tracks)) == len(msd(tracks, per_track=True)) == 0
    assert len(measure_drift(tracks)) == len(frames)
    with pytest.raises(kl.InvalidInput, match="at least three frames"):
        diffusion(tracks)


@pytest.mark.parametrize("options", [{"max_lag": 0}, {"max_lag": 2.5}, {"frame_interval": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(kl.InvalidOption, match=next(iter(options))):
        msd(one_track([[0, 0], [1, 1]]), **options)


def test_more_lags_than_fit_in_memory_are_refused():
    with pytest.raises(kl.InvalidOption, match="Ask for fewer"):
        msd(one_track([[0, 0], [1, 1]], [0, 10**12]), max_lag=10**13)
