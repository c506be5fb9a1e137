import numpy as np
import polars as pl
import pytest

import kinlink as kl
from kinlink.core.parallel import running
from kinlink.matching.field import find_pairs
from kinlink.matching.field.cloud import Cloud
from kinlink.matching.field.kriging import Covariance, KrigingModel, predict_steps
from kinlink.matching.field.probabilities import MatchProbabilities
from kinlink.simulation import gels

both = pytest.mark.parametrize("ndim", [2, 3])


def score(gel):
    return kl.score_matches(find_pairs(gel.before, gel.after)[0], gel.pairs)


def moved_by(field, before, spacing):
    return gels.Gel(
        before, before + field(before), np.column_stack([np.arange(len(before))] * 2), field, spacing
    )


def sphere(seed, n=3000):
    directions = np.random.default_rng(seed).normal(size=(n, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


SCENES = {
    "dipole": (lambda d: gels.dipole(ndim=d), 0.999, 0.0002),
    "dense dipole": (lambda d: gels.dipole(40_000, ndim=d), 0.999, 0.0002),
    "cell": (lambda d: gels.cell(20_000, ndim=d).observed(noise=0.04, lost=0.1), 0.998, 0.0005),
    "much noise": (lambda d: gels.dipole(ndim=d).observed(noise=0.1, lost=0.1), 0.993, 0.003),
    "drift": (
        lambda d: gels.dipole(ndim=d).moved(drift=(6, 8, 0)[:d]).observed(noise=0.04, lost=0.1),
        0.995,
        0.001,
    ),
    "rotation": (
        lambda d: gels.dipole(ndim=d).moved(angle=137, axis=(1, 2, 3)).observed(noise=0.02),
        0.99,
        0.001,
    ),
    "half a turn": (lambda d: gels.dipole(ndim=d).moved(angle=180).observed(noise=0.02), 0.99, 0.001),
    "stretch": (lambda d: gels.dipole(ndim=d).moved(stretch=1.3).observed(noise=0.02), 0.99, 0.001),
    "few, moved and strained": (lambda d: gels.still(500, ndim=d).moved(drift=[3] * d, stretch=1.02), 1, 0),
    "far swelling": (lambda d: gels.dipole(ndim=d).moved(stretch=[1.3] * d, drift=[40] * d), 0.99, 0.001),
    "turbulence": (lambda d: gels.turbulence(2000, scales=6, ndim=d), 0.997, 0.002),
    "fast turbulence": (lambda d: gels.turbulence(2000, step=1.25, scales=6, ndim=d), 0.975, 0.025),
}


@both
@pytest.mark.parametrize("name", SCENES)
def test_simulated_scenes_are_recovered(name, ndim):
    scene, recovery, mismatch = SCENES[name]
    found = score(scene(ndim))
    assert found.recovery >= recovery
    assert found.mismatch <= mismatch * (3 if ndim == 2 else 1)  # a plane has more near misses


def test_a_flow_too_rough_for_any_patch_is_still_followed():
    assert score(gels.turbulence(1500, step=1.25, scales=10)).recovery > 0.9


@both
def test_a_corner_that_jumps_keeps_its_identities(ndim):
    still = gels.still(1000, ndim=ndim)
    gel = moved_by(
        lambda at: (at > 0.3).all(axis=1)[:, None] * 2 * still.spacing, still.before, still.spacing
    )
    assert score(gel.observed(noise=0.03)).recovery > 0.995


@both
def test_a_regular_pattern_takes_the_shortest_step(ndim):
    grid = np.indices((10,) * ndim).reshape(ndim, -1).T.astype(float)
    gel = moved_by(lambda _: 0.3 * np.eye(ndim)[-1], grid, 0.6)
    assert score(gel).recovery == 1
    assert score(gel.observed(noise=0.03, lost=0.05)).recovery == 1


@pytest.mark.parametrize(
    "cloud",
    [
        sphere(0),
        gels.still(2000).before * [0, 1, 1],
        gels.still(2000).before * [0, 1, 1] @ np.linalg.qr(sphere(1, 3))[0],
        gels.still(2000).before * [0.1, 0.1, 30],
        np.repeat(gels.still(40).before, 50, axis=0) + 0.05 * gels.still(2000).before,
        np.vstack((gels.still(500).before, [0, 0, 1e9])),
    ],
    ids=["hollow", "flat", "slanted", "rod", "clusters", "one wild bead"],
)
def test_clouds_of_any_shape_are_matched(cloud):
    found = score(moved_by(lambda at: 0.5 + 0.05 * np.sin(at[:, ::-1]), cloud, 0.03).observed(lost=0.05))
    assert found.recovery > 0.995
    assert found.mismatch < 0.002


@both
def test_a_frame_that_kept_a_sixth_of_its_beads_is_matched_either_way(ndim):
    gel = gels.dipole(ndim=ndim).observed(noise=0.04)
    kept = gel.pairs[::6]
    truth = np.column_stack((np.arange(len(kept)), kept[:, 1]))
    few = gel.before[kept[:, 0]]
    # In a plane, the thinned beads cannot resolve the last stretch up to a point force, where a step is
    # five spacings long and changes by more than one from bead to bead.
    resolved = np.linalg.norm(gel.field(few), axis=1) < (5 * gel.spacing if ndim == 2 else np.inf)
    assert resolved.mean() > 0.9
    for pairs in (find_pairs(few, gel.after)[0], find_pairs(gel.after, few)[0][:, ::-1]):
        assert kl.score_matches(pairs[resolved[pairs[:, 0]]], truth[resolved]).recovery > 0.99
        assert kl.score_matches(pairs, truth).recovery > 0.975


def test_frames_that_overlap_by_a_fifth_are_matched_there_alone():
    beads = np.random.default_rng(0).random((6000, 3)) * [1, 1, 1.8]
    left, right = np.flatnonzero(beads[:, 2] < 1), np.flatnonzero(beads[:, 2] > 0.8)
    pairs, _ = find_pairs(beads[left], beads[right] - [0, 0, 0.8])
    assert sorted(left[pairs[:, 0]]) == sorted(right[pairs[:, 1]]) == np.intersect1d(left, right).tolist()


@pytest.mark.parametrize(
    "cloud",
    [
        lambda seed: gels.still(2000, seed=seed).before,
        lambda seed: gels.still(2000, seed=seed, ndim=2).before,
        lambda seed: gels.still(2000, seed=seed).before * [0, 1, 1],
        lambda seed: gels.still(20, seed=seed).before,
        sphere,
    ],
)
def test_unrelated_clouds_give_no_pairs_and_a_warning(cloud):
    with pytest.warns(kl.KinlinkWarning, match="failed"):
        assert len(kl.match(cloud(1), cloud(2))) == 0


def test_confidence_is_the_share_of_pairs_that_are_right():
    gel = gels.dipole(10_000, ndim=2).observed(noise=0.25, lost=0.1)
    pairs, confidence = find_pairs(gel.before, gel.after)
    right = np.isin(pairs @ [1 << 32, 1], gel.pairs @ [1 << 32, 1])
    for low, high in ((0.5, 0.8), (0.8, 0.95), (0.95, 1)):
        band = (confidence > low) & (confidence <= high)
        assert 0.5 < np.count_nonzero(~right[band]) / (1 - confidence[band]).sum() < 2


@both
def test_pairs_depend_on_neither_order_units_origin_nor_workers(ndim):
    gel = gels.cell(3000, ndim=ndim).observed(noise=0.1, lost=0.1)
    with running(1):
        pairs, confidence = find_pairs(gel.before, gel.after)
    with running(3):
        flipped, same = find_pairs(gel.before[::-1], gel.after[::-1])
    np.testing.assert_array_equal(np.subtract([len(gel.before) - 1, len(gel.after) - 1], flipped), pairs)
    np.testing.assert_array_equal(same, confidence)
    for scale, origin in ((1e-9, 0), (1e6, 0), (1, 1e5)):
        np.testing.assert_array_equal(
            find_pairs(gel.before * scale + origin, gel.after * scale + origin)[0], pairs
        )


@both
def test_any_small_or_degenerate_input_gives_right_pairs_or_none(ndim):
    random = np.random.default_rng(0)
    for n in [*range(12), 33, 34, 130]:
        cloud = random.random((n, ndim))
        for beads in (
            cloud,
            cloud[:, :1] * np.arange(1, ndim + 1),
            np.zeros((n, ndim)),
            np.tile(cloud, (2, 1)),
        ):
            pairs, confidence = find_pairs(beads, beads + 0.001)
            np.testing.assert_array_equal(beads[pairs[:, 0]], beads[pairs[:, 1]])
            assert ((confidence > 0.5) & (confidence <= 1)).all()
        assert len(pairs) == (n if n >= 8 else 0)


def test_too_few_beads_are_refused():
    with pytest.raises(kl.InvalidInput, match="too few distinct beads: 5"):
        kl.match(sphere(0, 5), sphere(0, 5))


def test_no_bead_guides_another_across_a_mask():
    beads = np.random.default_rng(0).uniform(0, 100, (2000, 2))
    beads = beads[np.abs(beads[:, 0] - 50) > 0.6]
    after = beads + np.sign(beads[:, :1] - 50) * [0.2, 1.5]
    image = np.zeros((101, 101), bool)
    image[50] = True
    mask = kl.CellMask.of(image, kl.read_points([beads]), (1, 1))
    cloud = Cloud.of(beads)
    guides, above = cloud.neighbours_around(mask), cloud.positions[:, 0] > 50
    assert (guides >= 0).sum() == (above[cloud.neighbours] == above[:, None]).sum()
    assert (above[guides] == above[:, None])[guides >= 0].all()
    masked = kl.match(beads, after, kl.Field(mask=mask))
    assert masked.pairs.tolist() == [[row, row] for row in range(len(beads))]


@both
def test_a_prediction_equals_the_solution_of_the_kriging_equations(ndim):
    random = np.random.default_rng(0)
    cloud = Cloud.of(random.random((100, ndim)))
    steps, known = random.normal(size=(100, ndim)), random.random(100) < 0.7
    samples = cloud.positions, steps, known, cloud.radii
    found = predict_steps(
        samples, np.arange(100), cloud.neighbours, KrigingModel(32, (Covariance(0.8, 0.05),))
    )
    for bead, listed in enumerate(cloud.neighbours):
        used = listed[known[listed]]
        offsets = (cloud.positions[[*used, bead]] - cloud.positions[bead]) / cloud.radii[bead]
        alike = (1 + ((offsets[:, None] - offsets) ** 2).sum(axis=2) / (4 * 0.8**2)) ** -4
        alike += 0.05 * np.eye(len(offsets))
        trend = np.column_stack((np.ones(len(offsets)), offsets))
        system = np.block([[alike[:-1, :-1], trend[:-1]], [trend[:-1].T, np.zeros((ndim + 1, ndim + 1))]])
        wanted, values = (
            np.r_[alike[-1, :-1], trend[-1]],
            np.vstack((steps[used], np.zeros((ndim + 1, ndim)))),
        )
        weights = np.linalg.solve(system, wanted)
        sizes = (values * np.linalg.solve(system, values)).sum(axis=0) / (len(used) - ndim - 1)
        np.testing.assert_allclose(found.steps[bead], weights @ values, atol=1e-3)
        np.testing.assert_allclose(found.variances[bead], sizes * (1.05 - weights @ wanted), rtol=1e-3)


def test_chances_are_exact_where_rivals_form_no_loop():
    # Two beads want candidate 0. The matchings weigh 1, 6, 1, 3, 2, 6 x 2, 1 x 3 and 1 x 2.
    probabilities = MatchProbabilities(np.array([[0, 1], [0, 2]]), np.array([[6.0, 1], [3, 2]]), 3, 1.0)
    probabilities.propagate(np.arange(2), sweeps=5)
    np.testing.assert_allclose(probabilities.chances, np.array([[18, 6], [6, 16]]) / 30)


def read_frames(path):
    table = pl.read_csv(path)
    return [
        frame for _, frame in table.sort("frame", maintain_order=True).group_by("frame", maintain_order=True)
    ]


def test_loops_close_in_a_real_gel(public_data):
    frames = [
        each["z", "y", "x"].to_numpy() for each in read_frames(public_data / "beads/fmtrack_cell.csv.gz")
    ]
    first, second, direct = (dict(kl.match(frames[i], frames[j]).pairs) for i, j in ((0, 1), (1, 2), (0, 2)))
    closed = [second[first[bead]] == direct[bead] for bead in direct if first.get(bead) in second]
    assert len(closed) >= 0.92 * min(map(len, frames))
    assert np.mean(closed) >= 0.998


def test_a_published_rotation_is_recovered(public_data):
    before, after = read_frames(public_data / "beads/serialtrack_rotation2d.csv.gz")[:2]
    pairs = kl.match(before["y", "x"].to_numpy(), after["y", "x"].to_numpy()).pairs
    assert len(pairs) == len(before)
    assert before["id"][pairs[:, 0]].to_list() == after["parent_id"][pairs[:, 1]].to_list()
