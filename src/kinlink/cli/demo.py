"""``kinlink demo``."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kinlink.analysis.fits.populations import diffusion_populations
from kinlink.analysis.match_scores import score_matches
from kinlink.analysis.scores import score
from kinlink.api.corrections import save_corrections
from kinlink.api.match import match
from kinlink.api.track import track
from kinlink.cli.terminal import describe, say, showing_progress
from kinlink.core.errors import OutputRefused
from kinlink.mechanics.tractions import tractions
from kinlink.simulation import gels, samples
from kinlink.simulation.movies import colony
from kinlink.view.forces import plot_tractions
from kinlink.view.plots import plot_jumps, plot_lineages
from kinlink.view.report import write_report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FIGURES = ("forces.png", "lineage.png", "diffusion.png")
_REPORTS = ("gel.html", "colony.html", "nuclei.html")
_QUESTIONS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("kinlink-demo"), help="a folder (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> None:
    folder = _own_folder(arguments.output)
    say("Everything here is simulated, so each result can be compared with the truth.")
    with showing_progress():
        for job in _JOBS:
            job(folder)
    say(f"\nWrote the samples and the results in {arguments.output}")
    say("Look at the figures:", (str(arguments.output / name) for name in _FIGURES))
    say("Open in a browser:", (str(arguments.output / name) for name in _REPORTS))


def _own_folder(folder: Path) -> Path:
    """An earlier demo's files are replaced, and whatever the user has put beside them stays."""
    mark = folder / ".kinlink-demo"
    if folder.exists() and not mark.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OutputRefused(f"{folder} exists, and the demo did not make it. Give another folder with -o.")
    folder.mkdir(exist_ok=True)
    mark.touch()
    return folder


def _find_forces(folder: Path) -> None:
    images = folder / "relaxed.tif", folder / "pulled.tif"
    cell = samples.write_pulled_gel(*images)
    say("\nThe forces of a cell on a gel, from two images of beads (relaxed.tif, pulled.tif)")
    forces = tractions(match(*images), young_modulus=cell.young_modulus)
    say("Found the forces", forces.summary())
    say(f"The true strain energy is {1e15 * cell.strain_energy:.3g} fJ")
    with _figure(folder / "forces.png") as ax:
        plot_tractions(forces, ax)


def _correct_lineage(folder: Path) -> None:
    masks, reporter = folder / "nuclei.tif", folder / "reporter.tif"
    truth = samples.write_nuclei(masks, reporter)
    say("\nA lineage with intensities, from masks three hours apart (nuclei.tif, reporter.tif)")
    tracks = track(masks, labels=True, intensity=reporter)
    say("Tracked with auto", tracks.summary()[:1])
    write_report(tracks, folder / "nuclei.html", title="Simulated nuclei")
    asked = tracks.doubtful_links(_QUESTIONS)
    is_right = truth.parents[asked[:, 1]] == asked[:, 0]
    corrected = tracks.solve_again(force=asked[is_right], forbid=asked[~is_right])
    save_corrections(corrected, folder / "answers.csv")
    before, after = ((each.parents != truth.parents).sum() for each in (tracks, corrected))
    say(
        f"Answered the {len(asked)} most doubtful links from the truth, as you would by eye (answers.csv)",
        [f"wrong links: {before} before, {after} after"],
    )
    with _figure(folder / "lineage.png") as ax:
        plot_lineages(
            corrected,
            ax,
            lineages=[0, 1, 2],
            colour="net_intensity_mean",
            frame_interval=3,
            time_unit="h",
            labels=False,
        )


def _fit_diffusion(folder: Path) -> None:
    table = folder / "molecules.csv"
    samples.write_molecules(table)
    say("\nBound and free molecules, from a table of localisations (molecules.csv)")
    fit = diffusion_populations(track(table), frame_interval=samples.MOLECULES_INTERVAL)
    say("Tracked with auto, and fitted the steps", fit.summary())
    true = zip(samples.POPULATIONS, samples.SHARES, strict=True)
    say("The truth is " + " and ".join(f"{share:.0%} at {each:g} µm²/s" for each, share in true))
    with _figure(folder / "diffusion.png") as ax:
        plot_jumps(fit, ax)


@contextmanager
def _figure(path: Path) -> Iterator["Axes"]:
    from matplotlib.figure import Figure  # slow to import

    figure = Figure(figsize=(4.8, 3.9), dpi=150, layout="constrained")
    yield figure.add_subplot()
    figure.savefig(path)


def _follow_cells(folder: Path) -> None:
    truth = colony()
    say("\nA colony of dividing cells, from a table of 3D points (colony.csv)", describe(truth.points))
    tracks = track(truth.points)
    say("Tracked with auto", tracks.summary())
    say("Scored against the truth", score(tracks, truth).summary())
    truth.save(folder / "colony_truth.csv")
    truth.points.table.write_csv(folder / "colony.csv")
    write_report(tracks, folder / "colony.html", title="A simulated colony")


def _match_beads(folder: Path) -> None:
    gel = gels.cell(5000).moved(drift=(1, 3, 2)).observed(noise=0.04, lost=0.05)
    say(f"\nA cell inside a gel, from {len(gel.before):,} beads in 3D, with drift, noise and lost beads")
    matches = match(gel.before, gel.after)
    say("Matched with field", matches.summary())
    say("Scored against the truth", score_matches(matches, gel.pairs).summary())
    write_report(matches, folder / "gel.html", title="A simulated gel")


def _write_other_samples(folder: Path) -> None:
    samples.write_gel(folder / "before.tif", folder / "after.tif")
    samples.write_cells(folder / "masks.tif")
    samples.write_particles(folder / "particles.tif")


_JOBS = (_find_forces, _match_beads, _follow_cells, _correct_lineage, _fit_diffusion, _write_other_samples)
