"""``kinlink track``."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kinlink.api.inputs import plans_for
from kinlink.api.track import track
from kinlink.cli.beside import beside, stem, unless_foreign
from kinlink.cli.cluster import add_scheduler_flag, connected
from kinlink.cli.images import add_image_flags, image_options, read_images, read_table
from kinlink.cli.inputs import add_reading_flags, reading_options
from kinlink.cli.options import add_option_flags, add_run_flags, given_options
from kinlink.cli.streams import streamed
from kinlink.cli.terminal import say, showing_progress
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkError, OutputRefused
from kinlink.core.method import Method
from kinlink.core.parallel import Executor
from kinlink.formats.files import FORMATS, format_of, handler
from kinlink.formats.safe_write import check_destination
from kinlink.tracking.lap import Lap
from kinlink.tracking.methods import DEFAULT_TRACKER, TRACKERS, tracker_named

_METHODS = {name: tracker_named(name) for name in TRACKERS}
_NAME = "{name}"


class _Job(NamedTuple):
    source: Path
    output: Path
    report: Path | None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a movie: a table of points, an image, or a folder with one file a frame",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a file, whose ending picks the format (default: INPUT_tracks.csv); for several inputs, a "
        f"folder or a pattern such as {_NAME}.parquet",
    )
    parser.add_argument("--format", choices=FORMATS, help="the output's format, if its ending does not say")
    parser.add_argument(
        "--report", nargs="?", const=True, type=Path, metavar="FILE", help="also write an HTML page"
    )
    parser.add_argument("--method", choices=TRACKERS, help=f"default: {DEFAULT_TRACKER}")
    parser.add_argument(
        "--from-trackmate", type=Path, metavar="XML", help="use lap with this file's settings"
    )
    parser.add_argument(
        "--stream",
        action=argparse.BooleanOptionalAction,
        help="work a block at a time, and resume if cut short (default: for large Parquet files and images)",
    )
    add_run_flags(parser)
    add_scheduler_flag(parser)
    add_option_flags(parser, "options of the methods", _METHODS)
    add_reading_flags(parser)
    add_image_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    method, jobs = _method(arguments), _jobs(arguments)
    failed = []
    with connected(arguments.scheduler) as executor:
        for job in jobs:
            try:
                _track(job, method, arguments, executor)
            except KinlinkError as error:
                if len(jobs) == 1:
                    raise
                print(f"kinlink: {job.source}: {error}", file=sys.stderr, flush=True)
                failed.append(str(job.source))
    if failed:
        raise InvalidInput(f"{len(failed)} of {len(jobs)} inputs failed, as said above: {', '.join(failed)}.")


def _track(job: _Job, method: Method, arguments: argparse.Namespace, executor: Executor | None) -> None:
    with showing_progress(arguments.workers):
        reading = reading_options(arguments)
        plans = plans_for(job.source, reading | image_options(arguments))
        if len(plans) < 2 and streamed(
            job.source, plans[0] if plans else None, job.output, method, arguments, executor
        ):
            return
        points = read_images(plans, executor) if plans else read_table(job.source, reading)
        started = time.perf_counter()
        tracks = track(points, method, executor=executor)
    say(f"Tracked with {method.name} in {time.perf_counter() - started:.2f} s", tracks.summary())
    tracks.save(job.output, arguments.format)
    say(f"Wrote {job.output}")
    if job.report is not None:
        from kinlink.view.report import write_report

        write_report(tracks, job.report)
        say(f"Wrote {job.report}")


def _method(arguments: argparse.Namespace) -> Method:
    if arguments.from_trackmate is None:
        name = arguments.method or DEFAULT_TRACKER
        return _METHODS[name](**given_options(arguments, name, _METHODS))
    if arguments.method not in (None, Lap.name):
        raise InvalidOption(f"--from-trackmate sets up lap, not {arguments.method}. Drop one of the two.")
    return replace(
        Lap.from_trackmate(arguments.from_trackmate), **given_options(arguments, Lap.name, _METHODS)
    )


def _jobs(arguments: argparse.Namespace) -> list[_Job]:
    """Settle and check every destination before any work is done."""
    if arguments.format and not arguments.output:
        raise InvalidOption("--format needs the name of an output. Give it with -o.")
    jobs, taken = [], set()
    for source in arguments.inputs:
        output = _output(source, arguments)
        handler(output, "save", arguments.format)
        jobs.append(_Job(source, output, _report(source, output, arguments.report)))
    read = [*arguments.inputs, *filter(None, [arguments.from_trackmate])]
    for job in jobs:
        for place in filter(None, (job.output, job.report)):
            if place.resolve() in taken:
                raise OutputRefused(
                    f"Two results would be written to {place}. Give a folder or a name with {_NAME} in it, "
                    "and inputs of different names."
                )
            taken.add(place.resolve())
            check_destination(place, read if place.exists() else [job.source])
    return jobs


def _output(source: Path, arguments: argparse.Namespace) -> Path:
    given: Path | None = arguments.output
    if given is None:
        return beside(source, "_tracks.csv", b"parent_spot")
    is_folder = given.is_dir() or (len(arguments.inputs) > 1 and not given.suffix and _NAME not in str(given))
    if is_folder and arguments.format is None and format_of(given) is None:
        given.mkdir(parents=True, exist_ok=True)
        return unless_foreign(given / f"{stem(source)}_tracks.csv", b"parent_spot")
    return _filled_in(given, source)


def _report(source: Path, output: Path, given: Path | bool | None) -> Path | None:
    if not isinstance(given, Path):
        return beside(output, ".html", b"kinlink", "--report") if given else None
    from kinlink.view.report.page import check_report_name

    check_report_name(given)
    return _filled_in(given, source)


def _filled_in(pattern: Path, source: Path) -> Path:
    return Path(str(pattern).replace(_NAME, stem(source)))
