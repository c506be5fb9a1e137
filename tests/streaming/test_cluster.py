"""Runs on a real Dask cluster of two processes, on loopback."""

import os
import signal
import socket

import numpy as np
import polars as pl
import pytest
import tifffile
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from scenes import links

import kinlink as kl
from kinlink.cli import main
from kinlink.simulation.images import masks
from kinlink.streaming.run import track_on

LAP = kl.Lap(max_distance=3, gap_distance=4, split_distance=4, merge_distance=4)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def points(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = kl.simulation.movie(100, 60, division_rate=0.01, missed=0.05).points.table
    table.write_parquet("in.parquet")
    return kl.read_points(table.sample(fraction=1, shuffle=True, seed=0))


@pytest.mark.parametrize("method", [kl.Flow(), LAP])
def test_points_in_memory_get_the_same_links(client, points, method):
    expected = links(kl.track(points, method))
    assert links(kl.track(points, method, executor=client)) == expected
    assert links(track_on(client, method, points, block_size=500)) == expected


def test_workers_find_the_points_of_their_own_frames(client, points):
    starts = np.indices((3, 3)).reshape(2, -1).T * 18.0 + 8
    tifffile.imwrite("masks.tif", np.stack([masks((70, 70), starts + t, radius=4) for t in range(9)]))
    options = {"labels": True, "axes": "TYX"}
    assert_frame_equal(
        kl.detect("masks.tif", executor=client, **options).table, kl.detect("masks.tif", **options).table
    )
    words = f"track masks.tif --labels --axes TYX --method flow --scheduler {client.scheduler.address}"
    assert main(words.split()) == 0
    assert links(kl.load("masks_tracks.csv")) == links(kl.track("masks.tif", kl.Flow(), **options))


def test_a_scheduler_that_is_not_there_is_named(points, capsys, monkeypatch):
    monkeypatch.setattr("kinlink.cli.cluster._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        assert main(["track", "in.parquet", "--scheduler", f"127.0.0.1:{held.getsockname()[1]}"]) == 2
    assert "No Dask scheduler answers" in capsys.readouterr().err


def test_a_worker_that_is_killed_midway_changes_nothing(client, points):
    victims = list(client.run(os.getpid).values())[:1]

    def kill(stage, done, total):
        if stage == "Linking" and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    kl.track_to_file("in.parquet", "out.parquet", LAP, executor=client, block_size=1, progress=kill)
    assert not victims
    assert_frame_equal(pl.read_parquet("out.parquet"), kl.track("in.parquet", LAP).table)
