import numpy as np
import pandas as pd
import pytest
import tifffile

import kinlink as kl
from kinlink.simulation import gels

pytestmark = pytest.mark.filterwarnings("error")


def paired(before, after, spacing=None):
    frames = (kl.Points.from_frames([each]).with_spacing(spacing) for each in (before, after))
    rows = np.arange(len(before))
    return kl.Matches(*frames, np.column_stack((rows, rows)), np.ones(len(rows)), np.zeros(before.shape[1]))


def beads(ndim, n=3000, side=10):
    return np.random.default_rng(ndim).uniform(0, side, (n, ndim))


@pytest.mark.parametrize("ndim", [2, 3])
def test_an_affine_motion_is_exact_at_beads_at_points_and_on_a_grid(ndim):
    gradient = np.eye(ndim) + np.random.default_rng(0).normal(0, 0.1, (ndim, ndim))
    matches = paired(beads(ndim), beads(ndim) @ gradient.T + 1)
    for found in (
        kl.deformation(matches),
        kl.deformation(matches, 1 + beads(ndim, 50, 8)),
        kl.deformation_grid(matches),
    ):
        known = found.supported
        assert known.mean() > 0.98
        places = found.positions[known]
        np.testing.assert_allclose(found.displacements[known], places @ gradient.T + 1 - places, atol=1e-6)
        assert np.abs(found.gradients[known] - gradient).max() < 1e-6
        assert np.abs(found.strain[known] - (gradient.T @ gradient - np.eye(ndim)) / 2).max() < 1e-6
        np.testing.assert_allclose(found.volume_ratio[known], np.linalg.det(gradient), atol=1e-6)


def test_columns_name_the_parts_of_a_simple_shear():
    before = beads(3)
    row = kl.deformation(paired(before, before + np.outer(before[:, 1], [0, 0, 0.2]))).table.row(
        0, named=True
    )
    expected = {
        "F_xy": 0.2,
        "F_yx": 0,
        "F_zz": 1,
        "strain_xy": 0.1,
        "strain_yy": 0.02,
        "strain_xx": 0,
        "strain_xz": 0,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_rotation_has_no_strain_although_it_has_small_strain():
    gel = gels.still(1000).moved(angle=60)
    found = kl.deformation(paired(gel.before, gel.after[gel.pairs[:, 1]]))
    assert np.abs(found.strain).max() < 1e-6
    np.testing.assert_allclose(np.median(found.small_strain, axis=0), np.diag([0, -0.5, -0.5]), atol=1e-6)


def test_the_field_around_a_swelling_sphere_is_found_and_the_sphere_is_blank():
    """Lamé's solution, u = c x / r³, whose gradient is c (I - 3 n n') / r³."""
    before = beads(3, 20_000) - 5
    before = before[np.linalg.norm(before, axis=1) > 2]
    after = before + before / np.linalg.norm(before, axis=1, keepdims=True) ** 3
    grid = kl.deformation_grid(paired(before, after), 0.5)
    radii = np.linalg.norm(grid.positions, axis=1)
    assert np.isnan(grid.displacements[radii < 1.2]).all()
    shell = (radii > 2.2) & (radii < 4.5)
    normals, cubes = grid.positions[shell] / radii[shell, None], radii[shell, None, None] ** 3
    expected = (np.eye(3) - 3 * normals[:, :, None] * normals[:, None]) / cubes
    errors = np.linalg.norm(grid.gradients[shell] - np.eye(3) - expected, axis=(1, 2))
    assert np.quantile(errors / np.linalg.norm(expected, axis=(1, 2)), 0.95) < 0.06


def test_a_false_pair_does_not_strain_its_neighbours():
    before = beads(3)
    after = before * 1.01
    after[::200] += 0.5
    assert (
        np.quantile(np.abs(kl.deformation(paired(before, after)).gradients - 1.01 * np.eye(3)), 0.99) < 1e-4
    )


def test_places_far_from_beads_are_blank_in_arrays_and_tables():
    places = pd.DataFrame({"x": [5, 5, 1e6], "y": [5, 11, 0]})
    found = kl.deformation(paired(beads(2), beads(2) + 1), places)
    assert found.supported.tolist() == [True, False, False]
    assert (
        found.table["dx"].is_null().to_list()
        == found.table["strain_xy"].is_null().to_list()
        == [False, True, True]
    )
    assert len(kl.deformation(found.matches, np.empty((0, 2))).table) == 0


@pytest.mark.parametrize("roughness", [0, 0.003])
def test_one_layer_of_beads_gives_the_strain_in_its_plane_and_no_other(roughness):
    heights = 4.2 + np.random.default_rng(0).normal(0, roughness, (2, 3000))
    matches = paired(
        np.column_stack((heights[0], beads(2))), np.column_stack((heights[1], beads(2) * [1, 1.1]))
    )
    grid = kl.deformation_grid(matches)
    assert grid.shape[0] == 1
    assert grid.supported.mean() > 0.95
    assert np.isnan(grid.gradients[:, :, 0]).all()
    np.testing.assert_allclose(grid.strain[grid.supported, 2, 2], 0.105, atol=0.01)


@pytest.mark.parametrize("n", [1, 3])
def test_too_few_beads_support_nothing(n):
    matches = paired(beads(3, n), beads(3, n) + 1)
    assert not kl.deformation(matches).supported.any()
    assert not kl.deformation_grid(matches).supported.any()


def torn(ndim, spacing=None):
    """A thin cell across x = 50, whose two sides slide past each other."""
    before = beads(ndim, 4000, 99)
    after = before + np.where(before[:, -1:] > 50, 1, -1) * np.eye(ndim)[0]
    mask = np.zeros((100,) * ndim, np.uint8)
    mask[..., 50] = 255
    return paired(before, after, spacing), mask


@pytest.mark.parametrize(("ndim", "spacing"), [(2, None), (3, (2, 0.5, 0.5))])
def test_no_fit_reaches_across_the_mask(ndim, spacing, tmp_path):
    matches, mask = torn(ndim, spacing)
    tifffile.imwrite(tmp_path / "cell.tif", mask)
    assert np.nanmax(np.abs(kl.deformation(matches).strain)) > 0.05
    for given in (mask, mask > 0, tmp_path / "cell.tif"):
        found = kl.deformation(matches, mask=given)
        in_cell = np.abs(matches.before.positions[:, -1] - 50) < 0.5
        assert not found.supported[in_cell].any()
        assert found.supported[~in_cell].mean() > 0.99
        assert np.nanmax(np.abs(found.strain)) < 1e-6


def test_a_mask_in_other_units_is_refused_until_its_spacing_is_given():
    matches, mask = torn(2)
    fine = mask.repeat(4, axis=0).repeat(4, axis=1)
    with pytest.raises(kl.InvalidInput, match="mask_spacing"):
        kl.deformation(matches, mask=fine)
    assert np.nanquantile(np.abs(kl.deformation(matches, mask=fine, mask_spacing=0.25).strain), 0.95) < 1e-6


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda matches, mask: kl.deformation(matches, mask=mask == 0), "zero in the gel"),
        (lambda matches, mask: kl.deformation(matches, mask=np.stack([mask] * 9)), "axes YX"),
        (lambda matches, mask: kl.deformation(matches, mask_spacing=2), "without a mask"),
        (lambda matches, mask: kl.deformation(matches, [[1, 2, 3]]), "Give y, x"),
        (lambda matches, mask: kl.deformation(matches, n_neighbours=3), "from 12 to 500"),
        (lambda matches, mask: kl.deformation_grid(matches, 1e-300), "the limit is"),
        (lambda matches, mask: kl.deformation_grid(matches.pairs), "result of kinlink.match"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(kl.KinlinkError, match=message):
        call(*torn(2))


def test_a_cell_on_a_plane_of_beads_hides_none_of_them():
    before = beads(2, 2000, 99)
    matches = paired(before, before + np.sin(before / 20))
    mask = np.linalg.norm(np.indices((100, 100)) - 50, axis=0) < 20
    np.testing.assert_array_equal(kl.deformation(matches, mask=mask).strain, kl.deformation(matches).strain)
    around = before[np.linalg.norm(before - 50, axis=1) > 20]
    assert not kl.deformation(paired(around, around), [[50, 32]], mask=mask).supported.any()
