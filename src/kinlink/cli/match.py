"""``kinlink match``."""

import argparse
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from kinlink.api.match import match
from kinlink.cli.beside import beside
from kinlink.cli.images import add_image_flags, read_input
from kinlink.cli.inputs import add_reading_flags, reading_options
from kinlink.cli.options import add_option_flags, add_run_flags, flag, given_options
from kinlink.cli.terminal import say, showing_progress
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.matches import Matches
from kinlink.core.method import GATE
from kinlink.core.points import Points
from kinlink.formats.safe_write import check_destination
from kinlink.formats.tables.match_table import gel_format
from kinlink.matching.field import Field
from kinlink.matching.methods import DEFAULT_MATCHER, MATCHERS, matcher_named
from kinlink.mechanics.cell_mask import CellMask
from kinlink.mechanics.deformation import FIT_NEIGHBOURS, deformation, deformation_grid
from kinlink.view.quiver import check_picture, save_quiver

_METHODS = {name: matcher_named(name) for name in MATCHERS}
_SERVES = {
    "at": ("strain",),
    "grid_step": ("grid",),
    "mask_spacing": ("mask",),
    "fit_neighbours": ("strain", "grid"),
}
"""Flags that do nothing without one of some others."""
_MASK_SERVES = {"mask": ("strain", "grid")}  # with a method that makes no fits of its own


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, help="a table or an image of the beads")
    parser.add_argument("after", type=Path, help="the same beads, moved")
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
    add("--report", type=Path, metavar="FILE", help="make an HTML page that shows the result")
    add("--strain", type=Path, metavar="FILE", help="save the deformation gradient and strain at the beads")
    add("--at", type=Path, metavar="TABLE", help="physical places for --strain to use instead of the beads")
    add("--grid", type=Path, metavar="FILE", help="save the displacement, gradient and strain on a grid")
    add("--grid-step", type=float, metavar="SIZE", help="default: about one node a bead")
    add("--mask", type=Path, metavar="IMAGE", help="the cell in the first frame; no fit reaches across it")
    add("--mask-spacing", type=float, nargs="+", metavar="SIZE", help="the size of its voxels: (Z) Y X")
    add("--fit-neighbours", type=int, metavar="N", help="beads in each fit; more give a smoother strain")

    add_option_flags(parser, "options of the methods", _METHODS)
    add_reading_flags(parser)
    add_image_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    method = _METHODS[arguments.method](**given_options(arguments, arguments.method, _METHODS))
    arguments.output = arguments.output or beside(arguments.before, "_pairs.csv", b"before_row")
    _check(arguments)
    with showing_progress(arguments.workers):
        before, after = (_read(paths, arguments) for paths in zip(*_channels(arguments), strict=True))
        if arguments.mask and isinstance(method, Field):
            beads = before if isinstance(before, Points) else before[0]
            method = replace(method, mask=CellMask.of(arguments.mask, beads, arguments.mask_spacing))
        started = time.perf_counter()
        matches = match(before, after, method)
        matches = matches.without_rotation() if arguments.remove_rotation else matches
        say(f"Matched with {method.name} in {time.perf_counter() - started:.2f} s", matches.summary())
        _write_pairs(matches, arguments)
        _write_deformation(matches, arguments)


def _channels(arguments: argparse.Namespace) -> list[list[Path]]:
    return [[arguments.before, arguments.after], *arguments.also]


def _check(arguments: argparse.Namespace) -> None:
    """Refuse before the work whatever would be refused after it."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    for name, served in (_SERVES | ({} if arguments.method == Field.name else _MASK_SERVES)).items():
        if name in given and not given.keys() & served:
            raise InvalidOption(f"{flag(name)} needs {' or '.join(map(flag, served))}. Add it, or drop both.")
    GATE.or_none().check("--grid-step", arguments.grid_step)
    FIT_NEIGHBOURS.check("--fit-neighbours", arguments.fit_neighbours)
    inputs = [path for paths in _channels(arguments) for path in paths]
    inputs += [given[name] for name in ("at", "mask") if name in given]
    if missing := [path for path in inputs if not path.exists()]:
        raise InvalidInput(f"{missing[0]} does not exist. Check the path.")
    outputs = {name: given[name] for name in ("output", "strain", "grid", "plot", "report") if name in given}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InvalidOption("Two results would go to the same file. Give each a name of its own.")
    for name, path in outputs.items():
        check_destination(path, inputs)
        if name == "plot":
            check_picture(path)
        elif name != "report":
            gel_format(path)


def _read(paths: tuple[Path, ...], arguments: argparse.Namespace) -> Points | Mapping[int, Points]:
    frames = [read_input(path, arguments, single_frame=True, **reading_options(arguments)) for path in paths]
    return dict(enumerate(frames)) if len(frames) > 1 else frames[0]


def _write_pairs(matches: Matches, arguments: argparse.Namespace) -> None:
    matches.save(arguments.output)
    say(f"Wrote {arguments.output}")
    if arguments.plot:
        save_quiver(matches, arguments.plot)
        say(f"Wrote {arguments.plot}")
    if arguments.report:
        from kinlink.view.report import write_report

        write_report(matches, arguments.report)
        say(f"Wrote {arguments.report}")


def _write_deformation(matches: Matches, arguments: argparse.Namespace) -> None:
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
            measured = measure(matches, where, **fit)
            measured.save(path)
            say(f"Wrote {path}", measured.summary())
