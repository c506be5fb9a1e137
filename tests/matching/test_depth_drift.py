import numpy as np
import polars as pl
import pytest

import kinlink as kl
from kinlink.simulation import gels

PROFILES = {
    "steady": lambda z: np.outer(z, [-0.08, 0.0, 0.01]),
    "swinging": lambda z: np.outer(np.sin(2.5 * z), [0.1, 0.0, 0.02]) + np.array([0.3, 0.1, 0]),
}


def rms(vectors):
    return np.sqrt(np.square(vectors).sum(axis=1).mean())


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
@pytest.mark.parametrize("scene", [gels.dipole, gels.cell])
def test_drift_by_depth_is_removed_and_the_cell_is_kept(scene, profile):
    gel = scene(3000).observed(noise=0.005)
    after = gel.after.copy()
    after[gel.pairs[:, 1]] += profile(gel.before[gel.pairs[:, 0], 0])
    matches = kl.match(gel.before, after)
    truth = gel.field(matches.positions)
    assert rms(matches.displacements - truth) < 0.2 * rms(truth)
    assert "changes with depth" in "\n".join(matches.summary())


@pytest.mark.parametrize(
    "gel",
    [
        gels.dipole(3000),
        gels.cell(3000).moved(drift=(3, 0, 1)).observed(noise=0.04),
        gels.still(3000).observed(noise=0.04),
        gels.still(3000).moved(stretch=(0.9, 1, 1)).observed(noise=0.02),
        gels.still(3000).moved(stretch=(0.9, 1, 1)),
        gels.dipole(3000).moved(angle=10, axis=(0, 1, 0)),
        gels.turbulence(3000),
        gels.vortex(3000),
    ],
    ids=["dipole", "cell", "noise", "compression", "exact compression", "tilt", "turbulence", "vortex"],
)
def test_deformation_is_not_taken_for_drift_by_depth(gel):
    assert kl.match(gel.before, gel.after).depth_drift is None


@pytest.mark.parametrize("reference", [0, -1])
def test_a_series_at_rest_has_no_displacement_from_either_end(reference):
    beads = gels.still(1500).before
    frames = [beads + share * PROFILES["swinging"](beads[:, 0]) for share in (0, 1, -0.5)]
    series = kl.track(frames, kl.Field(reference_frame=reference))
    for steps in (series.displacements, series.cumulative_displacements, series.matches(1).displacements):
        assert rms(steps) < 0.003


def test_the_far_field_of_a_real_stack_comes_to_rest(public_data):
    table = pl.read_csv(public_data / "beads/fmtrack_cell.csv.gz")
    matches = kl.match(*(table.filter(frame=frame)["z", "y", "x"].to_numpy() for frame in (0, 1)))
    layers = np.array_split(matches.displacements[np.argsort(matches.positions[:, 0]), 0], 12)
    assert max(abs(np.median(layer)) for layer in layers) < 0.3
    assert np.nanmedian(np.abs(kl.deformation(matches).strain[:, 0, 0])) < 0.01
