"""Links a stream a block at a time, into a file or, for points in memory, into tracks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.errors import NeedsWholeMovie
from kinlink.core.method import Method, whole_number
from kinlink.core.parallel import Executor, lazy_map, report
from kinlink.core.points import Points
from kinlink.core.times import number_frames
from kinlink.core.tracks import Tracks
from kinlink.formats.files import format_of
from kinlink.formats.safe_write import check_destination, replacing
from kinlink.formats.tables.own_frames import is_thinned, own_frames
from kinlink.formats.tables.track_table import laid_out, stated_columns
from kinlink.streaming.labels import Families, Labeller, Part
from kinlink.streaming.linking import Linked, link_blocks, links_of, margins_of
from kinlink.streaming.output import Blocks, write_blocks
from kinlink.streaming.sources import Stream, stream_of_points
from kinlink.streaming.work import Work, working_beside

BLOCK_SIZE = 500_000
_FRAMES_NAMED = 5


@dataclass
class Streamed:
    """What a run wrote. :func:`kinlink.load` opens the result, if it fits in memory."""

    n_points: int = 0
    n_links: int = 0
    n_tracks: int = 0
    n_lineages: int = 0
    n_divisions: int = 0
    n_false: float | None = None
    """How many links are expected to be false, from methods that tell."""
    n_resumed: int = 0
    """The tasks that an earlier run had finished."""
    oddities: dict[int, str] = field(default_factory=dict)
    """The frames to check, each with the reason, from methods that tell."""

    frames: Ints = field(default_factory=lambda: np.empty(0, np.int64), repr=False, compare=False)
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64), repr=False, compare=False)
    """The frames that have points, and how many each has."""

    def summary(self) -> list[str]:
        counts = f"{self.n_links:,} links, {self.n_tracks:,} tracks, {self.n_lineages:,} lineages"
        lines = [
            f"{self.n_points:,} points, {counts}"
            + f", {self.n_divisions:,} divisions" * (self.n_divisions > 0)
        ]
        if self.n_false is not None:
            lines.append(f"confidence: about {self.n_false:,.0f} links expected to be false")
        lines += [
            f"check frame {frame}: {what}" for frame, what in islice(self.oddities.items(), _FRAMES_NAMED)
        ]
        if (more := len(self.oddities) - _FRAMES_NAMED) > 0:
            lines.append(f"check {more:,} more frames")
        return lines + [f"resumed after {self.n_resumed:,} finished tasks"] * (self.n_resumed > 0)


def check_streamable(method: Method, output: Path) -> None:
    margins_of(method)
    if format_of(output) not in ("csv", "parquet"):
        raise NeedsWholeMovie(f"{output} cannot be written a block at a time. Stream to .parquet or .csv.")


def stream_to_file(
    stream: Stream, output: Path, method: Method, executor: Executor | None, block_size: int = BLOCK_SIZE
) -> Streamed:
    whole_number(1).check("block_size", block_size)
    check_streamable(method, output)
    like = stream.layout.like
    check_destination(output, like.sources)
    with working_beside(output, executor) as work:
        linked = link_blocks(stream, method, work, block_size)
        result = Streamed(n_resumed=work.n_resumed)
        if not linked:
            method.track(like).save(output)
            return result
        with replacing(output, like.sources, work.folder) as draft:
            write_blocks(_tables(stream, method, work, linked, result), draft)
    return result


def track_on(executor: Executor, method: Method, points: Points, block_size: int = BLOCK_SIZE) -> Tracks:
    """Track points that are in memory by ``executor``, a block at a time where the method allows."""
    if len(points) <= block_size or method.margins(1.0) is None:
        return next(lazy_map([partial(method.track, points)], executor))
    with TemporaryDirectory() as folder:
        work = Work(Path(folder), executor)
        linked = link_blocks(stream_of_points(points), method, work, block_size)
        links = pl.concat(links_of(work, linked))
        own = pl.concat([_method_columns(work, key) for _, key in linked], how="diagonal_relaxed")
    order = sort_into_runs(points.frames)[0]
    edges = order[links.select("source", "target").to_numpy()]
    confidence = links["confidence"].to_numpy() if "confidence" in links else None
    return _BlockTracks(
        points, edges, confidence, method.settings(), own[np.argsort(order)] if len(own) else own
    )


@dataclass(eq=False, repr=False)
class _BlockTracks(Tracks):
    """Tracks that were linked in blocks, with the columns that the method gave for each."""

    own: pl.DataFrame = field(default_factory=pl.DataFrame)

    def method_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        filled = self.own.with_columns(
            pl.selectors.string().fill_null(""), pl.selectors.numeric().fill_null(0)
        )
        return {
            column.name: np.ma.masked_array(
                column.to_numpy().astype(str) if column.dtype == pl.String else column.to_numpy(),
                self.own[column.name].is_null().to_numpy(),
            )
            for column in filled
        }


def _method_columns(work: Work, key: str) -> pl.DataFrame:
    return work.load(key, "notes") if work.path(key, "notes").exists() else pl.DataFrame()


def _stated(points: Points) -> dict[str, NDArray[Any]]:
    """Return the columns from which the frames, positions, times and images are read back with no option."""
    times = {} if points.times is None else {"spot_time": points.times}
    return (
        stated_columns(points) | times | ({"spot_image": points.image_indices()} if points.numbering else {})
    )


def _tables(stream: Stream, method: Method, work: Work, linked: list[Linked], result: Streamed) -> Blocks:
    """Yield each block's rows with their result columns, and count them in ``result``."""

    layout = stream.layout.widened(block for block, _ in linked)

    def parts() -> Iterator[Part]:
        reads = lazy_map(partial(layout.read, [block]) for block, _ in linked)
        for (block, _), read, links in zip(linked, reads, links_of(work, linked), strict=True):
            yield Part(*read, block.first, links)

    families = None
    if method.may_merge:
        for _ in (trial := Labeller()).label(parts()):
            pass
        families = Families(trial.merged) if trial.merged else None
    labeller, frames = Labeller(), np.concatenate([block.frames for block, _ in linked])
    counts = np.concatenate([block.counts for block, _ in linked])
    renumbered = number_frames(frames * 1.0, counted=True, counts=counts)[0]
    is_plain = stream.is_plain and np.array_equal(renumbered, frames)
    for done, ((part, columns), (_, key)) in enumerate(zip(labeller.label(parts()), linked, strict=True), 1):
        if families:
            columns["lineage_id"] = families.renumbered(columns["lineage_id"])
        notes = _method_columns(work, key)
        stated = {} if is_plain else _stated(part.points)
        added: dict[str, Any] = {**columns, **{column.name: column for column in notes}, **stated}
        if work.path(key, "oddities").exists():
            numbers = own_frames(part.points)
            for frame, what in work.load(key, "oddities").iter_rows():
                nearest = np.argmin(np.abs(part.points.frames - frame))
                step = part.points.frame_step if is_thinned(part.points) else 1
                result.oddities[round(numbers[nearest] + (frame - part.points.frames[nearest]) * step)] = what
        result.n_points += len(part.points)
        result.n_links += len(part.links)
        result.n_divisions += part.links.filter(pl.col("source").is_duplicated())["source"].n_unique()
        if "confidence" in part.links:
            result.n_false = (result.n_false or 0) + float((1 - part.links["confidence"]).sum())
        yield laid_out(part.points, added, method.settings())
        report("Writing", done, len(linked))
    result.frames, result.counts = frames, counts
    result.n_tracks = labeller.n_tracks
    result.n_lineages = labeller.n_lineages - (len(families.absorbed) if families else 0)
