"""Tables, and the whole command"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import kinlink as kl
from benchmarks.harness import Race

TRACKPY_SCRIPT = """
import sys, pandas, trackpy
trackpy.quiet()
trackpy.link(pandas.read_csv(sys.argv[1]), 3).to_csv(sys.argv[2], index=False)
"""


def scene(*size):
    return kl.simulation.movie(*size).points.table


def against_polars(folder):
    """polars alone finds no columns, checks nothing and builds no links, so 1x is the ceiling here."""
    table = scene(10_000, 100).with_row_index("id").with_columns(label="ID" + pl.col("id").cast(pl.String))
    tracks = kl.track(table, kl.Assignment(max_distance=3))
    for kind, read in (("csv", pl.read_csv), ("parquet", pl.read_parquet)):
        points, ours, theirs = (folder / f"{name}.{kind}" for name in ("points", "ours", "theirs"))
        getattr(table, f"write_{kind}")(points)
        write = partial(getattr(tracks.table, f"write_{kind}"), theirs)
        job = f"a million rows of .{kind}"
        yield Race(f"`read_points`, {job}", "polars", partial(kl.read_points, points), partial(read, points))
        yield Race(f"`save`, {job}", "polars", partial(tracks.save, ours), write)
        yield Race(f"`load`, {job}", "polars", partial(kl.load, ours), partial(read, ours))


def against_script(folder, *size):
    points, output = folder / "movie.csv", folder / "tracks.csv"
    (table := scene(*size)).write_csv(points)
    flags = ["-o", output, "--method", "assignment", "--max-distance", "3"]
    run = partial(subprocess.run, check=True, capture_output=True)
    return Race(
        f"`kinlink track`, whole process, {len(table):,} rows",
        "pandas, trackpy",
        partial(run, [sys.executable, "-m", "kinlink", "track", points, *flags]),
        partial(run, [sys.executable, "-c", TRACKPY_SCRIPT, points, output]),
    )


def races():
    with TemporaryDirectory() as name:
        yield from against_polars(Path(name))
        yield against_script(Path(name), 100, 20)
        yield against_script(Path(name), 10_000, 50)
