"""Seeded random track graphs with awkward columns, for the tests of formats and scores."""

import numpy as np
import polars as pl

import kinlink as kl

TEXTS = [
    "plain",
    "",
    'a "b" <c> & d',
    "x^2",
    "=1+1",
    "µ 細胞",
    "two\nlines\r\n\tand a tab",
    "]]> &amp;",
    " 7 ",
    None,
]


def random_tracks(seed, *, ndim=None, divisions=True, merges=True, n=60, spacing=None):
    """Shuffled rows with gaps, lone points, an empty frame and, if allowed, branches."""
    random = np.random.default_rng(seed)
    ndim = ndim or 2 + seed % 2
    frames = random.choice([0, 1, 2, 3, 5, 6, 7], n)
    edges, n_children = [], np.zeros(n, int)
    for child in random.permutation(n):
        near = (frames < frames[child]) & (frames >= frames[child] - 3)
        free = np.flatnonzero(near & (n_children < 1 + divisions))
        for parent in random.permutation(free)[: random.choice([0, 1, 1, 1, 1 + merges])]:
            edges.append((parent, child))
            n_children[parent] += 1
    table = pl.DataFrame(
        {"frame": frames}
        | {axis: random.uniform(0, 40, n) for axis in "zyx"[-ndim:]}
        | {
            "area (µm²)": pl.Series(random.normal(size=n) * 10.0 ** random.integers(-30, 30, n)).scatter(
                1, None
            ),
            "ratio": np.where(np.arange(n) == 2, -np.inf, random.random(n)),
            "count": pl.Series(random.integers(-5, 5, n)).scatter(0, None),
            "barcode": random.integers(2**60, 2**62, n),
            "alive": pl.Series(random.random(n) < 0.5).scatter(3, None),
            "note/a": [TEXTS[each] for each in random.integers(len(TEXTS), size=n)],
            "track_id": random.integers(0, 9, n),
        }
    )
    settings = {"method": "flow", "max_distance": 7.5, "remark": '<a b="c">'}
    return kl.Tracks(
        kl.read_points(table, spacing=spacing), np.array(edges), random.random(len(edges)), settings
    )


def by_place(positions, frames, edges):
    """The links as pairs of (frame, position), which do not depend on the order of the rows."""
    places = [(int(frame), *map(float, position)) for frame, position in zip(frames, positions, strict=True)]
    return {(places[earlier], places[later]) for earlier, later in edges}


def placed(tracks):
    return by_place(tracks.points.positions, tracks.points.frames, tracks.edges)


def confidences(tracks):
    return dict(zip(map(tuple, tracks.edges.tolist()), tracks.confidence.tolist(), strict=True))
