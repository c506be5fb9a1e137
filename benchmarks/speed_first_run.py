"""The whole command on a small table, with nothing compiled and then again."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import kinlink as kl
from benchmarks.harness import duration, seconds


def lines():
    yield "| `kinlink track --method` | first run | later runs |"
    yield "| --- | --: | --: |"
    for method in ("assignment", "flow", "lap", "auto", "field", "fvrm"):
        with TemporaryDirectory() as folder:
            kl.simulation.movie(100, 20, step=0.3).points.table.write_csv(table := Path(folder, "movie.csv"))
            run = partial(
                subprocess.run,
                [sys.executable, "-m", "kinlink", "track", table, "--method", method],
                env=os.environ | {"NUMBA_CACHE_DIR": folder},
                check=True,
                capture_output=True,
            )
            yield f"| `{method}` | {duration(seconds(run))} | {duration(seconds(run))} |"
