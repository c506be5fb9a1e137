from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

import kinlink as kl
from benchmarks.accuracy_masks import cells_of, detect, right_mothers, score, without_outlines
from benchmarks.mask_scenes import culture, epithelium, public, spoil, yeast
from kinlink.tracking.auto.masks.cover import Cover


def links(tracks):
    return set(map(tuple, tracks.edges.tolist()))


def resting_cells(changed, n_frames=12):
    """Nine cells of area 200, 40 apart. ``changed(frame)`` gives the (y, x, area) of further masks."""
    random = np.random.default_rng(0)
    others = [(40.0 * y, 40.0 * x, 200.0) for y in range(1, 4) for x in range(3)]
    rows = [
        (frame, y + random.normal(0, 0.4), x + random.normal(0, 0.4), area * random.normal(1, 0.02))
        for frame in range(n_frames)
        for y, x, area in [*changed(frame), *others]
    ]
    table = pl.DataFrame(rows, ["frame", "y", "x", "area"], orient="row")
    return table, np.flatnonzero(table["y"].to_numpy() < 20)


def cut_in_frame_5(frame):
    return [(0, -3, 120), (0, 4.5, 80)] if frame == 5 else [(0, 0, 200)]


def merged_in_frames_5_and_6(frame):
    return [(0, 7, 380)] if frame in (5, 6) else [(0, 0, 220), (0, 16, 160)]


def budding_in_frame_4(frame):
    radius = 2 + 0.5 * (frame - 4)
    return [(0, 0, 200)] + [(0, 8 + radius, np.pi * radius**2)] * (frame >= 4)


@cache
def spoilt(ndim=2, **shape):
    scene = culture(40, 20, ndim=ndim, radius=9 if ndim == 2 else 4.5, cycle=25, seed=3, **shape)
    points = detect(labels := spoil(scene, 0.03, 0.04, seed=3))
    return points, cells_of(points, labels, scene), scene.mothers


def test_a_cut_cell_keeps_its_track_and_both_pieces_are_marked():
    table, own = resting_cells(cut_in_frame_5)
    result = kl.track(table).table
    assert result.select(table.columns).equals(table)
    assert result["mask_error"].is_not_null().arg_true().to_list() == own[5:7].tolist()
    assert result["mask_error"][own[5:7]].to_list() == ["split", "split"]
    assert result["track_id"][np.delete(own, 6)].n_unique() == 1
    assert result["end_reason"][int(own[6])] == "piece of a cell"


def test_merged_cells_each_keep_their_track():
    table, own = resting_cells(merged_in_frames_5_and_6)
    tracks = kl.track(table)
    before, after = tracks.track_ids[own[:2]].tolist(), tracks.track_ids[own[-2:]].tolist()
    assert before == after and len(set(before)) == 2 and len(tracks.divisions) == 0
    assert tracks.table.filter(pl.col("mask_error") == "merged")["frame"].to_list() == [5, 6]


def test_a_cell_in_three_pieces_keeps_its_track():
    pieces = [(0, -5, 60), (0, 0, 80), (0, 5, 60)]
    table, own = resting_cells(lambda frame: pieces if frame in (5, 6) else [(0, 0, 200)])
    tracks = kl.track(table)
    assert tracks.track_ids[own[0]] == tracks.track_ids[own[-1]] and len(tracks.divisions) == 0
    assert (tracks.table["mask_error"] == "split").arg_true().to_list() == own[5:11].tolist()
    assert tracks.decisions["mask errors"].startswith("2 split and 0 merged")


def test_three_cells_in_one_mask_each_keep_their_track():
    cells = [(0, 0, 200), (0, 16, 200), (14, 8, 200)]
    table, own = resting_cells(lambda frame: [(14 / 3, 8, 600)] if frame in (5, 6) else cells)
    tracks = kl.track(table)
    assert tracks.track_ids[own[:3]].tolist() == tracks.track_ids[own[-3:]].tolist()
    assert tracks.table.filter(pl.col("mask_error") == "merged")["frame"].to_list() == [5, 6]


def test_a_cell_that_passes_from_one_merge_to_another_keeps_its_track():
    left, middle, right = (0, 0, 200), (0, 16, 200), (0, 32, 200)
    merges = {4: [(0, 8, 400), right], 5: [(0, 8, 400), right], 6: [left, (0, 24, 400)]}
    table, own = resting_cells(lambda frame: merges.get(frame, [left, middle, right]))
    tracks = kl.track(table)
    assert tracks.track_ids[own[:3]].tolist() == tracks.track_ids[own[-3:]].tolist()
    assert tracks.table.filter(pl.col("mask_error") == "merged")["frame"].to_list() == [4, 5, 6]


@pytest.mark.parametrize("shares", [(0.04, 0), (0, 0.05)])
def test_identities_and_divisions_survive_mistakes_of_three_parts(shares):
    scene = culture(40, 20, cover=0.5, cycle=25, seed=8)
    points = detect(labels := spoil(scene, *shares, parts=3, seed=8))
    kept, f1, *_ = score(kl.track(points), cells_of(points, labels, scene), scene.mothers)
    assert kept >= 0.9 and f1 >= 0.9


def test_cells_that_drop_out_of_a_sheet_are_no_mistakes_and_hide_none():
    scene = epithelium(60, 20, seed=9)
    assert kl.track(detect(scene.masks)).table["mask_error"].is_null().all()
    points = detect(labels := spoil(scene, 0, 0.05, seed=9))
    tracks, cells = kl.track(points), cells_of(points, labels, scene)
    kept, _, false, expected = score(tracks, cells, scene.mothers)
    marked = np.flatnonzero(tracks.table["mask_error"].is_not_null())
    assert kept >= 0.9 and false + 10 <= 1.5 * (expected + 10)
    assert np.mean([len(cells[row]) > 1 for row in marked]) >= 0.9


def test_a_lone_bud_joins_its_mother_unless_cells_may_not_divide():
    table, own = resting_cells(budding_in_frame_4)
    assert kl.track(table).parents[own[5]] == own[3]
    assert kl.track(table, kl.Auto(divisions=False)).parents[own[5]] == -1


def test_a_speck_in_the_last_frame_is_no_bud():
    table, _ = resting_cells(lambda frame: [(0, 0, 200)] + [(0, 10, 12)] * (frame == 11))
    assert len(kl.track(table).divisions) == 0


def test_a_bud_can_be_refused_or_given_by_hand_and_its_mother_lives_on():
    table, own = resting_cells(budding_in_frame_4)
    tracks, link = kl.track(table), (int(own[3]), int(own[5]))
    assert links(tracks.solve_again(forbid=[link])) == links(tracks) - {link}
    assert links(tracks.solve_again(force=[link])) == links(tracks)


def test_limits_and_corrections_hold_across_a_merge():
    table, own = resting_cells(merged_in_frames_5_and_6)
    tracks = kl.track(table)
    (bridge,) = tracks.edges[np.diff(tracks.points.frames[tracks.edges])[:, 0] > 1].tolist()
    assert tuple(bridge) not in links(kl.track(table, kl.Auto(max_gap=1)))
    assert tuple(bridge) not in links(tracks.solve_again(forbid=[bridge]))
    assert own[10] not in tracks.solve_again(drop=[own[10]]).edges
    forced = [(bridge[0], int(own[10]))]
    again = tracks.solve_again(force=forced)
    assert forced[0] in links(again) and again.n_predecessors.max() == 1
    assert links(again) == links(kl.track(table, kl.Auto(forced=forced)))
    assert again.ends["spot_id"].to_list() == np.flatnonzero(again.n_successors == 0).tolist()


def test_without_evidence_no_mask_is_doubted():
    table, _ = resting_cells(cut_in_frame_5)
    assert kl.track(table, kl.Auto(evidence="none")).table["mask_error"].is_null().all()


@pytest.mark.parametrize("shape", [{"cover": 0.4, "aspect": 1.5}, {"ndim": 3, "cover": 0.2, "step": 0.6}])
def test_identities_and_divisions_survive_mistakes_in_masks(shape):
    points, cells, mothers = spoilt(**shape)
    kept, f1, false, expected = score(kl.track(points), cells, mothers)
    assert kept >= 0.9 and f1 >= 0.9 and false + 10 <= 1.5 * (expected + 10)


def test_row_order_and_units_change_nothing():
    table = without_outlines(spoilt(cover=0.4, aspect=1.5)[0])
    order = np.random.default_rng(0).permutation(len(table))
    other = table[order].with_columns(pl.col("y", "x") / 8, pl.col("area") * 4)
    assert set(map(tuple, order[kl.track(other).edges].tolist())) == links(kl.track(table))


def test_a_saved_table_of_masks_tracks_as_the_masks_do(tmp_path):
    points = spoilt(cover=0.4, aspect=1.5)[0]
    points.table.write_csv(tmp_path / "cells.csv")
    assert links(kl.track(tmp_path / "cells.csv")) == links(kl.track(points))


def test_pieces_with_a_line_of_background_between_them_are_one_cell():
    scene = culture(40, 20, radius=7, seed=4)
    labels = spoil(scene, 0.05, seed=4)
    second = labels > scene.masks.max()
    for axis, shift in ((1, 1), (1, -1), (2, 1), (2, -1)):
        labels[np.roll(second, shift, axis) & (np.roll(scene.masks, shift, axis) == labels)] = 0
    points = detect(labels)
    kept, f1, *_ = score(kl.track(points), cells_of(points, labels, scene), scene.mothers)
    assert kept >= 0.9 and f1 >= 0.9


def test_clean_masks_get_no_mark_and_cells_that_drift_into_view_are_no_buds():
    masks = culture(150, 12, radius=6, cover=0.65, swell=1.3, step=0.5, cycle=1e4, seed=5).masks
    tracks = kl.track(
        detect(np.stack([each[60:160, 40 + 2 * t : 140 + 2 * t] for t, each in enumerate(masks)]))
    )
    assert (
        "bud" not in tracks.decisions["divisions"] and tracks.table["mask_error"].is_not_null().mean() < 0.005
    )


def test_buds_in_a_colony_join_the_right_mother():
    scene = yeast(3, 50, radius=10, cycle=14, seed=6)
    points = detect(scene.masks)
    right = right_mothers(kl.track(points), cells_of(points, scene.masks, scene), scene.mothers)
    assert len(right) > 20 and np.mean(right) >= 0.9


def test_a_bud_between_two_cells_belongs_to_the_one_that_is_due():
    """Sixteen pairs of cells bud in turn, every 12 frames. The third bud of a pair touches both."""
    random, rows = np.random.default_rng(0), []
    for pair in range(16):
        y, side = 60.0 * pair, random.choice([-1, 1])
        buds = [(2, -8, 8 * side), (8, -8, -8 * side), (14, 0, 0), (20, 8, -8 * side), (26, 8, 8 * side)]
        for frame in range(32):
            rows += [(frame, y, x, 200.0, "cell" if x * side > 0 else "") for x in (-10.0, 10.0)]
            for born, dy, dx in buds:
                if frame >= born:
                    radius, name = min(2 + 0.3 * (frame - born), 4), "bud" * (frame == born == 14)
                    rows.append((frame, y + dy * 1.2, dx * 1.9, np.pi * radius**2, name))
    table = pl.DataFrame(rows, ["frame", "y", "x", "area", "role"], orient="row")
    shaken = table.drop("role").with_columns(
        pl.col(each) + random.normal(0, 0.2, len(table)) for each in "yx"
    )
    mothers = kl.track(shaken).parents[(table["role"] == "bud").arg_true()]
    assert (table["role"][mothers] == "cell").all()


def test_real_bacteria_keep_their_tracks_through_cuts(public_data):
    scene = public(public_data / "masks" / "bacteria")
    points = detect(labels := spoil(scene, 0.04, seed=7))
    kept, f1, *_ = score(kl.track(points), cells_of(points, labels, scene), scene.mothers)
    assert kept >= 0.9 and f1 >= 0.9


def test_real_bacteria_keep_their_tracks_through_merges_by_their_areas_alone(public_data):
    scene, scores = public(public_data / "masks" / "bacteria"), []
    for seed in (7, 8, 9):
        points = detect(labels := spoil(scene, 0, 0.05, seed=seed))
        scores.append(
            score(kl.track(without_outlines(points)), cells_of(points, labels, scene), scene.mothers)
        )
    kept, f1, *_ = np.mean(scores, axis=0)
    assert kept >= 0.9 and f1 >= 0.9


@pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(25))
def test_any_small_table_with_areas_gives_a_valid_lineage(seed):
    random = np.random.default_rng(seed)
    n, n_frames = random.integers(1, 9), random.integers(2, 8)
    places = random.integers(0, random.choice([2, 30]), (n, 2)) + random.integers(0, 2, (n_frames, n, 2))
    areas = random.integers(1, random.choice([3, 500]), n) * random.choice([1, 1, 1, 2], (n_frames, n))
    table = pl.DataFrame(
        {
            "frame": np.arange(n_frames).repeat(n),
            "y": places[..., 0].ravel(),
            "x": places[..., 1].ravel(),
            "area": areas.ravel(),
        }
    ).filter(random.random(n * n_frames) < 0.9)
    tracks = kl.track(table)
    assert tracks.n_predecessors.max() <= 1 and tracks.n_successors.max() <= 2
    assert ((tracks.confidence > 0) & (tracks.confidence <= 1)).all()
    assert len(tracks.table) == len(table) and tracks.summary()


@pytest.mark.parametrize("seed", range(5))
def test_the_cover_agrees_with_a_linear_programme(seed):
    random, n = np.random.default_rng(seed), 12
    ports = np.vstack(
        ([[each, -1] for each in range(n)], [random.choice(n, 2, replace=False) for _ in range(30)])
    )
    sides = np.append(np.full(n, -1), random.integers(-6, 4, 30))[:, None]
    scores = np.append(np.zeros(n), random.normal(0, 15, 30))
    covers = (ports == np.arange(n)[:, None, None]).any(axis=2)
    balances = np.array([(sides[:, 0] == 2 * k) * 1 - (sides[:, 0] == 2 * k + 1) for k in range(2)])
    best = linprog(-scores, A_eq=np.vstack((covers, balances)), b_eq=[1] * n + [0, 0])
    shares = Cover.of(ports, sides).shares(scores)
    assert covers @ shares == pytest.approx(1, abs=0.05) and balances @ shares == pytest.approx(0, abs=0.05)
    assert scores @ shares == pytest.approx(-best.fun, rel=0.03)
