"""Auto, which is told nothing, against trackpy, which is told the gate and does not look for divisions."""

from functools import partial

import trackpy

import kinlink as kl
from benchmarks.harness import Race
from benchmarks.speed_trackers import scene


def races():
    lively = {"missed": 0.02, "division_rate": 0.01}
    molecules = kl.simulation.molecules(20_000, 10_000).points.table.to_pandas()[["frame", "y", "x"]]
    scenes = {
        "20 frames of 10,000, 3D": (scene(10_000, 20), 3, 0),
        "the same, 2% missed, 1% dividing": (scene(10_000, 20, **lively), 3, 2),
        "100 frames of 200, 2D": (scene(200, 100, ndim=2), 3, 0),
        "the same, 2% missed, 1% dividing ": (scene(200, 100, ndim=2, **lively), 3, 2),
        "50 frames of 500, 2D, steps of 1.5": (scene(500, 50, ndim=2, step=1.5), 5, 0),
        "1,000 frames of 10, 2D": (scene(10, 1000, ndim=2), 3, 0),
        "20,000 short-lived molecules in 10,000 frames": (molecules, 1, 1),
        "a colony with a cell cycle, by the networks": (
            kl.simulation.colony(130).points.table.to_pandas(),
            6,
            0,
        ),
    }
    for job, (table, gate, memory) in scenes.items():
        # Without an adaptive gate, trackpy gives up on a crowded part of a frame.
        peer = partial(trackpy.link, table, gate, memory=memory, adaptive_stop=gate / 10)
        yield Race(f"`Auto`, {job.strip()}", "trackpy", partial(kl.track, table), peer)
    tracks = kl.track(scene(5000, 20, **lively))
    again = partial(tracks.solve_again, forbid=tracks.doubtful_links(1))
    yield Race(
        "`solve_again` after one answer, 108,000 points",
        "tracking anew",
        again,
        partial(kl.track, tracks.points),
    )
