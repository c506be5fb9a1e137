"""A cell inside a gel."""

import numpy as np
import pytest

import kinlink as kl
from benchmarks.force_scenes import around_point_forces, paired, relative_error
from kinlink.mechanics.tractions.elasticity import kelvin, kelvin_traction

BEADS = np.random.default_rng(0).uniform(0, 60, (1500, 3))
OUTSIDE = BEADS[np.linalg.norm(BEADS - 30, axis=1) > 9]
ARMS = np.array([[2.0, 6, 3], [-4, -1, 5], [2, -5, -8]]) * 0.8


@pytest.mark.parametrize(("ratio", "beads"), [(0.5, BEADS), (0.3, OUTSIDE)], ids=["among", "outside"])
def test_the_dipole_of_point_forces_follows_from_the_beads_alone(ratio, beads):
    steps = around_point_forces(beads, 30 + ARMS, -4e3 * ARMS, 1e3, ratio) + np.arange(3)
    found = kl.tractions(paired(beads, steps, 0.01), 1e3, poisson_ratio=ratio)
    assert relative_error(found.dipole, -4e-15 * ARMS.T @ ARMS) < 0.05
    assert np.isnan(found.tractions).all() and np.isnan(found.strain_energy)
    assert "force_z_N" in found.table.columns and "need a mask" in " ".join(found.summary())


def test_many_forces_in_an_incompressible_gel_give_their_dipole_despite_false_matches():
    random = np.random.default_rng(0)
    arms = random.normal(size=(10, 3))
    arms *= 9 / np.linalg.norm(arms, axis=1, keepdims=True)
    forces = -3e3 * (arms - arms.mean(axis=0))
    steps = around_point_forces(BEADS, 30 + arms, forces, 1e3, 0.5)
    steps[:45] += random.uniform(-3, 3, (45, 3))
    assert (
        relative_error(kl.tractions(paired(BEADS, steps, 0.02), 1e3).dipole, 1e-18 * arms.T @ forces) < 0.05
    )


def test_a_gel_at_rest_has_no_dipole():
    found = kl.tractions(paired(BEADS, 0 * BEADS, 0.02), 1e3)
    assert not found.dipole.any() and found.uncertainty.dipole.all()


@pytest.mark.parametrize(("ratio", "voxel"), [(0.5, (1, 1, 1)), (0.3, (1.5, 0.75, 0.75))])
def test_a_shrinking_sphere_pulls_evenly_on_the_gel(ratio, voxel):
    radius, shrinkage, away = 8, 0.4, OUTSIDE - 30
    steps = -shrinkage * radius**2 * away / np.linalg.norm(away, axis=1, keepdims=True) ** 3
    voxels = np.moveaxis(np.indices(np.divide(60, voxel).astype(int)), 0, -1) * voxel
    mask = np.linalg.norm(voxels - 30, axis=-1) <= radius
    found = kl.tractions(
        paired(OUTSIDE, steps, 0.01), 1e3, poisson_ratio=ratio, mask=mask, mask_spacing=voxel
    )
    pull, outwards = 2e3 / (1 + ratio) * shrinkage / radius, found.positions - 30
    assert relative_error(found.tractions, -pull * outwards / np.linalg.norm(outwards, axis=1)[:, None]) < 0.1
    force = 4e-12 * np.pi * radius**2 * pull
    assert found.contractility == pytest.approx(force, rel=0.05)
    assert found.strain_energy == pytest.approx(1e-6 * force * shrinkage / 2, rel=0.05, abs=0)
    assert kl.plot_tractions(found).collections


def test_the_stress_of_each_source_follows_hookes_law():
    place, normal, ratio = np.array([1.0, -2, 0.5]), np.array([0.6, 0, 0.8]), 0.3
    slopes = np.array([kelvin(place + h, ratio) - kelvin(place - h, ratio) for h in 1e-5 * np.eye(3)]) / 2e-5
    stress = (
        slopes + slopes.swapaxes(0, 1) + np.eye(3)[..., None] * np.trace(slopes) * 2 * ratio / (1 - 2 * ratio)
    )
    assert np.allclose(kelvin_traction(place, normal, ratio), normal @ stress)


def test_saenopy_gets_a_mesh_in_metres_that_fills_the_grid(tmp_path):
    kl.to_saenopy(paired(BEADS, BEADS * (0.01, 0, 0)), tmp_path / "gel.npz", step=10)
    saved = np.load(tmp_path / "gel.npz")
    nodes, known = saved["mesh/nodes"], saved["mesh/displacements_target_mask"]
    assert known.mean() > 0.9
    assert np.allclose(saved["mesh/displacements_target"][known], nodes[known] * (0, 0, 0.01), atol=1e-12)
    volumes = np.abs(np.linalg.det(np.diff(1e6 * nodes[saved["mesh/tetrahedra"]], axis=1))) / 6
    assert volumes.sum() == pytest.approx(np.ptp(1e6 * nodes, axis=0).prod())
