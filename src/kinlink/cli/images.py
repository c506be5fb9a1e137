"""The flags for images, and the reading of an image or a table, for every command that takes points."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinlink.api.inputs import plans_for
from kinlink.cli.beside import Input
from kinlink.cli.options import flag, given_options
from kinlink.cli.terminal import describe, say
from kinlink.core.parallel import Executor
from kinlink.core.points import Points
from kinlink.detection.options import Detection
from kinlink.formats.images.sources import name_of
from kinlink.formats.sources import read_points

if TYPE_CHECKING:
    from kinlink.detection.detector import Plan

# The flags that set an option to yes and to no.
_SWITCHES = {
    "labels": {
        "--labels": "The image is a segmentation, with one number for each object.",
        "--no-labels": "Take the raw images, although masks lie beside them.",
    },
    "nuclei": {
        "--nuclei": "The image shows fluorescent nuclei, to be segmented.",
        "--spots": "The image shows spots, whatever it looks like.",
    },
    "dark": {"--dark": "Spots are darker than the background.", "--bright": "Spots are brighter."},
}


def add_image_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("images (found from the metadata and the pixels unless given)")
    for declared in fields(Detection):
        name, help = flag(declared.name), declared.metadata["help"]
        if declared.name in _SWITCHES:
            for word, (typed, meaning) in zip(("yes", "no"), _SWITCHES[declared.name].items(), strict=False):
                group.add_argument(typed, action="store_const", const=word, dest=declared.name, help=meaning)
        else:
            group.add_argument(
                name, nargs="+" if declared.metadata["rule"].many else None, metavar="VALUE", help=help
            )


def image_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the image flags that were typed, as keywords of ``detect``."""
    return given_options(arguments, "images", {"images": Detection})


def read_input(path: Path, arguments: argparse.Namespace, **reading: Any) -> Points:
    """Return the points of an image or a table, and print what was read.

    ``reading`` holds keywords of ``read_points``, of which ``spacing`` and ``single_frame`` also suit images.
    """
    plans = plans_for(path, reading | image_options(arguments))
    return read_images(plans) if plans else read_table(path, reading)


def read_table(source: Input, reading: Mapping[str, Any]) -> Points:
    points = read_points(source, **reading)
    say(f"Read {name_of(source)}", describe(points))
    return points


def read_images(
    plans: Sequence["Plan"], executor: Executor | None = None, resume_beside: Path | None = None
) -> Points:
    """Print the axes and scale before the work, and the points a frame after it.

    With ``resume_beside``, finished frames are kept next to that output, in case the run is cut short.
    """
    from kinlink.detection.detector import run_plans

    said: list[str] = []
    for plan in plans:
        lines = plan.describe()
        say(f"Read {plan.movie.name}", [line for line in lines if line not in said])
        said = lines
    if resume_beside is None:
        points = run_plans(plans, executor)
    else:
        from kinlink.streaming.sources import detect_resumably

        points = detect_resumably(plans[0], resume_beside, executor)
    say("Found", describe(replace(points, spacing=None, notes=()))[1:])
    return points
