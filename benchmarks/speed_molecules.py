"""Diffusing populations, from tracks to coefficients and shares"""

from functools import partial

import matplotlib.cm
import numpy as np

import kinlink as kl
from benchmarks.harness import Race

COEFFICIENTS = np.array([0.03, 0.6, 5.0])
INTERVAL = 0.01


def with_saspt(tracks, focal_depth):
    """Return the mean and the weight of saspt's spectrum around each of the true coefficients."""
    matplotlib.cm.get_cmap = matplotlib.colormaps.get_cmap  # saspt imports it, and matplotlib has dropped it
    with matplotlib.rc_context():  # it also changes the fonts
        from saspt import RBME, StateArray

    # saspt takes every link to span one frame, so its tracks are cut at gaps.
    unbroken = kl.Tracks(tracks.points, tracks.edges[np.diff(tracks.points.frames[tracks.edges])[:, 0] == 1])
    table = unbroken.table.select("frame", "y", "x", trajectory="track_id").to_pandas()
    array = StateArray.from_detections(
        table, likelihood_type=RBME, pixel_size_um=1.0, frame_interval=INTERVAL, focal_depth=focal_depth
    )
    weights, grid = array.marginalize_on_diff_coef(array.posterior_occs), array.diff_coefs
    nearest = abs(np.log(grid[:, None] / COEFFICIENTS)).argmin(axis=1)
    shares = np.bincount(nearest, weights)
    return np.exp(np.bincount(nearest, weights * np.log(grid)) / shares), shares


def ours(truth):
    return kl.diffusion_populations(kl.Tracks(truth.points, truth.edges), frame_interval=INTERVAL)


def races():
    for n_molecules in (1000, 10_000):
        truth = kl.simulation.molecules(n_molecules, coefficients=COEFFICIENTS, focal_depth=0.7)
        job = f"three populations, {len(truth.points):,} points"
        yield Race(job, "saspt", partial(ours, truth), partial(with_saspt, truth, 0.7))
