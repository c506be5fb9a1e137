import re

import numpy as np
import pytest
from scipy.spatial import cKDTree

import kinlink as kl
from kinlink.core import search
from kinlink.core.search import Forest

CLOUDS = {
    "uniform": lambda points: points,
    "2D": lambda points: points[:, :2],
    "flat": lambda points: points * [0, 1, 1],
    "line": lambda points: points * [0, 0, 1],
    "hollow": lambda points: points / np.linalg.norm(points, axis=1, keepdims=True),
    "clustered": lambda points: np.round(points) + points * 1e-3,
    "wild": lambda points: np.vstack([points[1:], [0, 1e150, 0]]),
    "lattice with repeats": lambda points: np.round(points * 4) / 4,
    "every scale": lambda points: points * 2.0 ** -np.arange(len(points))[:, None],
    "one place": np.zeros_like,
}


def scene(name, ordered):
    points, queries = (CLOUDS[name](each) for each in np.random.default_rng(1).normal(size=(2, 400, 3)))
    forest = Forest.of(points)
    queries = queries[Forest.of(queries).rows] if ordered else queries
    squared = ((queries[:, None] - points[forest.rows]) ** 2)[..., ::-1].sum(axis=2)
    return forest, queries, squared


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("name", CLOUDS)
def test_the_radius_search_equals_brute_force(name, ordered):
    forest, queries, squared = scene(name, ordered)
    for radius in (0.0, 0.25, 3.0, np.linspace(0, 1, len(queries))):
        found = forest.within(queries, radius)
        sources, targets = np.nonzero(squared <= np.reshape(radius, (-1, 1)) ** 2)
        np.testing.assert_array_equal(found, (sources, targets, squared[sources, targets]))


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("name", CLOUDS)
def test_the_nearest_equal_brute_force_and_ties_go_to_the_lower_number(name, ordered):
    forest, queries, squared = scene(name, ordered)
    for k, radius in [(1, np.inf), (5, np.inf), (5, 0.25), (30, 1.0), (100, 2.0)]:
        expected = np.argsort(squared, axis=1, kind="stable")[:, :k]
        expected[np.take_along_axis(squared, expected, 1) > radius**2] = -1
        np.testing.assert_array_equal(forest.nearest(queries, k, radius)[0], expected)
        pairs = forest.within(queries, radius, k=k)
        assert sorted(zip(*pairs[:2], strict=True)) == sorted(
            (query, point) for query, row in enumerate(expected) for point in row[row >= 0]
        )


@pytest.mark.parametrize("name", CLOUDS)
def test_the_order_of_a_forest_does_not_depend_on_the_order_of_its_input(name):
    random = np.random.default_rng(2)
    points, groups = CLOUDS[name](random.normal(size=(500, 3))), random.choice([-4, 0, 10**12], 500)
    shuffled = random.permutation(500)
    np.testing.assert_array_equal(
        Forest.of(points, groups).positions, Forest.of(points[shuffled], groups[shuffled]).positions
    )


def test_each_query_sees_only_its_own_group():
    forest = Forest.of(np.array([[0.0, 0], [0, 1], [0, 2]]), np.array([7, 3, 7]))
    found, _ = forest.nearest(np.zeros((3, 2)), 3, group_index=forest.index_of_group(np.array([3, 7, 5])))
    assert np.append(forest.rows, -1)[found].tolist() == [[1, -1, -1], [0, 2, -1], [-1, -1, -1]]


def test_an_empty_forest_finds_nothing():
    forest = Forest.of(np.empty((0, 2)))
    assert len(forest.within(np.zeros((2, 2)), 1.0).sources) == 0
    assert (forest.nearest(np.zeros((2, 2)), 2)[0] == -1).all()


def test_a_large_search_on_threads_equals_scipy():
    points, queries = np.random.default_rng(3).random((2, 70_000, 3))
    forest = Forest.of(points)
    np.testing.assert_array_equal(
        forest.rows[forest.nearest(queries, 3)[0]], cKDTree(points).query(queries, 3)[1]
    )
    assert len(forest.within(queries, 0.03).sources) == cKDTree(points).count_neighbors(
        cKDTree(queries), 0.03
    )


def test_too_wide_a_gate_is_refused_with_one_that_does(monkeypatch):
    monkeypatch.setattr(search, "MAX_CANDIDATES", 100_000)
    points = kl.simulation.movie(3000, 2).points
    with pytest.raises(kl.TooManyCandidates, match="100,000") as refusal:
        kl.track(points, kl.Assignment(max_distance=1e9))
    gate = float(re.search(r"A gate of (\S+) would do", str(refusal.value))[1])
    assert len(kl.track(points, kl.Assignment(max_distance=gate)).edges) == 3000
