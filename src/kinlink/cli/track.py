"""``kinlink track``."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kinlink.api.inputs import plans_for
from kinlink.api.track import track
from kinlink.cli.cluster import add_scheduler_flag, connected
from kinlink.cli.images import add_image_flags, image_options, read_images, read_table
from kinlink.cli.inputs import add_reading_flags, reading_options
from kinlink.cli.jobs import NAME, Job, job_for_each, jobs_of
from kinlink.cli.options import add_option_flags, add_run_flags, given_options
from kinlink.cli.streams import is_long, streamed
from kinlink.cli.terminal import say, showing_progress
from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkError
from kinlink.core.method import Method
from kinlink.core.parallel import Executor
from kinlink.formats.files import FORMATS, format_of
from kinlink.formats.images.sources import name_of
from kinlink.tracking.lap import Lap
from kinlink.tracking.methods import DEFAULT_TRACKER, TRACKERS, tracker_named

if TYPE_CHECKING:
    from kinlink.detection.detector import Plan

_METHODS = {name: tracker_named(name) for name in TRACKERS}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a movie: a table of points, an image, or a folder, a pattern or a list with one file a frame",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a file, whose ending picks the format (default: INPUT_tracks.csv); for several movies, a "
        f"folder or a pattern such as {NAME}.parquet",
    )
    parser.add_argument("--format", choices=FORMATS, help="the output's format, if its ending does not say")
    parser.add_argument(
        "--report", nargs="?", const=True, type=Path, metavar="FILE", help="also write an HTML page"
    )
    parser.add_argument("--no-crops", action="store_true", help="put no pixels in the report")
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
    method, jobs = _method(arguments), jobs_of(arguments)
    failed: list[str] = []
    tracked: set[Path] = set()

    def attempt(name: str, work: Callable[[], None], is_alone: bool) -> None:
        try:
            work()
        except KinlinkError as error:
            if is_alone:
                raise
            print(f"kinlink: {name}: {error}", file=sys.stderr, flush=True)
            failed.append(name)

    def track_input(job: Job) -> None:
        if isinstance(job.source, Path) and job.source.resolve() in tracked and arguments.series is None:
            say(f"Skipped {job.source}, which was tracked with the rest of its set")
            return
        with showing_progress(arguments.workers):
            plans = plans_for(job.source, reading_options(arguments) | image_options(arguments))
        if len(plans) < 2 or _share_a_table(job, plans, arguments):
            _track(job, plans, method, arguments, executor)
        else:
            files = {path for plan in plans for path in plan.files}
            own = job_for_each(job, [plan.movie.pixels.name for plan in plans], files, arguments)
            for each, plan in zip(own, plans, strict=True):
                attempt(plan.movie.name, partial(_track, each, [plan], method, arguments, executor), False)
        tracked.update(
            path.resolve() for path in {path for plan in plans for path in plan.movie.pixels.files}
        )

    with connected(arguments.scheduler) as executor:
        for job in jobs:
            attempt(name_of(job.source), partial(track_input, job), len(jobs) == 1)
    if failed:
        raise InvalidInput(f"These were not tracked, as said above: {', '.join(failed)}.")


def _share_a_table(job: Job, plans: Sequence["Plan"], arguments: argparse.Namespace) -> bool:
    """Positions go in one file if it is a table, which can have a column that tells them apart."""
    from kinlink.detection.detector import are_alike

    is_table = (arguments.format or format_of(job.output)) in ("csv", "parquet")
    return is_table and NAME not in str(arguments.output) and not arguments.stream and are_alike(plans)


def _track(
    job: Job,
    plans: Sequence["Plan"],
    method: Method,
    arguments: argparse.Namespace,
    executor: Executor | None,
) -> None:
    with showing_progress(arguments.workers):
        if streamed(job.source, plans, job.output, method, arguments, executor):
            return
        if plans:
            points = read_images(plans, executor, resume_beside=job.output if is_long(plans) else None)
        else:
            points = read_table(job.source, reading_options(arguments))
        started = time.perf_counter()
        tracks = track(points, method, executor=executor)
    say(f"Tracked with {method.name} in {time.perf_counter() - started:.2f} s", tracks.summary())
    tracks.save(job.output, arguments.format)
    say(f"Wrote {job.output}")
    if job.report is not None:
        from kinlink.view.report import write_report

        write_report(tracks, job.report, saved_as=job.output, crops=not arguments.no_crops)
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
