"""``kinlink report``."""

import argparse
from pathlib import Path

from kinlink.cli.terminal import say
from kinlink.formats.files import FORMATS
from kinlink.formats.safe_write import check_destination
from kinlink.formats.saved_matches import load_result
from kinlink.view.report.page import check_report_name, write_report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, help="saved tracks, of kinlink or another tool, or a table of matches"
    )
    parser.add_argument("-o", "--output", type=Path, help="the page to write (default: INPUT_report.html)")
    parser.add_argument(
        "--format", choices=FORMATS, help="the input's format, where its ending does not tell"
    )
    parser.add_argument("--title", help="the page's heading (default: the input's name)")


def run(arguments: argparse.Namespace) -> None:
    source = arguments.input.absolute()
    output = arguments.output or source.with_name(Path(source.name.removesuffix(".gz")).stem + "_report.html")
    check_report_name(output)
    check_destination(output, [source])
    result = load_result(arguments.input, arguments.format)
    say(f"Read {arguments.input}", result.summary())
    write_report(result, output, title=arguments.title)
    say(f"Wrote {output}")
