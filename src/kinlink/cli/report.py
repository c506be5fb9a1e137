"""``kinlink report``."""

import argparse
from pathlib import Path
from typing import Any

from kinlink.api.saved import load_result
from kinlink.cli.beside import beside
from kinlink.cli.convert import add_link_flags, link_options
from kinlink.cli.terminal import say, showing_progress
from kinlink.formats.images.movie import open_movie
from kinlink.formats.safe_write import check_destination
from kinlink.view.report.page import check_report_name, write_report


def add_picture_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("image crops in the report")
    group.add_argument("--image", type=Path, help="the movie to crop (default: the one that was tracked)")
    group.add_argument("--channel", help="its channel, by number or name")
    group.add_argument("--axes", help="its axes, such as TZYX, if it does not say")
    group.add_argument("--no-crops", action="store_true", help="put no pixels in the page")


def picture_options(arguments: argparse.Namespace) -> dict[str, Any]:
    image = arguments.image and open_movie(
        arguments.image, axes=arguments.axes, channel=arguments.channel, timed=True
    )
    return {"image": image, "crops": not arguments.no_crops}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="tracks in any format, or a table of matches")
    parser.add_argument("-o", "--output", type=Path, help="the page to write (default: INPUT_report.html)")
    parser.add_argument("--title", help="the page's heading (default: the input's name)")
    add_picture_flags(parser)
    add_link_flags(parser, "the links of a table")


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output or beside(arguments.input, "_report.html", b"<title>kinlink")
    check_report_name(output)
    check_destination(output, [arguments.input])
    with showing_progress():
        result = load_result(arguments.input, **link_options(arguments))
        say(f"Read {arguments.input}", result.summary())
        write_report(
            result, output, title=arguments.title, saved_as=arguments.input, **picture_options(arguments)
        )
    say(f"Wrote {output}")
