"""How time and memory grow with the points a frame, the frames and the workers."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kinlink as kl
from benchmarks.footprint import alone, forget_peak, peak
from benchmarks.harness import duration, seconds

# With the points a frame and the frames of the small movie.
METHODS = {
    "Assignment": (kl.Assignment(max_distance=3), 10_000, 20),
    "Flow": (kl.Flow(), 10_000, 20),
    "Lap": (kl.Lap(max_distance=3, gap_distance=3, split_distance=3), 10_000, 20),
    "Auto": (kl.Auto(), 5000, 10),
    "Field": (kl.Field(), 5000, 3),
    "Fvrm": (kl.Fvrm(max_displacement=3), 5000, 3),
}


def cost(method, path, workers=None):
    """Return the best time, and the first call's memory above that of the loaded program and points."""
    kl.track(kl.simulation.movie(200, 4).points, method)
    with np.load(path) as arrays:
        points = kl.Points(arrays["positions"], arrays["frames"])
    call, before = partial(kl.track, points, method, workers=workers), forget_peak()
    times = [seconds(call)]
    memory = peak() - before
    while len(times) < 2 or sum(times) < 2:
        times.append(seconds(call))
    return min(times), memory


def lines():
    yield (
        "| method | movie | time | 10x points: time | memory | 10x frames: time | memory "
        f"| bytes a detection | {os.cpu_count()} workers against 1 |"
    )
    yield "| --- | --- | --: | --: | --: | --: | --: | --: | --: |"
    with TemporaryDirectory() as folder:
        path = Path(folder, "movie.npz")
        for name, (method, n_points, n_frames) in METHODS.items():
            costs = []
            longer = 10 * (n_frames - 1) + 1  # ten times the frame pairs
            for size in ((n_points, n_frames), (10 * n_points, n_frames), (n_points, longer)):
                points = kl.simulation.movie(*size, step=0.7 if n_frames > 3 else 0.1).points
                np.savez(path, positions=points.positions, frames=points.frames)
                costs.append(np.array(alone(cost, method, path)))
            ratios = " | ".join(f"{ratio:.1f}x" for each in costs[1:] for ratio in each / costs[0])
            gain = alone(cost, method, path, 1)[0] / costs[2][0]
            yield (
                f"| `{name}` | {n_frames} frames of {n_points:,} | {duration(costs[0][0])} | {ratios} "
                f"| {costs[2][1] / len(points):,.0f} | {gain:.2f}x |"
            )
