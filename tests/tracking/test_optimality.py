import numpy as np
import pytest
from references import circulation_cost, padded_assignment_cost
from scenes import crowded_scene, links, links_after_shuffling, on_a_line

import kinlink as kl


def random_flow(random, **fixed):
    c_det, c_app, c_dis = random.integers([-30, -8, -15], [10, 15, 15]).tolist()
    options = {
        "c_det": c_det,
        "c_app": c_app,
        "c_dis": c_dis,
        "c_div": c_app + c_det + int(random.choice([0, 1, 10, 30])),
        "max_distance": random.uniform(2, 25),
        "n_neighbours": int(random.choice([1, 3, 5, 100])),
        "weight_scale": int(random.choice([1, 10, 1000])),
    }
    return kl.Flow(**options | fixed)


@pytest.mark.parametrize("ndim", [2, 3])
def test_assignment_equals_the_dense_optimum(ndim):
    for seed in range(60):
        before, after = crowded_scene(seed, ndim)[2:4]
        gate = [1, 3, 8, 500][seed % 4]
        earlier, later = kl.track([before, after], kl.Assignment(max_distance=gate)).edges.T
        lengths = np.linalg.norm(before[earlier] - after[later - len(before)], axis=1)
        total = lengths.sum() + gate * (len(before) - len(earlier))
        assert total == pytest.approx(padded_assignment_cost(before, after, gate))


def test_a_vast_gate_does_not_drown_the_distances():
    frames = crowded_scene(0)
    vast, wide = (links(kl.track(frames, kl.Assignment(max_distance=gate))) for gate in (1e300, 1e5))
    assert vast == wide


def test_flow_equals_the_optimum_of_the_whole_graph_for_any_admissible_costs():
    left_some_unused = 0
    for seed in range(200):
        frames, flow = crowded_scene(seed, 2 + seed % 2), random_flow(np.random.default_rng(seed))
        tracks = kl.track(frames, flow)
        assert round(tracks.cost * flow.weight_scale) == circulation_cost(frames, flow), flow
        assert tracks.certified
        assert not np.isin(tracks.edges, tracks.unused).any()
        left_some_unused += 0 < len(tracks.unused) < len(tracks.points)
    assert left_some_unused > 20


def test_flow_takes_a_cost_for_each_detection_from_a_column():
    for seed in range(30):
        random, frames = np.random.default_rng(seed), crowded_scene(seed)
        table = kl.read_points(frames).table.to_pandas()
        table["doubt"] = random.uniform(-30, 10, len(table))
        flow = random_flow(random, c_det="doubt", c_div=25, weight_scale=1000)
        tracks = kl.track(table.sample(frac=1, random_state=seed), flow)
        assert round(tracks.cost * 1000) == circulation_cost(frames, flow, table["doubt"].to_numpy())


@pytest.mark.parametrize(("value", "error"), [(0, kl.Uncalibrated), (np.nan, kl.InvalidCost)])
def test_a_bad_cost_in_the_column_is_refused_with_its_row(value, error):
    table = kl.read_points(on_a_line([0], [1])).table.to_pandas().assign(doubt=[-50, value])
    with pytest.raises(error, match=r"[Rr]ow 1"):
        kl.track(table, kl.Flow(c_det="doubt"))


def test_the_certificate_reports_a_violation_that_rounding_lets_in():
    # Calibrated as given, but rounded to c_app = c_det = 0 and c_div = -1.
    flow = kl.Flow(c_app=-0.4, c_det=-0.4, c_div=-0.7, c_dis=0, weight_scale=1)
    tracks = kl.track(on_a_line([0]), flow)
    assert (tracks.violations, tracks.certified, tracks.cost) == (1, False, -1)


def test_ties_in_the_circulation_go_to_fewer_units():
    assert len(kl.track(on_a_line([0], [20]), kl.Flow(max_distance=20)).edges) == 1
    assert kl.track(on_a_line([0]), kl.Flow(c_det=-20)).unused.tolist() == [0]


EXACT = [
    kl.Assignment(max_distance=1.5),
    kl.Flow(max_distance=1.5),
    kl.Lap(max_distance=1.5, split_distance=1),
]


@pytest.mark.parametrize("method", EXACT, ids=lambda method: method.name)
def test_ties_fall_the_same_way_for_any_row_order_and_worker_count(method):
    random, grid = np.random.default_rng(0), np.indices((50, 50)).reshape(2, -1).T
    frames = [(grid + t / 2)[random.random(len(grid)) < 0.9] for t in range(6)]
    expected = links(kl.track(frames, method, workers=1))
    assert all(links_after_shuffling(frames, method, seed, workers=seed + 1) == expected for seed in range(3))


@pytest.mark.parametrize("method", EXACT, ids=lambda method: method.name)
@pytest.mark.parametrize("frames", [[], [[]], [[], []], [[[0, 0]]], [[], [[0, 0]], []]])
def test_an_empty_movie_or_frame_is_accepted(method, frames):
    tracks = kl.track(frames, method)
    assert tracks.edges.shape == (0, 2)
    assert len(tracks.table) == sum(map(len, frames))


@pytest.mark.parametrize("method", [kl.Assignment(max_distance=1.5), kl.Lap(max_distance=1.5)])
def test_a_generous_gate_on_a_shifted_grid_gives_every_link(method):
    grid = np.indices((10, 10)).reshape(2, -1).T
    assert links(kl.track([grid, grid + np.array([0, 0.3])], method)) == {
        (row, row + 100) for row in range(100)
    }
