"""Steps beyond the spacing, which only their order gives away. No such scene is trained on."""

from itertools import pairwise

import numpy as np
import pytest

import kinlink as kl


def ring(turns, random):
    return 50 * np.stack((np.cos(turns), np.sin(turns)), axis=-1)


def line(turns, random):
    return 50 * np.stack((0.6 * turns, 0.8 * turns), axis=-1)


def figure_of_eight(turns, random):
    return 60 * np.stack((np.sin(turns), np.sin(2 * turns) / 2, np.cos(turns) / 3), axis=-1)


def n_wrong(paths, seen=None):
    rows = np.arange(paths[..., 0].size).reshape(paths.shape[:2])
    seen = np.ones(rows.shape, bool) if seen is None else seen
    tracks = kl.track([places[each] for places, each in zip(paths, seen, strict=True)])
    truth = {link for own, shown in zip(rows.T, seen.T, strict=True) for link in pairwise(own[shown])}
    return len(truth ^ set(map(tuple, rows[seen][tracks.edges]))) / len(truth)


@pytest.mark.parametrize("missed", [0, 0.04])
@pytest.mark.parametrize("course", [ring, figure_of_eight])
@pytest.mark.parametrize(("n", "step"), [(7, 0.3), (14, 0.45)])
def test_a_train_on_a_closed_course_is_followed(course, n, step, missed):
    random = np.random.default_rng(n)
    turns = np.cumsum(random.uniform(0.25, 0.5, n)) + np.cumsum(random.normal(step, 0.01, (70, n)), axis=0)
    paths = course(turns, random)
    assert n_wrong(paths + random.normal(0, 0.2, paths.shape), random.random((70, n)) >= missed) < 0.03


@pytest.mark.parametrize("step", [0.3, 0.7, 0.95, 1.3])
@pytest.mark.parametrize(("n", "n_frames"), [(6, 8), (25, 5)])
@pytest.mark.parametrize("course", [ring, line])
def test_an_even_train_in_a_short_movie_is_not_linked_backwards(course, n, n_frames, step):
    random = np.random.default_rng(n)
    turns = np.cumsum(random.uniform(0.9, 1.1, n)) + np.cumsum(
        random.normal(step, 0.01, (n_frames, n)), axis=0
    )
    paths = course(0.2 * turns, random)
    assert n_wrong(paths + random.normal(0, 0.15, paths.shape)) == 0


@pytest.mark.parametrize("step", [0, 7])
@pytest.mark.parametrize("ndim", [2, 3])
def test_a_lattice_is_followed_whether_it_rests_or_drifts_by_most_of_its_spacing(ndim, step):
    random = np.random.default_rng(0)
    sites = 10 * np.indices((5,) * ndim).reshape(ndim, -1).T
    paths = sites + step * np.arange(6)[:, None, None] * np.eye(ndim)[0]
    assert n_wrong(paths + random.normal(0, 0.2, paths.shape)) == 0


@pytest.mark.parametrize("step", [8, 17])
def test_droplets_that_stream_through_a_channel_are_followed(step):
    random = np.random.default_rng(step)
    along = step * np.arange(60)[:, None] + 200 - np.cumsum(random.uniform(7, 16, 110))
    paths = np.stack((np.zeros_like(along), along), axis=-1) + random.normal(0, 0.3, (*along.shape, 2))
    assert n_wrong(paths, (along > 0) & (along < 200)) < 0.03


def test_objects_that_each_keep_their_own_course_are_not_taken_for_a_flow():
    random = np.random.default_rng(0)
    courses = ring(random.uniform(0, 2 * np.pi, 100), random) * 0.16
    paths = random.uniform(0, 100, (100, 2)) + np.arange(25)[:, None, None] * courses
    assert n_wrong(paths + random.normal(0, 0.2, paths.shape)) < 0.02


@pytest.mark.parametrize(("n_frames", "growth"), [(60, 1.08), (15, 1.08), (7, 1.14)])
def test_bacteria_that_push_each_other_out_of_channels_are_followed(n_frames, growth):
    random, frames, edges = np.random.default_rng(0), [], []
    channels = [random.uniform(18, 34, 7) for _ in range(3)]
    origins, first = [np.full(7, -1)] * 3, 0
    for _ in range(n_frames):
        rows = []
        for channel, lengths in enumerate(channels):
            tops = np.cumsum(lengths)
            lengths, parents = lengths[tops < 220], origins[channel][tops < 220]
            own = first + np.arange(len(lengths))
            rows.append(np.column_stack((tops[tops < 220] - lengths / 2, np.full(len(own), 50.0 * channel))))
            edges += zip(parents[parents >= 0], own[parents >= 0], strict=True)
            n_pieces = 1 + (lengths * growth > random.normal(36, 2, len(own)))
            channels[channel], origins[channel] = (
                (growth * lengths / n_pieces).repeat(n_pieces),
                own.repeat(n_pieces),
            )
            first += len(own)
        frames.append(np.vstack(rows) + random.normal(0, 0.3, (sum(map(len, rows)), 2)))
    assert len(set(edges) ^ set(map(tuple, kl.track(frames).edges))) < 0.03 * len(edges)


@pytest.mark.parametrize("seed", range(6))
def test_an_uneven_ring_that_turns_by_about_one_place(seed):
    random, n = np.random.default_rng(seed), 16 + 6 * seed
    angles = 2 * np.pi / n * (np.arange(n) + random.normal(0, 0.2, n) + 1.05 * np.arange(20)[:, None])
    places = n / (2 * np.pi) * np.stack((np.sin(angles), np.cos(angles)), axis=-1)
    tracks = kl.track(list(places + random.normal(0, 0.02, places.shape)))
    assert np.mean(tracks.parents[n:] == np.arange(19 * n)) > 0.95
