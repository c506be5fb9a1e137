"""The whole command on a small input, with nothing compiled and then again."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import kinlink as kl
from benchmarks.harness import duration, seconds


def twice(name, folder, *words):
    with TemporaryDirectory() as cache:
        command, settings = [sys.executable, "-m", "kinlink", *words], os.environ | {"NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, command, cwd=folder, env=settings, check=True, capture_output=True)
        return f"| {name} | {duration(seconds(run))} | {duration(seconds(run))} |"


def lines():
    yield "| command | first run | later runs |"
    yield "| --- | --: | --: |"
    with TemporaryDirectory() as folder:
        yield twice("`demo`, which does all three jobs", folder, "demo", "-o", "demo")
        kl.simulation.movie(100, 20, step=0.3).points.table.write_csv(Path(folder, "movie.csv"))
        for method in ("assignment", "flow", "lap", "auto", "field", "fvrm"):
            yield twice(
                f"`track --method {method}`, 2,000 rows", folder, "track", "movie.csv", "--method", method
            )
        yield twice("`track`, masks", folder, "track", "demo/masks.tif", "--labels")
        yield twice("`track`, a movie of spots", folder, "track", "demo/particles.tif")
        images = "demo/relaxed.tif", "demo/pulled.tif"
        yield twice("`match`, images to forces", folder, "match", *images, "--young-modulus", "10000")
