"""A cell's adhesions on a gel, in a closed form that shares no code with the solvers. Pa, µm and pN."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ive

from kinlink.core.arrays import Floats


@dataclass(frozen=True)
class Patches:
    """Gaussian patches of tangential traction on a half-space."""

    centres: Floats
    forces: Floats
    widths: Floats
    young_modulus: float = 10e3
    poisson_ratio: float = 0.5

    @classmethod
    def cell(
        cls,
        side: float,
        width: ArrayLike,
        largest: float,
        n_patches: int,
        seed: int = 0,
        poisson_ratio: float = 0.5,
    ) -> Self:
        """A ring of patches that pull inwards and balance, and move the gel by about ``largest``."""
        random = np.random.default_rng(seed)
        angles = 2 * np.pi * (np.arange(n_patches) + random.uniform(0, 0.8, n_patches)) / n_patches
        arms = np.column_stack((np.sin(angles), np.cos(angles))) * random.uniform(0.15, 0.3, (n_patches, 1))
        widths = np.resize(width, n_patches) * random.uniform(0.8, 1.25, n_patches)
        forces = -arms * widths[:, None] * random.uniform(0.5, 1.5, (n_patches, 1))
        unit = cls(side * (0.5 + arms), forces - forces.mean(axis=0), widths, poisson_ratio=poisson_ratio)
        scale = largest / np.linalg.norm(unit.displacement(unit.centres), axis=1).max()
        return cls(unit.centres, scale * unit.forces, widths, poisson_ratio=poisson_ratio)

    def displacement(self, places: Floats) -> Floats:
        total, ratio = np.zeros(places.shape), self.poisson_ratio
        for centre, force, width in zip(self.centres, self.forces, self.widths, strict=True):
            away = places - centre
            squared = np.maximum(np.square(away).sum(axis=1, keepdims=True), 1e-12)
            first, second = (ive(order, squared / (4 * width**2)) for order in (0, 1))
            turned = 2 * away * (away @ force)[:, None] / squared - force
            total += ((2 - ratio) * first * force + ratio * second * turned) / width
        return total * (1 + ratio) / (2 * self.young_modulus * math.sqrt(2 * np.pi))

    def traction(self, places: Floats) -> Floats:
        squared = np.square(places[:, None] - self.centres).sum(axis=2)
        return np.asarray(
            np.exp(-squared / (2 * self.widths**2)) / (2 * np.pi * self.widths**2) @ self.forces
        )

    @property
    def strain_energy(self) -> float:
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
        return float(1e-18 * sum(works) / 2)

    @property
    def dipole(self) -> Floats:
        return 1e-18 * self.centres.T @ self.forces
