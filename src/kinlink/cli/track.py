"""``kinlink track``."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from kinlink.cli.options import add_option_flags, add_run_flags, given_options
from kinlink.cli.terminal import describe, say, showing_progress
from kinlink.core.errors import InvalidOption
from kinlink.core.method import Method
from kinlink.formats.files import handler
from kinlink.formats.safe_write import check_destination
from kinlink.formats.sources import read_points
from kinlink.tracking.lap import Lap
from kinlink.tracking.methods import DEFAULT_TRACKER, TRACKERS, tracker_named
from kinlink.tracking.tracker import track

_METHODS = {name: tracker_named(name) for name in TRACKERS}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a table of detections")
    parser.add_argument("-o", "--output", type=Path, help="where to write; the ending picks the format")
    parser.add_argument("--method", choices=TRACKERS, help=f"default: {DEFAULT_TRACKER}")
    parser.add_argument(
        "--from-trackmate", type=Path, metavar="XML", help="use lap with this file's settings"
    )
    parser.add_argument("--frame-step", type=float, metavar="STEP", help="time from one frame to the next")
    add_run_flags(parser)
    add_option_flags(parser, "options of the methods", _METHODS)


def run(arguments: argparse.Namespace) -> None:
    method = _method(arguments)
    output = arguments.output or arguments.input.with_name(arguments.input.name.split(".")[0] + "_tracks.csv")
    handler(output, "save")
    check_destination(output, [arguments.input])
    with showing_progress(arguments.workers):
        points = read_points(arguments.input, frame_step=arguments.frame_step).with_spacing(arguments.spacing)
        say(f"Read {arguments.input}", describe(points))
        started = time.perf_counter()
        tracks = track(points, method)
    say(f"Tracked with {method.name} in {time.perf_counter() - started:.2f} s", tracks.summary())
    tracks.save(output)
    say(f"Wrote {output}")


def _method(arguments: argparse.Namespace) -> Method:
    if arguments.from_trackmate is None:
        name = arguments.method or DEFAULT_TRACKER
        return _METHODS[name](**given_options(arguments, name, _METHODS))
    if arguments.method not in (None, Lap.name):
        raise InvalidOption(f"--from-trackmate sets up lap, not {arguments.method}. Drop one of the two.")
    return replace(
        Lap.from_trackmate(arguments.from_trackmate), **given_options(arguments, Lap.name, _METHODS)
    )
