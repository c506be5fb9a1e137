"""Closed forms of linear elasticity, which share no code with the solvers. Pa, µm and pN; (z,) y, x order."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ive

import kinlink as kl


@dataclass(frozen=True)
class Patches:
    """Gaussian patches of tangential traction on a half-space."""

    centres: np.ndarray
    forces: np.ndarray
    widths: np.ndarray
    young_modulus: float = 10e3
    poisson_ratio: float = 0.5

    @classmethod
    def cell(cls, side, width, largest, n_patches, seed=0, poisson_ratio=0.5):
        """A ring of patches that pull inwards and balance, and move the gel by about ``largest``."""
        random = np.random.default_rng(seed)
        angles = 2 * np.pi * (np.arange(n_patches) + random.uniform(0, 0.8, n_patches)) / n_patches
        arms = np.column_stack((np.sin(angles), np.cos(angles))) * random.uniform(0.15, 0.3, (n_patches, 1))
        widths = np.resize(width, n_patches) * random.uniform(0.8, 1.25, n_patches)
        forces = -arms * widths[:, None] * random.uniform(0.5, 1.5, (n_patches, 1))
        unit = cls(side * (0.5 + arms), forces - forces.mean(axis=0), widths, poisson_ratio=poisson_ratio)
        scale = largest / np.linalg.norm(unit.displacement(unit.centres), axis=1).max()
        return cls(unit.centres, scale * unit.forces, widths, poisson_ratio=poisson_ratio)

    def displacement(self, places):
        total, ratio = np.zeros(places.shape), self.poisson_ratio
        for centre, force, width in zip(self.centres, self.forces, self.widths, strict=True):
            away = places - centre
            squared = np.maximum(np.square(away).sum(axis=1, keepdims=True), 1e-12)
            first, second = (ive(order, squared / (4 * width**2)) for order in (0, 1))
            turned = 2 * away * (away @ force)[:, None] / squared - force
            total += ((2 - ratio) * first * force + ratio * second * turned) / width
        return total * (1 + ratio) / (2 * self.young_modulus * np.sqrt(2 * np.pi))

    def traction(self, places):
        squared = np.square(places[:, None] - self.centres).sum(axis=2)
        return np.exp(-squared / (2 * self.widths**2)) / (2 * np.pi * self.widths**2) @ self.forces

    @property
    def strain_energy(self):
        """In J. A Gaussian's mean of another's displacement is that of a wider one at its centre."""
        works = (
            Patches(
                self.centres,
                self.forces,
                np.hypot(self.widths, width),
                self.young_modulus,
                self.poisson_ratio,
            ).displacement(centre[None])[0]
            @ force
            for centre, force, width in zip(self.centres, self.forces, self.widths, strict=True)
        )
        return 1e-18 * sum(works) / 2

    @property
    def dipole(self):
        return 1e-18 * self.centres.T @ self.forces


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
