"""Which movies ``kinlink track`` was given, and where the result of each goes."""

import argparse
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kinlink.cli.beside import Input, beside, stem, unless_foreign
from kinlink.cli.inputs import reading_options
from kinlink.core.errors import InvalidOption, KinlinkError, OutputRefused
from kinlink.formats.file_series import files_of, frames_in_names
from kinlink.formats.files import format_of, handler
from kinlink.formats.images.movie import could_be_a_movie
from kinlink.formats.images.readers import open_file
from kinlink.formats.images.sources import is_image
from kinlink.formats.safe_write import check_destination
from kinlink.formats.sources import read_points

NAME = "{name}"

_OUR_TABLE = b"parent_spot"
_OUR_FILE = b"kinlink"
_LARGEST_FRAME_TABLE = 64 << 20  # bytes: a larger file is not read just to see whether it is one frame
_ENDING = re.compile(r"(_tracks)?(\.ome)?(\.\w+(\.gz)?|_res)?$", re.IGNORECASE)


class Job(NamedTuple):
    source: Input
    output: Path
    report: Path | None


def jobs_of(arguments: argparse.Namespace) -> list[Job]:
    """Settle and check every destination before any work is done."""
    if arguments.format and not arguments.output:
        raise InvalidOption("--format needs the name of an output. Give it with -o.")
    sources = _movies(arguments)
    jobs = []
    for source in sources:
        output = _output(source, arguments, len(sources))
        handler(output, "save", arguments.format)
        jobs.append(Job(source, output, _report(source, output, arguments.report)))
    others = [arguments.from_trackmate] if arguments.from_trackmate else []
    _check(jobs, [path for source in sources for path in _paths(source)] + others)
    return jobs


def job_for_each(
    job: Job, positions: Sequence[str], read: Iterable[Path], arguments: argparse.Namespace
) -> list[Job]:
    """Return a job for each position of an image, with the position in the names of its outputs."""
    words = [re.sub(r"[^\w.-]+", "_", position) for position in positions]
    if len({word.casefold() for word in words}) < len(words):
        words = [f"{number}_{word}" for number, word in enumerate(words)]

    def named(path: Path, typed: object, word: str) -> Path:
        if NAME in str(typed):
            return _filled_in(Path(str(typed)), f"{stem(job.source)}_{word}")
        ending = _ENDING.search(path.name)
        assert ending is not None
        place = path.with_name(f"{path.name[: ending.start()]}_{word}{ending[0]}")
        return unless_foreign(place, _OUR_TABLE if format_of(place) == "csv" else _OUR_FILE)

    jobs = [
        Job(
            job.source,
            named(job.output, arguments.output, word),
            job.report and named(job.report, arguments.report, word),
        )
        for word in words
    ]
    _check(jobs, list(read))
    return jobs


def _check(jobs: list[Job], read: list[Path]) -> None:
    taken = set()
    for job in jobs:
        for place in filter(None, (job.output, job.report)):
            if place.resolve() in taken:
                raise OutputRefused(
                    f"Two results would be written to {place}. Give a folder or a name with {NAME} in it, "
                    "and inputs of different names."
                )
            taken.add(place.resolve())
            check_destination(place, read if place.exists() else _paths(job.source)[:1])


def _paths(source: Input) -> list[Path]:
    return files_of(source) or ([source] if isinstance(source, Path) else [])


def _movies(arguments: argparse.Namespace) -> list[Input]:
    """Files of one frame each are one movie, whether the shell has expanded their pattern or not."""
    movies: list[Input] = []
    if _are_frames(arguments.inputs, arguments):
        return [arguments.inputs]
    for given in arguments.inputs:
        files = files_of(given)
        is_one = files is None or _are_frames(files, arguments) or _are_stacks(files)
        movies += [given] if is_one else files or []
    return movies


def _are_frames(paths: list[Path], arguments: argparse.Namespace) -> bool:
    if len(paths) < 2 or not all(path.is_file() for path in paths):
        return False
    ends = paths[0], paths[-1]
    with suppress(KinlinkError):  # a file that does not open is reported in its turn
        if is_image(paths):
            images = [image for path in ends if is_image(path) for image in open_file(path)]
            if any("Z" in image.axes for image in images) and not frames_in_names(paths):
                return False  # ImageJ saves a plain movie as slices
            is_timed = "T" in (arguments.axes or "").upper()
            return not any(
                could_be_a_movie(image) or (is_timed and len(image.shape) >= len(arguments.axes))
                for image in images
            )
        if frames_in_names(paths) and all(path.stat().st_size < _LARGEST_FRAME_TABLE for path in ends):
            reading: dict[str, Any] = reading_options(arguments) | {"single_frame": True}
            return all(len(set(read_points(path, **reading).frames.tolist())) == 1 for path in ends)
    return False


def _are_stacks(paths: list[Path]) -> bool:
    """Numbered images that do not name their axes are the time points of a 3D movie, as in a folder."""
    with suppress(KinlinkError):
        if len(paths) > 1 and is_image(paths) and frames_in_names(paths):
            return not any("T" in image.axes for image in open_file(paths[0]))
    return False


def _output(source: Input, arguments: argparse.Namespace, n_movies: int) -> Path:
    given: Path | None = arguments.output
    if given is None:
        return beside(source, "_tracks.csv", _OUR_TABLE)
    is_folder = given.is_dir() or (n_movies > 1 and not given.suffix and NAME not in str(given))
    if is_folder and arguments.format is None and format_of(given) is None:
        given.mkdir(parents=True, exist_ok=True)
        return unless_foreign(given / f"{stem(source)}_tracks.csv", _OUR_TABLE)
    return _filled_in(given, stem(source))


def _report(source: Input, output: Path, given: Path | bool | None) -> Path | None:
    if not isinstance(given, Path):
        return beside(output, ".html", _OUR_FILE, "--report") if given else None
    from kinlink.view.report.page import check_report_name

    check_report_name(given)
    return _filled_in(given, stem(source))


def _filled_in(pattern: Path, name: str) -> Path:
    return Path(str(pattern).replace(NAME, name))
