"""A Parquet file as blocks. One in time order is read in place; any other is first sorted on disk."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from kinlink.core.arrays import Floats, as_floats, as_ints
from kinlink.core.errors import InvalidInput, NeedsWholeMovie
from kinlink.core.parallel import report
from kinlink.core.points import Points
from kinlink.core.tables import read_numbers
from kinlink.core.times import number_frames
from kinlink.formats.limits import check_width, parsing
from kinlink.formats.reading import NONE, Reading, Sheet, spelled
from kinlink.formats.tables.column_names import DEPTHS, Roles, find_columns, matching
from kinlink.formats.tables.columns import points_from_table
from kinlink.formats.tables.groups import find_movies
from kinlink.formats.tables.parquet import scan
from kinlink.formats.tables.time_columns import number_images
from kinlink.streaming.blocks import INPUT_ROW, Block, Layout
from kinlink.streaming.sources import Stream, are_plain, refuse_several_movies, runs_of, without_rows
from kinlink.streaming.work import Work, key_of, key_of_files

_ROWS_A_BATCH = 1 << 20
_ROWS_JUDGED = 30_000
_FRAMES_JUDGED = 3


def stream_of_parquet(path: Path, options: Mapping[str, Any]) -> Stream:
    reading, path = Reading.of(options), path.resolve()

    @cache
    def varies(name: str) -> bool:
        return _other_value(path, name) is not None

    with parsing(path, "Parquet"):
        check_width(len(schema := scan(path).collect_schema()))
        roles = find_columns(schema.names(), reading, varies)
        if reading.column_names or roles.time is None or not schema[roles.time].is_numeric():
            raise NeedsWholeMovie(
                f"Streaming needs a numeric time column under its own name, which {path} lacks."
            )
        refuse_several_movies(schema.names(), reading, varies)
        clock = roles.clock if roles.clock and schema[roles.clock].is_numeric() else roles.time
        index, is_sorted = _index(path, roles.time, clock)
        times, counts = as_floats(index["time"]), as_ints(index["count"])
        if not np.isfinite(times).all():
            raise InvalidInput(f"Some rows of {path} have no {roles.time}. Give them a time or remove them.")
        like = without_rows(points_from_table(_telling_rows(path, roles), **{**options, "group_by": NONE}))
        if like.time_column != roles.time:
            raise NeedsWholeMovie(
                f"Several columns of {path} may be time. Name one with {spelled('time_column')}."
            )
        if reading.group_by is None and len(times):
            n_times = max(_FRAMES_JUDGED, int(np.searchsorted(np.cumsum(counts), _ROWS_JUDGED)) + 1)
            _refuse_mixed_movies(scan(path).filter(pl.col(roles.time) <= times[:n_times][-1]).collect(), like)
    frames, step = number_frames(times, reading.frame_step, counted=roles.counted, counts=counts)
    numbering = number_images(Sheet(like.table), schema.names(), roles, reading, times, frames)
    like = replace(like, frame_step=step, sources=(path,), numbering=numbering)
    firsts = np.flatnonzero(np.diff(frames, prepend=frames[:1] - 1))  # several readings may share a frame
    frames, counts = frames[firsts], np.add.reduceat(counts, firsts) if len(firsts) else counts
    whole = Block(frames, counts, 0, path, 0, key_of(key_of_files([path]), sorted(options.items())))

    def cut(work: Work, size: int, fewest: int) -> Iterator[Block]:
        runs = runs_of(counts, size, fewest)
        blocks = [whole.part(run.start, run.stop) for run in runs]
        bounds = times[firsts[[run.start for run in runs]]]
        return iter(blocks if is_sorted else _sorted_on_disk(work, path, str(roles.time), bounds, blocks))

    return Stream(
        Layout(like, clock),
        cut,
        (frames, counts),
        float(np.diff(as_floats(index["clock"])[firsts]).min(initial=np.inf)),
        are_plain(options),
    )


def _telling_rows(path: Path, roles: Roles) -> pl.DataFrame:
    """Return the first row, and those that show whether time and depth vary: that settles what they are."""
    depths = [*roles.positions[:-2], *matching(scan(path).collect_schema().names(), DEPTHS)]
    others = (_other_value(path, name) for name in dict.fromkeys([str(roles.time), *depths]))
    rows = sorted({0, *filter(None, others)})
    return pl.concat(scan(path).slice(row, 1).collect() for row in rows)


def _refuse_mixed_movies(first_frames: pl.DataFrame, like: Points) -> None:
    """Judge from the points, as is done in memory, whether any column tells several movies apart."""
    positions = np.column_stack([read_numbers(first_frames, name) for name in like.position_columns])
    if np.isfinite(positions).all():  # if not, the row is named when its block is read
        times = read_numbers(first_frames, str(like.time_column))
        found = find_movies(first_frames, times, like.time_column, positions)
        if found.columns or found.doubt:
            raise NeedsWholeMovie(
                "The table seems to hold several movies, and streaming takes one. Give each by itself, or "
                f"set {spelled('group_by')} to none."
            )


def _batches(path: Path, columns: list[str] | None = None) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield runs of rows, each with the number of its first."""
    with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        first = 0
        for batch in file.iter_batches(_ROWS_A_BATCH, columns=columns):
            yield first, pl.DataFrame(batch)
            report("Reading", first := first + len(batch), file.metadata.num_rows)


def _index(path: Path, time: str, clock: str) -> tuple[pl.DataFrame, bool]:
    """Return the count and the clock of each distinct time, and whether the rows are in time order."""
    index = pl.DataFrame(schema={"time": pl.Float64, "count": pl.Int64, "clock": pl.Float64})
    is_sorted = True
    for _, batch in _batches(path, list({time, clock})):
        rows = batch.select(time=pl.col(time), count=1, clock=pl.col(clock)).cast(index.schema)
        is_sorted &= pl.concat((index["time"].tail(1), rows["time"])).is_sorted()
        sums = pl.col("count").sum(), pl.col("clock").min()
        index = pl.concat((index, rows.group_by("time").agg(sums))).group_by("time").agg(sums).sort("time")
    return index, is_sorted


def _other_value(path: Path, name: str) -> int | None:
    """Return the first row in which a column differs from its first."""
    usual = None
    for first, batch in _batches(path, [name]):
        usual = batch[name].head(1) if usual is None else usual
        if len(differing := batch[name].ne_missing(usual).arg_true()):
            return first + int(differing[0])
    return None


def _sorted_on_disk(work: Work, path: Path, time: str, bounds: Floats, blocks: list[Block]) -> list[Block]:
    """Append each batch's rows to the pile of their block, then sort each pile."""
    keys = [key_of(block.key, block.first, block.stop) for block in blocks]
    piles = {number: work.folder / f"{key}.pile" for number, key in enumerate(keys) if not work.has(key)}
    for pile in piles.values():
        pile.write_bytes(b"")
    for first, batch in _batches(path) if piles else ():
        numbers = np.searchsorted(bounds, batch[time].to_numpy(), "right") - 1
        rows = batch.with_columns(**{INPUT_ROW: np.arange(first, first + len(batch))})
        for (number,), part in rows.group_by(pl.Series("__block__", numbers)):
            if number in piles:
                with work.writing(), piles[number].open("ab") as stream:
                    part.drop("__block__", strict=False).write_ipc_stream(stream)
    for number, pile in piles.items():
        parts = []
        with pa.OSFile(str(pile)) as stream:
            while stream.tell() < stream.size():
                parts.append(pl.DataFrame(pa.ipc.open_stream(stream).read_all()))
        work.store(keys[number], {"points": pl.concat(parts).sort(time, INPUT_ROW)})
        pile.unlink()
    return [
        replace(block, home=work.path(key, "points"), offset=0)
        for block, key in zip(blocks, keys, strict=True)
    ]
