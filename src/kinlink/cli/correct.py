"""``kinlink correct``."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from kinlink.api.corrections import correct, corrections_of
from kinlink.api.saved import SavedTracks
from kinlink.cli.beside import beside
from kinlink.cli.convert import add_link_flags, link_options
from kinlink.cli.report import add_picture_flags, picture_options
from kinlink.cli.terminal import say, showing_progress
from kinlink.core.errors import OutputRefused
from kinlink.core.tracks import Tracks
from kinlink.formats.files import FORMATS, handler
from kinlink.formats.safe_write import check_destination
from kinlink.formats.tables.link_columns import read_tracks
from kinlink.view.report.page import check_report_name, write_report

_DONE = {"link": "linked", "unlink": "unlinked", "drop": "dropped as false"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="tracks in any format")
    parser.add_argument("corrections", nargs="+", type=Path, help="what the report or napari saved")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a file, whose ending picks the format; .tif gives masks (default: INPUT_corrected.csv)",
    )
    parser.add_argument("--format", choices=FORMATS, help="the output's format, if its ending does not say")
    parser.add_argument(
        "--report",
        nargs="?",
        const=True,
        type=Path,
        metavar="FILE",
        help="also write a page of new questions",
    )
    add_picture_flags(parser)
    add_link_flags(parser, "the links of a table")


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output or beside(arguments.input, "_corrected.csv", b"parent_spot")
    report = beside(output, ".html", b"kinlink", "--report") if arguments.report is True else arguments.report
    handler(output, "save", arguments.format)
    if report:
        check_report_name(report)
        if report.resolve() == output.resolve():
            raise OutputRefused(f"The tracks and the report would both be {output}. Give them two names.")
    for place in filter(None, (output, report)):
        check_destination(place, [arguments.input, *arguments.corrections])
    with showing_progress():
        before = SavedTracks.of(read_tracks(arguments.input, **link_options(arguments)))
        say(f"Read {arguments.input}", before.summary())
        after = correct(before, *arguments.corrections)
        say("Corrected", [*_changes(before, after), *after.summary()])
        after.save(output, arguments.format)
    say(f"Wrote {output}")
    if report:
        # The next file of corrections holds these too, so the same command serves every round.
        write_report(after, report, saved_as=arguments.input, **picture_options(arguments))
        say(f"Wrote {report}")


def _changes(before: Tracks, after: Tracks) -> list[str]:
    counts = Counter(each.action for each in corrections_of(after))
    old, new = (each.edges[:, 0] * len(each.points) + each.edges[:, 1] for each in (before, after))
    n_same = np.count_nonzero(np.isin(old, new))
    return [
        "corrections: " + ", ".join(f"{counts[action]:,} {done}" for action, done in _DONE.items()),  # type: ignore[index]
        f"links changed: {len(new) - n_same:,} added, {len(old) - n_same:,} removed",
    ]
