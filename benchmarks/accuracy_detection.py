"""Spots found in simulated stacks, and diffusion in a real movie, beside trackpy.

Run as ``python -m benchmarks.accuracy_detection [bulk_water.tif]``.
"""

import sys

import numpy as np
import tifffile
import trackpy
from scipy.spatial import KDTree

import kinlink as kl
from kinlink.simulation.images import scatter, spots

SHAPE = (48, 160, 160)
SCENES = {
    "plain": {},
    "narrow": {"size": 1.0},
    "wide": {"size": 3.0, "n": 60},
    "long in z": {"size": (3, 1.3, 1.3)},
    "faint": {"height": 40, "background": 100, "photon_noise": False, "read_noise": 10},
    "dark": {"height": -120, "background": 300},
    "uneven background": {"background": 200 + 150 * np.sin(np.arange(160) / 20)},
    "fading to a tenth": {"height": 500, "fade": 0.1},
    "4 sizes apart": {"apart": 4, "n": 2000},
    "placed at random": {"apart": 0.01, "n": 300},
}


def scene(shape=SHAPE, n=250, size=1.5, apart=6, height=200, fade=1.0, **looks):
    sizes = np.broadcast_to(size, len(shape))
    truth = scatter(shape, n, apart=apart * sizes, margin=3 * sizes)
    image = spots(shape, truth, size=sizes, height=height * fade ** (truth[:, 0] / shape[0]), **looks)
    return image.round().clip(0).astype(np.uint16), truth, sizes


def diameters(sizes, times):
    return [int(times * size) // 2 * 2 + 1 for size in sizes]


def score(found, truth, sizes):
    """Return F1 and the root mean square error. A spot counts as found within one size, or 1.5 voxels."""
    reach = np.maximum(sizes, 1.5)
    distances, nearest = KDTree(found / reach).query(truth / reach)
    hits = np.flatnonzero(distances < 1)
    hits = hits[np.unique(nearest[hits], return_index=True)[1]]
    errors = found[nearest[hits]] - truth[hits]
    return 2 * len(hits) / (len(found) + len(truth)), np.sqrt((errors**2).sum(axis=1).mean())


def compare_stacks():
    """trackpy is told the size, sign and number of the spots, and gets its best figures of two diameters."""
    print("| scene | F1 | trackpy's F1 | error | trackpy's error |\n| --- | --: | --: | --: | --: |")
    for name, looks in SCENES.items():
        image, truth, sizes = scene(**looks)
        f1, error = score(kl.detect(image, axes="ZYX").positions, truth, sizes)
        bright = image.max() - image if name == "dark" else image
        located = (trackpy.locate(bright, diameters(sizes, times)) for times in (4, 6))
        peer = np.array(
            [score(each.nlargest(len(truth), "mass")[[*"zyx"]].to_numpy(), truth, sizes) for each in located]
        )
        print(f"| {name} | {f1:.3f} | {peer[:, 0].max():.3f} | {error:.3f} | {peer[:, 1].min():.3f} |")


def compare_diffusion(path):
    """trackpy has the settings of its walkthrough. Both drop tracks of under 10 points, and the drift."""
    ours = kl.filter_tracks(kl.track(path), min_points=10)
    found = trackpy.batch(tifffile.imread(path), 11, invert=True, minmass=20, processes=1)
    linked = trackpy.filter_stubs(trackpy.link(found, 5, memory=3), 10).reset_index(drop=True)
    still = trackpy.subtract_drift(linked, trackpy.compute_drift(linked)).reset_index(drop=True)
    msd = trackpy.emsd(still, 1 / 2.85, 24, max_lagtime=10)
    print("\n| lags fitted | kinlink | trackpy |\n| --: | --: | --: |")
    for lags in (4, 10):
        slope = np.polyfit(msd.index[:lags], msd.iloc[:lags], 1)[0]
        fit = kl.diffusion(ours, fit_lags=lags, remove_drift=True)
        print(f"| {lags} | {fit.coefficient:.3f} | {slope / 4:.3f} |")


if __name__ == "__main__":
    trackpy.quiet()
    compare_stacks()
    for path in sys.argv[1:]:
        compare_diffusion(path)
