"""``kinlink detect``."""

import argparse
from pathlib import Path

from kinlink.cli.beside import beside
from kinlink.cli.cluster import add_scheduler_flag, connected
from kinlink.cli.images import add_image_flags, image_options, read_images
from kinlink.cli.options import add_run_flags
from kinlink.cli.terminal import say, showing_progress
from kinlink.core.errors import OutputRefused
from kinlink.core.points import Points
from kinlink.detection.detector import Plan
from kinlink.formats.files import handler
from kinlink.formats.safe_write import check_destination, replacing
from kinlink.formats.tables.track_table import table_from_points

_ENDINGS = (".csv", ".parquet")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        type=Path,
        help="an image, or a folder or a pattern with one file a frame",
    )
    parser.add_argument(
        "-o", "--output", type=Path, help="a .csv or .parquet file (default: INPUT_points.csv)"
    )
    add_run_flags(parser)
    add_scheduler_flag(parser)
    add_image_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    source = arguments.inputs if len(arguments.inputs) > 1 else arguments.inputs[0]
    output = arguments.output or beside(source, "_points.csv", (b"label,area", b"size,quality"))
    if output.suffix.lower() not in _ENDINGS:
        raise OutputRefused(f"Points cannot be written to {output}. End its name in {' or '.join(_ENDINGS)}.")
    check_destination(output, arguments.inputs)
    with connected(arguments.scheduler) as executor, showing_progress(arguments.workers):
        points = read_images(
            Plan.each(source, spacing=arguments.spacing, **image_options(arguments)), executor
        )
    _save(points, output)
    say(f"Wrote {output}")


def _save(points: Points, path: Path) -> None:
    table, record = table_from_points(points)
    with replacing(path, points.sources) as draft:
        handler(path, "write_table")(table, draft, record)
