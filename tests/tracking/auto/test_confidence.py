"""As many links are false as the confidence expects, in scenes that tempt it to be too sure."""

from functools import partial

import numpy as np
import pytest

import kinlink as kl


def track(truth):
    """Return the wrong links as a share of the true ones, after checking the confidence."""
    tracks = kl.track(truth.points)
    n_false = np.count_nonzero(truth.parents[tracks.edges[:, 1]] != tracks.edges[:, 0])
    assert n_false + 10 <= 1.5 * ((1 - tracks.confidence).sum() + 10)
    return kl.score(tracks, truth).wrong_links / len(truth.edges)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("step", "clutter", "most_wrong"), [(0.3, 4, 0.2), (0.7, 1, 0.2), (1.0, 2, 0.45)])
def test_lasting_objects_among_more_false_detections(step, clutter, most_wrong, seed):
    truth, random = kl.simulation.movie(25, 40, ndim=2, step=step, seed=seed), np.random.default_rng(seed)
    n_false = clutter * len(truth.points)
    places = np.vstack((truth.points.positions, random.uniform(0, 50, (n_false, 2))))
    frames = np.append(truth.points.frames, random.integers(40, size=n_false))
    assert track(kl.Tracks(kl.Points(places, frames), truth.edges)) < most_wrong


def test_a_false_detection_may_take_the_place_of_a_missed_one():
    truth, random = kl.simulation.movie(200, 40, step=0.5, missed=0.1), np.random.default_rng(0)
    n_false = 2 * len(truth.points)
    places = np.vstack((truth.points.positions, random.uniform(0, 58, (n_false, 3))))
    frames = np.append(truth.points.frames, random.integers(40, size=n_false))
    track(kl.Tracks(kl.Points(places, frames), truth.edges))


@pytest.mark.parametrize("pixel", [2, 3])
def test_positions_in_pixels_as_coarse_as_a_third_of_the_spacing(pixel):
    truth = kl.simulation.movie(100, 20, ndim=2, step=1.2, death_rate=0.02)
    places = np.round(truth.points.positions / pixel)
    assert track(kl.Tracks(kl.Points(places, truth.points.frames), truth.edges)) < 0.4


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("scene", "pixel", "most_wrong"),
    [
        (partial(kl.simulation.movie, 100, ndim=2, step=0.15, missed=0.03), 2, 0.1),
        (partial(kl.simulation.colony, 70), 5, 0.03),
    ],
    ids=["beads", "cells"],
)
def test_objects_that_mostly_stay_in_their_pixel(scene, pixel, most_wrong, seed):
    truth = scene(seed=seed)
    places = np.round(truth.points.positions / pixel)
    assert track(kl.Tracks(kl.Points(places, truth.points.frames), truth.edges)) < most_wrong
