"""Auto, which is told nothing, against trackpy, which is told the gate and does not look for divisions."""

from functools import partial

import trackpy

import kinlink as kl
from benchmarks.harness import Race
from benchmarks.speed_trackers import scene


def races():
    scenes = {
        "20 frames of 10,000, 3D": (scene(10_000, 20), 3, 0),
        "20 frames of 2,000, 3D, dividing, 5% missed": (
            scene(2000, 20, missed=0.05, division_rate=0.01),
            3,
            2,
        ),
        "100 frames of 200, 2D": (scene(200, 100, ndim=2), 3, 0),
        "50 frames of 500, 2D, steps of 1.5": (scene(500, 50, ndim=2, step=1.5), 5, 0),
        "1,000 frames of 10, 2D": (scene(10, 1000, ndim=2), 3, 0),
    }
    for job, (table, gate, memory) in scenes.items():
        peer = partial(trackpy.link, table, gate, memory=memory)
        yield Race(f"`Auto`, {job}", "trackpy", partial(kl.track, table), peer)
