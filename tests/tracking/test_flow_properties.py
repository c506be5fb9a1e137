"""The fifteen properties that the source of Assignment and Flow pins, in its order."""

import numpy as np
import pytest
from scenes import crowded_scene, links, links_after_shuffling, on_a_line
from scipy.spatial.transform import Rotation

import kinlink as kl

LIGHT_SHEET = (1.625, 0.40625, 0.40625)
both_methods = pytest.mark.parametrize("method", [kl.Assignment(), kl.Flow()], ids=["assignment", "flow"])


def test_steady_movers_are_tracked_at_the_closed_form_cost():
    starts = np.outer(np.arange(5), [0, 25, 0])
    velocities = np.array([[0, 0, 1], [1, 0, 2], [-2, 0, 2], [0, 0.5, -3], [3, 0, 0]])
    frames = [starts + t * velocities for t in range(8)]
    tracks = kl.track(frames, kl.Flow())
    assert links(tracks) == links(kl.track(frames, kl.Assignment())) == {(row, row + 5) for row in range(35)}
    steps = np.linalg.norm(velocities, axis=1).round(3)
    assert tracks.cost == pytest.approx(40 * -50 + 5 * (10 + 10) + 7 * steps.sum(), abs=1e-9)


def test_one_division_is_one_fork_on_the_right_mother():
    frames = on_a_line([0], [0], [-2, 2], [-4, 4])
    tracks = kl.track(frames, kl.Flow())
    assert tracks.divisions.tolist() == [1]
    assert links(tracks) == {(0, 1), (1, 2), (1, 3), (2, 4), (3, 5)}
    assert len(kl.track(frames, kl.Assignment()).divisions) == 0


@pytest.mark.parametrize(
    ("offset", "divides"), [(2, True), (4, True), (24**0.5, False), (5, False), (7, False)]
)
def test_a_division_is_taken_only_when_it_beats_a_new_lineage(offset, divides):
    tracks = kl.track([[[0, 0, 0]], [[0, 1, -offset], [0, 1, offset]]], kl.Flow())
    assert len(tracks.edges) == 1 + divides


@both_methods
def test_a_dropout_ends_the_track_and_nothing_is_renumbered(method):
    tracks = kl.track(on_a_line([0], [1], [], [3], [4]), method)
    assert links(tracks) == {(0, 1), (2, 3)}
    assert tracks.points.frames.tolist() == [0, 1, 3, 4]


def test_the_gate_is_priced_inside_the_assignment():
    # Ungated, the swap costs 6 + 6 against 4 + 16, and a gate applied afterwards would leave nothing.
    assert links(kl.track(on_a_line([0, 10], [4, -6]), kl.Assignment(max_distance=5))) == {(0, 2)}


def test_the_assignment_is_global_and_not_greedy():
    assert links(kl.track(on_a_line([0, 3], [2, 6]), kl.Assignment(max_distance=5))) == {(0, 2), (1, 3)}


@pytest.mark.parametrize("method", [kl.Assignment, kl.Flow])
def test_the_gate_is_physical(method):
    def linked(step):
        return len(kl.track([[[0, 0, 0]], [step]], method(max_distance=6), spacing=LIGHT_SHEET).edges)

    assert (linked([4, 0, 0]), linked([0, 0, 4])) == (0, 1)


@both_methods
def test_paths_that_cross_farther_apart_than_the_gate_stay_distinct(method):
    frames = [[[0, 0, 10 * t], [8, 0, 70 - 10 * t]] for t in range(8)]
    assert links(kl.track(frames, method, spacing=LIGHT_SHEET)) == {(row, row + 2) for row in range(14)}


@pytest.mark.parametrize(("method", "most_children"), [(kl.Assignment(), 1), (kl.Flow(), 2)])
def test_the_graph_is_a_forest_of_short_single_frame_links(method, most_children):
    for seed in range(24):
        # A crowd need not hold a division that pays, so one is added far from it.
        frames = crowded_scene(seed)
        frames[:2] = map(np.vstack, zip(frames, on_a_line([500], [499, 501]), strict=False))
        tracks = kl.track(frames, method)
        earlier, later = tracks.edges.T
        assert np.bincount(later).max() == 1
        assert np.bincount(earlier).max() == most_children
        assert tracks.divisions.tolist() == np.flatnonzero(np.bincount(earlier) == 2).tolist()
        assert (tracks.points.frames[later] - tracks.points.frames[earlier] == 1).all()
        steps = tracks.points.positions[later] - tracks.points.positions[earlier]
        assert np.linalg.norm(steps, axis=1).max() <= method.max_distance
        assert most_children == 1 or tracks.certified


@pytest.mark.parametrize("c_div", [-39, -40])
def test_a_barely_calibrated_division_price_still_certifies(c_div):
    assert all(kl.track(crowded_scene(seed), kl.Flow(c_div=c_div)).violations == 0 for seed in range(12))


@both_methods
def test_a_rigid_motion_leaves_the_graph_unchanged(method):
    for seed in range(10):
        frames = crowded_scene(seed)
        moved = [Rotation.random(random_state=seed).apply(frame) + 100 for frame in frames]
        assert links(kl.track(moved, method)) == links(kl.track(frames, method))


@both_methods
def test_permuting_a_frame_permutes_the_graph(method):
    for seed in range(10):
        frames = crowded_scene(seed)
        assert links_after_shuffling(frames, method, seed) == links(kl.track(frames, method))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_coordinate_that_is_not_finite_is_refused_with_its_place(value):
    with pytest.raises(kl.NonFiniteCoordinate, match="Row 3") as refusal:
        kl.track(on_a_line([0], [], [0, 1, value]), kl.Flow())
    assert (refusal.value.frame, refusal.value.index) == (2, 2)


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "8", None])
def test_a_gate_or_spacing_that_is_not_finite_and_positive_is_refused(value):
    for method in (kl.Assignment, kl.Flow, kl.Lap):
        with pytest.raises(kl.InvalidGate, match="max_distance"):
            method(max_distance=value)
    with pytest.raises(kl.InvalidScale, match="spacing"):
        kl.track(on_a_line([0]), kl.Flow(), spacing=(1, value, 1))


def test_an_uncalibrated_division_price_is_refused_exactly_at_the_bound():
    assert kl.Flow(c_div=-40).c_div == -40
    with pytest.raises(kl.Uncalibrated, match="-40"):
        kl.Flow(c_div=-40.001)
    with pytest.raises(kl.InvalidNeighbours):
        kl.Flow(n_neighbours=0)
    for costs in ({"c_app": np.nan}, {"c_det": -np.inf}, {"weight_scale": 0}, {"c_dis": 2**31 / 1000}):
        with pytest.raises(kl.InvalidCost):
            kl.Flow(**costs)
