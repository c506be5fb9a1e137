"""Mean squared displacement and drift, from links to a table"""

from functools import partial

import trackpy

import kinlink as kl
from benchmarks.harness import Race
from kinlink.analysis.motion import measure_drift, msd

SCENES = {
    "10 tracks of 100": (10, 100, 0.0),
    "500 tracks of 200": (500, 200, 0.0),
    "200 tracks of 200, 10% missed": (200, 200, 0.1),
    "5 tracks of 20,000": (5, 20_000, 0.0),
}


def ours(measure, truth, **options):
    """New tracks each time, so that numbering them is timed too."""
    return measure(kl.Tracks(truth.points, truth.edges), **options)


def races():
    for name, (n_points, n_frames, missed) in SCENES.items():
        truth = kl.simulation.movie(n_points, n_frames, ndim=2, missed=missed)
        table = truth.table.select("frame", "y", "x", particle="track_id").to_pandas()
        yield Race(
            f"ensemble MSD, {name}", "trackpy", partial(ours, msd, truth), partial(trackpy.emsd, table, 1, 1)
        )
        yield Race(
            f"MSD of each track, {name}",
            "trackpy",
            partial(ours, msd, truth, per_track=True),
            partial(trackpy.imsd, table, 1, 1),
        )
        yield Race(
            f"ensemble MSD at every lag, {name}",
            "trackpy",
            partial(ours, msd, truth, max_lag=n_frames),
            partial(trackpy.emsd, table, 1, 1, max_lagtime=n_frames),
        )
        yield Race(
            f"drift, {name}",
            "trackpy",
            partial(ours, measure_drift, truth),
            partial(trackpy.compute_drift, table),
        )
