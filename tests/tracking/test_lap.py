import math
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scenes import crowded_scene, links, on_a_line
from scipy.optimize import linear_sum_assignment

import kinlink as kl


def plain_lap(table, lap):
    """TrackMate's two steps as its full square matrices, one spot at a time."""
    spots = table.to_dict("records")

    def cost(one, other, penalties):
        a, b = spots[one], spots[other]
        terms = [
            3 * w * abs(a[f] - b[f]) / (a[f] + b[f]) for f, w in (penalties or {}).items() if a[f] != -b[f]
        ]
        return sum((a[axis] - b[axis]) ** 2 for axis in "xy") * (1 + np.nansum(terms)) ** 2

    def solve(costs, alternative):
        rows, columns = (sorted({pair[end] for pair in costs}) for end in (0, 1))
        n, m = len(rows), len(columns)
        matrix = np.full((n + m, n + m), np.inf)
        matrix[range(n), range(m, m + n)] = matrix[range(n, n + m), range(m)] = alternative
        for (one, other), value in costs.items():
            i, j = rows.index(one), columns.index(other)
            matrix[i, j], matrix[n + j, m + i] = value, alternative
        return {
            (rows[i], columns[j]) for i, j in np.transpose(linear_sum_assignment(matrix)) if i < n and j < m
        }

    edges = set()
    for frame in table.frame.unique():
        pairs = product(np.flatnonzero(table.frame == frame), np.flatnonzero(table.frame == frame + 1))
        if costs := {pair: c for pair in pairs if (c := cost(*pair, lap.penalties)) < lap.max_distance**2}:
            edges |= solve(costs, 1.05 * max(costs.values()))
    leads, follows = {one for one, _ in edges}, {other for _, other in edges}
    starts, middles, ends = leads - follows, leads & follows, follows - leads
    costs = {
        (one, other): value
        for sources, targets, gap, distance, penalties in [
            (ends, starts, lap.max_frame_gap, lap.gap_distance, lap.gap_penalties),
            (middles, starts, 1, lap.split_distance, lap.split_penalties),
            (ends, middles, 1, lap.merge_distance, lap.merge_penalties),
        ]
        for one, other in product(sources, targets)
        if distance and 1 <= spots[other]["frame"] - spots[one]["frame"] <= gap
        if (value := cost(one, other, penalties)) <= distance**2
    }
    rank = math.floor((len(costs) - 1) * lap.cutoff_percentile + 0.5)
    return edges | (solve(costs, 1.05 * sorted(costs.values())[rank]) if costs else set())


def test_the_links_equal_the_full_matrices_for_every_event_and_kind_of_penalty():
    merges = splits = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        table = kl.read_points(crowded_scene(seed, 2)).table.to_pandas()
        table["area"] = random.choice([0, np.nan, *random.uniform(1, 2, 8)], len(table))
        table["below"], table["mixed"] = -random.uniform(1, 2, len(table)), random.normal(1, 1, len(table))
        kinds = [None, {"area": 1}, {"below": 0.5}, {"area": -0.2, "below": -1}, {"mixed": 0.3}]
        events = ("gap", "split", "merge")
        lap = kl.Lap(
            max_distance=random.uniform(3, 6),
            max_frame_gap=int(random.integers(1, 5)),
            cutoff_percentile=random.choice([0.5, 0.9, 1]),
            penalties=random.choice(kinds),
            **{f"{event}_distance": random.choice([None, 5, 9]) for event in events},
            **{f"{event}_penalties": random.choice(kinds) for event in events},
        )
        tracks = kl.track(table, lap)
        assert links(tracks) == plain_lap(table, lap), lap
        merges, splits = merges + len(tracks.merges), splits + len(tracks.divisions)
    assert min(merges, splits) > 20


def test_every_saved_trackmate_edge_is_found_and_no_other(public_data):
    paths = [path for path in (public_data / "trackmate").iterdir() if "hand_edited" not in path.name]
    assert paths
    for path in paths:
        assert links(kl.track(path, kl.Lap.from_trackmate(path))) == links(kl.load(path)), path.name


def test_the_first_threshold_is_strict_and_the_second_is_not():
    lap = kl.Lap(max_distance=2, gap_distance=2)
    assert links(kl.track(on_a_line([0], [2]), lap)) == set()
    assert links(kl.track(on_a_line([0], [0], [2], [2]), lap)) == {(0, 1), (1, 2), (2, 3)}


def test_a_lone_spot_takes_no_part_in_gap_closing():
    assert links(kl.track(on_a_line([0], [0], [], [0]), kl.Lap())) == {(0, 1)}


@pytest.mark.parametrize(
    ("limit", "closed"),
    [
        ({}, False),
        ({"max_frame_gap": 3}, True),
        ({"max_time_gap": 0.3}, True),
        ({"max_time_gap": 0.29}, False),
    ],
)
def test_the_gap_limit_is_in_frames_or_in_time(limit, closed):
    table = pd.DataFrame({"time": [0, 0.1, 0.4, 0.5], "x": 0.0, "y": 0.0})
    assert ((1, 2) in links(kl.track(table, kl.Lap(**limit)))) == closed


def test_an_absent_frame_is_stepped_over_and_an_empty_one_blocks():
    points = kl.read_points(on_a_line([0], [], [0]))
    assert len(kl.track(replace(points, recorded_frames=np.array([0, 2])), kl.Lap()).edges) == 1
    assert len(kl.track(replace(points, recorded_frames=np.array([0, 1, 2])), kl.Lap()).edges) == 0


def test_a_penalty_on_a_missing_column_is_refused():
    with pytest.raises(kl.MissingColumn, match="area"):
        kl.track(on_a_line([0], [1]), kl.Lap(penalties={"area": 1}))
