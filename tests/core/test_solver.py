import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from kinlink.core import solver
from kinlink.core.solver import best_matching


@pytest.mark.parametrize("ties", [False, True])
def test_the_total_gain_equals_the_dense_optimum(ties):
    for seed in range(300):
        random = np.random.default_rng(seed)
        shape = random.integers(1, 40, 2)
        gains = (
            random.integers(-1, 4, shape) * 1.0 if ties else random.normal(random.uniform(-1, 30), 1, shape)
        )
        gains *= random.random(shape) < random.uniform(0.02, 1)
        rows, columns = random.permutation(np.argwhere(gains != 0)).T
        taken = best_matching(rows + 1000, columns - 7, gains[rows, columns])
        rows, columns = rows[taken], columns[taken]
        assert len(set(rows)) == len(set(columns)) == len(taken)
        assert (gains[rows, columns] > 0).all()
        worthwhile = gains.clip(min=0)
        assert gains[rows, columns].sum() == pytest.approx(
            worthwhile[linear_sum_assignment(-worthwhile)].sum()
        )


def test_a_solve_that_takes_several_slices_is_still_optimal(monkeypatch):
    slices = []
    monkeypatch.setattr(solver, "checkpoint", lambda: slices.append(1))
    gains = np.outer(np.arange(1.0, 451), np.arange(1.0, 451))
    rows, columns = np.indices(gains.shape).reshape(2, -1)
    assert gains.ravel()[best_matching(rows, columns, gains.ravel())].sum() == gains.trace()
    assert len(slices) > 1


def test_nothing_is_taken_when_nothing_gains():
    assert len(best_matching(np.array([0, 1]), np.array([0, 1]), np.array([0.0, -1.0]))) == 0
