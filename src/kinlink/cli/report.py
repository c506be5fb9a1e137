"""``kinlink report``."""

import argparse
from pathlib import Path

from kinlink.cli.beside import beside
from kinlink.cli.convert import add_link_flags, link_options
from kinlink.cli.terminal import say
from kinlink.formats.safe_write import check_destination
from kinlink.formats.tables.saved_matches import load_result
from kinlink.view.report.page import check_report_name, write_report


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="tracks in any format, or a table of matches")
    parser.add_argument("-o", "--output", type=Path, help="the page to write (default: INPUT_report.html)")
    parser.add_argument("--title", help="the page's heading (default: the input's name)")
    add_link_flags(parser, "the links of a table")


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output or beside(arguments.input, "_report.html", b"<title>kinlink")
    check_report_name(output)
    check_destination(output, [arguments.input])
    result = load_result(arguments.input, **link_options(arguments))
    say(f"Read {arguments.input}", result.summary())
    write_report(result, output, title=arguments.title)
    say(f"Wrote {output}")
