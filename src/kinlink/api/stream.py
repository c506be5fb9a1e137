"""The public call that tracks a movie of any length into a file."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from narwhals.dependencies import is_into_dataframe

from kinlink.api.few_links import FEW_LINKS, cause_in_time, warn_of_count
from kinlink.api.inputs import plans_for
from kinlink.core.errors import NeedsWholeMovie
from kinlink.core.keywords import Input, InputKeywords
from kinlink.core.method import Method
from kinlink.core.parallel import Executor, Progress, running
from kinlink.core.points import Spacing
from kinlink.formats.files import format_of
from kinlink.formats.reading import spelled
from kinlink.formats.sources import Source
from kinlink.streaming.parquet import stream_of_parquet
from kinlink.streaming.run import BLOCK_SIZE, Streamed, stream_to_file
from kinlink.streaming.sources import Stream, stream_of_frames, stream_of_images
from kinlink.tracking.methods import as_tracker


def track_to_file(
    source: Input,
    output: str | PathLike[str],
    method: Method | None = None,
    *,
    spacing: Spacing | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    block_size: int = BLOCK_SIZE,
    **options: Unpack[InputKeywords],
) -> Streamed:
    """Track a movie into a Parquet or CSV file, in memory that does not grow with its length.

    ``source`` is a Parquet file, an image or an image store, or an iterable with one array or data frame a
    frame. About ``block_size`` points are linked at a time, on threads or by ``executor``, such as a Dask
    client. A run that is cut short resumes when it is started again. Other keywords are as for :func:`track`.
    """
    with running(workers, progress):
        stream = open_stream(source, {"spacing": spacing, **options})
        return run_stream(stream, Path(output).expanduser(), as_tracker(method), executor, block_size)


def run_stream(
    stream: Stream, output: Path, method: Method, executor: Executor | None, block_size: int = BLOCK_SIZE
) -> Streamed:
    """Write the tracks, and say so if there are next to no links."""
    result = stream_to_file(stream, output, method, executor, block_size)
    if result.n_points and result.n_links <= FEW_LINKS * result.counts[1:].sum():
        cause = cause_in_time(result.frames, stream.layout.like)
        warn_of_count(
            result.n_links, result.n_points, cause or "Check the time column, the spacing and max_distance."
        )
    return result


def open_stream(source: Source, options: Mapping[str, Any]) -> Stream:
    if len(plans := plans_for(source, options)) > 1:
        raise NeedsWholeMovie(
            f"The image holds {len(plans)} positions, and a stream is one movie. Stream each to its own "
            f"file, with {spelled('series')}."
        )
    if plans:
        return stream_of_images(plans[0])
    if isinstance(source, str | PathLike):
        if format_of(path := Path(source).expanduser()) == "parquet":
            return stream_of_parquet(path, options)
    elif isinstance(source, Iterable) and not isinstance(source, Mapping) and not is_into_dataframe(source):
        return stream_of_frames(source, options)
    raise NeedsWholeMovie(
        "Only Parquet, images or a generator of frames can be streamed. Save the table as Parquet, "
        "or track it in memory."
    )
