"""``kinlink convert``."""

import argparse
from pathlib import Path
from typing import Any

from kinlink.api.saved import SavedTracks
from kinlink.cli.inputs import add_reading_flags, reading_options
from kinlink.cli.options import flag
from kinlink.cli.terminal import describe, say, showing_progress
from kinlink.formats.files import FORMATS, format_of, handler, save
from kinlink.formats.safe_write import check_destination
from kinlink.formats.tables.link_columns import read_tracks

_LINK_COLUMNS = {
    "parent_column": "the column with the id of each row's parent",
    "id_column": "the column of ids that the parents refer to (default: id)",
    "track_column": "the column of track ids; with --parent-column, the parents are tracks",
}


def add_link_flags(parser: argparse.ArgumentParser, title: str) -> None:
    """Add the flags that say how to read a table with links."""
    group = parser.add_argument_group(title)
    for name, text in _LINK_COLUMNS.items():
        group.add_argument(flag(name), metavar="NAME", help=text)
    group.add_argument("--spacing", nargs="+", type=float, metavar="SIZE", help="size of a unit: (Z) Y X")
    add_reading_flags(parser)


def link_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return reading_options(arguments) | _typed(arguments, *_LINK_COLUMNS)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="tracks in any format, or a table with parents or track ids")
    output = parser.add_mutually_exclusive_group(required=True)
    output.add_argument("to", type=Path, nargs="?", metavar="output", help="the ending picks the format")
    output.add_argument("-o", "--output", type=Path, help="the same")
    writable = [name for name, each in FORMATS.items() if each.holds_links]
    parser.add_argument("--format", choices=["csv", "parquet", *writable], help="if the ending does not say")
    group = parser.add_argument_group("masks of the Cell Tracking Challenge")
    group.add_argument("--masks", type=Path, help="the masks that were tracked, if they have moved")
    group.add_argument(
        "--pixel-size", nargs="+", type=float, metavar="SIZE", help="of painted masks, in the table's unit"
    )
    group.add_argument("--shape", nargs="+", type=int, metavar="N", help="size of painted masks: (Z) Y X")
    group.add_argument(
        "--radius", type=float, metavar="PIXELS", help="radius of a painted marker (default: 0)"
    )
    add_link_flags(parser, "the links of a table")


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output or arguments.to
    handler(output, "save", arguments.format)
    check_destination(output, [arguments.input])
    with showing_progress():
        tracks = SavedTracks.of(read_tracks(arguments.input, **link_options(arguments)))
        say(f"Read {arguments.input}", describe(tracks.points) + tracks.summary())
        options = _typed(arguments, "masks", "shape", "radius", "pixel_size")
        if (arguments.format or format_of(output)) == "ctc":
            from kinlink.formats.exchange.ctc_markers import canvas_for

            if canvas := canvas_for(tracks.points, **options):
                say(f"Painting a marker for each point, in {canvas}")
        save(tracks, output, arguments.format, **options)
    say(f"Wrote {output}")


def _typed(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
