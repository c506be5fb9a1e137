"""Forces at places, which is what every solver finds, and the totals that papers report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints, as_floats

N_DRAWS = 12
_PULL_TO_CENTROID = 0.1  # settles the centre when all forces lie on one line


class Totals(NamedTuple):
    """The sums over a field or a cell, in SI units. Vectors and tensors are in (z,) y, x order."""

    strain_energy: float
    """J: half the sum of force times displacement."""
    contractility: float
    """N: the sum of the forces' parts that point to where their lines come closest to meeting."""
    total_force: float
    """N: the sum of the forces' sizes."""
    net_force: Floats
    """N: their vector sum, which is zero for a whole cell."""
    dipole: Floats
    """N m: ``dipole[i, j]`` sums position i times force j, about the forces' centroid."""


class Loads(NamedTuple):
    """(n, d) each: µm, pN (which is Pa µm²) and µm."""

    positions: Floats
    forces: Floats
    displacements: Floats
    hidden_work: Floats | None = None
    """(n,): the force times displacement that is expected of detail too fine to be resolved."""

    def totals(self, rows: Ints | slice = slice(None)) -> Totals:
        places, forces, moved = self.positions[rows], self.forces[rows], self.displacements[rows]
        sizes, ndim = np.linalg.norm(forces, axis=1), forces.shape[1]
        hidden = 0.0 if self.hidden_work is None else self.hidden_work[rows].sum()
        energy = float(1e-18 * (np.vdot(forces, moved) + hidden) / 2)
        if not sizes.any():
            return Totals(energy, 0.0, 0.0, np.zeros(ndim), np.zeros((ndim, ndim)))
        arms = places - np.average(places, axis=0, weights=sizes)

        normal = (1 + _PULL_TO_CENTROID) * np.square(sizes).sum() * np.eye(ndim) - forces.T @ forces
        centre = np.linalg.solve(normal, np.square(sizes) @ arms - (forces * arms).sum(axis=1) @ forces)
        inwards = ((centre - arms) * forces).sum(axis=1) / (np.linalg.norm(centre - arms, axis=1) + 1e-9)
        return Totals(
            energy,
            float(1e-12 * inwards.sum()),
            float(1e-12 * sizes.sum()),
            as_floats(1e-12 * forces.sum(axis=0)),
            as_floats(1e-18 * arms.T @ forces),
        )


@dataclass(frozen=True, eq=False)
class Solution:
    loads: Loads
    draw: Callable[[int], Loads]
    """Given a seed, returns other loads that the data allow."""
    areas: Floats
    """(n,): µm² of surface for each place; NaN for forces at points."""
    supported: Bools
    """(n,): where there are data close by."""
    noise: Floats | None = None
    """(d,): the error of a bead's displacement in µm, if it was learnt here."""
    labels: Ints | None = None
    """(n,): the cell that each place belongs to, or 0."""
    shape: tuple[int, ...] | None = None
    draw_scale: float = 1.0
    """Draws stray by this share of the true error, where a whole step would leave the linear range."""
    notes: tuple[str, ...] = ()

    @property
    def steps(self) -> Floats:
        """For a grid, the distance between nodes along y and x."""
        assert self.shape is not None
        return as_floats(
            (self.loads.positions[-1] - self.loads.positions[0])[-2:] / np.subtract(self.shape, 1)
        )
