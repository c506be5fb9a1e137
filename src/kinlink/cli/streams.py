"""Decides whether ``kinlink track`` streams its input, and does so."""

import argparse
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kinlink.cli.beside import Input
from kinlink.cli.inputs import reading_options
from kinlink.cli.terminal import describe, say
from kinlink.core.errors import NeedsWholeMovie
from kinlink.core.method import Method
from kinlink.core.parallel import Executor
from kinlink.formats.files import format_of
from kinlink.formats.images.sources import name_of

if TYPE_CHECKING:
    from kinlink.detection.detector import Plan

MANY_ROWS = 4_000_000
MANY_ROWS_FOR_A_TASK = 500_000
MANY_VOXELS = 1 << 33


def streamed(
    source: Input,
    plans: Sequence["Plan"],
    output: Path,
    method: Method,
    arguments: argparse.Namespace,
    executor: Executor | None,
) -> bool:
    """Stream if that is asked for, or is called for and possible. Return whether it was done."""
    if (
        arguments.stream is False
        or len(plans) > 1
        or not (arguments.stream or _is_large(source, plans, executor))
    ):
        return False
    from kinlink.api.stream import open_stream, run_stream
    from kinlink.streaming.run import check_streamable
    from kinlink.streaming.sources import stream_of_images

    try:
        if arguments.report or arguments.format not in (None, format_of(output)):
            raise NeedsWholeMovie("--report and --format need the whole result. Drop them, or --stream.")
        check_streamable(method, output)
        stream = stream_of_images(plans[0]) if plans else open_stream(source, reading_options(arguments))
    except NeedsWholeMovie as error:
        if arguments.stream:
            raise
        say("Tracking in memory", [str(error).split(". ")[0] + "."])
        return False
    like = stream.layout.like
    say(f"Streaming {name_of(source)}", like.notes if stream.index is None else describe(like, stream.index))
    started = time.perf_counter()
    result = run_stream(stream, output, method, executor)
    say(f"Tracked with {method.name} in {time.perf_counter() - started:.2f} s", result.summary())
    say(f"Wrote {output}")
    return True


def is_long(plans: Sequence["Plan"]) -> bool:
    """Whether detection takes so long that a run should be able to resume."""
    return len(plans) == 1 and len(plans[0].movie) * math.prod(plans[0].movie.shape) > MANY_VOXELS


def _is_large(source: Input, plans: Sequence["Plan"], executor: Executor | None) -> bool:
    """Whether there are too many points for memory, or for one task of a cluster."""
    most = MANY_ROWS if executor is None else MANY_ROWS_FOR_A_TASK
    if plans:
        count = len(plans[0].movie)
        return (is_long(plans) or executor is not None) and count * len(
            plans[0].task(count // 2)()["x"]
        ) > most
    if not isinstance(source, Path) or format_of(source) != "parquet" or not source.is_file():
        return False
    from kinlink.formats.tables.parquet import count_rows

    return count_rows(source) > most
