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


TENS = list(range(10, 100, 10))


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize(
    "times",
    [
        [1, *TENS],
        [0, *TENS, 91],
        [1, *TENS, 94],
        [1, 5, 10, 15],
        [0, 2, 4, 6, 7],
        *(np.floor(step * np.arange(20)) for step in (2.1, 2.5, 3.3, 33.3)),
        np.round(np.arange(30) / 30, 2),
        [0, 0.5, 1, 1.5, 1.6],
    ],
)
def test_full_frames_on_a_nearly_regular_step_follow_one_another(times, counted):
    frames = number_frames(np.repeat(np.array(times, float), 20), counted=counted)[0]
    assert np.diff(np.unique(frames)).tolist() == [1] * (len(times) - 1)


@pytest.mark.parametrize("step", [1.25, 1.5, 1.75])
def test_a_clock_rounded_to_nearly_its_step_has_no_empty_frames(step):
    frames, found = number_frames(np.repeat(np.floor(step * np.arange(21)), 20))
    assert (frames[-1], found) == (20, step)


@pytest.mark.parametrize(
    "frames", [[0, 100, 300, 700], [5, 10, 30], [0, 100, 300, 500, 900], [3, 50, 90, 400]]
)
def test_lone_molecules_keep_their_frames(frames):
    assert number_frames(np.array(frames, float), counted=True)[0].tolist() == frames


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("step", "counted"), [(1, True), (10, True), (0.00748, False)])
def test_the_empty_frames_of_a_sparse_movie_count_as_time(seed, step, counted):
    random = np.random.default_rng(seed)
    frames = np.cumsum(np.where(random.random(200) < 0.3, 1, random.geometric(1 / 30, 200)))
    assert np.array_equal(number_frames(frames * float(step), counted=counted)[0], frames)


@pytest.mark.parametrize("frames", [[0, 1, 2, 4, 5, 6], [0, 1, 6, 7], [0, 1, 3], [0, 1, 2, 3, 20]])
def test_a_dropped_frame_of_a_full_movie_stays_empty(frames):
    assert np.unique(number_frames(np.repeat(np.array(frames, float), 20))[0]).tolist() == frames
