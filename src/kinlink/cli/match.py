"""``kinlink match``."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from kinlink.api.match import match_frames
from kinlink.cli.beside import beside
from kinlink.cli.forces import NEEDS_STIFFNESS, add_force_flags, gel_options, listed_files, write_forces
from kinlink.cli.images import add_image_flags, image_options
from kinlink.cli.inputs import add_reading_flags, reading_options
from kinlink.cli.options import add_option_flags, add_run_flags, flag, given_options
from kinlink.cli.terminal import describe, say, showing_progress
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.matches import Matches
from kinlink.core.method import GATE
from kinlink.formats.safe_write import check_destination
from kinlink.formats.tables.frame_series import numbered, save_joined
from kinlink.formats.tables.match_table import gel_format
from kinlink.matching.field import Field
from kinlink.matching.matcher import Matcher
from kinlink.matching.methods import DEFAULT_MATCHER, MATCHERS, matcher_named
from kinlink.mechanics.deformation import FIT_NEIGHBOURS, Deformation, deformation, deformation_grid
from kinlink.mechanics.fibrous import check_saenopy_name, to_saenopy
from kinlink.mechanics.tractions.files import check_map_name, check_totals_name
from kinlink.mechanics.tractions.measurements import micrometres_per_unit
from kinlink.view.quiver import check_picture, save_quiver
from kinlink.view.report.page import check_report_name, write_report

_METHODS = {name: matcher_named(name) for name in MATCHERS}
_SERVES = {
    "at": ("strain",),
    "grid_step": ("grid", "saenopy"),
    "mask_spacing": ("mask",),
    "fit_neighbours": ("strain", "grid"),
    **dict.fromkeys(NEEDS_STIFFNESS, ("young_modulus",)),
}
"""Flags that do nothing without one of some others."""
_MASK_SERVES = {"mask": ("strain", "grid", "young_modulus")}  # with a method that makes no fits of its own
_OUTPUTS: dict[str, Callable[[Path], object]] = {
    **dict.fromkeys(("output", "strain", "grid"), gel_format),
    **dict.fromkeys(("plot", "figure"), check_picture),
    "report": check_report_name,
    "forces": check_totals_name,
    "tractions": check_map_name,
    "saenopy": check_saenopy_name,
}
"""Each flag that names a result, and the check of that name."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, help="a table or an image of the beads in the relaxed gel")
    parser.add_argument(
        "after",
        type=Path,
        nargs="?",
        help="the same beads, moved, or a movie (default: the later pages of BEFORE)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="the pairs, as .csv, .parquet or .vtk (default: BEFORE_pairs.csv)"
    )
    parser.add_argument("--method", choices=MATCHERS, default=DEFAULT_MATCHER, help="default: %(default)s")
    parser.add_argument(
        "--also",
        nargs=2,
        type=Path,
        action="append",
        default=[],
        metavar=("BEFORE", "AFTER"),
        help="another fluorescence channel, to match apart and join; may be repeated",
    )
    parser.add_argument("--remove-rotation", action="store_true", help="take out the whole rigid motion")
    add_run_flags(parser)

    add = parser.add_argument_group("further results").add_argument
    add("--plot", type=Path, metavar="FILE", help="draw the displacements, as .png, .pdf or .svg")
    add(
        "--report",
        type=Path,
        nargs="?",
        const=True,
        metavar="FILE",
        help="make an HTML page that shows the result (default: BEFORE_report.html)",
    )
    add("--strain", type=Path, metavar="FILE", help="save the deformation gradient and strain at the beads")
    add("--at", type=Path, metavar="TABLE", help="physical places for --strain to use instead of the beads")
    add("--grid", type=Path, metavar="FILE", help="save the displacement, gradient and strain on a grid")
    add("--grid-step", type=float, metavar="SIZE", help="default: about one node a bead")
    add("--mask", type=Path, metavar="IMAGE", help="the cell, or a label for each of several")
    add("--mask-spacing", type=float, nargs="+", metavar="SIZE", help="the size of its voxels: (Z) Y X")
    add("--fit-neighbours", type=int, metavar="N", help="beads in each fit; more give a smoother strain")
    add("--saenopy", type=Path, metavar="FILE", help="for a fibrous gel: save a mesh for saenopy, as .npz")

    add_force_flags(parser)
    add_option_flags(parser, "options of the methods", _METHODS)
    add_reading_flags(parser)
    add_image_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    method = _METHODS[arguments.method](**given_options(arguments, arguments.method, _METHODS))
    arguments.output = arguments.output or beside(arguments.before, "_pairs.csv", b"before_row")
    if arguments.report is True:
        arguments.report = beside(arguments.before, "_report.html", b"<title>kinlink", "--report")
    if arguments.young_modulus is not None and arguments.forces is None:
        arguments.forces = beside(arguments.before, "_forces.csv", b"strain_energy_J", "--forces")
    _check(arguments)
    with showing_progress(arguments.workers):
        frames = _match(method, arguments)
        say(f"Wrote {_save(frames, frames, arguments.output)}")
        # A movie's frame that matches nothing is left out of what follows. A lone one is refused there.
        matched = [each for each in frames if not each.failed] or frames[:1]
        if arguments.plot:
            say(f"Wrote {_each(matched, save_quiver, arguments.plot)}")
        forces = None if arguments.young_modulus is None else write_forces(frames, arguments)
        if arguments.report:
            write_report(matched[-1] if forces is None else forces, arguments.report)
            say(f"Wrote {arguments.report}")
        _write_deformation(matched, arguments)


def _check(arguments: argparse.Namespace) -> None:
    """Refuse before the work whatever would be refused after it."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    for name, served in (_SERVES | ({} if arguments.method == Field.name else _MASK_SERVES)).items():
        if name in given and not given.keys() & served:
            raise InvalidOption(f"{flag(name)} needs {' or '.join(map(flag, served))}. Add it, or drop both.")
    GATE.or_none().check("--grid-step", arguments.grid_step)
    FIT_NEIGHBOURS.check("--fit-neighbours", arguments.fit_neighbours)
    gel_options(arguments)
    inputs = [path for paths in arguments.also for path in paths]
    inputs += [given[name] for name in ("before", "after", "at", "mask") if name in given]
    if missing := [path for path in inputs if not path.exists()]:
        raise InvalidInput(f"{missing[0]} does not exist. Check the path.")
    outputs = {name: given[name] for name in _OUTPUTS if name in given}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InvalidOption("Two results would go to the same file. Give each a name of its own.")
    for name, path in outputs.items():
        check_destination(path, inputs)
        _OUTPUTS[name](path)


def _match(method: Matcher, arguments: argparse.Namespace) -> list[Matches]:
    """Return the matches of each frame, and print what was read and found."""
    channels = zip((arguments.before, arguments.after), *arguments.also, strict=True)
    before, after = (dict(enumerate(paths)) if arguments.also else paths[0] for paths in channels)
    options = reading_options(arguments) | image_options(arguments)
    options |= {"mask": arguments.mask, "mask_spacing": arguments.mask_spacing}
    if arguments.young_modulus or arguments.saenopy:
        options["check"] = micrometres_per_unit  # refuses an unknown pixel size
    frames: list[Matches] = []
    started = time.perf_counter()
    for matches in match_frames(before, after, method, **options):
        matches = matches.without_rotation() if arguments.remove_rotation else matches
        if not frames:
            for path, beads in ((arguments.before, matches.before), (arguments.after, matches.after)):
                one = "" if matches.frame is None or beads is matches.before else f"frame {matches.frame} of "
                say(
                    f"Read {one}{path or arguments.before}", beads.notes if matches.dense else describe(beads)
                )
        lines, which = matches.summary(), "" if matches.frame is None else f" frame {matches.frame}"
        seconds = time.perf_counter() - started
        say(
            f"Matched{which} with {method.name} in {seconds:.2f} s",
            filter(None, [matches.doubt]) if frames else lines,
        )
        frames.append(matches)
        started = time.perf_counter()
    return frames


def _write_deformation(frames: list[Matches], arguments: argparse.Namespace) -> None:
    fit = {
        "mask": arguments.mask,
        "mask_spacing": arguments.mask_spacing,
        "n_neighbours": arguments.fit_neighbours,
    }
    for path, measure, where in (
        (arguments.strain, deformation, arguments.at),
        (arguments.grid, deformation_grid, arguments.grid_step),
    ):
        if path:
            measured = [measure(each, where, **fit) for each in frames]
            say(f"Wrote {_save(measured, frames, path)}", measured[-1].summary())
    if arguments.saenopy:
        say(f"Wrote {_each(frames, partial(to_saenopy, step=arguments.grid_step), arguments.saenopy)}")


def _save(results: Sequence[Matches | Deformation], frames: list[Matches], path: Path) -> str:
    """Save a result for each frame, as one table or as numbered VTK files. Return their names."""
    first = frames[0]
    if first.frame is not None and gel_format(path) != "vtk":
        record = {"settings": first.settings, "unit": first.unit}
        save_joined([each.columns() for each in results], path, results[0].sources, record)
        return str(path)
    paths = [numbered(path, each.frame) for each in frames]
    for result, own in zip(results, paths, strict=True):
        result.save(own)
    return listed_files(paths)


def _each(frames: list[Matches], save: Callable[[Matches, Path], None], path: Path) -> str:
    """Save a file for each frame, and return their names."""
    paths = [numbered(path, each.frame) for each in frames]
    for matches, own in zip(frames, paths, strict=True):
        save(matches, own)
    return listed_files(paths)
