"""What all matchers share."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kinlink as kl
from kinlink.simulation import gels

pytestmark = pytest.mark.filterwarnings("error::kinlink.KinlinkWarning")
METHODS = [kl.Field, kl.Fvrm, kl.Relaxation, kl.FeatureVectors]
GEL = gels.dipole(2000).observed(noise=0.02)
SPACINGS = np.array([6.0, -9.0, 3.0])
DRIFT, DRIFTED = SPACINGS * GEL.spacing, GEL.moved(drift=SPACINGS)


def table(positions, **more):
    return pd.DataFrame(dict(zip("zyx", positions.T, strict=True)) | more)


def assert_right(matches, gel, recovery=0.97):
    score = kl.score_matches(matches, gel.pairs)
    assert score.recovery > recovery
    assert score.mismatch < 0.005


@pytest.mark.parametrize("kind", METHODS)
def test_pairs_depend_on_neither_row_order_nor_workers(kind):
    gel = gels.dipole(9000).observed(noise=0.02, lost=0.03)
    order = np.random.default_rng(0).permutation(len(gel.before))
    one = kl.match(gel.before, gel.after, kind(), workers=1)
    other = kl.match(gel.before[order], gel.after, kind(), workers=3)
    assert {(order[p], q) for p, q in other.pairs.tolist()} == set(map(tuple, one.pairs.tolist()))
    assert all(len(set(rows)) == len(one) for rows in one.pairs.T.tolist())
    assert ((one.confidence >= 0) & (one.confidence <= 1)).all()


def test_arrays_tables_and_files_give_the_same_physical_result(tmp_path):
    spacing = np.array([2, 0.5, 0.25])
    before, after = (table(each / spacing)[["x", "z", "y"]] for each in (GEL.before, GEL.after))
    before.assign(frame=0).to_csv(tmp_path / "a.csv", index=False)
    after.assign(frame=7).to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    expected = kl.match(GEL.before, GEL.after, kl.Fvrm())
    for sources, kind in (
        ((before, after), pd.DataFrame),
        ((pl.from_pandas(before), after), pl.DataFrame),
        ((tmp_path / "a.csv", str(tmp_path / "b.csv")), pl.DataFrame),
        (((GEL.before / spacing).tolist(), np.asfortranarray(GEL.after / spacing)), pl.DataFrame),
    ):
        found = kl.match(*sources, kl.Fvrm(), spacing=spacing).table
        assert isinstance(found, kind)
        assert list(found.columns) == [
            "before_row",
            "after_row",
            "z",
            "y",
            "x",
            "dz",
            "dy",
            "dx",
            "confidence",
        ]
        np.testing.assert_allclose(found.to_numpy(), expected.table.to_numpy(), atol=1e-6)


@pytest.mark.parametrize(
    "hint",
    [
        {"correct_drift": True},
        {"drift_guess": DRIFT + 0.8 * GEL.spacing},
        {"drift_guess": (9, 9, 9)},
        {"marker": [(5, 5, 5), 5 + DRIFT - 0.5 * GEL.spacing]},
        {"quiet_region": [(-0.6, 2, 2), (0.6, 0.9, -2)]},
    ],
    ids=lambda hint: next(iter(hint)),
)
@pytest.mark.parametrize("kind", METHODS)
def test_drift_is_found_and_kept_apart_from_the_displacements(kind, hint):
    matches = kl.match(DRIFTED.before, DRIFTED.after, kind(max_displacement=0.22, **hint))
    assert_right(matches, DRIFTED)
    assert matches.at_rest
    if "quiet_region" in hint:  # which is taken at its word, although the dipole reaches it
        z, y, _ = matches.positions.T
        assert np.abs(np.median(matches.displacements[(abs(z) < 0.6) & (y > 0.9)], axis=0)).max() < 1e-3
    assert np.linalg.norm(matches.drift - DRIFT) < (0.15 if "quiet_region" in hint else 0.05) * GEL.spacing
    p, q = matches.pairs.T
    np.testing.assert_allclose(matches.displacements, DRIFTED.after[q] - DRIFTED.before[p] - matches.drift)


def test_where_nothing_rests_the_result_says_so_and_a_marker_gives_the_drift():
    gel = gels.still(1000).moved(stretch=1.1, drift=(0, 0, 4))
    assert "no part of the sample is at rest" in "".join(kl.match(gel.before, gel.after).summary())
    marked = kl.match(gel.before, gel.after, kl.Field(marker=[(0, 0, 1), (0, 0, 1 + 4 * gel.spacing)]))
    np.testing.assert_allclose(marked.displacements, marked.positions * [0, 0, 0.1], atol=1e-9)


def test_drift_stays_in_unless_it_is_corrected():
    matches = kl.match(DRIFTED.before, DRIFTED.after, kl.Field(correct_drift=False))
    assert not matches.drift.any()
    np.testing.assert_allclose(np.median(matches.displacements, axis=0), DRIFT, atol=0.01)
    with pytest.warns(kl.KinlinkWarning, match="turn correct_drift on"):
        assert kl.match(DRIFTED.before, DRIFTED.after, kl.Fvrm()).failed


def test_rotation_is_reported_and_removed_on_request():
    gel = gels.still(500).moved(angle=35, axis=(1, 2, 3), drift=(1, 2, 3))
    matches = kl.match(gel.before, gel.after)
    assert matches.rotation_angle == pytest.approx(35)
    assert np.abs(matches.displacements).max() > 1
    assert np.abs(matches.without_rotation().displacements).max() < 1e-9


@pytest.mark.parametrize("kind", METHODS)
def test_unrelated_frames_give_a_result_and_a_warning(kind):
    with pytest.warns(kl.KinlinkWarning, match="Matching failed"):
        matches = kl.match(GEL.before, gels.still(2000, seed=9).after, kind())
    assert matches.failed
    assert any("Matching failed" in line for line in matches.summary())


def test_a_published_method_past_its_range_warns():
    gel = gels.dipole(5000, ndim=2)
    with pytest.warns(kl.KinlinkWarning, match="many may be false"):
        assert kl.score_matches(kl.match(gel.before, gel.after, kl.Fvrm()), gel.pairs).mismatch > 0.1


def test_channels_are_matched_apart_which_beats_one_dense_channel():
    gel = gels.dipole(20_000)
    colours = np.array(["red", "green", "blue", "far red"])[np.arange(20_000) % 4]
    before, after = table(gel.before, dye=colours), table(gel.after, dye=colours[np.argsort(gel.pairs[:, 1])])
    apart = kl.match(before, after, kl.Fvrm(channel_column="dye"))
    assert_right(apart, gel)
    assert kl.score_matches(kl.match(before, after, kl.Fvrm()), gel.pairs).recovery < 0.96
    assert apart.table["channel"].tolist() == colours[apart.pairs[:, 0]].tolist()

    by_dict = kl.match(*(dict(list(each.groupby("dye"))) for each in (before, after)), kl.Fvrm())
    assert sorted(by_dict.displacements.tolist()) == sorted(apart.displacements.tolist())


def test_a_channel_of_one_frame_only_is_named():
    matches = kl.match({"red": GEL.before, "blue": GEL.before + 9}, {"red": GEL.after}, kl.Fvrm())
    assert_right(matches, GEL)
    assert "channel blue is in this frame only" in "".join(matches.summary())


@pytest.mark.parametrize("kind", METHODS)
def test_duplicates_count_once(kind):
    matches = kl.match(np.vstack([GEL.before] * 3), np.vstack((GEL.after, GEL.after[:5])), kind())
    assert sorted(matches.displacements.tolist()) == sorted(
        kl.match(GEL.before, GEL.after, kind()).displacements.tolist()
    )
    assert "4,000 rows repeat" in "".join(matches.summary())


@pytest.mark.parametrize("tilt", [0, 0.4])
@pytest.mark.parametrize("kind", METHODS)
def test_beads_in_one_plane_are_matched(kind, tilt):
    gel = gels.vortex(1000, step=0.5, ndim=2)
    before, after = (np.column_stack((3 + tilt * each[:, 0], each)) for each in (gel.before, gel.after))
    assert_right(kl.match(before, after, kind(correct_drift=True)), gel)


@pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning")
@pytest.mark.parametrize("kind", METHODS)
def test_few_beads_are_matched_rightly_or_refused(kind):
    for n in range(14):
        before = np.random.default_rng(n).uniform(0, 10, (n, 3))
        try:
            matches = kl.match(before, before[::-1] + 0.05, kind())
        except kl.InvalidInput as refusal:
            assert n < 10
            assert "beads" in str(refusal)
        else:
            assert matches.failed or matches.pairs.tolist() == [[p, n - 1 - p] for p in range(n)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kl.match(GEL.before, GEL.after[:, 1:]), "2D and another is 3D"),
        (lambda: kl.match(table(GEL.before, frame=np.arange(2000) % 2), GEL.after), "2 time points"),
        (lambda: kl.match(GEL.before, GEL.after * np.nan), "finite position"),
        (lambda: kl.match(GEL.before, GEL.after, kl.Fvrm), "with its brackets"),
        (lambda: kl.match(GEL.before, GEL.after, kl.Flow()), "Give a matcher"),
        (lambda: kl.match(GEL.before, GEL.after, kl.Fvrm(channel_column="dye")), "no channel column"),
        (lambda: kl.match({"a": GEL.before}, {"b": GEL.after}), "no channel in common"),
        (lambda: kl.match({"a": GEL.before}, GEL.after), "Only one frame"),
        (lambda: kl.match(GEL.before, GEL.after, kl.Fvrm(drift_guess=(1, 2))), "Give 3: z, y, x"),
        (lambda: kl.match(GEL.before, GEL.after, kl.Fvrm(quiet_region=[7] * 3 + [8] * 3)), "holds no bead"),
        (lambda: kl.match(GEL.before, GEL.after, kl.Field(reference_frame=1)), "for a series"),
        (lambda: kl.Fvrm(marker=(0, 0, 1, 1), drift_guess=(1, 1)), "Drop one"),
        (lambda: kl.Fvrm(marker=[(0, 0), (1,)]), "finite numbers"),
        (lambda: kl.Fvrm(max_displacement=0), "above 0"),
        (lambda: kl.Fvrm(n_features=99), "from 1 to 20"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(kl.KinlinkError, match=message):
        call()


def test_a_voxel_size_on_one_side_only_is_refused():
    beads = kl.read_points([np.random.default_rng(0).random((50, 2))])
    with pytest.raises(kl.InvalidInput, match="states none"):
        kl.match(beads.with_spacing(0.9), beads)
    assert kl.match(beads.with_spacing(0.9), beads, spacing=0.9).displacements == pytest.approx(0)
