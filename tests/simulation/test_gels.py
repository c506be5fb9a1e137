import numpy as np
import pytest

from kinlink.simulation import gels

SCENES = [gels.still, gels.dipole, gels.cell, gels.vortex, gels.turbulence]


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("scene", SCENES)
def test_true_pairs_follow_the_field_after_any_move_and_loss(scene, ndim):
    gel = scene(300, ndim=ndim).moved(drift=[2] * ndim, angle=40, axis=(1, 2, 3), stretch=1.2)
    gel = gel.observed(lost=0.2)
    start, end = gel.before[gel.pairs[:, 0]], gel.after[gel.pairs[:, 1]]
    np.testing.assert_allclose(end - start, gel.field(start), atol=1e-12)
    assert len(gel.pairs) == pytest.approx(300 * 0.8**2, rel=0.15)


def test_the_dipole_is_equation_13_of_the_paper():
    gel = gels.dipole(5000)
    z, y, x = gel.before.T
    r1, r2 = np.sqrt(x**2 + y**2 + (z + 1) ** 2), np.sqrt(x**2 + y**2 + (z - 1) ** 2)
    across = (z + 1) / r1**3 - (z - 1) / r2**3
    along = 2.2 / r1 + (z + 1) ** 2 / r1**3 - 2.2 / r2 - (z - 1) ** 2 / r2**3
    expected = 1.2 * 1.5 / (8 * np.pi * 0.8) * np.column_stack((along, y * across, x * across))
    np.testing.assert_allclose(gel.field(gel.before), expected, atol=1e-12)
    assert gel.spacing / np.linalg.norm(expected, axis=1).max() == pytest.approx(0.73, abs=0.005)


def test_noise_is_three_times_as_wide_in_z():
    gel = gels.still()
    errors = gel.observed(noise=0.1).before - gel.before
    np.testing.assert_allclose(np.ptp(errors, axis=0) / gel.spacing, [0.3, 0.1, 0.1], rtol=0.01)


def test_turbulence_has_its_median_step_and_no_divergence():
    gel = gels.turbulence(step=1.25)
    steps = gel.field(gel.before)
    assert np.median(np.linalg.norm(steps, axis=1)) == pytest.approx(1.25 * gel.spacing, rel=0.05)
    divergence = sum((gel.field(gel.before + 1e-7 * axis) - steps) @ axis for axis in np.eye(3)) / 1e-7
    assert np.abs(divergence).max() < 1e-4


def test_the_vortex_swirls_by_its_step():
    gel = gels.vortex(step=1.5, ndim=2)
    assert np.linalg.norm(gel.field(gel.before), axis=1).max() == pytest.approx(1.5 * gel.spacing, rel=0.02)
