"""Tractions from two images, against PIV or optical flow and then FTTC, both tuned on the truth.

Run it from the top of the repository: python -m benchmarks.accuracy_forces [--data FOLDER]
"""

import argparse
import json
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

import kinlink as kl
from benchmarks.force_scenes import relative_error
from benchmarks.gel_scenes import dis, openpiv
from kinlink.simulation.adhesions import Patches
from kinlink.simulation.bead_images import rendered, warped

SIDE, PIXEL = 384, 0.2
_BORDER = 24


def scenes(data=None, first_seed=0):
    """Return each scene's cell, and a call that makes its images. Widths and steps are given in pixels."""
    small, smooth, mixed = (5, 14), (22, 5), ((4, 18), 10)
    beads = {
        "sparse, adhesions, 3 px": (small, 3, {"density": 0.004}),
        "sparse, smooth, 20 px": (smooth, 20, {"density": 0.004, "bleaching": 0.3}),
        "medium, adhesions, 5 px": (small, 5, {"density": 0.015, "bleaching": 0.2}),
        "medium, adhesions, 12 px": (small, 12, {"density": 0.015}),
        "medium, smooth, 1 px": (smooth, 1, {"density": 0.015, "height": 60}),
        "medium, mixed, 6 px": (mixed, 6, {"density": 0.02}),
        "large beads, smooth, 8 px": (smooth, 8, {"density": 0.006, "size": 2.5}),
        "dense, adhesions, 2 px": ((4, 30), 2, {"density": 0.05, "size": 1.0}),
        "dense, smooth, 25 px": (smooth, 25, {"density": 0.05, "bleaching": 0.4}),
        "dense, adhesions, 20 px": ((9, 10), 20, {"density": 0.04}),
        "speckle, adhesions, 6 px": (small, 6, {"density": 0.2, "size": 1.5, "height": 60}),
        "faint speckle, smooth, 10 px": (smooth, 10, {"density": 0.1, "height": 12}),
    }
    makers = {
        name: (*sizes, partial(rendered, shape=(SIDE, SIDE), seed=seed, **options))
        for seed, (name, (*sizes, options)) in enumerate(beads.items(), first_seed)
    }
    if data:
        fine = tifffile.imread(data / "gels/fibroblast_relaxed.tif")[1, :SIDE, :SIDE]
        faint = tifffile.imread(data / "gels/two_pages.tif")[0, :SIDE, :SIDE]
        fine, faint = (partial(warped, image, bleaching=0.2) for image in (fine, faint))
        makers |= {
            "real dense, adhesions, 4 px": (small, 4, fine),
            "real dense, smooth, 25 px": (smooth, 25, fine),
            "real faint, adhesions, 10 px": ((7, 12), 10, faint),
            "real faint, smooth, 5 px": (smooth, 5, faint),
        }
    made = {}
    for seed, (name, ((width, n_patches), largest, maker)) in enumerate(makers.items(), first_seed):
        cell = Patches.cell(SIDE * PIXEL, np.multiply(width, PIXEL), largest * PIXEL, n_patches, seed)
        made[name] = cell, partial(maker, lambda places, cell=cell: cell.displacement(places * PIXEL) / PIXEL)
    return made


def fttc(displacements, step, young_modulus, ratio, penalties):
    """Yield the (2, y, x) tractions of Fourier transform traction cytometry, for each penalty."""
    n, pad = displacements.shape[1], displacements.shape[1] // 2
    centred = displacements - np.median(displacements, axis=(1, 2), keepdims=True)
    waves = np.fft.rfft2(np.pad(centred, ((0, 0), (pad, pad), (pad, pad)), "linear_ramp"))
    size = n + 2 * pad
    vectors = (
        2
        * np.pi
        * np.array(np.meshgrid(np.fft.fftfreq(size, step), np.fft.rfftfreq(size, step), indexing="ij"))
    )
    k = np.maximum(np.hypot(*vectors), 1e-12)
    along = vectors * (vectors * waves).sum(axis=0) / k**2
    soft = 2 * (1 + ratio) / (young_modulus * k)
    for penalty in np.divide(penalties, young_modulus):
        parts = zip((soft * (1 - ratio), soft), (along, waves - along), strict=True)
        found = np.fft.irfft2(
            sum(green * part / (green**2 + penalty**2) for green, part in parts), (size, size)
        )
        yield found[:, pad : pad + n, pad : pad + n]


def error_of(cell, positions, tractions):
    inside = (np.abs(positions / PIXEL - SIDE / 2) < SIDE / 2 - _BORDER).all(axis=1)
    return relative_error(tractions[inside], cell.traction(positions[inside]))


def peers_error(cell, before, after):
    """Return the least error over the settings of OpenPIV and DIS, a blur, and the penalty."""
    passes = (64, 48, 48), (64, 32, 32), (64, 32, 24, 24), (64, 32, 16, 16), (64, 32, 16, 12)
    fields = [openpiv(before, after, windows) for windows in passes]
    fields += [dis(before, after, *each) for each in product((8, 12, 20), (5.0, 40.0))]
    positions = PIXEL * np.mgrid[2:SIDE:4, 2:SIDE:4].reshape(2, -1).T
    truth = cell.traction(positions).T.reshape(2, SIDE // 4, -1)
    inside = (slice(None), *[slice(_BORDER // 4, -_BORDER // 4)] * 2)
    least = np.inf
    for field, blur in product(fields, (1, 3, 6, 10)):
        steps = PIXEL * ndimage.gaussian_filter(field, (0, blur, blur), mode="nearest")[:, 2::4, 2::4]
        for found in fttc(steps, 4 * PIXEL, cell.young_modulus, cell.poisson_ratio, np.geomspace(0.1, 10, 9)):
            least = min(least, relative_error(found[inside], truth[inside]))
    return float(least)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public data, for scenes with real beads")
    parser.add_argument("--cache", type=Path, help="a file that keeps the peers' errors between runs")
    parser.add_argument(
        "--seed", type=int, default=0, help="for other cells and beads, with a cache of their own"
    )
    arguments = parser.parse_args()
    peers = json.loads(arguments.cache.read_text()) if arguments.cache and arguments.cache.exists() else {}
    print("| scene | kinlink's error | peer's | ratio | strain energy over the true one |")
    print("| --- | --: | --: | --: | --: |")
    ratios = []
    for name, (cell, images) in scenes(arguments.data, arguments.seed).items():
        before, after = images()
        peers[name] = peers.get(name) or peers_error(cell, before, after)
        forces = kl.tractions(kl.match(before, after, spacing=PIXEL, axes="YX"), cell.young_modulus)
        error, energy = (
            error_of(cell, forces.positions, forces.tractions),
            forces.strain_energy / cell.strain_energy,
        )
        ratios.append(error / peers[name])
        print(f"| {name} | {error:.1%} | {peers[name]:.1%} | {ratios[-1]:.2f} | {energy:.3f} |", flush=True)
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f}")
    if arguments.cache:
        arguments.cache.write_text(json.dumps(peers))


if __name__ == "__main__":
    main()
