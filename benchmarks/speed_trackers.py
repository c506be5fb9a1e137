"""The exact trackers"""

from functools import partial

import numpy as np
import trackpy
from laptrack import LapTrack

import kinlink as kl
from benchmarks.harness import Race
from tests.references import circulation_cost

trackpy.quiet()


def scene(*size, **options):
    return kl.simulation.movie(*size, **options).points.table.to_pandas()


def lattice(side, n_frames):
    """A square grid that moves half a cell each frame, so that every point has two equally good links."""
    grid = np.indices((side, side)).reshape(2, -1).T
    return kl.read_points([grid + np.array([0, t / 2]) for t in range(n_frames)]).table.to_pandas()


def as_frames(table):
    return [frame.drop(columns="frame").to_numpy() for _, frame in table.groupby("frame")]


def against_trackpy(job, table, gate):
    ours = partial(kl.track, table, kl.Assignment(max_distance=gate))
    return Race(f"`Assignment`, {job}", "trackpy", ours, partial(trackpy.link, table, gate))


def against_laptrack(job, table, gate):
    ours = partial(kl.track, table, kl.Lap(max_distance=gate, gap_distance=gate, split_distance=gate))
    peer = LapTrack(
        cutoff=gate**2, gap_closing_cutoff=gate**2, splitting_cutoff=gate**2, gap_closing_max_frame_count=2
    )
    axes = list(table.columns[1:])
    return Race(
        f"`Lap` with gaps and splits, {job}", "laptrack", ours, partial(peer.predict_dataframe, table, axes)
    )


def against_ortools(job, table, flow):
    peer = partial(circulation_cost, as_frames(table), flow)
    return Race(f"`Flow`, {job}", "cKDTree, OR-Tools", partial(kl.track, table, flow), peer)


def races():
    large = scene(10_000, 20)
    yield against_trackpy("20 frames of 10,000, 3D", large, 3)
    yield against_trackpy("100 frames of 200, 2D", scene(200, 100, ndim=2), 3)
    yield against_trackpy("1,000 frames of 10, 2D", scene(10, 1000, ndim=2), 3)
    yield against_trackpy("20 frames of 2,000, 3D, 3 times as dense", scene(2000, 20, separation=7), 3)
    yield against_laptrack("20 frames of 2,000, 3D", scene(2000, 20, division_rate=0.005, missed=0.01), 3)
    yield against_laptrack("10 frames of 1,000, 2D, gate 100", scene(1000, 10, ndim=2, missed=0.01), 100)
    yield against_laptrack("10 frames of a 40 x 40 lattice of ties", lattice(40, 10), 1.5)
    yield against_ortools("20 frames of 10,000, 3D, gate 3", large, kl.Flow(max_distance=3))
    yield against_ortools("the same, gate 12", large, kl.Flow())
    yield against_ortools("the same, solved as one movie (`c_det` -15)", large, kl.Flow(c_det=-15))
    yield against_ortools(
        "10 frames of 5,000, 2D, 25 times as dense", scene(5000, 10, ndim=2, separation=2), kl.Flow()
    )
    yield against_ortools("10 frames of a 100 x 100 lattice of ties", lattice(100, 10), kl.Flow())
