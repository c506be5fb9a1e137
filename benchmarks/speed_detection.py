"""Spots and labels, from an array to a table"""

from functools import partial

import trackpy
from skimage.measure import regionprops_table

import kinlink as kl
from benchmarks.accuracy_detection import diameters, scene
from benchmarks.harness import Race
from kinlink.simulation.images import masks, scatter

SPOTS = [
    ((32, 128, 128), 100),
    ((64, 256, 256), 50),
    ((64, 256, 256), 2000),
    ((100, 400, 400), 10_000),
    ((1024, 1024), 2000),
]
LABELS = [
    ((512, 512), 200, 8),
    ((2048, 2048), 10_000, 6),
    ((64, 256, 256), 1000, 5),
    ((64, 256, 256), 20, 16),
]


def races():
    for shape, n in SPOTS:
        image, truth, sizes = scene(shape, n)
        ours = partial(kl.detect, image, axes="ZYX"[-len(shape) :])
        peer = partial(trackpy.locate, image, diameters(sizes, 6))
        yield Race(f"{len(truth):,} spots in {shape}", "trackpy, told the size", ours, peer)
    for shape, n, radius in LABELS:
        image = masks(shape, scatter(shape, n, apart=2 * radius), radius=radius)
        ours = partial(kl.detect, image, labels=True, axes="ZYX"[-len(shape) :])
        peer = partial(regionprops_table, image, properties=("label", "centroid", "area"))
        yield Race(f"{image.max():,} labels in {shape}", "regionprops_table", ours, peer)
