import numpy as np
import pytest

import kinlink as kl
from kinlink.core.times import number_frames


@pytest.mark.parametrize(
    ("times", "frames", "step"),
    [
        ([0, 2], [0, 2], 1),
        ([0, 1, 2, 3, 6], [0, 1, 2, 3, 6], 1),
        ([20, 0, 10, 0], [2, 0, 1, 0], 10),
        ([-1, 0, 1], [-1, 0, 1], 1),
        ([0, 0.5, 1], [0, 1, 2], 0.5),
        ([0, 61, 120, 181, 300], [0, 1, 2, 3, 5], 60),
        ([], [], 1),
    ],
)
def test_times_are_put_on_their_step(times, frames, step):
    found, found_step = number_frames(np.array(times, float))
    assert (found.tolist(), found_step) == (frames, pytest.approx(step, rel=0.01))


def test_a_given_step_wins():
    assert number_frames(np.array([0.0, 10, 20]), 5)[0].tolist() == [0, 2, 4]


@pytest.mark.parametrize("seed", range(20))
def test_a_jittered_clock_with_dropouts_gives_the_true_frames(seed):
    random = np.random.default_rng(seed)
    frames = np.flatnonzero(random.random(300) < 0.85)
    times = 1.7e9 + random.uniform(0.01, 100) * (frames + random.uniform(-0.1, 0.1, len(frames)))
    assert np.array_equal(np.diff(number_frames(times)[0]), np.diff(frames))


def test_times_on_no_step_are_refused():
    with pytest.raises(kl.InvalidInput, match="frame_step"):
        number_frames(np.random.default_rng(0).random(100))
