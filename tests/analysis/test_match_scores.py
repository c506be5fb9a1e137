import pytest

import kinlink as kl
from kinlink.simulation import gels


def test_recovery_is_over_the_true_pairs_and_mismatch_over_those_found():
    score = kl.score_matches([[0, 1], [1, 0], [2, 2]], [[0, 1], [1, 0], [2, 3], [4, 4], [5, 5]])
    assert (score.recovery, score.mismatch) == (2 / 5, 1 / 3)
    assert (kl.score_matches([], [[0, 0]]).recovery, kl.score_matches([], [[0, 0]]).mismatch) == (0, 0)


def test_the_tracking_parameter_of_the_papers_dipole_is_the_papers():
    gel = gels.dipole(5000)
    matches = kl.match(gel.before, gel.after, kl.Relaxation(max_displacement=0.2))
    assert kl.tracking_parameter(matches) == pytest.approx(0.73, abs=0.006)
    assert kl.tracking_parameter(matches, volume=8 * 64) == pytest.approx(2 * 0.73, abs=0.012)
