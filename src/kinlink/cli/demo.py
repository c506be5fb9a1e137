"""``kinlink demo``."""

import argparse
from pathlib import Path

from kinlink.analysis.match_scores import score_matches
from kinlink.analysis.scores import score
from kinlink.api.match import match
from kinlink.api.track import track
from kinlink.cli.terminal import describe, say, showing_progress
from kinlink.core.errors import OutputRefused
from kinlink.simulation import gels, samples
from kinlink.simulation.movies import colony
from kinlink.view.report import write_report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("kinlink-demo"), help="a folder (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> None:
    folder = _own_folder(arguments.output)
    with showing_progress():
        _follow_cells(folder)
        _match_beads(folder)
        samples.write_gel(folder / "before.tif", folder / "after.tif")
        samples.write_cells(folder / "masks.tif")
        samples.write_particles(folder / "particles.tif")
    say(f"Wrote tables, sample images and two reports in {arguments.output}")
    say("Open in a browser:", (str(arguments.output / name) for name in ("colony.html", "gel.html")))


def _own_folder(folder: Path) -> Path:
    """An earlier demo's files are replaced, and whatever the user has put beside them stays."""
    mark = folder / ".kinlink-demo"
    if folder.exists() and not mark.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputRefused(f"{folder} exists, and the demo did not make it. Give another folder with -o.")
    folder.mkdir(exist_ok=True)
    mark.touch()
    return folder


def _follow_cells(folder: Path) -> None:
    truth = colony()
    say("Simulated a colony of dividing cells", describe(truth.points))
    tracks = track(truth.points)
    say("Tracked with auto", tracks.summary())
    say("Scored against the truth", score(tracks, truth).summary())
    truth.save(folder / "colony_truth.csv")
    truth.points.table.write_csv(folder / "colony.csv")
    write_report(tracks, folder / "colony.html", title="A simulated colony")


def _match_beads(folder: Path) -> None:
    gel = gels.cell(5000).moved(drift=(1, 3, 2)).observed(noise=0.04, lost=0.05)
    say(f"Simulated a gel of {len(gel.before):,} beads around a cell, with drift, noise and lost beads")
    matches = match(gel.before, gel.after)
    say("Matched with field", matches.summary())
    say("Scored against the truth", score_matches(matches, gel.pairs).summary())
    write_report(matches, folder / "gel.html", title="A simulated gel")
