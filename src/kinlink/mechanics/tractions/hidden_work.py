"""The strain energy of detail that falls between the beads."""

import numpy as np
from scipy.spatial import KDTree

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.mechanics.tractions.elasticity import Gel
from kinlink.mechanics.tractions.measurements import Measurements
from kinlink.mechanics.tractions.surface_model import Grid

_SAMPLE = 2000  # nodes
# These three were fitted to simulated cells, on sparse beads to speckle.
_SHARE = 0.1
_BOX, _LEAST_GAP = 0.5, 1.25  # in boxes of pixels: what they add to the gap, and the finest that they tell


def hidden_work(forces: Floats, grid: Grid, supported: Bools, data: Measurements, gel: Gel) -> Floats:
    """Return the force times displacement at each node that the fitted (n, d) ``forces`` leave out.

    Over a gap to the nearest bead, the traction may differ from the fit by its slope times the gap. That
    works on the gel as its square times the gap, so smooth tractions and a gel at rest hide next to nothing.
    """
    nodes = grid.positions[supported][:: supported.sum() // _SAMPLE | 1]
    nodes = np.pad(nodes, ((0, 0), (data.places.shape[1] - 2, 0)))
    beads = KDTree(data.places[data.textured], balanced_tree=False)
    gap, box = np.mean(beads.query(nodes)[0]), data.from_pixels * grid.step.mean()
    gap = max(gap + _BOX * box, _LEAST_GAP * box)
    slopes = np.gradient(forces.T.reshape(-1, *grid.shape), *grid.step, axis=(1, 2))
    squares = np.square(slopes).sum(axis=(0, 1)).ravel()
    return as_floats(_SHARE * gap**3 * squares / (gel.shear_modulus * grid.step.prod()))
