"""Bead image pairs with a known displacement, and the peers that measure it. Lengths are in pixels."""

from functools import partial
from itertools import product

import numpy as np
import tifffile
from scipy import ndimage
from scipy.special import ive

from kinlink.simulation.bead_images import rendered, warped

SIDE = 384
_BORDER = 24


def pulled(side, width, largest, n_patches, seed):
    """Return the surface displacement of an incompressible half-space under Gaussian patches of traction."""
    random = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(n_patches) + random.uniform(0, 0.8, n_patches)) / n_patches
    arms = np.column_stack((np.sin(angles), np.cos(angles))) * random.uniform(0.15, 0.3, (n_patches, 1))
    forces = -arms * random.uniform(0.5, 1.5, (n_patches, 1))
    centres, forces = side * (0.5 + arms), forces - forces.mean(axis=0)

    def field(places):
        total = np.zeros(places.shape)
        for centre, force in zip(centres, forces, strict=True):
            away = places - centre
            squared = np.maximum(np.square(away).sum(axis=1, keepdims=True), 1e-12)
            first, second = (ive(order, squared / (4 * width**2)) for order in (0, 1))
            total += 3 * first * force + second * (2 * away * (away @ force)[:, None] / squared - force)
        return total

    scale = largest / np.linalg.norm(field(centres), axis=1).max()
    return lambda places: scale * field(places)


def waves(length, height):
    """A field that no elastic solid gives, and that has as much detail everywhere."""
    return lambda places: height * np.sin(2 * np.pi * places @ [[0.3, 0.9], [1.0, -0.2]] / length)


def scenes(data=None):
    """Return the field of each scene, and a call that makes its images."""
    small, smooth = partial(pulled, SIDE, 5, n_patches=14), partial(pulled, SIDE, 22, n_patches=5)
    beads = {
        "sparse, adhesions, 3 px": (small(3, seed=1), {"density": 0.004}),
        "sparse, smooth, 20 px": (smooth(20, seed=2), {"density": 0.004, "bleaching": 0.3}),
        "medium, adhesions, 5 px": (small(5, seed=3), {"density": 0.015, "bleaching": 0.2}),
        "medium, adhesions, 15 px": (small(15, seed=4), {"density": 0.015}),
        "medium, smooth, 1 px": (smooth(1, seed=5), {"density": 0.015, "height": 60}),
        "large beads, smooth, 8 px": (smooth(8, seed=6), {"density": 0.006, "size": 2.5}),
        "dense, adhesions, 2 px": (small(2, seed=7), {"density": 0.05, "size": 1.0}),
        "dense, smooth, 25 px": (smooth(25, seed=8), {"density": 0.05, "bleaching": 0.4}),
        "dense, adhesions, 25 px": (pulled(SIDE, 8, 25, 10, 9), {"density": 0.04}),
        "speckle, adhesions, 6 px": (small(6, seed=10), {"density": 0.2, "size": 1.5, "height": 60}),
        "faint speckle, smooth, 10 px": (smooth(10, seed=11), {"density": 0.1, "height": 12}),
        "medium, waves, 2 px": (waves(70, 2), {"density": 0.02}),
    }
    made = {
        name: (field, partial(rendered, field, (SIDE, SIDE), seed=seed, **options))
        for seed, (name, (field, options)) in enumerate(beads.items())
    }
    if data:
        fine = tifffile.imread(data / "gels/fibroblast_relaxed.tif")[1, :SIDE, :SIDE]
        faint = tifffile.imread(data / "gels/two_pages.tif")[0, :SIDE, :SIDE]
        for name, image, field in (
            ("real dense, adhesions, 4 px", fine, small(4, seed=12)),
            ("real dense, smooth, 25 px", fine, smooth(25, seed=13)),
            ("real faint, adhesions, 15 px", faint, small(15, seed=14)),
            ("real faint, smooth, 5 px", faint, smooth(5, seed=15)),
        ):
            made[name] = field, partial(warped, image, field, bleaching=0.2)
    return made


def places(side=SIDE):
    """Return where errors are measured: every third pixel, away from the border."""
    return np.mgrid[_BORDER : side - _BORDER : 3, _BORDER : side - _BORDER : 3].reshape(2, -1).T.astype(float)


def openpiv(before, after, windows=(64, 32, 16), overlap=0.5, smoothing=0.0):
    """Return OpenPIV's multipass displacement at every pixel of ``before``."""
    from openpiv import windef
    from scipy.interpolate import RectBivariateSpline

    x, y, u, v = openpiv_vectors(windef, before, after, windows, overlap)
    pixels = [np.arange(n) for n in before.shape]
    halfway = [
        RectBivariateSpline(y[:, 0] - 0.5, x[0] - 0.5, ndimage.gaussian_filter(each, smoothing))(*pixels)
        for each in (v, u)
    ]
    # Both images are deformed by half, so a vector belongs to the middle of its path.
    steps = np.array(halfway)
    for _ in range(8):
        middles = np.indices(before.shape) + steps / 2
        steps = np.array(
            [ndimage.map_coordinates(each, middles, order=1, mode="nearest") for each in halfway]
        )
    return steps


def openpiv_vectors(windef, before, after, windows, overlap):
    settings = windef.PIVSettings()
    settings.windowsizes, settings.num_iterations = windows, len(windows)
    settings.overlap = tuple(int(overlap * each) for each in windows)
    settings.sig2noise_validate = False
    x, y, u, v, _ = windef.first_pass(before, after, settings)
    u, v = (np.ma.masked_array(ndimage.median_filter(np.nan_to_num(each), 3), False) for each in (u, v))
    for index in range(1, len(windows)):
        x, y, u, v, *_ = windef.multipass_img_deform(before, after, index, x, y, u, v, settings)
    return x, y, *(np.nan_to_num(np.ma.filled(each, 0)) for each in (u, v))


def dis(before, after, patch=8, alpha=20.0, smoothing=0.0):
    """Return OpenCV's dense inverse search at every pixel of ``before``."""
    import cv2

    def grey(image):
        low, high = np.quantile(image, (0.001, 0.9995))
        return np.clip((image - low) / (high - low) * 255, 0, 255).round().astype(np.uint8)

    search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchSize(patch)
    search.setPatchStride(max(2, patch // 4))
    search.setVariationalRefinementAlpha(alpha)
    return search.calc(grey(before), grey(after), None).transpose(2, 0, 1)[::-1]


def tuned_errors(field, before, after):
    """Return the least RMS error of OpenPIV and of DIS, over their settings and a blur of the result."""
    at = places(len(before))
    truth, pixels = field(at), tuple(at.astype(int).T)

    def least(steps):
        blurred = (
            ndimage.gaussian_filter(steps, (0, blur, blur), mode="nearest") for blur in (0, 2, 4, 8, 12)
        )
        return min(np.sqrt(np.square(each[:, *pixels].T - truth).sum(axis=1).mean()) for each in blurred)

    passes = (64, 48, 48), (64, 32, 32), (64, 32, 24, 24), (64, 32, 16, 16), (64, 32, 16, 12)
    return (
        min(least(openpiv(before, after, windows)) for windows in passes),
        min(least(dis(before, after, *each)) for each in product((8, 12, 16, 24), (5.0, 20.0, 80.0))),
    )
