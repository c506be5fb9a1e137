"""Closed forms of linear elasticity, which share no code with the solvers. Pa, µm and pN; (z,) y, x order."""

import numpy as np

import kinlink as kl


def under_surface(places, centres, forces, young_modulus, ratio):
    """Boussinesq's and Cerruti's displacement under point forces on a half-space that fills z > 0."""
    total = np.zeros(places.shape)
    for centre, (normal, *shear) in zip(centres, forces, strict=True):
        z, flat = places[:, :1], places[:, 1:] - centre
        r = np.sqrt(z**2 + np.square(flat).sum(axis=1, keepdims=True))
        along, soft = (flat @ shear)[:, None], (1 - 2 * ratio) / (r + z)
        total[:, :1] += normal * (2 * (1 - ratio) / r + z**2 / r**3) + along * (z / r**3 + soft / r)
        total[:, 1:] += normal * flat * (z / r**3 - soft / r)
        total[:, 1:] += shear * (1 / r + soft) + flat * along * (1 / r**3 - soft / (r * (r + z)))
    return total * (1 + ratio) / (2 * np.pi * young_modulus)


def around_point_forces(places, centres, forces, young_modulus, ratio):
    """Kelvin's displacement in an unbounded gel."""
    total = np.zeros(places.shape)
    for centre, force in zip(centres, forces, strict=True):
        away = places - centre
        r = np.linalg.norm(away, axis=1, keepdims=True)
        total += (3 - 4 * ratio) * force / r + away * (away @ force)[:, None] / r**3
    return total * (1 + ratio) / (8 * np.pi * young_modulus * (1 - ratio))


def paired(places, displacements, noise=0.0, seed=0):
    """Return the matches of beads whose steps are known up to ``noise``."""
    moved = places + displacements + np.random.default_rng(seed).normal(size=places.shape) * noise
    before, after = (kl.Points.from_frames([each]).with_spacing(1) for each in (places, moved))
    rows = np.arange(len(places))
    return kl.Matches(
        before, after, np.column_stack((rows, rows)), np.ones(len(rows)), np.zeros(places.shape[1])
    )


def relative_error(found, truth):
    return np.linalg.norm(found - truth) / np.linalg.norm(truth)
