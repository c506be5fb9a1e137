"""Compares two images again, under a displacement that was found by other means, such as elasticity."""

from dataclasses import dataclass

import numpy as np

from kinlink.core.arrays import Floats, as_floats
from kinlink.matching.pixels.filters import Singles, as_singles, spline_coefficients
from kinlink.matching.pixels.scales import MARGIN
from kinlink.matching.pixels.tiles import Tiles


@dataclass(frozen=True, eq=False)
class Rewarp:
    """Holds the images ready, so that a later call warps only the tiles in which the field has moved."""

    tiles: Tiles
    nodes: Singles
    """(d, *boxes): the field that the images gave alone."""

    def __call__(self, change: Floats) -> tuple[Floats, Floats]:
        """Return the information and the pull of each box after a (*boxes, d) ``change`` of the field."""
        nodes = as_singles(self.nodes + np.moveaxis(change, -1, 0))
        spline = [spline_coefficients(np.pad(each, MARGIN, "reflect", reflect_type="odd")) for each in nodes]
        evidence = self.tiles.evidence(as_singles(spline), nodes)
        information, pull = evidence.times(1 / evidence.dispersion())
        return as_floats(np.moveaxis(information, (0, 1), (-2, -1))), as_floats(np.moveaxis(pull, 0, -1))
