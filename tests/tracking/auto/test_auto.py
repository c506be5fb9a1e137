import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

import kinlink as kl
from kinlink.simulation import movie
from kinlink.trackpy import link


def n_wrong(tracks, truth):
    return len(set(map(tuple, tracks.edges.tolist())) ^ set(map(tuple, truth.edges.tolist())))


def frames_of(positions, frames):
    return [positions[frames == frame] for frame in range(frames.max() + 1)]


@pytest.fixture(scope="module")
def colony():
    return movie(80, 25, step=0.8, division_rate=0.02, death_rate=0.003, missed=0.03)


def test_it_makes_far_fewer_mistakes_than_the_best_gate_of_lap(colony):
    rivals = (kl.Lap(max_distance=gate, gap_distance=gate, split_distance=gate) for gate in (3, 4, 5, 7))
    best = min(n_wrong(kl.track(colony.points, lap), colony) for lap in rivals)
    assert n_wrong(kl.track(colony.points), colony) < 0.7 * best


@pytest.mark.parametrize(("scale", "origin"), [(1e-9, 0), (1e7, 0), (1, 1e6)])
def test_units_and_origin_do_not_matter(colony, scale, origin):
    moved = frames_of(colony.points.positions * scale + origin, colony.points.frames)
    assert n_wrong(kl.track(moved), kl.track(colony.points)) == 0


def test_row_order_and_workers_do_not_matter(colony):
    order = np.random.default_rng(0).permutation(len(colony.points))
    one, other = kl.track(colony.points, workers=1), kl.track(colony.points.table[order], workers=3)
    assert np.array_equal(one.edges, order[other.edges])
    assert np.array_equal(one.confidence, other.confidence)


def test_ids_and_an_earlier_tracking_are_not_evidence(colony):
    hints = {
        "track_id": colony.track_ids,
        "label": colony.lineage_ids + 1,
        "track_size": colony.track_ids + 1.0,
    }
    table = colony.points.table.with_columns(pl.Series(name, values) for name, values in hints.items())
    assert np.array_equal(kl.track(table).confidence, kl.track(colony.points).confidence)


def test_sizes_help():
    truth = movie(150, 10, ndim=2, step=2)
    random = np.random.default_rng(0)
    areas = random.lognormal(0, 0.7, 150)[truth.track_ids] * random.lognormal(0, 0.05, len(truth.points))
    tracks = kl.track(truth.points.table.with_columns(pl.Series("Area", areas)))
    assert "Area" in tracks.decisions["evidence"]
    assert n_wrong(tracks, truth) < 0.3 * n_wrong(kl.track(truth.points), truth)


def test_limits_are_hard(colony):
    tracks = kl.track(colony.points, kl.Auto(max_distance=2, max_gap=0, divisions=False))
    assert np.linalg.norm(np.diff(colony.points.positions[tracks.edges], axis=1), axis=2).max() <= 2
    assert np.diff(colony.points.frames[tracks.edges]).max() == 1
    assert len(tracks.divisions) == 0


@pytest.mark.parametrize("ndim", [2, 3])
def test_particles_that_come_and_go_get_no_divisions(ndim):
    dying = movie(400, 20, ndim=ndim, step=1, death_rate=0.05)
    half = np.flatnonzero(dying.points.frames < 20)
    born = dying.points.positions[half][:, ::-1], 19 - dying.points.frames[half]
    frames = frames_of(
        np.concatenate((dying.points.positions, born[0])), np.append(dying.points.frames, born[1])
    )
    assert len(kl.track(frames).divisions) == 0


@pytest.mark.parametrize(("ndim", "step"), [(2, 1.2), (3, 1.8)])
def test_plain_diffusion_draws_level_with_trackpys_best_gate(ndim, step):
    truth = movie(500, 20, ndim=ndim, step=step, death_rate=0.01)
    table = truth.points.table.to_pandas()
    rivals = (kl.read_tracks(link(table, gate * step).sort_index()) for gate in (3.5, 4, 5, 6))
    assert n_wrong(kl.track(table), truth) < 1.04 * min(n_wrong(rival, truth) for rival in rivals)


def test_confidence_is_calibrated():
    truth = movie(500, 15, ndim=2, step=1.5, missed=0.03)
    tracks = kl.track(truth.points)
    right = truth.parents[tracks.edges[:, 1]] == tracks.edges[:, 0]
    for low, high in ((0.4, 0.7), (0.7, 0.9), (0.9, 0.99), (0.99, 1.01)):
        inside = (tracks.confidence >= low) & (tracks.confidence < high)
        assert right[inside].mean() == pytest.approx(tracks.confidence[inside].mean(), abs=(1.05 - low) / 6)


@pytest.mark.parametrize("degrees", [15, 90])
def test_a_sample_that_turns_between_two_frames_is_followed(degrees):
    truth = movie(300, 8, step=0.3)
    positions, later = truth.points.positions.copy(), truth.points.frames >= 4
    positions[later] = Rotation.from_rotvec([0, degrees, 0], degrees=True).apply(positions[later])
    tracks = kl.track(frames_of(positions, truth.points.frames))
    assert n_wrong(tracks, truth) <= 6
    assert tracks.odd_frames.tolist() == [4]


def test_an_odd_frame_is_also_named_by_the_tables_own_time():
    table = movie(30, 10).points.table.filter(pl.col("frame") != 5)
    tracks = kl.track(table.with_columns(pl.col("frame") * 10 + 100))
    assert tracks.summary()[-1] == "check frame 150: it has no points"
    assert tracks.frames["time"][0] == 100


def test_the_step_on_each_axis_is_reported():
    steps = np.random.default_rng(0).normal(0, [0.9, 0.3, 0.3], (10, 400, 3))
    start = np.random.default_rng(1).uniform(0, 100, (400, 3))
    decisions = kl.track(list(start + steps.cumsum(axis=0))).decisions
    sizes = [float(each.split()[0]) for each in decisions["random motion"].split(", ")]
    assert sizes == pytest.approx([0.9, 0.3, 0.3], rel=0.1)
    assert decisions["directed motion"] == "none"


@pytest.mark.parametrize("frames", [[], [[]], [[[0, 0], [1, 1]]], [[], [[0, 0]], []]])
def test_a_movie_of_at_most_one_frame_has_no_links(frames):
    tracks = kl.track(frames)
    assert len(tracks.edges) == 0
    assert len(tracks.ends) == len(tracks.table) == len(tracks.points)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_movie_gives_a_valid_lineage(seed):
    """Few points on a coarse grid: duplicates, ties, empty frames, lines and one wild coordinate."""
    random = np.random.default_rng(seed)
    sides = random.choice([1, 2, 5], random.integers(2, 4))
    frames = [random.integers(0, sides, (random.choice([0, 1, 2, 20]), len(sides))) * 1.0 for _ in range(6)]
    frames[0] = np.vstack((frames[0], np.full(len(sides), random.choice([0, 1e12]))))
    with np.errstate(invalid="raise", divide="raise"):
        tracks = kl.track(frames)
    assert tracks.n_predecessors.max() <= 1 and tracks.n_successors.max() <= 2
    assert ((tracks.confidence > 0) & (tracks.confidence <= 1)).all()
    assert tracks.ends["spot_id"].to_list() == np.flatnonzero(tracks.n_successors == 0).tolist()
    assert tracks.summary()


def test_the_wells_of_a_plate_keep_their_corrections_and_reasons():
    well = pl.DataFrame({"frame": range(4), "y": 0.0, "x": [0.0, 1, 2, 3]})
    plate = pl.concat(well.with_columns(well=pl.lit(name)) for name in "AB")
    tracks = kl.track(plate, kl.Auto(max_gap=0)).solve_again(forbid=[(5, 6)])
    assert tracks.parents.tolist() == [-1, 0, 1, 2, -1, 4, -1, 6]
    assert tracks.ends.row(1)[:4] == (5, 1, "forbidden", 6)
    with pytest.raises(kl.KinlinkError, match="two movies"):
        tracks.solve_again(force=[(0, 5)])


def test_a_column_that_an_earlier_tracking_left_is_not_evidence(colony):
    of_track = np.random.default_rng(0).lognormal(0, 0.5, colony.track_ids.max() + 1)[colony.track_ids]
    table = colony.points.table.with_columns(mean_D=of_track, avg_intensity=of_track, spot_size_rank=of_track)
    assert np.array_equal(kl.track(table).confidence, kl.track(colony.points).confidence)


def test_evidence_can_be_named_or_turned_off():
    truth = movie(100, 8, ndim=2, step=2)
    stain = np.random.default_rng(0).lognormal(0, 0.7, 100)[truth.track_ids]
    table = truth.points.table.with_columns(gfp=stain, area=stain[::-1].copy())
    plain = kl.track(truth.points)
    assert np.array_equal(kl.track(table, kl.Auto(evidence="none")).confidence, plain.confidence)
    named = kl.track(table, kl.Auto(evidence="gfp"))
    assert named.decisions["evidence"] == "links are judged by position, gfp"
    assert n_wrong(named, truth) < 0.4 * n_wrong(plain, truth)
    with pytest.raises(kl.MissingColumn, match="rfp"):
        kl.track(table, kl.Auto(evidence="rfp"))


@pytest.mark.parametrize("spread", [0, 0.3])
def test_areas_that_never_vary_do_not_hide_divisions(spread):
    truth, random = kl.simulation.colony(70), np.random.default_rng(0)
    areas = 80 * random.lognormal(0, spread, 7)[truth.lineage_ids] + random.integers(-2, 3, len(truth.points))
    assert kl.score(kl.track(truth.points.table.with_columns(area=areas)), truth).division_f1 > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_nearly_still_objects_in_whole_pixels_keep_their_links(seed):
    random = np.random.default_rng(seed)
    frames = (random.uniform(0, 200, (60, 2)) + random.normal(0, 0.03, (30, 60, 2))).round()
    assert len(kl.track(list(frames)).edges) == 29 * 60


def test_a_wild_coordinate_is_a_lone_point():
    frames = frames_of(*(lambda points: (points.positions, points.frames))(movie(30, 6, step=0.2).points))
    tracks = kl.track([*frames[:3], np.vstack((frames[3], [0, 1e300, 0])), *frames[4:]])
    assert len(tracks.edges) == 150 and 120 not in tracks.edges


@pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning")
def test_coincident_points_get_a_bounded_number_of_candidates():
    solution = kl.track([np.zeros((1500, 2))] * 3).movies[0].solution
    assert np.bincount(solution.beliefs.sources).max() <= 32


def test_a_frame_flooded_with_false_points_is_flagged_and_bridged():
    truth = movie(60, 12, ndim=2, step=0.3)
    frames = frames_of(truth.points.positions, truth.points.frames)
    frames[5] = np.random.default_rng(0).uniform(0, 80, (20_000, 2))
    tracks = kl.track(frames)
    assert tracks.oddities[5] == "it has far too many points"
    assert np.bincount(tracks.lineage_ids[tracks.points.frames != 5]).max() == 11
    assert len(set(tracks.lineage_ids[tracks.points.frames != 5])) <= 66
