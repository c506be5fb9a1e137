"""Decides whether ``kinlink track`` streams its input, and does so."""

import argparse
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING

from kinlink.cli.inputs import reading_options
from kinlink.cli.terminal import describe, say
from kinlink.core.errors import NeedsWholeMovie
from kinlink.core.method import Method
from kinlink.core.parallel import Executor
from kinlink.formats.files import format_of

if TYPE_CHECKING:
    from kinlink.detection.detector import Plan

MANY_ROWS = 4_000_000
MANY_VOXELS = 1 << 33


def streamed(
    source: Path,
    plan: "Plan | None",
    output: Path,
    method: Method,
    arguments: argparse.Namespace,
    executor: Executor | None,
) -> bool:
    """Stream if that is asked for, or is called for and possible. Return whether it was done."""
    if arguments.stream is False or not (arguments.stream or executor or _is_large(source, plan)):
        return False
    from kinlink.api.stream import open_stream
    from kinlink.streaming.run import check_streamable, stream_to_file
    from kinlink.streaming.sources import stream_of_images

    try:
        if arguments.report or arguments.format not in (None, format_of(output)):
            raise NeedsWholeMovie("--report and --format need the whole result. Drop them, or --stream.")
        check_streamable(method, output)
        stream = open_stream(source, reading_options(arguments)) if plan is None else stream_of_images(plan)
    except NeedsWholeMovie as error:
        if arguments.stream:
            raise
        say("Tracking in memory", [str(error).split(". ")[0] + "."])
        return False
    like = stream.layout.like
    say(f"Streaming {source}", like.notes if stream.index is None else describe(like, stream.index))
    started = time.perf_counter()
    result = stream_to_file(stream, output, method, executor)
    say(f"Tracked with {method.name} in {time.perf_counter() - started:.2f} s", result.summary())
    say(f"Wrote {output}")
    return True


def _is_large(source: Path, plan: "Plan | None") -> bool:
    if plan is not None:
        return len(plan.movie) * math.prod(plan.movie.shape) > MANY_VOXELS
    if format_of(source) != "parquet" or not source.is_file():
        return False
    from kinlink.formats.tables.parquet import count_rows

    return count_rows(source) > MANY_ROWS
