"""The part of ``kinlink match`` that finds forces."""

import argparse
import time
from pathlib import Path
from typing import Any

from kinlink.cli.beside import beside
from kinlink.cli.options import flag
from kinlink.cli.terminal import say
from kinlink.core.matches import Matches
from kinlink.mechanics.tractions import Forces, ForceSeries, tractions
from kinlink.mechanics.tractions.solve import RULES
from kinlink.view.forces import save_forces_figure

NEEDS_STIFFNESS = (*RULES.keys() - {"young_modulus"}, "forces", "tractions", "figure")


def add_force_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("forces").add_argument
    add("--young-modulus", type=float, metavar="PA", help="the gel's stiffness; with it, forces are found")
    add("--poisson-ratio", type=float, metavar="RATIO", help="default: 0.5")
    add("--thickness", type=float, metavar="UM", help="of a gel on glass (default: very thick)")
    add(
        "--on-top", action="store_const", const=True, help="in a stack, the cell is on the gel, not inside it"
    )
    add("--surface", type=float, metavar="UM", help="the z of the gel's top (default: where the beads end)")
    add("--forces", type=Path, metavar="FILE", help="the totals, as a table (default: BEFORE_forces.csv)")
    add(
        "--tractions",
        type=Path,
        metavar="FILE",
        help="the map, as .tif, .vtk or a table (default: BEFORE_tractions.tif, or .vtk inside a gel)",
    )
    add("--figure", type=Path, metavar="FILE", help="draw the tractions, as .png, .pdf or .svg")


def gel_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return what was typed about the gel, once it is checked."""
    given = {name: value for name in RULES if (value := getattr(arguments, name)) is not None}
    for name, value in given.items():
        RULES[name].check(flag(name), value)
    return given


def write_forces(frames: list[Matches], arguments: argparse.Namespace) -> Forces | ForceSeries:
    options = gel_options(arguments) | {"mask": arguments.mask, "mask_spacing": arguments.mask_spacing}
    started = time.perf_counter()
    forces: Forces | ForceSeries = tractions(frames[0] if frames[0].frame is None else frames, **options)
    lines = forces.summary()
    say(f"Found the forces in {time.perf_counter() - started:.2f} s", lines)
    forces.save_totals(arguments.forces)
    say(f"Wrote {arguments.forces}")
    ending = ".tif" if (forces if isinstance(forces, Forces) else forces[0]).shape else ".vtk"
    path = arguments.tractions or beside(arguments.before, f"_tractions{ending}", b"kinlink", "--tractions")
    say(f"Wrote {listed_files(forces.save(path))}")
    if arguments.figure:
        save_forces_figure(forces, arguments.figure)
        say(f"Wrote {arguments.figure}")
    return forces


def listed_files(paths: list[Path]) -> str:
    return str(paths[0]) if len(paths) == 1 else f"{paths[0]} to {paths[-1].name}"
