"""Shapes and intensities of labelled cells, against scikit-image."""

from functools import partial

import numpy as np
from skimage.measure import regionprops_table

import kinlink as kl
from benchmarks.harness import Race
from kinlink.simulation.images import masks, scatter

CELLS = [((512, 512), 200, 10), ((2048, 2048), 3000, 12), ((1024, 1024), 40, 50), ((64, 256, 256), 500, 7)]
MEASURES = ("label", "centroid", "area", "intensity_mean", "axis_major_length", "axis_minor_length")


def races():
    for shape, n, radius in CELLS:
        labels = masks(shape, scatter(shape, n, apart=2 * radius), radius=radius)
        image = np.random.default_rng(0).integers(0, 4096, (2, *shape), np.uint16)
        axes, spacing = "ZYX"[-len(shape) :], (1.0, 0.3, 0.3)[-len(shape) :]
        ours = partial(kl.detect, labels, labels=True, axes=axes, intensity=image, spacing=spacing)
        names = MEASURES + ("eccentricity", "orientation", "perimeter") * (len(shape) == 2)
        peer = partial(regionprops_table, labels, np.moveaxis(image, 0, -1), names, spacing=spacing)
        yield Race(f"{labels.max():,} cells in {shape}, two channels", "regionprops_table", ours, peer)
