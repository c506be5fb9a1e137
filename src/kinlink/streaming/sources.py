"""Cuts each kind of input into blocks: a Parquet file, images, a generator of frames, or points in memory."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.errors import InvalidInput, NeedsWholeMovie, NonFiniteCoordinate
from kinlink.core.parallel import Executor, report
from kinlink.core.points import Points
from kinlink.core.tables import as_polars
from kinlink.formats.reading import NONE, Reading, as_names, spelled
from kinlink.formats.sources import as_drawn, read_points
from kinlink.formats.tables.groups import movie_columns
from kinlink.streaming.blocks import INPUT_ROW, Block, Layout, in_runs
from kinlink.streaming.work import Tables, Work, key_of, key_of_files, working_beside

if TYPE_CHECKING:
    from kinlink.detection.detector import FrameTask, Plan
    from kinlink.detection.spots.finder import Found


@dataclass(frozen=True)
class Stream:
    """A movie that has been looked at but not read."""

    layout: Layout
    cut: Callable[[Work, int, int], Iterator[Block]]
    """Yields blocks of at least so many points and frames."""
    index: tuple[Ints, Ints] | None = None
    """The frames that have points and how many each has, where that is known ahead."""
    shortest_interval: float = 1.0
    is_plain: bool = True
    """Whether its columns would be read in the same way without options."""


def without_rows(points: Points) -> Points:
    """Return what describes the points, without any of them."""
    return replace(points, source_table=as_polars(points.table), group_by=()).take(np.empty(0, np.int64))


def are_plain(options: Mapping[str, Any]) -> bool:
    """Whether no option says how to read the columns."""
    return all(value is None for name, value in options.items() if name != "spacing")


def runs_of(counts: Ints, size: int, fewest: int) -> list[slice]:
    """Return the frames of each block, given the number of points in every frame."""
    return [slice(run[0], run[-1] + 1) for run in in_runs(range(len(counts)), counts.item, size, fewest)]


def stream_of_points(points: Points) -> Stream:
    """The blocks carry their rows with them."""
    order, starts = sort_into_runs(points.frames)
    frames, counts = points.frames[order[starts[:-1]]], np.diff(starts)
    times = points.frames * points.frame_step if points.times is None else points.times
    names = tuple(f"__{axis}__" for axis in points.axes)
    own = {INPUT_ROW: np.arange(len(points)), "__time__": times} | dict(
        zip(names, points.positions.T, strict=True)
    )
    table = as_polars(points.table).select(pl.selectors.numeric()).with_columns(**own)[order]

    def cut(_: Work, size: int, fewest: int) -> Iterator[Block]:
        whole = Block(frames, counts, 0, table, 0, "")
        return (whole.part(run.start, run.stop) for run in runs_of(counts, size, fewest))

    layout = Layout(replace(without_rows(points), position_columns=names), "__time__")
    return Stream(
        layout, cut, (frames, counts), float(np.diff(times[order[starts[:-1]]]).min(initial=np.inf))
    )


def stream_of_images(plan: "Plan") -> Stream:
    """Each frame is a task, which reads its own pixels."""
    movie, frames = plan.movie, plan.movie.frames
    like = replace(without_rows(plan.points([plan.task(0)()], frames[:1])), recorded_frames=frames)

    def cut(work: Work, size: int, fewest: int) -> Iterator[Block]:
        each = (
            plan.points([found], frames[place : place + 1])
            for place, found in enumerate(_detected(plan, work))
        )
        runs = in_runs(each, len, size, fewest)
        return _staged(work, (pl.concat(as_polars(frame.table) for frame in run) for run in runs))

    interval = movie.pixels.interval
    return Stream(Layout(like, "time" if interval else None), cut, None, interval or 1.0)


def detect_resumably(plan: "Plan", output: Path, executor: Executor | None) -> Points:
    """Return the points of a long movie. Until all are found, finished frames are kept beside ``output``."""
    with working_beside(output, executor) as work:
        return plan.points(list(_detected(plan, work)), plan.movie.frames)


def _detected(plan: "Plan", work: Work) -> Iterator["Found"]:
    # Arrays have no files whose dates would tell that they changed, so their work is never resumed.
    key, count = key_of(np.random.default_rng().random()), len(plan.movie)
    if all(each.pixels.files for each in (plan.movie, *plan.channels.values())):
        key = key_of(key_of_files(plan.files), pickle.dumps(plan.task(0)))
    jobs = ((place, key_of(key, place), partial(_detect, plan.task(place))) for place in range(count))
    for place, found in work.run(jobs):
        report("Detecting", place + 1, count)
        yield {column.name: column.to_numpy() for column in work.load(found, "found")}


def stream_of_frames(frames: Iterable[Any], options: Mapping[str, Any]) -> Stream:
    """Each item is one frame, an array or a data frame, and is asked for only when it is needed."""
    items, head = as_drawn(frames), []
    for item in items:
        head.append(item)
        if _count(item):
            break
    first = read_points(head, **options)
    if first.time_column != "frame" or options.get("frame_step"):
        raise InvalidInput("A generator's frames are numbered in turn. Leave out time_column and frame_step.")

    def read(run: list[Any], n_before: int) -> pl.DataFrame:
        try:
            points = read_points(run, **options)
        except NonFiniteCoordinate as error:
            frame, index = error.frame + n_before, error.index
            message = f"Point {index} of frame {frame} has no finite position. Give it one or remove it."
            raise NonFiniteCoordinate(message, error.row, frame, index) from None
        except InvalidInput as error:
            error.args = (f"Counting from frame {n_before}: {error}",) if n_before else error.args
            raise
        if not set(points.position_columns) <= set(first.position_columns):
            raise InvalidInput(
                f"The first frame has the axes {first.position_columns}, and a later one "
                f"{points.position_columns}. Give them the same, or name z_column."
            )
        table = as_polars(points.table)
        both = pl.concat((as_polars(first.table).head(1), table), how="diagonal_relaxed")
        refuse_several_movies(table.columns, Reading.of(options), lambda name: both[name].n_unique() > 1)
        return table.with_columns(pl.col("frame") + n_before)

    def tables(size: int, fewest: int) -> Iterator[pl.DataFrame]:
        n_before = 0
        for run in in_runs(chain(head, items), _count, size, fewest):
            yield read(run, n_before)
            n_before += len(run)

    def cut(work: Work, size: int, fewest: int) -> Iterator[Block]:
        return _staged(work, tables(size, fewest))

    return Stream(Layout(without_rows(first), None), cut, is_plain=are_plain(options))


def refuse_several_movies(names: list[str], reading: Reading, varies: Callable[[str], bool]) -> None:
    for name in movie_columns(names) if reading.group_by is None else as_names(reading.group_by):
        if name != NONE and (name not in names or varies(name)):
            raise NeedsWholeMovie(
                f"Column {name!r} may tell several movies apart, and streaming takes one. Give each by "
                f"itself, or set {spelled('group_by')} to none."
            )


def _count(frame: Any) -> int:
    if not isinstance(frame, Sized):
        raise InvalidInput(f"A frame is {frame!r}. Give an array or a data frame, empty if it has no points.")
    return len(frame)


def _detect(task: "FrameTask") -> Tables:
    return {"found": pl.DataFrame(task())}


def _staged(work: Work, tables: Iterable[pl.DataFrame]) -> Iterator[Block]:
    """Put tables in time order on disk, where any worker can read them."""
    first = 0
    for table in tables:
        hashes = table.hash_rows().to_numpy()
        key = key_of(first, table.schema, hashes @ np.arange(1, 2 * len(table), 2, dtype=np.uint64))
        work.store(key, {"points": table})
        counts, frames = table["frame"].rle().struct.unnest().cast(pl.Int64)
        yield Block(frames.to_numpy(), counts.to_numpy(), first, work.path(key, "points"), 0, key)
        first += len(table)
