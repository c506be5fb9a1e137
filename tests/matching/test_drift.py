import numpy as np
import pytest

from kinlink.matching.drift import far_field_drift, find_drift
from kinlink.simulation import gels


def drift_of(gel):
    starts, ends = gel.before[gel.pairs[:, 0]], gel.after[gel.pairs[:, 1]]
    drift, at_rest = far_field_drift(starts, ends - starts)
    return drift / gel.spacing, at_rest


@pytest.mark.parametrize("drift", [(0, 0, 0), (0.5, -0.2, 1), (6, 8, 0), (-300, 20, 1000), (6, -8)])
def test_drift_is_found_with_no_hint(drift):
    gel = gels.dipole(ndim=len(drift)).moved(drift=drift).observed(noise=0.04, lost=0.1)
    assert np.linalg.norm(find_drift(gel.before, gel.after) / gel.spacing - drift) < 0.05


def test_a_small_quiet_region_is_found_in_the_whole_second_frame():
    gel = gels.still().moved(drift=(3, 0, -7)).observed(noise=0.04, lost=0.1)
    quiet = gel.before[(gel.before > 1).all(axis=1)]
    assert np.linalg.norm(find_drift(quiet, gel.after) / gel.spacing - (3, 0, -7)) < 0.05


def test_the_pull_of_a_cell_that_is_off_centre_is_not_taken_for_drift():
    pull = gels.dipole(10).field
    gel = gels.embedded(lambda at: pull(at - [0.6, 0.8, 0.5]), 40_000, largest=0.2).observed(noise=0.04)
    drift, at_rest = drift_of(gel)
    assert at_rest
    assert np.linalg.norm(drift) < 0.05


@pytest.mark.parametrize("n_beads", [1, 20, 5000])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_still_gel_is_at_rest(n_beads, noise):
    drift, at_rest = drift_of(gels.still(n_beads).moved(drift=(1, 2, 3)).observed(noise=noise))
    assert at_rest
    np.testing.assert_allclose(drift, (1, 2, 3), atol=0.05)


@pytest.mark.parametrize(
    "gel",
    [gels.dipole().moved(angle=2), gels.still().moved(stretch=1.02).observed(noise=0.04), gels.turbulence()],
)
def test_nothing_rests_in_a_rotation_a_stretch_or_a_flow(gel):
    assert drift_of(gel)[1] is False


def test_unrelated_frames_have_no_drift():
    assert find_drift(gels.still(300).before, gels.still(300, seed=1).before).tolist() == [0, 0, 0]
