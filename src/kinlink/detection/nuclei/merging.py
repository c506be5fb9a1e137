"""Joins the basins of a watershed into nuclei, by the neck and seam between them and by shape and size."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import UNIT_BALL
from kinlink.detection.nuclei.morphology import Labels
from kinlink.detection.spots.filters import Volume

# What each sign adds to the log odds that two pieces are two nuclei. They were chosen on real and
# simulated nuclei of many shapes, textures and densities.
_AT_FIRST = {2: -1.0, 3: 0.6}  # by dimension
_NECK = 5.0  # times the root of its narrowing
_TWO_OVALS = 4.0  # times the cube root of the area that two ellipses spare over one
_SIZE = 3.0  # times the log of the joint area over _LARGE
_LOBE = -15.0  # times what the thinner piece's depth lacks of _THIN
_SEAM = 12.0  # times its darkness, up to _DARKEST_SEAM
_ROUGH = -5.0  # times the log of the roughness over _SMOOTH, since texture makes necks and seams by chance

_LARGE = 1.65  # times the area of a circle of the usual radius
_THIN = 0.6  # radii
_DARKEST_SEAM = 0.1
_SMOOTH, _SMOOTHEST = 0.055, 0.02
_NOISY = 0.6  # times the noise, the least roughness
_INTERIOR = 0.45  # radii below the outline


class _Pieces(NamedTuple):
    moments: Floats
    """The sums of the products of 1 and the coordinates, in usual radii, over the volume of each."""
    tops: Floats
    """The greatest depth of each."""


class _Borders(NamedTuple):
    """Each is a face between two voxels, or all those between two pieces."""

    one: Ints
    other: Ints
    passes: Floats
    """The greatest depth."""
    weights: Floats
    darkness: Floats
    """The weighted sum."""


def merged(
    basins: Labels, depths: Volume, details: Volume, radii: Floats, noise: float
) -> tuple[Labels, Floats]:
    """Return a label for each nucleus, from 1, and the greatest of ``depths`` in each label.

    Depths lie below the outline, in ``radii``. ``details``, the fine structure, and ``noise`` are shares of
    the light.
    """
    pieces, borders = _pieces(basins, depths, radii), _faces(basins, depths, details, radii)
    interior = details[depths > _INTERIOR]
    roughness = _SMOOTHEST + max(float(interior.std()) if len(interior) else 0.0, _NOISY * noise)
    prior = _AT_FIRST[2 + bool(radii[0])] + _ROUGH * np.log(roughness / _SMOOTH)
    owners = np.arange(n := len(pieces.tops))
    while len((borders := _between(borders, owners)).one):
        odds, likeliest = prior + _evidence(pieces, borders), np.full(n, np.inf)
        np.minimum.at(likeliest, borders.one, odds)
        np.minimum.at(likeliest, borders.other, odds)
        # Pieces join if each is the other's likeliest partner, so that many can do so in one round.
        joining = np.flatnonzero(
            (odds < 0) & (odds == likeliest[borders.one]) & (odds == likeliest[borders.other])
        )
        if len(joining) == 0:
            break
        joining = _disjoint(joining, borders, n)
        kept, gone = borders.one[joining], borders.other[joining]
        pieces.moments[kept] += pieces.moments[gone]
        pieces.tops[kept] = np.maximum(pieces.tops[kept], pieces.tops[gone])
        renamed = np.arange(n)
        renamed[gone] = kept
        owners = renamed[owners]
    left, numbers = np.unique(owners, return_inverse=True)
    return numbers.astype(np.int32).take(basins), pieces.tops[left]


def _disjoint(joining: Ints, borders: _Borders, n: int) -> Ints:
    """Break ties, so that no piece joins twice in a round."""
    first = np.full(n, len(borders.one))
    ends = np.array([borders.one[joining], borders.other[joining]])
    np.minimum.at(first, ends.ravel(), np.tile(joining, 2))
    return np.asarray(joining[(first[ends] == joining).all(axis=0)])


def _evidence(pieces: _Pieces, borders: _Borders) -> Floats:
    """Return the log odds that each border parts two nuclei, but for the prior."""
    one, other = pieces.moments[borders.one], pieces.moments[borders.other]
    ndim = one.shape[1] - 1
    size, as_area = (one[:, 0, 0] + other[:, 0, 0]) / UNIT_BALL[ndim], 2 / ndim
    spared = _ellipse_sizes(one + other) - _ellipse_sizes(one) - _ellipse_sizes(other)
    thinner = np.minimum(pieces.tops[borders.one], pieces.tops[borders.other])
    return np.asarray(
        _NECK * np.sqrt(1 - borders.passes / thinner)
        + _TWO_OVALS * np.cbrt(as_area * spared)
        + _SIZE * np.log(size**as_area / _LARGE)
        + _LOBE * np.maximum(_THIN - thinner, 0)
        + _SEAM * (borders.darkness / borders.weights).clip(-_DARKEST_SEAM, _DARKEST_SEAM)
    )


def _ellipse_sizes(moments: Floats) -> Floats:
    """Return the volumes of the ellipsoids with these moments, in usual balls. Other shapes fill less."""
    ndim = moments.shape[1] - 1
    return np.asarray(np.sqrt(abs(np.linalg.det(moments / moments[:, :1, :1])) * (ndim + 2) ** ndim))


def _pieces(basins: Labels, depths: Volume, radii: Floats) -> _Pieces:
    places, axes = np.flatnonzero(basins), np.flatnonzero(radii)
    owners, voxels = basins.ravel()[places].astype(np.int64), np.unravel_index(places, basins.shape)
    n, terms = (
        owners.max(initial=0) + 1,
        [np.ones(len(places)), *(voxels[axis] / radii[axis] for axis in axes)],
    )
    moments, tops = np.empty((n, len(terms), len(terms))), np.zeros(n)
    for i, j in combinations_with_replacement(range(len(terms)), 2):
        moments[:, i, j] = moments[:, j, i] = np.bincount(owners, terms[i] * terms[j], n)
    moments[:, 1:, 1:] += moments[:, :1, :1] * np.diag(1 / 12 / radii[axes] ** 2)  # a voxel's own spread
    np.maximum.at(tops, owners, depths.ravel()[places].astype(float))
    return _Pieces(moments / radii[axes].prod(), tops)


def _faces(basins: Labels, depths: Volume, details: Volume, radii: Floats) -> _Borders:
    faces = []
    for axis in np.flatnonzero(radii):
        lines, deep, fine = (each.swapaxes(0, axis) for each in (basins, depths, details))
        before = np.nonzero((lines[:-1] != lines[1:]) & (lines[:-1] > 0) & (lines[1:] > 0))
        after = (before[0] + 1, *before[1:])
        passes = np.minimum(deep[before], deep[after]).astype(float)
        weights = passes * radii[axis]  # a face's area, and little near the outline, where all is dark
        faces.append(
            (lines[before], lines[after], passes, weights, -weights * np.minimum(fine[before], fine[after]))
        )
    return _Borders(*map(np.concatenate, zip(*faces, strict=True)))


def _between(borders: _Borders, owners: Ints) -> _Borders:
    """Return one border for each two owners whose pieces meet."""
    one, other = owners[borders.one], owners[borders.other]
    outer = one != other
    names = np.minimum(one, other)[outer] * len(owners) + np.maximum(one, other)[outer]
    names, which = np.unique(names, return_inverse=True)
    passes = np.zeros(len(names))
    np.maximum.at(passes, which, borders.passes[outer])
    weights, darkness = (np.bincount(which, each[outer]) for each in (borders.weights, borders.darkness))
    return _Borders(names // len(owners), names % len(owners), passes, weights, darkness)
