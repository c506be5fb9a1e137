"""A cell on a gel. The truth comes from closed forms that share no code with the solver."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import tifffile
from scipy import ndimage

import kinlink as kl
from benchmarks.force_scenes import paired, relative_error, under_surface
from kinlink.mechanics.tractions.elasticity import Gel
from kinlink.mechanics.tractions.surface_model import Grid, SurfaceModel
from kinlink.simulation.adhesions import Patches
from kinlink.simulation.bead_images import rendered

SIDE = 48
ADHESIONS, SMOOTH = Patches.cell(SIDE, 1.3, 0.8, 8), Patches.cell(SIDE, 3.5, 2, 4, poisson_ratio=0.3)
BEADS = np.random.default_rng(0).uniform(0, SIDE, (900, 2))


def matches_of(cell, beads=BEADS, noise=0.01):
    return paired(beads, cell.displacement(beads), noise)


@pytest.fixture(scope="module")
def forces():
    return kl.tractions(matches_of(ADHESIONS), young_modulus=10e3)


def test_small_adhesions_are_found_from_scattered_beads(forces):
    assert relative_error(forces.tractions, ADHESIONS.traction(forces.positions)) < 0.2
    assert forces.strain_energy == pytest.approx(ADHESIONS.strain_energy, rel=0.05, abs=0)
    assert relative_error(forces.dipole, ADHESIONS.dipole) < 0.05
    assert np.trace(forces.dipole) < 0 < forces.contractility
    assert forces.total_force == pytest.approx(1e-12 * np.hypot(*ADHESIONS.forces.T).sum(), rel=0.1, abs=0)
    assert forces.solution.noise == pytest.approx(0.01, rel=0.1)
    assert forces.doubt is None


def test_the_uncertainty_covers_the_error_without_dwarfing_it(forces):
    truth = ADHESIONS.traction(forces.positions)
    scores = ((forces.tractions - truth) / forces.traction_uncertainty)[
        np.hypot(*truth.T) > 0.1 * truth.max()
    ]
    assert 0.3 < scores.std() < 1.5


def test_smooth_tractions_are_found_despite_drift_rotation_and_false_matches():
    steps = SMOOTH.displacement(BEADS) + 5 + 0.01 * BEADS[:, ::-1] * (1, -1)
    steps[:10] += [[1, -1], [-1, 1]] * 5
    found = kl.tractions(paired(BEADS, steps, 0.01), 10e3, poisson_ratio=0.3)
    assert relative_error(found.tractions, SMOOTH.traction(found.positions)) < 0.1
    assert found.strain_energy == pytest.approx(SMOOTH.strain_energy, rel=0.03, abs=0)


@pytest.mark.parametrize(("cell", "density", "most"), [(ADHESIONS, 0.04, 0.2), (SMOOTH, 0.15, 0.1)])
def test_tractions_are_found_from_the_pixels_of_beads_and_of_speckle(cell, density, most):
    images = rendered(lambda places: cell.displacement(places / 5) * 5, (5 * SIDE,) * 2, density=density)
    found = kl.tractions(kl.match(*images, spacing=0.2, axes="YX"), 10e3, poisson_ratio=cell.poisson_ratio)
    assert relative_error(found.tractions, cell.traction(found.positions)) < most
    assert found.strain_energy == pytest.approx(cell.strain_energy, rel=0.05, abs=0)


def test_false_matches_are_left_out_even_where_they_lie_side_by_side(forces):
    random, steps = np.random.default_rng(1), ADHESIONS.displacement(BEADS)
    false = random.random(len(BEADS)) < 0.1
    steps[false] += random.uniform(-2, 2, (false.sum(), 2))
    found = kl.tractions(paired(BEADS, steps, 0.01), 10e3)
    assert relative_error(found.tractions, forces.tractions) < 0.1


def test_the_lone_bead_on_an_adhesion_is_not_taken_for_a_false_match():
    cell, beads = Patches.cell(SIDE, 1.0, 0.6, 6, seed=3), BEADS[:250]
    found = kl.tractions(matches_of(cell, np.vstack((beads, cell.centres + 0.3))), 10e3)
    assert relative_error(found.tractions, cell.traction(found.positions)) < 0.3


@pytest.mark.parametrize("turn", [0, 0.1])
def test_warping_again_keeps_the_measurement_whatever_was_taken_out(turn):
    matrix = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    images = rendered(lambda places: (places - 64) @ (matrix - np.eye(2)) + 3, (128, 128), density=0.05)
    dense = kl.match(*images, spacing=0.2, axes="YX").without_rotation().dense
    again = dense.about(dense.displacements + np.array([0.06, 0]), dense.rewarp())
    pull = again.right_side - np.einsum("...ij,...j->...i", again.information, again.displacements)
    step = np.linalg.solve(again.information.sum(axis=(0, 1)), pull.sum(axis=(0, 1)))
    assert step == pytest.approx([-0.06, 0], abs=0.005)


def test_steep_adhesions_keep_their_energy_in_images():
    cell = Patches.cell(SIDE, 1.0, 2.4, 8, seed=1)
    images = rendered(lambda places: cell.displacement(places / 5) * 5, (5 * SIDE,) * 2, density=0.015)
    found = kl.tractions(kl.match(*images, spacing=0.2, axes="YX"), 10e3)
    assert found.strain_energy == pytest.approx(cell.strain_energy, rel=0.08, abs=0)


def test_forces_with_no_common_centre_are_pointed_out():
    centres = np.array([[24.0, 6], [24, 16], [24, 32], [24, 42]])
    cells = Patches(centres, np.outer([1, -1, 1, -1], [0, 2e4]), np.full(4, 2.0))
    assert "no common centre" in kl.tractions(matches_of(cells, BEADS[:400]), 10e3).doubt


@pytest.mark.parametrize("from_images", [False, True])
def test_a_gel_at_rest_has_no_traction_beyond_its_uncertainty(from_images):
    images = rendered(lambda places: np.full(places.shape, 0.3), (200, 200), bleaching=0.2)
    matches = kl.match(*images, spacing=0.2, axes="YX") if from_images else paired(BEADS, 0 * BEADS, 0.02)
    found = kl.tractions(matches, 10e3)
    assert (np.abs(found.tractions) < 3 * found.traction_uncertainty).all()
    assert abs(found.strain_energy) < 2 * found.uncertainty.strain_energy < 0.01 * ADHESIONS.strain_energy
    assert abs(found.contractility) < 2 * found.uncertainty.contractility


def test_a_thin_gel_is_allowed_for():
    """The layer's response is that of Merkel et al. (2007)."""
    thickness, ratio, step, n = 3.0, SMOOTH.poisson_ratio, 0.5, 256
    waves = np.fft.fft2(SMOOTH.traction(step * np.indices((n, n)).reshape(2, -1).T).T.reshape(2, n, n))
    vectors = 2 * np.pi * np.array(np.meshgrid(*[np.fft.fftfreq(n, step)] * 2, indexing="ij"))
    k = np.maximum(np.hypot(*vectors), 1e-6)
    along, t = vectors * (vectors * waves).sum(axis=0) / k**2, k * thickness
    share = ((3 - 4 * ratio) * np.sinh(t) * np.cosh(t) + t) / (
        (3 - 4 * ratio) * np.sinh(t) ** 2 + t**2 + 4 * (1 - ratio) ** 2
    )
    moved = np.fft.ifft2(((1 - ratio) * share * along + np.tanh(t) * (waves - along)) / k).real
    steps = np.column_stack(
        [ndimage.map_coordinates(each, BEADS.T / step, mode="grid-wrap") for each in moved]
    )
    matches = paired(BEADS, steps * 2 * (1 + ratio) / 10e3, 0.005)
    found = kl.tractions(matches, 10e3, poisson_ratio=ratio, thickness=thickness)
    assert relative_error(found.tractions, SMOOTH.traction(found.positions)) < 0.06


@pytest.mark.parametrize(("up", "options"), [(1, {"surface": 0}), (-1, {"on_top": True})])
def test_a_stack_gives_the_normal_traction_whichever_way_up_it_is(up, options):
    cell = Patches.cell(30, 2.5, 1, 4, poisson_ratio=0.45)
    pulls = np.column_stack((np.abs(cell.forces).mean() * np.array([1, -1, 1, -1]), cell.forces))
    offsets = np.mgrid[-3.2:3.3:0.4, -3.2:3.3:0.4].reshape(2, -1).T
    shares = np.exp(-np.square(offsets).sum(axis=1, keepdims=True) / 2) * 0.4**2 / (2 * np.pi)
    beads = np.random.default_rng(0).uniform((0, 0, 0), (6, 30, 30), (1000, 3))
    deep = beads + np.array([0.6 if "surface" in options else 0.15, 0, 0])
    steps = sum(
        under_surface(deep, centre + width * offsets, shares * pull, 10e3, 0.45)
        for centre, width, pull in zip(cell.centres, cell.widths, pulls, strict=True)
    )
    turn = np.array([up, 1, 1])
    found = kl.tractions(paired(deep * turn, steps * turn, 0.01), 10e3, poisson_ratio=0.45, **options)
    truth = replace(cell, forces=pulls * turn).traction(found.positions[:, 1:])
    assert found.tractions[:, 0] @ truth[:, 0] == pytest.approx(truth[:, 0] @ truth[:, 0], rel=0.1)
    assert relative_error(found.tractions, truth) < 0.2


@pytest.mark.parametrize("ndim", [2, 3])
def test_gathering_is_the_transpose_of_displacing(ndim):
    random = np.random.default_rng(1)
    grid = Grid(np.zeros(2), np.array([1.0, 1.3]), (12, 17))
    model = SurfaceModel.of(Gel(1, 0.4, 20), grid, random.uniform(0, 11, (50, ndim)), on_nodes=False)
    patches = np.flatnonzero(random.random(model.n_patches) < 0.7)
    amplitudes, loads = (random.standard_normal((ndim, n), np.float32) for n in (len(patches), 50))
    forwards = np.vdot(model.displace(patches, amplitudes), loads)
    assert np.vdot(amplitudes, model.gather(patches, loads)) == pytest.approx(forwards, rel=1e-3)


def test_each_cell_of_a_mask_has_its_own_totals():
    centres = np.array([[12.0, 10], [12, 26], [36, 22], [36, 38]])
    cells = Patches(centres, np.outer([2, -2, 1, -1], [0, 2e4]), np.full(4, 2.0))
    mask = np.zeros((96, 96), np.uint8)
    mask[16:32, 16:56], mask[64:80, 40:80] = 7, 9
    found = kl.tractions(matches_of(cells), 10e3, mask=mask, mask_spacing=0.5)
    assert [each.contractility for each in found.cells.values()] == pytest.approx([8e-8, 4e-8], rel=0.07)
    assert found.totals_table["cell"].to_list() == [0, 7, 9]
    assert sum(each.strain_energy for each in found.cells.values()) == pytest.approx(
        found.strain_energy, rel=0.03, abs=0
    )


def test_a_series_has_a_row_and_a_picture_for_each_frame(tmp_path):
    beads = BEADS[:300]
    unrelated = replace(matches_of(SMOOTH, beads), failed=True)
    frames = [matches_of(replace(SMOOTH, forces=SMOOTH.forces * share), beads) for share in (0.5, 1)]
    with pytest.warns(kl.KinlinkWarning, match="Frame 1 does not match"):
        series = kl.tractions([frames[0], unrelated, frames[1]], 10e3, poisson_ratio=0.3)
    assert series.strain_energy / SMOOTH.strain_energy == pytest.approx([0.25, 1], rel=0.05)
    assert series.totals_table["frame"].to_list() == [0, 2]
    assert [path.name for path in series.save(tmp_path / "t.vtk")] == ["t_0000.vtk", "t_0002.vtk"]
    series.save(tmp_path / "t.tif")
    assert tifffile.imread(tmp_path / "t.tif").shape == (2, 5, *series[0].shape)


def test_saved_tractions_keep_their_values_and_places(forces, tmp_path):
    for name in ("t.csv", "t.tif", "t.vtk"):
        forces.save(tmp_path / name)
    table = pl.read_csv(tmp_path / "t.csv")
    assert np.allclose(table["y_um", "x_um"], forces.positions)
    assert np.allclose(table["traction_y_Pa", "traction_x_Pa"], forces.tractions)
    with tifffile.TiffFile(tmp_path / "t.tif") as tiff:
        channels = dict(zip(tiff.imagej_metadata["Labels"], tiff.asarray(), strict=True))
        assert 1 / tiff.pages[0].resolution[0] == pytest.approx(np.diff(forces.positions[:2, 1])[0])
    assert np.allclose(channels["traction_x_Pa"].ravel(), forces.tractions[:, 1], atol=0.01)
    reader = pytest.importorskip("vtkmodules.vtkIOLegacy").vtkDataSetReader()
    reader.SetFileName(str(tmp_path / "t.vtk"))
    reader.Update()
    grid, node = reader.GetOutput(), int(forces.tractions[:, 0].argmax())
    assert grid.GetPoint(node)[1::-1] == pytest.approx(forces.positions[node])
    assert grid.GetPointData().GetArray("traction_Pa").GetTuple(node)[1::-1] == tuple(forces.tractions[node])


@pytest.mark.parametrize(
    ("forces", "doubt"), [(-SMOOTH.forces, "point outwards"), (np.abs(SMOOTH.forces), "do not balance")]
)
def test_swapped_frames_and_unbalanced_forces_are_pointed_out(forces, doubt):
    assert doubt in kl.tractions(matches_of(replace(SMOOTH, forces=forces), BEADS[:200]), 10e3).summary()[-1]


def test_lengths_in_nanometres_give_the_same_forces():
    matches = matches_of(SMOOTH, BEADS[:200])
    before, after = (replace(each, spacing=(1e3, 1e3), unit="nm") for each in (matches.before, matches.after))
    energies = [
        kl.tractions(each, 10e3).strain_energy
        for each in (matches, replace(matches, before=before, after=after))
    ]
    assert energies[1] == pytest.approx(energies[0], rel=0.01, abs=0)


@pytest.mark.parametrize(
    ("beads", "options", "message"),
    [
        (BEADS, {"young_modulus": 0}, "stiffness in Pa"),
        (BEADS, {"poisson_ratio": 0.6}, "from 0 to 0.5"),
        (BEADS, {"thickness": -1}, "thickness"),
        (BEADS, {"surface": 3}, "for a stack"),
        (BEADS, {"mask": np.zeros((48, 48))}, "marks no cell"),
        (BEADS, {"mask": np.eye(480)}, "mask_spacing"),
        (BEADS[:20], {}, "known at 20 places"),
        (BEADS[:, [0, 0]], {}, "along a line"),
    ],
)
def test_bad_input_is_refused_with_its_cause(beads, options, message):
    with pytest.raises(kl.KinlinkError, match=message):
        kl.tractions(matches_of(SMOOTH, beads), **{"young_modulus": 10e3} | options)


def test_an_unknown_pixel_size_is_refused():
    matches = matches_of(SMOOTH)
    with pytest.raises(kl.InvalidInput, match="pixel size"):
        kl.tractions(replace(matches, before=replace(matches.before, spacing=None, unit=None)), 10e3)


def test_a_tracked_series_of_beads_is_measured_from_its_reference_frame():
    beads = BEADS[:400]
    frames = [beads + share * SMOOTH.displacement(beads) for share in (0.5, 0)]
    series = kl.tractions(kl.track(frames, kl.Field(reference_frame=-1), spacing=1), 10e3, poisson_ratio=0.3)
    assert series.strain_energy / SMOOTH.strain_energy == pytest.approx([0.25, 0], abs=0.01)
