"""Tractions on the surface of a cell inside a gel, given its mask.

The unknown is how the surface moved, as a sum of smooth modes whose sizes are learnt from the beads. Sources
under the surface carry each mode into the gel and give its stress (the method of fundamental solutions).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.parallel import checkpoint, slices
from kinlink.mechanics.tractions.cell_labels import CellLabels
from kinlink.mechanics.tractions.elasticity import Gel, kelvin, kelvin_traction
from kinlink.mechanics.tractions.in_gel import Whitening, most_telling
from kinlink.mechanics.tractions.loads import Loads, Solution
from kinlink.mechanics.tractions.measurements import Measurements

_MOST_PATCHES = 700
_FACES_A_PATCH = 4
_DEEPEST = 2.5  # in widths of a patch
_MISFIT = 1e-3  # keeps the sources from following the stairs of the voxels
_MODES = (10, 25, 60, 120)  # the bounds of the groups of modes that share a variance, after the affine ones
_PENALTY = 2.0
_ROUNDS = 8


class Surface(NamedTuple):
    """Patches of about equal area."""

    positions: Floats
    normals: Floats
    """They point out of the cell."""
    areas: Floats
    labels: Ints
    sources: Floats
    """A place in the cell under each patch."""


def solve_cell_surface(data: Measurements, gel: Gel, cells: CellLabels) -> Solution:
    surface, data = _surface_of(cells), most_telling(data.take(cells.at(data.places) == 0))
    modes, groups = _modes(surface)
    # A unit of volume moves the gel as a unit of force does, at the depth of its source.
    scales = np.ones((len(surface.areas), 1, 4))
    scales[:, 0, 3] = np.linalg.norm(surface.positions - surface.sources, axis=1)

    def matrix(responses: Floats) -> Floats:
        return as_floats((responses * scales).transpose(2, 0, 1, 3).reshape(3, len(responses), -1))

    offsets = surface.positions[:, None] - surface.sources
    on_surface = matrix(kelvin(offsets, gel.poisson_ratio)).reshape(-1, scales.size)
    gram = on_surface @ on_surface.T
    gram[np.diag_indices_from(gram)] += _MISFIT * gram.diagonal().mean()
    strengths = on_surface.T @ linalg.solve(gram, np.kron(np.eye(3), modes), assume_a="pos")
    at_beads = [
        matrix(kelvin(data.places[part, None] - surface.sources, gel.poisson_ratio)) @ strengths
        for part in slices(len(data), 256)
    ]
    sizes, root, noise = _fit(data, np.concatenate(at_beads, axis=1), np.tile(groups, 3))
    stresses = matrix(kelvin_traction(offsets, surface.normals[:, None], gel.poisson_ratio)) @ strengths
    forces = -gel.shear_modulus * stresses * surface.areas[:, None]
    moved = (on_surface @ strengths).reshape(forces.shape)
    return Solution(
        Loads(surface.positions, (forces @ sizes).T, (moved @ sizes).T),
        partial(_draw, surface.positions, forces, moved, sizes, root),
        surface.areas,
        np.ones(len(surface.areas), bool),
        noise,
        surface.labels,
    )


def _draw(positions: Floats, forces: Floats, moved: Floats, sizes: Floats, root: Floats, seed: int) -> Loads:
    drawn = sizes + root @ np.random.default_rng(seed).standard_normal(len(sizes))
    return Loads(positions, (forces @ drawn).T, (moved @ drawn).T)


def _fit(data: Measurements, fields: Floats, groups: Ints) -> tuple[Floats, Floats, Floats]:
    """Return the size of each mode, a square root of their covariance, and the noise of the beads.

    Each group's variance follows MacKay's update, and is at most that of the smoother group before it.
    """
    variances = np.full(groups.max() + 1, np.square(data.displacements).max() + 1e-12)
    whiten = Whitening.of(data, data.displacements, 0)
    for _ in range(_ROUNDS):
        checkpoint()
        deviations = np.sqrt(variances[groups])
        design = whiten(fields) * deviations
        covariance = np.linalg.inv(design.T @ design + np.eye(len(groups)))
        scaled = covariance @ (whiten(data.displacements[..., None])[:, 0] @ design)
        fixed = np.bincount(groups, 1 - covariance.diagonal())
        variances = variances * np.bincount(groups, scaled**2) / (_PENALTY * fixed + 1e-9)
        # An even motion as small as the noise can never be ruled out.
        variances[0] = max(variances[0], np.square(whiten.noise).mean())
        variances[1:] = np.minimum.accumulate(variances[1:])
        whiten = Whitening.of(data, data.displacements - fields @ (deviations * scaled), fixed.sum() + 1)
    return deviations * scaled, deviations[:, None] * np.linalg.cholesky(covariance), whiten.noise


def _modes(surface: Surface) -> tuple[Floats, Ints]:
    """Return (patches, k) scalar fields and their groups: affine ones for each cell, then ever finer ones."""
    affine = []
    for label in np.unique(surface.labels):
        own = surface.labels == label
        arms = surface.positions - surface.positions[own].mean(axis=0)
        size = np.sqrt(surface.areas[own].sum() / (4 * np.pi))
        affine.append(own[:, None] * np.column_stack((np.ones(len(own)), arms / size)))
    apart = cdist(surface.positions, surface.positions) / np.sqrt(surface.areas.sum() / (4 * np.pi))
    values, vectors = np.linalg.eigh((1 + apart) * np.exp(-apart))  # Matérn's covariance
    ranks = np.arange(min(_MODES[-1], len(values) // 3 + 1))
    finer = vectors[:, -1 - ranks] * np.sqrt(np.abs(values[-1 - ranks]))
    groups = np.append(np.zeros(4 * len(affine), np.int64), 1 + np.searchsorted(_MODES, ranks, "right"))
    return np.hstack((*affine, finer)), groups


def _surface_of(cells: CellLabels) -> Surface:
    centres, normals, areas, labels = _faces(cells)
    n_patches = min(_MOST_PATCHES, len(areas) // _FACES_A_PATCH)
    width = np.sqrt(areas.sum() / n_patches)
    # The two sides of a thin part are near each other, but must not share a patch.
    features = np.hstack((centres, width * normals))
    apart, owners = np.full(len(areas), np.inf), np.zeros(len(areas), np.int64)
    for patch in range(n_patches):
        distances = np.square(features - features[apart.argmax()]).sum(axis=1)
        owners[distances < apart], apart = patch, np.minimum(apart, distances)
    totals = np.bincount(owners, areas)
    means = np.column_stack([np.bincount(owners, areas * each) for each in features.T]) / totals[:, None]
    positions, outwards = (
        means[:, :3],
        means[:, 3:] / (np.linalg.norm(means[:, 3:], axis=1, keepdims=True) + 1e-12),
    )
    tried = positions[:, None] - outwards[:, None] * width * np.linspace(0.1, _DEEPEST, 13)[:, None]
    clearances = KDTree(centres).query(tried)[0] * (cells.at(tried) > 0)
    sources = tried[np.arange(n_patches), clearances.argmax(axis=1)]
    return Surface(
        positions, outwards, as_floats(totals), labels[np.unique(owners, return_index=True)[1]], sources
    )


def _faces(cells: CellLabels) -> tuple[Floats, Floats, Floats, Ints]:
    """Return the centre, smoothed normal, share of the surface and label of each outer face of a voxel."""
    box = ndimage.find_objects((cells.voxels > 0).view(np.uint8))[0]
    labels = np.pad(cells.voxels[box], 1)
    inside, corner = labels > 0, np.array([each.start - 1 for each in box])
    blurred = ndimage.gaussian_filter(
        inside.astype(np.float32), 1.5 * cells.sizes.max() / cells.sizes, mode="constant"
    )
    slopes = np.gradient(blurred, *cells.sizes)
    faces = []
    for axis, step in enumerate(np.eye(3, dtype=np.int64)):
        first = np.argwhere(np.diff(inside, axis=axis))
        sides = tuple(first.T), tuple((first + step).T)
        normals = -np.column_stack([each[sides[0]] + each[sides[1]] for each in slopes]).astype(float)
        normals[:, axis] += np.where(inside[sides[0]], 1e-6, -1e-6)
        steepness = np.linalg.norm(normals, axis=1, keepdims=True)
        normals /= steepness
        areas = cells.sizes.prod() / cells.sizes[axis] / np.abs(normals).sum(axis=1)
        lifts = (blurred[sides[0]] + blurred[sides[1]] - 1) / steepness[:, 0]
        owners = np.maximum(labels[sides[0]], labels[sides[1]])
        faces.append(((corner + first + step / 2) * cells.sizes, normals, areas, lifts, owners))
    centres, normals, areas, lifts, owners = map(np.concatenate, zip(*faces, strict=True))
    # Faces move onto the smooth surface, less the blur's shrinkage, and stay within their voxel.
    most = np.abs(normals) @ cells.sizes / 2
    centres += normals * np.clip(lifts - np.median(lifts), -most, most)[:, None]
    return centres, normals, areas, owners.astype(np.int64)
