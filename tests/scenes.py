"""Small helpers that tests of several trackers share."""

import numpy as np

import kinlink as kl


def links(tracks):
    return set(map(tuple, tracks.edges.tolist()))


def on_a_line(*frames):
    """A 3D movie from the x of each point."""
    return [np.array([[0.0, 0.0, x] for x in frame]).reshape(-1, 3) for frame in frames]


def by_frame(points):
    return [points.positions[points.frames == frame] for frame in range(points.frames.max(initial=-1) + 1)]


def crowded_scene(seed, ndim=3):
    """A few frames in which points compete, divide, die and are missed."""
    rates = {"division_rate": 0.1, "death_rate": 0.08, "missed": 0.08}
    return by_frame(kl.simulation.movie(25, 6, ndim=ndim, separation=7, step=1.5, seed=seed, **rates).points)


def links_after_shuffling(frames, method, seed, **options):
    """Track with the rows of each frame permuted, and return the links in the original numbering."""
    random = np.random.default_rng(seed)
    orders = [random.permutation(len(frame)) for frame in frames]
    starts = np.cumsum([0] + [len(frame) for frame in frames[:-1]])
    original = np.concatenate([start + order for start, order in zip(starts, orders, strict=True)])
    tracks = kl.track([frame[order] for frame, order in zip(frames, orders, strict=True)], method, **options)
    return set(map(tuple, original[tracks.edges].tolist()))


def thinned(truth, stride):
    seen = truth.points.frames % stride == 0
    parents = kl.simulation.movies.seen_ancestors(truth.parents, seen)
    children = np.flatnonzero(parents >= 0)
    points = kl.Points(truth.points.positions[seen], truth.points.frames[seen] // stride)
    return kl.Tracks(points, np.column_stack((parents[children], children)))
