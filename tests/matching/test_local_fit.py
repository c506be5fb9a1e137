import numpy as np
import pytest

from kinlink.core.search import Forest
from kinlink.matching.local_fit import fit_locally, nearest_others


def cloud(n, ndim):
    forest = Forest.of(np.random.default_rng(n).uniform(0, 10, (n, ndim)))
    return forest, forest.positions[:, -ndim:]


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_a_fit_equals_weighted_least_squares(ndim, degree):
    random = np.random.default_rng(0)
    forest, positions = cloud(150, ndim)
    values, weights = random.normal(size=(150, 2)), random.random(150)
    neighbours = nearest_others(forest, 24)
    neighbours[::2, 3] = -1
    fit = fit_locally(
        positions, values, positions, neighbours, weights=weights, degree=degree, reach=0.6, stiffness=0
    )
    for query, listed in enumerate(neighbours):
        used = listed[listed >= 0]
        offsets = positions[used] - positions[query]
        distances = np.linalg.norm(offsets, axis=1)
        roots = np.sqrt(weights[used] / (1 + (distances / (0.6 * distances.max())) ** 6))[:, None]
        squares = [offsets[:, i] * offsets[:, j] for i in range(ndim) for j in range(i + 1)]
        columns = [[np.ones(len(used))], offsets.T, squares][: degree + 1]
        design = roots * np.vstack(columns).T
        solution, residual, *_ = np.linalg.lstsq(design, roots * values[used])
        np.testing.assert_allclose(fit.values[query], solution[0], atol=1e-4)
        np.testing.assert_allclose(fit.leverage[query], np.linalg.inv(design.T @ design)[0, 0], rtol=1e-4)
        spare = len(used) - (1 + ndim if degree else 1)
        np.testing.assert_allclose(fit.scatter[query], residual / spare, rtol=1e-4)
        if degree:
            np.testing.assert_allclose(fit.gradients[query], solution[1 : 1 + ndim].T, atol=1e-4)


def test_a_robust_fit_ignores_wild_samples():
    forest, positions = cloud(500, 3)
    gradient = np.arange(9.0).reshape(3, 3) / 50
    values = positions @ gradient.T
    values[::25] += 3
    fit = fit_locally(positions, values, positions, nearest_others(forest, 20), robust=True)
    assert np.percentile(np.abs(fit.gradients - gradient).max(axis=(1, 2)), 98) < 1e-3


def test_uncertainty_is_the_spread_of_the_fitted_values():
    forest, positions = cloud(3000, 2)
    noise = np.random.default_rng(1).normal(size=(3000, 2)) * [1, 5]
    fit = fit_locally(positions, noise, positions, nearest_others(forest, 16))
    np.testing.assert_allclose(
        fit.values.std(axis=0) / np.sqrt((fit.uncertainty**2).mean(axis=0)), 1, atol=0.15
    )


def test_coplanar_few_or_no_samples_give_finite_values_and_own_up():
    positions = np.array([[0.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [0, 2, 1]])
    neighbours = np.array([[0, 1, 2, 3, 4], [-1, 1, -1, -1, -1], [-1] * 5])
    fit = fit_locally(positions, positions[:, 1:2] + 7, np.full((3, 3), 0.5), neighbours)
    np.testing.assert_allclose(fit.values[:, 0], [7.5, 8, 0], atol=1e-4)
    np.testing.assert_allclose(fit.gradients[0, 0], [0, 1, 0], atol=1e-4)
    assert fit.support.tolist() == [5, 1, 0]
    assert fit.leverage[0] > 1e6
    assert np.isinf(fit.uncertainty[1:]).all()


def test_nearest_others_stay_in_their_frame_and_never_name_the_point_itself():
    forest = Forest.of(np.array([[0.0, 0], [0, 0], [0, 1], [0, 0], [0, 5]]), np.array([0, 0, 0, 1, 1]))
    assert nearest_others(forest, 2).tolist() == [[1, 2], [0, 2], [0, 1], [4, -1], [3, -1]]
