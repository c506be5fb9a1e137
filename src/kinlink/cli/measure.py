"""``kinlink measure``."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinlink.analysis.filters import filter_tracks, long_enough
from kinlink.analysis.fits.line import fit_line
from kinlink.analysis.fits.populations import DiffusionPopulations, fit_populations
from kinlink.analysis.fits.wording import Units
from kinlink.analysis.lineages import Pedigree, measure_cycles, measure_lineages
from kinlink.analysis.motion import FIT_LAGS, MAX_LAG, measure_drift, measure_tracks, msd
from kinlink.analysis.paths import Paths
from kinlink.cli.beside import beside
from kinlink.cli.convert import add_link_flags, link_options
from kinlink.cli.terminal import describe, say, showing_progress
from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.tables import Table, as_polars
from kinlink.core.tracks import Tracks
from kinlink.formats.files import format_of
from kinlink.formats.safe_write import check_destination, replacing
from kinlink.formats.tables import parquet, text
from kinlink.formats.tables.link_columns import read_tracks
from kinlink.view.plots import plot_jumps, plot_lineages, plot_msd, plot_tracks

_WRITERS = {"csv": text.write_table, "parquet": parquet.write_table}
_TABLES = {
    "tracks": b"straightness",
    "msd": b"n_pairs",
    "track-msd": b"n_pairs",
    "populations": b"fraction_low",
    "track-populations": b"population,probability",
    "jumps": b"fit_0",
    "cycles": b"censored",
    "lineages": b"n_censored",
    "drift": b"n_links",
}
"""Each with a column by which an earlier output of ours is known."""
_OF_POPULATIONS = ("populations", "track-populations", "jumps")
_OF_LINEAGES = ("cycles", "lineages")
_MOST_SWITCHING = 0.15
"""Of the steps. Beyond it, populations are listed only on request; steps of two sizes at random fit 0.25."""
_PICTURES = (".png", ".pdf", ".svg")
_DOTS_AN_INCH = 200


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, help="tracks in any format, or a table with parents or track ids")
    add("-o", "--output", type=Path, help="a .csv, .tsv or .parquet file (default: INPUT_measures.csv)")
    add("--table", choices=_TABLES, default="tracks", help="what to write (default: %(default)s)")
    add(
        "--plot", type=Path, metavar="FILE", help="also draw the jumps, MSD, trees or tracks, to suit --table"
    )
    add("--frame-interval", type=float, metavar="TIME", help="time from one frame to the next")
    add("--exposure", type=float, metavar="TIME", help="time for which each frame collects light")
    add("--time-unit", metavar="UNIT", help="the name of the unit of time, such as min (default: s)")
    add("--focal-depth", type=float, metavar="LENGTH", help="thickness that is in focus (default: learnt)")
    add("--n-populations", type=int, metavar="N", help="diffusing populations to fit (default: learnt)")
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
    if arguments.plot and arguments.plot.suffix.lower() not in _PICTURES:
        raise OutputRefused(f"A plot cannot be saved as {arguments.plot.name}. Use {', '.join(_PICTURES)}.")
    for path in filter(None, (output, arguments.plot)):
        check_destination(path, [arguments.input])
    whole = read_tracks(arguments.input, **link_options(arguments))
    say(f"Read {arguments.input}", describe(whole.points) + whole.summary())
    kept = long_enough(whole, arguments.min_points)
    tracks = whole if kept.all() else filter_tracks(whole, arguments.min_points)
    measures = _Measures(tracks, arguments)
    table = as_polars(measures.table())
    if tracks is not whole:
        table = _with_ids_of_input(table, whole, np.flatnonzero(kept))
    say(f"Measured {tracks.track_ids.max(initial=-1) + 1:,} tracks", list(measures.findings()))
    with replacing(output, whole.points.sources) as draft:
        write_table(table, draft)
    say(f"Wrote {output}")
    if arguments.plot:
        with replacing(arguments.plot, whole.points.sources) as draft:
            measures.save_plot(draft)
        say(f"Wrote {arguments.plot}")


class _Measures:
    """What the command can say of some tracks, each part computed at most once."""

    def __init__(self, tracks: Tracks, arguments: argparse.Namespace) -> None:
        self.tracks, self.arguments = tracks, arguments
        self.units = Units.of(tracks.points, arguments.frame_interval, arguments.time_unit)
        self.clock: dict[str, Any] = {"frame_interval": arguments.frame_interval}
        self.motion = self.clock | {"remove_drift": arguments.remove_drift}

    @cached_property
    def paths(self) -> Paths:
        return Paths.of(self.tracks, **self.motion)

    @cached_property
    def populations(self) -> DiffusionPopulations:
        given = self.arguments
        with showing_progress():
            return fit_populations(
                self.tracks, self.paths, self.units, given.exposure, given.focal_depth, given.n_populations
            )

    def table(self) -> Table:
        match self.arguments.table:
            case "tracks":
                return measure_tracks(self.tracks, fit_lags=self.arguments.fit_lags, **self.motion)
            case "populations":
                return self.populations.table
            case "track-populations":
                return self.populations.track_table
            case "jumps":
                return self.populations.jump_table
            case "cycles":
                return measure_cycles(self.tracks, **self.clock)
            case "lineages":
                return measure_lineages(self.tracks, **self.clock)
            case "drift":
                return measure_drift(self.tracks)
        per_track = self.arguments.table == "track-msd"
        return msd(self.tracks, max_lag=self.arguments.max_lag, per_track=per_track, **self.motion)

    def findings(self) -> Iterator[str]:
        given, family = self.arguments, Pedigree.of(self.tracks, **self.clock)
        yield f"time from one frame to the next: {family.interval:.6g} {self.units.time}"
        if "unit" in self.units.coefficient:
            yield "'unit' stands for one that the input does not state; --spacing and --time-unit give them"
        with suppress(InvalidInput):  # too few frames for a fit
            wants_populations = given.table in _OF_POPULATIONS or given.n_populations or given.focal_depth
            if not wants_populations and given.table not in _OF_LINEAGES:
                line = fit_line(self.tracks, self.paths, self.units, given.exposure, given.fit_lags)
                yield from line.summary()
                if line.is_mixed and not family.divides.any():
                    wants_populations = self.populations.switching < _MOST_SWITCHING
                    if not wants_populations:
                        yield "no lasting populations: the same tracks take both long and short steps"
            if wants_populations:
                yield from self.populations.summary()
        if family.complete.any():
            yield (
                f"median cycle time {self.units.duration(np.median(family.lifetimes[family.complete]))} "
                f"(cells seen from division to division: {family.complete.sum():,}; "
                f"others: {(~family.complete).sum():,})"
            )

    def save_plot(self, path: Path) -> None:
        from matplotlib.figure import Figure  # slow to import

        figure, given = Figure(layout="constrained", dpi=_DOTS_AN_INCH), self.arguments
        ax = figure.add_subplot()
        if given.table in _OF_POPULATIONS:
            plot_jumps(self.populations, ax)
        elif given.table in _OF_LINEAGES:
            plot_lineages(self.tracks, ax, time_unit=given.time_unit, **self.clock)
        elif given.table in ("msd", "track-msd"):
            lags = {"max_lag": given.max_lag, "fit_lags": given.fit_lags, "per_track": given.table != "msd"}
            plot_msd(self.tracks, ax, time_unit=given.time_unit, **lags, **self.motion)
        else:
            plot_tracks(self.tracks, ax)
        figure.savefig(path)


def _with_ids_of_input(table: pl.DataFrame, whole: Tracks, rows: Ints) -> pl.DataFrame:
    """Filtering numbers ``rows`` afresh, in the same order. The user will join this table to the input."""
    known = dict.fromkeys(("track_id", "parent_track"), whole.track_ids[rows])
    known |= {"lineage_id": whole.lineage_ids[rows], "first_spot": rows}
    return table.with_columns(
        pl.Series(name, np.unique(ids)).gather(table[name]) for name, ids in known.items() if name in table
    )
