"""Faint spots and pure noise, beside trackpy. Run as ``python -m benchmarks.accuracy_faint_spots``."""

from functools import partial

import numpy as np
import trackpy
from scipy.spatial import KDTree

import kinlink as kl
from benchmarks.accuracy_detection import diameters
from kinlink.simulation.images import emccd, scatter, spots

SHAPE, FRAMES, SPOTS, SIZE = (128, 128), 20, 30, 1.4
REACH = 2.5  # pixels, within which a spot counts as found


def poisson(light, seed):
    return np.random.default_rng(seed).poisson(light).astype(np.uint16)


def of_photons(count):
    return count / (2 * np.pi * SIZE**2)


# The camera, a spot's height and the background, in photons.
SCENES = {
    "EMCCD, 150 photons a spot on 1 a pixel": (emccd, of_photons(150), 1),
    "EMCCD, 100 photons a spot on 1 a pixel": (emccd, of_photons(100), 1),
    "EMCCD, 100 photons a spot on 5 a pixel": (emccd, of_photons(100), 5),
    "Poisson, twice the noise at the spot's top": (poisson, 8.6, 10),
    "Poisson, twice the noise of the background": (poisson, 20, 100),
}


def movie_of(camera, height, background, truths):
    draw = partial(spots, SHAPE, size=SIZE, height=height, background=background)
    lights = (draw(truth, photon_noise=False, read_noise=0) for truth in truths)
    return np.stack([camera(light, seed=seed) for seed, light in enumerate(lights)])


def paired(found, truth):
    """Return the rows of the detections that are true spots, and their errors."""
    distances, nearest = KDTree(found).query(truth)
    rows, hits = np.unique(np.where(distances < REACH, nearest, -1), return_index=True)
    return rows[rows >= 0], found[rows[rows >= 0]] - truth[hits[rows >= 0]]


def compare():
    """trackpy is told the size and the count, and gets its better figure of two diameters."""
    truths = [scatter(SHAPE, SPOTS, apart=6 * SIZE, margin=5 * SIZE, seed=seed) for seed in range(FRAMES)]
    truth = np.vstack([each + np.array([1000 * frame, 0]) for frame, each in enumerate(truths)])
    print("| scene | F1 | trackpy's F1 | error over `uncertainty` | spots in 50 frames without any |")
    print("| --- | --: | --: | --: | --: |")
    for name, looks in SCENES.items():
        movie = movie_of(*looks, truths)
        points = kl.detect(movie, axes="TYX")
        rows, errors = paired(points.positions + np.outer(points.frames, [1000, 0]), truth)
        peer = 0
        for times in (4, 6):
            found = trackpy.batch(movie, diameters([SIZE] * 2, times), topn=SPOTS, processes=1)
            hits, _ = paired(np.column_stack((found.y + 1000 * found.frame, found.x)), truth)
            peer = max(peer, 2 * len(hits) / (len(found) + len(truth)))
        f1 = 2 * len(rows) / (len(points) + len(truth))
        ratio = (errors / points.column("uncertainty")[rows, None]).std()
        false = len(kl.detect(movie_of(*looks, [np.empty((0, 2))] * 50), axes="TYX"))
        print(f"| {name} | {f1:.3f} | {peer:.3f} | {ratio:.2f} | {false} |")


if __name__ == "__main__":
    trackpy.quiet()
    compare()
