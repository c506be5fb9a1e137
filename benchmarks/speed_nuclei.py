"""Nuclei, from an array to a table"""

from functools import partial

import numpy as np
from skimage.measure import regionprops_table

import kinlink as kl
from benchmarks.accuracy_nuclei import SCENES, radius_of, scene, watershed
from benchmarks.harness import Race

MOVIES = [
    (1, {"shape": (1024, 1024), "n": 500}),
    (10, SCENES["textured"]),
    (10, SCENES["touching"]),
    (10, {"radius": 6, "n": 200}),
    (3, SCENES["large"]),
    (1, SCENES["stack"]),
]


def by_watershed(movie, radius):
    for image in movie:
        regionprops_table(watershed(image, radius), properties=("label", "centroid", "area"))


def races():
    for frames, looks in MOVIES:
        image, truth = scene(**looks)
        movie = np.stack([image] * frames)
        ours = partial(kl.detect, movie, axes="T" + "ZYX"[-image.ndim :])
        peer = partial(by_watershed, movie, radius_of(truth))
        job = f"{truth.max():,} nuclei a frame in {movie.shape}"
        yield Race(job, "scikit-image's watershed, told the size", ours, peer)
