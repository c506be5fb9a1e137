import numpy as np
import pytest

import kinlink as kl


@pytest.mark.parametrize("exposure", [0, 0.004, 0.01])
def test_steps_have_the_variance_and_correlation_of_blurred_noisy_diffusion(exposure):
    tracks = kl.simulation.molecules(1500, coefficients=[1], exposure=exposure, lifetime=30)
    middle = np.flatnonzero((tracks.parents >= 0) & (tracks.parents[tracks.parents] >= 0))
    steps = tracks.points.positions - tracks.points.positions[tracks.parents]
    shared = 2 * exposure / 6 - 0.03**2  # Berglund 2010
    assert np.mean(steps[middle] ** 2) == pytest.approx(0.02 - 2 * shared, rel=0.02)
    assert np.mean(steps[middle] * steps[tracks.parents[middle]]) == pytest.approx(shared, abs=2e-4)


def test_the_focal_depth_shortens_fast_tracks_and_keeps_the_shares_of_points():
    tracks = kl.simulation.molecules(5000, coefficients=[0.01, 5], fractions=[1, 3], focal_depth=0.7)
    fast = tracks.table["population"].to_numpy() == 1
    assert fast.mean() == pytest.approx(0.75, abs=0.02)
    assert tracks.n_successors[fast].mean() < 0.8 * tracks.n_successors[~fast].mean()


def test_the_stated_uncertainty_is_each_points_own():
    tracks = kl.simulation.molecules(coefficients=[0], error_spread=0.5, missed=0.2, ndim=3)
    steps = np.diff(tracks.points.positions[tracks.edges], axis=1)[:, 0]
    variances = (tracks.points.column("uncertainty")[tracks.edges] ** 2).sum(axis=1)
    assert np.mean(steps**2 / variances[:, None]) == pytest.approx(1, rel=0.03)
    assert variances.mean() == pytest.approx(2 * 0.03**2, rel=0.05)
