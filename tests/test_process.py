"""What shows only in a process of its own: Ctrl-C, peak memory, and what was compiled."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import polars as pl
import pytest

import kinlink as kl

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and /proc")


def python(script, *arguments):
    return subprocess.run([sys.executable, "-c", script, *arguments], check=True, capture_output=True).stdout


@on_linux
@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_ctrl_c_stops_a_long_run_and_leaves_no_partial_file(tmp_path, flags):
    kl.track(kl.simulation.movie(50, 4).points)  # so that the command finds its kernels compiled
    steps = np.random.default_rng(0).normal(0, 1.5, (200, 5000, 2))
    y, x = (steps.cumsum(axis=0) + np.random.default_rng(1).uniform(0, 700, (5000, 2))).reshape(-1, 2).T
    pl.DataFrame({"frame": np.arange(200).repeat(5000), "y": y, "x": x}).write_parquet(
        tmp_path / "in.parquet"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "kinlink", "track", "in.parquet", "-o", "out.csv", *flags],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        command.stdout.readline()
        time.sleep(1)
        command.send_signal(signal.SIGINT)
        assert command.wait(timeout=10) == 130
        assert command.stderr.read().splitlines()[-1] == b"kinlink: interrupted."
    assert {path.name for path in tmp_path.iterdir()} <= {"in.parquet", "out.csv.unfinished"}


MEMORY = """
import re, sys, pathlib, numpy as np, kinlink as kl
def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
methods = kl.Assignment(max_distance=3), kl.Flow(), kl.Lap(max_distance=3, gap_distance=3, split_distance=3)
for method in methods: kl.track(kl.simulation.movie(50, 4).points, method).table
start, random = peak(), np.random.default_rng(0)
frames = list(random.uniform(0, 215, (10_000, 3)) + random.normal(0, 0.7, (100, 10_000, 3)).cumsum(axis=0))
for method in methods: kl.track(frames, method, workers=2).table
print(peak() - start)
"""


@on_linux
def test_a_million_detections_take_under_300_bytes_each():
    assert int(python(MEMORY)) < 300e6


SIGNATURES = """
import sys, numpy as np, pandas as pd, kinlink as kl, kinlink.trackpy
for ndim in (2, 3):
    points = kl.simulation.movie(60, 5, ndim=ndim, missed=0.05, division_rate=0.03).points
    frames = [points.positions[points.frames == t] for t in range(5)]
    sources = points.table.to_pandas(), points.table.to_arrow(), [np.asfortranarray(f, "f4") for f in frames]
    for source in sources:
        for method in kl.Auto(), kl.Assignment(), kl.Flow(), kl.Lap(split_distance=5), kl.Field(), kl.Fvrm():
            kl.msd(kl.track(source, method))
    kinlink.trackpy.link(sources[0], 3, memory=1)
    kl.deformation(kl.match(frames[0], frames[0] + 1))
for name, module in list(sys.modules.items()):
    for each in vars(module).values() if name.startswith("kinlink.") else ():
        if len(getattr(each, "signatures", ())) > 1: print(each, each.signatures)
"""


def test_no_kernel_is_compiled_twice():
    assert python(SIGNATURES).decode() == ""


@pytest.mark.parametrize(("encoding", "shown"), [("ascii", b"um cafe"), ("cp1252", b"um caf\xe9")])
def test_letters_that_a_terminal_lacks_are_spelled_plainly(tmp_path, encoding, shown):
    (tmp_path / "\N{GREEK SMALL LETTER MU}m café.csv").write_text("frame,x,y\n0,0,0\n1,1,0\n")
    done = subprocess.run(
        [sys.executable, "-m", "kinlink", "track", *tmp_path.iterdir(), "--method", "assignment"],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
    )
    assert done.returncode == 0 and shown in done.stdout


FAILING_IMPORT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Finder:
    def find_spec(self, name, *_):
        if name == "numpy":
            {}
sys.meta_path.insert(0, Finder())
from kinlink.cli.process import run
run()
"""


@on_linux
@pytest.mark.parametrize(
    ("event", "status", "line"),
    [
        ("os.kill(os.getpid(), signal.SIGINT)", 130, "kinlink: interrupted."),
        ("raise MemoryError", 1, "kinlink: out of memory."),
    ],
)
def test_ctrl_c_or_a_lack_of_memory_during_imports_is_one_line(event, status, line):
    command = [sys.executable, "-c", FAILING_IMPORT.format(event), "track", "a.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and done.stderr.startswith(line) and done.stderr.count("\n") == 1


@on_linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forking_executor_works_and_a_forked_pool_is_refused_at_once(tmp_path):
    pl.DataFrame({"frame": [0, 1, 2], "x": [1.0, 1.1, 1.2], "y": 5.0}).write_parquet(
        path := tmp_path / "a.parquet"
    )
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(2, forking) as executor:
        assert kl.track_to_file(path, tmp_path / "out.csv", kl.Assignment(), executor=executor).n_links == 2
    with forking.Pool(1) as pool, pytest.raises(kl.KinlinkError, match="spawn"):
        pool.apply_async(kl.read_points, [path]).get(20)
