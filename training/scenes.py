"""Draws one training scene: a simulated or a real movie, as some microscope and detector might report it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.stats import special_ortho_group

from kinlink import simulation
from training.chance import Chance, Current
from training.lineage import Lineage
from training.particles import fleeting, lattice, particles, passing, sketch
from training.tissues import halving, tissue

# Openly licensed sequences by organism, with the share of real scenes that each supplies.
REAL = {
    "worm": {"ce_bao": 4},
    "ascidian": {f"ascidian_pm0{number}": 0.75 for number in (3, 4, 5, 6)},
    "mouse": {"c2c12": 3, "epidermis1": 1.5},
    "human": {"mcf10dcis": 2},
    "bacteria": {"ecoli_pad": 0.3},
}


def draw_scene(seed, real):
    """``real`` is a list of (lineage, share)."""
    chance = Chance(seed)
    while len(scene := _observe(chance, _draw_movie(chance, real))) < 2 or np.ptp(scene.frames) == 0:
        pass
    return scene


def _draw_movie(chance, real):
    kind, n_points = chance.random(), chance.scale(500, 4000)
    if kind < 0.015:
        return lattice(chance)
    if kind < 0.035:
        return passing(chance)
    if kind < 0.095:
        return sketch(chance)
    if kind < 0.13:
        return particles(chance, chance.integers(1, 6), chance.integers(2, 10))
    if kind < 0.165:
        return _speckle(chance, halving(chance)) if chance.happens(0.7) else halving(chance)
    if kind < 0.21:
        cells = tissue(chance, chance.integers(1, 6), chance.scale(4, 100))
        return _speckle(chance, cells) if chance.happens(0.25) else cells
    if kind < 0.24:
        return fleeting(chance)
    if kind < 0.39:
        n_frames = int(chance.scale(2, 60) if chance.happens(0.6) else chance.scale(10, 60))
        movie = particles(chance, int(min(400, 1.5 * n_points / n_frames)), n_frames)
        if len(movie) > 100 and chance.happens(0.25):
            movie = _fuse(chance, movie, np.median(movie.nearest_distances()))
        return _clutter(chance, movie, 1, least=0.08) if len(movie) and chance.happens(0.3) else movie
    if kind < 0.41:
        return _without_a_cycle(chance, n_points)
    if kind < 0.68 or not real:
        stride = chance.choice([1, 1, 1, 2, 3])
        return tissue(chance, int(chance.scale(4, 150)), n_points * stride).every(stride)
    lineages, shares = zip(*real, strict=True)
    return _excerpt(
        chance, lineages[chance.choice(len(real), p=np.divide(shares, sum(shares)))], 2.5 * n_points
    )


def _without_a_cycle(chance, n_points):
    """Cells that diffuse, and divide at any age."""
    n_frames = int(chance.scale(4, 40))
    truth = simulation.movie(
        int(n_points / n_frames / 2),
        n_frames,
        ndim=chance.choice([2, 3]),
        step=chance.scale(0.2, 1.3),
        division_rate=chance.scale(0.05, 1) / n_frames,
        death_rate=chance.maybe(0.4, 0.001, 0.02),
        seed=chance.integers(2**32),
    )
    return Lineage.of_tracks(truth)


def _excerpt(chance, movie, n_points):
    longest = min(12, max(2, movie.frames.max() // 20))
    stride = round(chance.scale(0.8, longest + 0.5))
    movie = movie.every(stride, chance.integers(stride))
    if chance.happens(0.3):
        movie = _some_families(chance, movie)
    first = chance.choice(movie.frames) if chance.happens(0.5) else chance.integers(movie.frames.max() + 1)
    first = max(0, min(first, movie.frames.max() - 4))
    movie = movie.keep(movie.frames >= first)
    last = np.searchsorted(np.cumsum(np.bincount(movie.frames)), n_points)
    movie = movie.keep(movie.frames <= max(last, first + 2))
    ndim = movie.positions.shape[1]
    if chance.happens(0.5):
        movie = replace(movie, positions=movie.positions @ special_ortho_group.rvs(ndim, random_state=chance))
    return movie


def _some_families(chance, movie):
    """Keep a few lineages, as a sparse annotation does."""
    movie = movie.keep(movie.frames >= chance.integers(movie.frames.max() // 2 + 1))
    families = movie.truth().lineage_ids
    kept = chance.random(families.max() + 1) < chance.uniform(0.1, 0.6)
    kept[families[movie.frames.argmax()]] = True
    return movie.keep(kept[families])


def _observe(chance, movie):
    if "volume" in movie.appearance and chance.happens(0.7):
        return movie
    if chance.happens(0.5 if len(movie) < 60 else 0.1):  # as someone might type a case to try a tracker
        movie = _measure_appearance(chance, movie)
        return _miss(chance, movie, 1) if len(movie) < 60 and chance.happens(0.5) else movie
    if len(movie) > 100:
        for probability, change in (
            (0.08, _some_families),
            (0.15, _crop),
            (0.15, _abandon),
            (0.02, _flatten),
        ):
            if chance.happens(probability) and len(movie):
                movie = change(chance, movie)
    if len(movie) == 0:
        return movie
    spacing = np.median(movie.nearest_distances())
    movie = _measure_appearance(chance, _blur(chance, movie, spacing))
    if len(movie) > 100 and chance.happens(0.06):
        movie = _fuse(chance, movie, spacing)
    if chance.happens(0.12):
        movie = _shake(chance, movie, spacing)
    if len(movie) > 100 and chance.happens(0.1):
        movie = _jolt(chance, movie, spacing)
    if len(movie) and chance.happens(0.17):
        return movie.with_detection_errors(chance.scale(0.01, 0.12), chance)
    for probability, change in ((0.18, _miss), (0.17, _clutter), (0.07, _double), (0.05, _ruin_a_frame)):
        if chance.happens(probability) and len(movie):
            movie = change(chance, movie, spacing)
    return movie


def _crop(chance, movie):
    low, high = np.quantile(movie.positions, np.array([0, 1]) + chance.uniform(0, 0.2, 2) * [1, -1], axis=0)
    return movie.keep(((movie.positions >= low) & (movie.positions <= high)).all(axis=1), bridge=False)


def _abandon(chance, movie):
    """Start some tracks late and end others early, as people do where they lose sight of a cell."""
    tracks = movie.truth().track_ids
    share, cuts = chance.scale(0.01, 0.2), np.zeros(tracks.max() + 1)
    late, shuffled = chance.choice([0, 0.5, 0.5, 1]), chance.permutation(len(movie))
    cuts[tracks[shuffled]] = movie.frames[shuffled]
    sides = chance.choice([-1, 0, 1], len(cuts), p=[share * late, 1 - share, share * (1 - late)])
    return movie.keep((movie.frames - cuts[tracks]) * sides[tracks] <= 0, bridge=False)


def _flatten(chance, movie):
    return replace(movie, positions=movie.positions[:, -2:])


def _blur(chance, movie, spacing):
    """Add error of localisation, worse along z, and sometimes round to slices or pixels."""
    ndim = movie.positions.shape[1]
    errors = np.full(ndim, chance.maybe(0.45, 0.005, 0.09) * spacing)
    errors[0] *= chance.scale(1, 3) if ndim == 3 else 1
    positions = movie.positions + chance.kicks(len(movie), ndim, chance.choice([3, 6, 50])) * errors
    if grain := chance.maybe(0.15, 0.02, 0.25) * spacing:
        rounded = slice(0, 1) if ndim == 3 else slice(None)
        positions[:, rounded] = np.round(positions[:, rounded] / grain) * grain
    return replace(movie, positions=positions)


def _measure_appearance(chance, movie):
    if "volume" in movie.appearance:
        return movie
    if chance.happens(0.68):
        return replace(movie, appearance={})
    if list(movie.appearance) != ["area"]:
        return movie
    sizes = movie.appearance["area"] ** chance.choice([1, 1, 1, 0.7, 0.3, 0])
    if np.ptp(sizes) == 0:  # markers keep their size through a division
        sizes = chance.lognormal(0, chance.scale(0.02, 0.6), len(movie))[movie.truth().lineage_ids]
    errors = chance.kicks(len(movie), 2, chance.choice([3, 10])).clip(-10, 10) * chance.scale(0.01, 0.4, 2)
    stain = chance.lognormal(0, chance.scale(0.05, 0.6), len(movie))[movie.truth().lineage_ids]
    appearance = {
        "area": sizes * np.exp(errors[:, 0]),
        "intensity": stain * sizes ** chance.integers(2) * np.exp(errors[:, 1]),
    }
    return replace(
        movie,
        appearance={
            name: appearance[name] for name in chance.permutation(list(appearance))[: chance.integers(1, 3)]
        },
    )


def _shake(chance, movie, spacing):
    """Move the stage in every frame or in a few, or let one side of the sample slip once."""
    n_frames, ndim = movie.frames.max() + 1, movie.positions.shape[1]
    if len(movie) > 30 * n_frames and chance.happens(0.3):
        families = movie.truth().lineage_ids
        side = np.bincount(families, movie.positions @ chance.normal(size=ndim)) / np.bincount(families)
        slips = (side[families] > np.quantile(side, 0.75)) & (
            movie.frames >= chance.integers(1, max(2, n_frames))
        )
        jump = chance.directions(1, ndim) * spacing * chance.uniform(1, 4)
        return replace(movie, positions=movie.positions + slips[:, None] * jump)
    share, size = (
        (1, chance.scale(0.03, 0.5)) if chance.happens(0.5) else (1.5 / n_frames, chance.scale(0.2, 3))
    )
    jumps = chance.normal(0, size * spacing, (n_frames, ndim)) * (chance.random((n_frames, 1)) < share)
    return replace(movie, positions=movie.positions + np.cumsum(jumps, axis=0)[movie.frames])


def _jolt(chance, movie, spacing):
    """Stir the sample in a frame or two, or lose a few frames without a trace in the numbering."""
    struck = chance.choice(movie.frames, chance.integers(1, 3))
    if chance.happens(0.4):
        lost = (struck[:, None] + np.arange(chance.integers(1, 6))).ravel()
        movie = movie.keep(~np.isin(movie.frames, lost))
        return replace(movie, frames=np.unique(movie.frames, return_inverse=True)[1])
    rows, ndim = np.isin(movie.frames, struck), movie.positions.shape[1]
    places, shifts = movie.positions[rows] / spacing, np.zeros_like(movie.positions)
    stirred = Current(chance, ndim, np.ptp(places, axis=0).max() + 1).step(places) * chance.scale(1, 3)
    shifts[rows] = spacing * (stirred + chance.kicks(len(places), ndim, 5) * chance.scale(0.03, 0.2))
    return replace(movie, positions=movie.positions + movie.inherited(shifts))


def _miss(chance, movie, spacing):
    """Miss points singly or for several frames, and sometimes see one track only every second frame."""
    missed = chance.random(len(movie)) < (chance.scale(0.003, 0.15) if len(movie) > 100 else 0.15)
    lasting = chance.choice([0, 0.3, 0.6])
    for _ in range(5):
        missed |= missed[movie.parents] & (movie.parents >= 0) & (chance.random(len(movie)) < lasting)
        lasting *= 0.6
    if chance.happens(0.3):
        tracks = movie.truth().track_ids
        missed |= (tracks == chance.choice(tracks)) & (movie.frames % 2 == 1)
    return movie.keep(~missed)


def _fuse(chance, movie, spacing):
    """See two close points as one of their joint size. When they part, that is no division."""
    reach = spacing * chance.uniform(0.15, 0.7)
    places = np.column_stack((movie.positions, movie.frames * 2.0 * reach))
    pairs = cKDTree(places).query_pairs(reach, output_type="ndarray")
    pairs = pairs[(np.bincount(pairs.ravel(), minlength=len(movie))[pairs] == 1).all(axis=1)]
    tracks = movie.truth().track_ids
    seen, hidden = np.take_along_axis(pairs, tracks[pairs].argsort(axis=1), axis=1).T
    positions, appearance = (
        movie.positions.copy(),
        {name: each.astype(float) for name, each in movie.appearance.items()},
    )
    positions[seen] = positions[pairs].mean(axis=1)
    for values in appearance.values():
        values[seen] += values[hidden]
    return replace(movie, positions=positions, appearance=appearance).keep(
        ~np.isin(np.arange(len(movie)), hidden)
    )


def _speckle(chance, cells):
    """Let tiny specks flicker around a few cells."""
    like = chance.choice(len(cells), chance.poisson(chance.scale(0.3, 6) * len(cells)))
    if chance.happens(0.4):
        like = _one_a_frame(cells).repeat(chance.integers(1, 8))
    offsets = chance.uniform(-1, 1, cells.positions[like].shape) * chance.scale(0.5, 6)
    areas = chance.scale(0.003, 0.1) * chance.lognormal(0, chance.maybe(0.6, 0.1, 0.5), len(like))
    measured = cells.appearance["area"] * chance.lognormal(0, chance.maybe(0.7, 0.01, 0.1), len(cells))
    cells = replace(cells, appearance={"volume": measured})
    return cells.add_false(cells.positions[like] + offsets, cells.frames[like], {"volume": areas})


def _one_a_frame(movie):
    return np.unique(movie.frames, return_index=True)[1]


def _clutter(chance, movie, spacing, least=0.01):
    """Scatter false points over all that the movie covers, or over the part where it starts."""
    like = chance.choice(len(movie), chance.poisson(chance.scale(least, 0.6) * len(movie)))
    if chance.happens(0.4):  # as many in every frame, so that a steady count proves nothing
        firsts = _one_a_frame(movie)
        like = firsts.repeat(max(1, len(like) // len(firsts)))
    covered = movie.positions[: max(5, len(movie) // 10)] if chance.happens(0.5) else movie.positions
    positions = chance.uniform(covered.min(axis=0), covered.max(axis=0), movie.positions[like].shape)
    faint = chance.choice([1, 0.3, 0.02]) * chance.lognormal(0, 0.3, len(like))
    return movie.add_false(
        positions, movie.frames[like], {name: each[like] * faint for name, each in movie.appearance.items()}
    )


def _double(chance, movie, spacing):
    like = chance.choice(len(movie), chance.poisson(chance.scale(0.01, 0.1) * len(movie)))
    offsets = chance.normal(size=movie.positions[like].shape) * spacing * chance.scale(0.03, 0.3)
    appearance = {name: values[like] for name, values in movie.appearance.items()}
    return movie.add_false(movie.positions[like] + offsets, movie.frames[like], appearance)


def _ruin_a_frame(chance, movie, spacing):
    """Lose a frame, or fill it with unrelated points."""
    ruined = movie.frames == chance.choice(movie.frames)
    own = movie.positions[ruined]
    positions = chance.uniform(own.min(axis=0), own.max(axis=0), own.shape)
    if len(own) < 10 or chance.happens(0.3):
        return movie.keep(~ruined)
    appearance = {name: values[ruined] for name, values in movie.appearance.items()}
    return movie.keep(~ruined).add_false(positions, movie.frames[ruined], appearance)
