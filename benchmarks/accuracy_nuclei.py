"""Nuclei, beside a threshold and watershed in scikit-image.

Run as ``python -m benchmarks.accuracy_nuclei [image.tif masks.tif AXES]...`` to add real images.
"""

import sys

import numpy as np
import tifffile
from scipy import ndimage
from skimage import feature, filters, segmentation

import kinlink as kl
from kinlink.simulation.images import nuclei, scatter

SCENES = {
    "plain": {"texture": 0},
    "dim, about as high as the noise": {"height": 12, "background": 100},
    "textured": {"texture": 0.4, "radius": 14, "n": 70},
    "large": {"shape": (900, 900), "radius": 45, "n": 30, "texture": 0.3},
    "touching": {"apart": 1.8, "n": 250},
    "tenfold range of brightness": {"height": np.geomspace(60, 600, 120)},
    "sloping background": {"height": 40, "background": np.linspace(50, 250, 512)},
    "stack": {"shape": (32, 192, 192), "radius": (4, 10, 10), "n": 60},
    "stack, touching": {"shape": (40, 128, 128), "radius": 8, "apart": 1.8, "n": 80},
}


def scene(shape=(512, 512), n=120, radius=11, apart=2.6, seed=0, **looks):
    radii = np.broadcast_to(radius, len(shape))
    positions = scatter(shape, n, apart=apart * radii, margin=radii, seed=seed)
    image, truth = nuclei(shape, positions, radius=radius, seed=seed, **looks)
    return image.round().clip(0).astype(np.uint16), truth


def radius_of(truth):
    """Of a ball with the volume of the usual object."""
    sizes = np.unique(truth[truth > 0], return_counts=True)[1]
    return (np.median(sizes) / (np.pi if truth.ndim == 2 else 4 * np.pi / 3)) ** (1 / truth.ndim)


def watershed(image, radius):
    """Otsu's threshold on a blurred image, parted at the maxima of the distance to the background."""
    smooth = filters.gaussian(image, radius / 5)
    inside = smooth > filters.threshold_otsu(smooth)
    depths = ndimage.distance_transform_edt(inside)
    tops = feature.peak_local_max(depths, min_distance=round(0.7 * radius), exclude_border=False)
    markers = np.zeros(image.shape, np.int32)
    markers[tuple(tops.T)] = np.arange(1, len(tops) + 1)
    return segmentation.watershed(-depths, markers, mask=inside)


def f1(labels, truth):
    """An object counts as found if it and a true one share more than half of their union."""
    one, other = (np.unique(each, return_inverse=True)[1].ravel() for each in (labels, truth))
    shared = np.zeros((one.max() + 1, other.max() + 1))
    np.add.at(shared, (one, other), 1)
    overlaps = (shared / (shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared))[1:, 1:]
    return 2 * np.count_nonzero(overlaps > 0.5) / sum(overlaps.shape)


def compare(name, movie, truths):
    found = kl.detect(movie, axes="T" + "ZYX"[4 - movie.ndim :]).masks
    ours = np.mean([f1(found.read(frame), truth) for frame, truth in enumerate(truths)])
    peer = np.mean([f1(watershed(i, radius_of(t)), t) for i, t in zip(movie, truths, strict=True)])
    print(f"| {name} | {ours:.3f} | {peer:.3f} |")


if __name__ == "__main__":
    print("| scene | F1 | scikit-image's F1 |\n| --- | --: | --: |")
    for name, looks in SCENES.items():
        compare(name, *map(np.stack, zip(*(scene(seed=seed, **looks) for seed in (1, 2)), strict=True)))
    for image, masks, axes in np.reshape(sys.argv[1:], (-1, 3)):
        compare(image, *(tifffile.imread(path)[() if "T" in axes else None] for path in (image, masks)))
