from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from graphs import random_tracks

import kinlink as kl
from kinlink.simulation.movies import seen_ancestors


def part_of(tracks, kept):
    parents = seen_ancestors(tracks.parents, kept)
    children = np.flatnonzero(parents >= 0)
    points = kl.Points(tracks.points.positions[kept], tracks.points.frames[kept])
    return kl.Tracks(points, np.column_stack((parents[children], children)))


def with_own_detections(seed, ndim=2):
    """A truth, and a result on noisy points of which some are missing and some are false."""
    random = np.random.default_rng(seed)
    movie = kl.simulation.movie(30, 8, ndim=ndim, step=1.5, division_rate=0.08, seed=seed)
    truth, seen = (part_of(movie, random.random(len(movie.points)) > 0.07) for _ in range(2))
    noisy = replace(seen.points, positions=random.normal(seen.points.positions, 0.6))
    method = kl.Lap(max_distance=6, split_distance=7, merge_distance=5) if seed % 2 else kl.Flow()
    return kl.track(noisy.take(random.permutation(len(noisy))), method), truth


def by_traccuracy(tracks, truth, distance):
    traccuracy = pytest.importorskip("traccuracy")
    graphs = [
        traccuracy.TrackingGraph(
            kl.to_networkx(each), frame_key="frame", label_key=None, location_keys=each.points.axes
        )
        for each in (truth, tracks)
    ]
    matched = traccuracy.matchers.PointMatcher(distance).compute_mapping(*graphs)
    metrics = traccuracy.metrics.CTCMetrics(), traccuracy.metrics.DivisionMetrics()
    return [metric.compute(matched).results for metric in metrics]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(8))
def test_the_challenges_measures_equal_traccuracys(seed):
    tracks, truth = with_own_detections(seed, 2 + seed // 4)
    score = kl.score(tracks, truth, match_distance=2)
    ours, (theirs, divisions) = score.ctc, by_traccuracy(tracks, truth, 2)
    assert 0 < ours.lnk < 1
    assert [
        ours.false_points,
        ours.missed_points,
        ours.false_links,
        ours.missed_links,
        ours.links_of_wrong_kind,
    ] == [theirs[name] for name in ("fp_nodes", "fn_nodes", "fp_edges", "fn_edges", "ws_edges")]
    assert [ours.aogm, ours.lnk, ours.det, ours.tra] == [
        theirs[name] for name in ("AOGM", "LNK", "DET", "TRA")
    ]
    assert score.division_f1 == pytest.approx(np.nan_to_num(divisions["Frame Buffer 0"]["Division F1"]))


@pytest.mark.parametrize("seed", range(4))
def test_counts_equal_those_of_plain_sets_in_any_order_of_the_truth(seed):
    truth = random_tracks(seed)
    other = kl.track(truth.points, kl.Flow(max_distance=30))
    tracks = kl.Tracks(truth.points, np.unique(np.vstack((truth.edges[10:], other.edges[:9])), axis=0))
    found, true = ({tuple(edge) for edge in each.edges.tolist()} for each in (tracks, truth))
    order = np.random.default_rng(seed).permutation(60)
    for each in (truth, kl.Tracks(truth.points.take(order), np.argsort(order)[truth.edges])):
        score = kl.score(tracks, each)
        assert (score.false_links, score.missed_links) == (len(found - true), len(true - found))
        assert (score.precision, score.recall) == (
            len(found & true) / len(found),
            len(found & true) / len(true),
        )


def test_a_division_with_one_wrong_daughter_is_both_false_and_missed():
    points = kl.Points.from_frames([[[0, 0]], [[0, 1], [0, 2], [0, 3]]])
    score = kl.score(kl.Tracks(points, [[0, 1], [0, 3]]), kl.Tracks(points, [[0, 1], [0, 2]]))
    assert (score.wrong_links, score.false_divisions, score.missed_divisions, score.division_f1) == (
        2,
        1,
        1,
        0,
    )


def test_a_sparse_truth_judges_only_the_links_that_it_speaks_of():
    movie = kl.simulation.movie(50, 5, division_rate=0.05)
    truth = part_of(movie, movie.lineage_ids < 5)
    score = kl.score(movie, truth)
    assert (score.sparse, score.wrong_links, score.division_f1, score.ctc.lnk) == (True, 0, 1, 1)
    assert kl.score(movie, truth, sparse=False).false_links == len(movie.edges) - len(truth.edges)
    firsts = movie.edges[
        (movie.points.frames[movie.edges[:, 0]] == 0) & (movie.n_successors[movie.edges[:, 0]] == 1)
    ]
    one, other = firsts[movie.lineage_ids[firsts[:, 0]].argsort()[[0, -1]], 1]
    swapped = movie.edges.copy()
    swapped[movie.edges[:, 1] == one, 1], swapped[movie.edges[:, 1] == other, 1] = other, one
    score = kl.score(kl.Tracks(movie.points, swapped), truth)
    assert (score.false_links, score.missed_links) == (2, 1)


def test_a_truth_in_pixels_or_in_physical_units_meets_tracks_with_a_spacing():
    truth = kl.simulation.movie(30, 4)
    tracks = kl.Tracks(truth.points.with_spacing((3, 0.5, 0.5)), truth.edges)
    for positions in (tracks.points.positions + 0.01, tracks.points.physical):
        assert (
            kl.score(tracks, kl.Tracks(replace(truth.points, positions=positions), truth.edges)).wrong_links
            == 0
        )


def test_a_truth_of_every_second_frame_is_laid_on_the_right_frames():
    table = pl.DataFrame({"frame": range(5), "y": 0, "x": [0, 5, 10, 15, 20]})
    truth = table[::2].with_columns(id=pl.Series([1, 2, 3]), parent_id=pl.Series([0, 1, 2]))
    assert kl.score(kl.track(table, kl.Assignment()), truth, match_distance=1).ctc.missed_points == 0


def test_a_truth_of_other_points_is_refused_and_not_scored_zero():
    truth = kl.simulation.movie(30, 4)
    far = kl.Tracks(replace(truth.points, positions=truth.points.positions * 100), truth.edges)
    with pytest.raises(kl.InvalidInput, match="units, axes and frame numbers"):
        kl.score(far, truth)


def test_an_empty_result_misses_everything():
    truth = kl.simulation.movie(5, 3)
    score = kl.score(kl.track([], kl.Assignment()), truth)
    assert (score.missed_links, score.recall, score.ctc.tra) == (10, 0, 0)
