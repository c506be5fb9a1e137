"""From two images to tractions, against OpenPIV's multipass displacement alone."""

from functools import partial

import kinlink as kl
from benchmarks.gel_scenes import openpiv_vectors
from benchmarks.harness import Race
from kinlink.simulation.adhesions import Patches
from kinlink.simulation.bead_images import rendered

_PIXEL = 0.2


def _tractions(before, after):
    return kl.tractions(kl.match(before, after, spacing=_PIXEL, axes="YX"), young_modulus=10e3).strain_energy


def races():
    from openpiv import windef

    for side in (1024, 2048):
        cell = Patches.cell(side * _PIXEL, 1.5, 1.0, 24)
        images = rendered(lambda places, cell=cell: cell.displacement(places * _PIXEL) / _PIXEL, (side, side))
        peer = partial(openpiv_vectors, windef, *images, (64, 32, 16), 0.5)
        yield Race(f"tractions from two images of {side:,}²", "OpenPIV", partial(_tractions, *images), peer)
