"""``kinlink score``."""

import argparse
import json
from pathlib import Path

from kinlink.analysis.scores import score
from kinlink.cli.convert import add_link_flags, link_options
from kinlink.cli.terminal import say
from kinlink.formats.tables.link_columns import read_tracks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tracks", type=Path, help="a result, in any format that holds links")
    parser.add_argument(
        "truth",
        type=Path,
        nargs="?",
        help="the true links (default: the result's own id and parent_id columns)",
    )
    parser.add_argument(
        "--match-distance",
        type=float,
        metavar="DISTANCE",
        help="how far a point may be from its true one (default: half the usual distance between neighbours)",
    )
    parser.add_argument(
        "--sparse",
        action=argparse.BooleanOptionalAction,
        help="judge only the links that the truth speaks of (default: if it has under half as many points)",
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    add_link_flags(parser, "the truth's links")


def run(arguments: argparse.Namespace) -> None:
    tracks, truth, reading = read_tracks(arguments.tracks, find_parents=False), None, link_options(arguments)
    notes = [f"tracks: {note}" for note in tracks.points.notes]
    if arguments.truth is not None:
        truth, reading = read_tracks(arguments.truth, **reading), {}
        notes += [f"truth: {note}" for note in truth.points.notes]
    result = score(tracks, truth, match_distance=arguments.match_distance, sparse=arguments.sparse, **reading)
    if arguments.json:
        print(json.dumps(result.as_dict(), indent=2))
    else:
        say(
            f"Scored {arguments.tracks} against {arguments.truth or 'its own columns'}",
            result.summary() + notes,
        )
