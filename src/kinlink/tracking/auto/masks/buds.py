"""Joins each bud to its mother: the larger neighbour that it stays on while it grows."""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.search import Forest
from kinlink.tracking.auto.masks.cycles import Cycles
from kinlink.tracking.auto.masks.shapes import Shapes
from kinlink.tracking.auto.masks.student import Student

_WATCHED, _FOLLOWED = 8, 32  # frames of a newcomer's life: to find its mother, and to see it grow
_LARGEST_BUD = 0.5  # its first size over its mother's
_LEAST_GROWTH = 1.25  # the factor by which it grows while it is followed
_GROWN = 0.6  # its size over its mother's, from which it may leave her
_SPROUT_REACH = 1.5  # radii
_NEIGHBOURS = 8
# Between a bud and its mother, in her radii. Without outlines, radii are known only roughly.
_WIDEST_GAP = {True: 0.6, False: 1.5}
_NO_MOTHER = 0.1  # the odds of that, against a neighbour of whom nothing is known
_LOOK_WEIGHT = 0.5  # the features say much the same, so they count for less than independent ones
_GAP_SCALE, _LEAST_VARIATION = 0.08, 0.01  # of the gap to a mother, in her radii
_LEAST_SCALES = np.array([0.3, 0.3, 0.3, 0.1, 0.02, 0.02])  # of the features of any neighbour
_ROUNDS, _SWEEPS = 5, 3


class Buds(NamedTuple):
    links: Ints
    """(k, 2): each cell that may be a bud's mother, a frame before it, and the bud."""
    odds: Floats
    sprouts: Ints
    """(m, 2): links within the first frames of the buds, which were missing."""

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty((0, 2), np.int64), np.empty(0), np.empty((0, 2), np.int64))

    def renumbered(self, rows: Ints) -> Buds:
        return Buds(rows[self.links], self.odds, rows[self.sprouts])

    def among(self, allowed: Bools) -> tuple[Ints, Floats]:
        """Return the ``allowed`` links, and their probabilities once the others are ruled out."""
        return self.links[allowed], _chances(self.links[allowed, 1], self.odds[allowed])


class _Contacts(NamedTuple):
    """Small, growing newcomers, each with every larger neighbour that might be its mother."""

    buds: Ints
    mothers: Ints
    """In the bud's first frame."""
    features: Floats
    """The mean gap between them comes first."""
    n_grown: int
    """How many of the newcomers were seen to grow. For the others the movie ended too soon."""


def find_buds(shapes: Shapes, frames: Ints, edges: Ints) -> Buds:
    """Return no buds unless the movie is one of budding cells."""
    movie = Forest.of(shapes.centres, frames)
    sprouts = _sprouts(shapes, frames, movie, edges)
    edges = np.concatenate((edges, sprouts))
    sources, targets = edges[np.argsort(shapes.sizes[edges[:, 1]], kind="stable")].T
    after, parents = np.full((2, len(shapes)), -1)
    after[sources], parents[targets] = targets, sources  # a cell lives on in her larger daughter
    sisters = np.where(parents >= 0, after[parents], -1)
    is_lesser = (sisters >= 0) & (sisters != np.arange(len(shapes)))
    is_small = is_lesser & (shapes.sizes < _LARGEST_BUD * shapes.sizes[sisters])
    before = np.where(is_lesser, -1, parents)
    newcomers = np.flatnonzero(((parents < 0) & (frames > frames.min())) | is_small)
    n_divisions = np.count_nonzero(is_lesser & ~is_small)
    if len(newcomers) <= n_divisions:
        return Buds.none()
    contacts = _contacts(shapes, frames, movie, newcomers, before, after)
    # Cells that come into view also start small and grow, but as many of those shrink and go.
    leavers = np.flatnonzero((after < 0) & (frames < frames.max()))
    n_leavers = _contacts(shapes, -frames, movie, leavers, after, before).n_grown
    if contacts.n_grown <= max(n_divisions, 2 * n_leavers + 2 * np.sqrt(n_leavers)):
        return Buds.none()
    cells, links = _cells(before), np.column_stack((before[contacts.mothers], contacts.buds))
    return Buds(links, _odds(contacts, frames, cells), sprouts[np.isin(cells[sprouts[:, 0]], contacts.buds)])


def _sprouts(shapes: Shapes, frames: Ints, movie: Forest, edges: Ints) -> Ints:
    """Link each end to a larger start that covers it a frame on: a young bud may outgrow any usual link."""
    has_child, has_parent = (np.bincount(each, minlength=len(shapes)) > 0 for each in edges.T)
    starts = np.flatnonzero(~has_parent)
    frame_before = movie.index_of_group(frames[starts] - 1)
    reaches = _SPROUT_REACH * shapes.radii[starts]
    found = movie.nearest(shapes.centres[starts], 1, reaches, frame_before)[0].ravel()
    ends, starts = movie.rows[found[found >= 0]], starts[found >= 0]
    grew = ~has_child[ends] & (shapes.sizes[ends] < shapes.sizes[starts]) & (np.bincount(ends)[ends] == 1)
    return np.column_stack((ends[grew], starts[grew]))


def _lives(firsts: Ints, after: Ints, n_frames: int) -> Ints:
    """Return the next rows of each object, and -1 once it has ended."""
    rows = [firsts]
    while len(rows) < n_frames:
        rows.append(np.where(rows[-1] >= 0, after[rows[-1]], -1))
    return np.column_stack(rows)


def _cells(before: Ints) -> Ints:
    """Return the first row of the cell in each row."""
    firsts = np.where(before >= 0, before, np.arange(len(before)))
    while (firsts != (earlier := firsts[firsts])).any():
        firsts = earlier
    return firsts


def _contacts(
    shapes: Shapes, times: Ints, movie: Forest, newcomers: Ints, before: Ints, after: Ints
) -> _Contacts:
    """``times`` are the frames, or their negatives to run the movie backwards."""
    lives = _lives(newcomers, after, _FOLLOWED)
    n_seen = (lives >= 0).sum(axis=1)
    lasts = lives[np.arange(len(lives)), n_seen - 1]
    growth = shapes.sizes[lasts] / shapes.sizes[newcomers]
    has_grown = (growth >= _LEAST_GROWTH) & (n_seen > 2)
    may_grow = (times[lasts] == times.max()) & (growth >= _LEAST_GROWTH ** ((n_seen - 1) / _FOLLOWED))
    lives = lives[has_grown | may_grow, :_WATCHED]

    frame_index = np.searchsorted(movie.starts, np.argsort(movie.rows)[lives[:, 0]], "right") - 1
    found = movie.nearest(shapes.centres[lives[:, 0]], _NEIGHBOURS + 1, group_index=frame_index)[0]
    lives, mothers = lives[np.nonzero(found >= 0)[0]], movie.rows[found[found >= 0]]
    may_be = (before[mothers] >= 0) & (shapes.sizes[lives[:, 0]] < _LARGEST_BUD * shapes.sizes[mothers])
    buds, mothers = lives[may_be], _lives(mothers[may_be], after, _WATCHED)
    together = (buds >= 0) & (mothers >= 0) & (times[buds] == times[mothers])
    together[:, 2:] &= (shapes.sizes[buds] < _GROWN * shapes.sizes[mothers])[:, 2:]
    features = _describe(
        shapes, np.where(together, buds, buds[:, :1]), np.where(together, mothers, mothers[:, :1]), together
    )
    near = np.isfinite(features).all(axis=1)  # not if the two coincide
    near &= features[:, 0] < _WIDEST_GAP[shapes.outlined]
    n_grown = np.count_nonzero(np.isin(newcomers[has_grown], buds[near, 0]))
    return _Contacts(buds[near, 0], mothers[near, 0], features[near], int(n_grown))


def _describe(shapes: Shapes, buds: Ints, mothers: Ints, together: Bools) -> Floats:
    """Return the mean and first gap, how it varies, the mother's size, and how each points at the other."""
    apart = shapes.centres[buds] - shapes.centres[mothers]
    distances = np.linalg.norm(apart, axis=2)
    distances[distances == 0] = np.nan
    directions = (apart / distances[..., None]).reshape(-1, shapes.ndim)
    extents = [shapes.extents(each.ravel(), directions).reshape(buds.shape) for each in (buds, mothers)]
    gaps = (distances - sum(extents)) / shapes.radii[mothers]

    def mean(values: Floats) -> Floats:
        return np.asarray((values * together).sum(axis=1) / together.sum(axis=1))

    variation = np.sqrt(mean((gaps - mean(gaps)[:, None]) ** 2))
    size = np.log(shapes.sizes[mothers[:, 0]] / np.median(shapes.sizes))
    pointing = [
        mean(np.log(each / shapes.radii[rows])) for each, rows in zip(extents, (buds, mothers), strict=True)
    ]
    return np.column_stack((mean(gaps), gaps[:, 0], np.log(variation + _LEAST_VARIATION), size, *pointing))


def _chances(buds: Ints, odds: Floats) -> Floats:
    return np.asarray(odds / (np.bincount(buds, odds)[buds] + _NO_MOTHER))


def _against_rivals(buds: Ints, odds: Floats) -> Floats:
    return np.asarray(odds / (np.bincount(buds, odds)[buds] - odds + _NO_MOTHER))


def _odds(contacts: _Contacts, frames: Ints, cells: Ints) -> Floats:
    """Return the odds of each contact, while learning what marks a mother, and when she buds."""
    features, buds = contacts.features, np.unique(contacts.buds, return_inverse=True)[1]
    blocks = [slice(0, 2), slice(2, 3), slice(3, 4), slice(4, 5), slice(5, 6)]
    anyone = Student.of(features, _LEAST_SCALES)
    nearest = np.full(buds.max() + 1, np.inf)
    np.minimum.at(nearest, buds, features[:, 0])
    guess = Student(
        np.append([np.median(nearest)] * 2, anyone.centres[2:]),
        np.append([_GAP_SCALE] * 2, anyone.scales[2:]),
    )

    def look_odds(mother: Student, other: Student) -> Floats:
        return np.exp(
            _LOOK_WEIGHT * (mother.log_density(features, blocks) - other.log_density(features, blocks))
        )

    cycles = Cycles.of(cells, frames, contacts.buds, contacts.mothers)
    looks, timing = look_odds(guess, anyone), np.ones(len(buds))
    shares = cycles.shares(_against_rivals(buds, looks))
    for _ in range(_ROUNDS):
        # Belief propagation between the buds, which have one mother each, and the cells' cycles.
        for _ in range(_SWEEPS):
            odds = _against_rivals(buds, looks * timing) / timing
            shares = cycles.shares(odds, cycles.log_likelihoods(shares))
            timing = np.sqrt(timing * cycles.odds(shares) / odds)
        chances = _chances(buds, looks * timing)
        looks = look_odds(guess.updated(features, chances), anyone.updated(features, 1 - chances))
    return looks * timing
