"""The displacement between two bead images"""

from functools import partial

import numpy as np
from openpiv import windef

import kinlink as kl
from benchmarks.gel_scenes import openpiv_vectors, pulled
from benchmarks.harness import Race
from kinlink.simulation.bead_images import rendered


def field_at(before, after, places):
    return kl.deformation(kl.match(before, after), places)


def races():
    for side, kind, density in ((1024, "beads", 0.02), (1024, "speckle", 0.1), (2048, "beads", 0.02)):
        images = rendered(pulled(side, 8, 10, 20, 0), (side, side), density=density)
        places = np.mgrid[8:side:8, 8:side:8].reshape(2, -1).T
        peer = partial(openpiv_vectors, windef, *images, (64, 32, 16), 0.5)
        name = "OpenPIV, windows of 64, 32 and 16"
        yield Race(
            f"displacement from {side:,}² pixels of {kind}", name, partial(field_at, *images, places), peer
        )
        if side == 1024 and kind == "beads":
            yield Race(
                "the same, with every bead found and paired",
                name,
                lambda images=images: kl.match(*images).pairs,
                peer,
            )
