"""``kinlink measure``."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinlink.analysis.filters import filter_tracks, long_enough
from kinlink.analysis.lineages import Pedigree, measure_cycles, measure_lineages
from kinlink.analysis.motion import FIT_LAGS, MAX_LAG, diffusion, measure_drift, measure_tracks, msd
from kinlink.cli.beside import beside
from kinlink.cli.convert import add_link_flags, link_options
from kinlink.cli.terminal import describe, say
from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.tables import Table, as_polars
from kinlink.core.tracks import Tracks
from kinlink.formats.files import format_of
from kinlink.formats.safe_write import check_destination, replacing
from kinlink.formats.tables import parquet, text
from kinlink.formats.tables.link_columns import read_tracks

_WRITERS = {"csv": text.write_table, "parquet": parquet.write_table}
_TABLES = {
    "tracks": b"straightness",
    "msd": b"n_pairs",
    "track-msd": b"n_pairs",
    "cycles": b"censored",
    "lineages": b"n_censored",
    "drift": b"n_links",
}
"""Each with a column by which an earlier output of ours is known."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="tracks in any format, or a table with parents or track ids")
    add("-o", "--output", type=Path, help="a .csv, .tsv or .parquet file (default: INPUT_measures.csv)")
    add("--table", choices=_TABLES, default="tracks", help="what to write (default: %(default)s)")
    add("--frame-interval", type=float, metavar="TIME", help="time from one frame to the next")
    add("--remove-drift", action="store_true", help="take out the motion that all points share")
    add("--min-points", type=int, default=1, metavar="N", help="leave out lineages with fewer detections")
    add("--max-lag", type=int, default=MAX_LAG, metavar="N", help="longest lag listed (default: %(default)s)")
    add("--fit-lags", type=int, default=FIT_LAGS, metavar="N", help="lags in the fit (default: %(default)s)")
    add_link_flags(parser, "the links of a table")


def run(arguments: argparse.Namespace) -> None:
    ending = "_measures.csv" if arguments.table == "tracks" else f"_{arguments.table}.csv"
    output = arguments.output or beside(arguments.input, ending, _TABLES[arguments.table])
    if (write_table := _WRITERS.get(format_of(output) or "")) is None:
        raise OutputRefused(f"Measures cannot be saved as {output.name}. Use .csv, .tsv or .parquet.")
    check_destination(output, [arguments.input])
    whole = read_tracks(arguments.input, **link_options(arguments))
    say(f"Read {arguments.input}", describe(whole.points) + whole.summary())
    kept = long_enough(whole, arguments.min_points)
    tracks = whole if kept.all() else filter_tracks(whole, arguments.min_points)
    table = as_polars(_measure(tracks, arguments))
    if tracks is not whole:
        table = _with_ids_of_input(table, whole, np.flatnonzero(kept))
    say(f"Measured {tracks.track_ids.max(initial=-1) + 1:,} tracks", list(_findings(tracks, arguments)))
    with replacing(output, whole.points.sources) as draft:
        write_table(table, draft)
    say(f"Wrote {output}")


def _measure(tracks: Tracks, arguments: argparse.Namespace) -> Table:
    match arguments.table:
        case "tracks":
            return measure_tracks(tracks, fit_lags=arguments.fit_lags, **_motion(arguments))
        case "cycles":
            return measure_cycles(tracks, frame_interval=arguments.frame_interval)
        case "lineages":
            return measure_lineages(tracks, frame_interval=arguments.frame_interval)
        case "drift":
            return measure_drift(tracks)
    return msd(tracks, max_lag=arguments.max_lag, per_track=arguments.table != "msd", **_motion(arguments))


def _motion(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"frame_interval": arguments.frame_interval, "remove_drift": arguments.remove_drift}


def _with_ids_of_input(table: pl.DataFrame, whole: Tracks, rows: Ints) -> pl.DataFrame:
    """Filtering numbers ``rows`` afresh, in the same order. The user will join this table to the input."""
    known = dict.fromkeys(("track_id", "parent_track"), whole.track_ids[rows])
    known |= {"lineage_id": whole.lineage_ids[rows], "first_spot": rows}
    return table.with_columns(
        pl.Series(name, np.unique(ids)).gather(table[name]) for name, ids in known.items() if name in table
    )


def _findings(tracks: Tracks, arguments: argparse.Namespace) -> Iterator[str]:
    family = Pedigree.of(tracks, arguments.frame_interval)
    yield f"time from one frame to the next: {family.interval:.6g}"
    with suppress(InvalidInput):  # too few frames for a line
        fit = diffusion(tracks, fit_lags=arguments.fit_lags, **_motion(arguments))
        error = f", localisation error {fit.localisation_error:.3g}" if fit.offset >= 0 else ""
        yield f"diffusion coefficient {fit.coefficient:.4g}, offset {fit.offset:.3g}{error}"
    if family.complete.any():
        yield (
            f"median cycle time {np.median(family.lifetimes[family.complete]):.4g} "
            f"(complete cycles: {family.complete.sum():,}; censored: {(~family.complete).sum():,})"
        )
