"""What a perimeter adds to the moments: two cells in one mask often show a waist or a seam."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.tracking.auto.masks.shapes import Shapes
from kinlink.tracking.auto.masks.student import Student

# Roughness is the logarithm of a perimeter over that of the ellipse with the same moments.
_LEAST_SCALE = 0.015
_ROUGHER, _ROUGH_SCALE = 0.3, 0.15
_ROUNDS = 10


def rough_odds(points: Points, rows: Ints, shapes: Shapes) -> Floats:
    """Return how much likelier each perimeter is for a rough mask than for a cell; 1 where it is unknown."""
    odds, dtype = np.ones(len(shapes)), wrap(points.table).schema.get("perimeter")
    if not (shapes.outlined and shapes.ndim == 2 and dtype is not None and dtype.is_numeric()):
        return odds
    perimeters = points.column("perimeter")[rows]
    if (known := np.isfinite(perimeters) & (perimeters > 0)).any():
        a, b = 2 * np.sqrt(np.linalg.eigvalsh(shapes.moments[known])).T
        ellipses = np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))  # Ramanujan's formula
        roughness = np.log(perimeters[known] / ellipses)[:, None]
        cell = Student.of(roughness, np.array([_LEAST_SCALE]))
        rough = Student(cell.centres + _ROUGHER, np.hypot(cell.scales, _ROUGH_SCALE))
        odds[known] = np.exp(rough.log_odds(cell, roughness))
    return odds


def rough_share(odds: Floats, weights: Floats) -> float:
    """Return the likeliest share of rough masks among weighted ones with these ``odds``."""
    share = 0.5
    for _ in range(_ROUNDS):
        chances = share * odds / (share * odds + 1 - share)
        share = float((chances @ weights + 1) / (weights.sum() + 2))
    return share
