"""Formats, scores and trackpy's calls"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import traccuracy
import trackpy
from geff.core_io import read_to_memory, write_arrays
from pytrackmate import trackmate_peak_import

import kinlink as kl
import kinlink.trackpy
from benchmarks.harness import Race

trackpy.quiet()


def with_features(tracks, count):
    """TrackMate's own files have some twenty measurements on each spot."""
    values = np.random.default_rng(0).random((count, len(tracks.points)))
    table = tracks.points.table.hstack(pl.DataFrame({f"FEATURE_{n}": each for n, each in enumerate(values)}))
    return kl.Tracks(kl.read_points(table), tracks.edges)


def against_pytrackmate(path, n_points, n_frames):
    with_features(kl.simulation.movie(n_points, n_frames), 15).save(path)
    job = f"TrackMate XML, {n_points * n_frames:,} spots"
    yield Race(
        f"{job}, read", "pytrackmate", partial(kl.read_points, path), partial(trackmate_peak_import, path)
    )
    if n_points <= 1000:
        peer = partial(trackmate_peak_import, path, get_tracks=True)
        yield Race(f"{job}, read with tracks", "pytrackmate", partial(kl.load, path), peer)


def against_geff(folder):
    """The library alone, on arrays that are ready: the floor that any writer and reader stands on."""
    tracks, path = kl.simulation.movie(10_000, 100), folder / "ours.geff"
    tracks.save(path)
    graph = read_to_memory(path)
    arrays = [graph[name] for name in ("node_ids", "node_props", "edge_ids", "edge_props", "metadata")]
    write = partial(write_arrays, folder / "plain.geff", *arrays, overwrite=True)
    yield Race("GEFF, a million points, written", "geff's arrays", partial(tracks.save, path), write)
    yield Race("GEFF, read", "geff's arrays", partial(kl.load, path), partial(read_to_memory, path))


def against_traccuracy():
    truth = kl.simulation.movie(500, 20, division_rate=0.01)
    seen = kl.Points(np.random.default_rng(0).normal(truth.points.positions, 0.3), truth.points.frames)
    tracks = kl.track(seen, kl.Flow())
    graphs = [kl.to_networkx(each) for each in (truth, tracks)]

    def peer():
        keys = {"frame_key": "frame", "label_key": None, "location_keys": ("z", "y", "x")}
        sides = (traccuracy.TrackingGraph(graph.copy(), **keys) for graph in graphs)
        return traccuracy.metrics.CTCMetrics().compute(
            traccuracy.matchers.PointMatcher(2).compute_mapping(*sides)
        )

    return Race(
        "`score`, 11,000 points", "traccuracy", partial(kl.score, tracks, truth, match_distance=2), peer
    )


def against_trackpy(n_points, n_frames, ndim):
    table = kl.simulation.movie(n_points, n_frames, ndim=ndim, missed=0.02).points.table.to_pandas()
    frames = [frame.drop(columns="frame").to_numpy() for _, frame in table.groupby("frame")]
    scene, modules = f"{n_frames:,} frames of {n_points:,}, {ndim}D", (kinlink.trackpy, trackpy)
    for memory in (0, 3):
        calls = (partial(module.link, table, 3, memory=memory) for module in modules)
        yield Race(f"`trackpy.link`, {scene}, memory {memory}", "trackpy", *calls)
    calls = (partial(lambda module: list(module.link_iter(frames, 3)), module) for module in modules)
    yield Race(f"`trackpy.link_iter`, {scene}", "trackpy", *calls)


def races():
    with TemporaryDirectory() as folder:
        for size in [(10, 25), (250, 20), (5000, 20)]:
            yield from against_pytrackmate(Path(folder, "spots.xml"), *size)
        yield from against_geff(Path(folder))
    yield against_traccuracy()
    for scene in [(5000, 10, 3), (200, 100, 2), (10, 1000, 2)]:
        yield from against_trackpy(*scene)
