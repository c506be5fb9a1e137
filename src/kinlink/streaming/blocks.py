"""A movie as blocks of whole frames that can be read one by one, in any process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import NonFiniteCoordinate
from kinlink.core.points import Points
from kinlink.core.tables import read_numbers
from kinlink.formats.limits import parsing
from kinlink.formats.tables.parquet import scan

INPUT_ROW = "__input_row__"
"""A column of blocks whose rows had to be put in time order."""

_AMPLE = 1.5  # times the fewest frames
_FULL = 1_500_000  # points, from which the fewest frames must do


@dataclass(frozen=True)
class Block:
    """Points are numbered through the whole movie in time order. This block's start at ``first``."""

    frames: Ints
    counts: Ints
    first: int
    home: Path | pl.DataFrame
    """A Parquet file, or the table itself."""
    offset: int
    """The row of the file at which the block starts."""
    key: str
    """Changes whenever the content does."""

    @property
    def stop(self) -> int:
        return self.first + int(self.counts.sum())

    def part(self, start: int, stop: int | None = None) -> Self:
        """Return a run of the block's frames."""
        frames = slice(start, stop)
        skipped, counts = int(self.counts[:start].sum()), self.counts[frames]
        home = self.home if isinstance(self.home, Path) else self.home.slice(skipped, int(counts.sum()))
        return type(self)(
            self.frames[frames], counts, self.first + skipped, home, self.offset + skipped, self.key
        )

    def read(self) -> pl.DataFrame:
        if not isinstance(self.home, Path):
            return self.home
        with parsing(self.home, "Parquet"):
            return scan(self.home).slice(self.offset, self.stop - self.first).collect()


class Layout(NamedTuple):
    """How the rows of blocks become points."""

    like: Points
    """No points, but the names of the columns, the spacing and the unit."""
    clock: str | None

    def widened(self, blocks: Iterable[Block]) -> Layout:
        """Return the layout whose columns hold those of all blocks, such as floats after integers."""
        files = dict.fromkeys(block.home for block in blocks if isinstance(block.home, Path))
        tables = [self.like.table, *(pl.DataFrame(schema=scan(file).collect_schema()) for file in files)]
        table = pl.concat(tables, how="diagonal_relaxed").drop(INPUT_ROW, strict=False)
        return self._replace(like=replace(self.like, source_table=table))

    def read(self, blocks: Sequence[Block]) -> tuple[Points, Ints]:
        """Return the points of consecutive blocks, and the input row of each."""
        table = pl.concat([self.like.table, *(block.read() for block in blocks)], how="diagonal_relaxed")
        frames = np.concatenate([np.repeat(block.frames, block.counts) for block in blocks])
        rows = (
            table[INPUT_ROW].to_numpy() if INPUT_ROW in table else np.arange(blocks[0].first, blocks[-1].stop)
        )
        positions = np.column_stack([read_numbers(table, name) for name in self.like.position_columns])
        times: Floats | None = read_numbers(table, self.clock) if self.clock else None
        table = table.drop(INPUT_ROW, strict=False)
        try:
            return replace(
                self.like, positions=positions, frames=frames, source_table=table, times=times
            ), rows
        except NonFiniteCoordinate as error:
            row = int(rows[error.row])
            message = str(error).replace(f"Row {error.row} ", f"Row {row} ")
            raise NonFiniteCoordinate(message, row, error.frame, error.index) from None


class Window(NamedTuple):
    """A block, and the frames around it that its links depend on."""

    own: Block
    blocks: list[Block]


def windows(blocks: Iterable[Block], before: int, after: int) -> Iterator[Window]:
    """Add margins, in frames, from the neighbouring blocks, which must be as long as both together.

    The first and the last block have both margins on one side, so that they have as much to learn from.
    """
    previous = current = None
    both = before + after
    for following in chain(blocks, [None]):
        if current is not None:
            head: list[Block] = (
                [previous.part(-before if following else -both)] if previous and before else []
            )
            tail = [following.part(0, after if previous else both)] if following else []
            yield Window(current, [*head, current, *tail])
        previous, current = current, following


def in_runs[T](frames: Iterable[T], count: Callable[[T], int], size: int, fewest: int) -> Iterator[list[T]]:
    """Gather frames until they hold ``size`` points, in at least ``fewest`` frames that are not empty.

    Where memory allows, a run is longer still, so that a method has more of the movie to learn from.
    """
    run: list[T] = []
    n_points = n_frames = 0
    for frame in frames:
        run.append(frame)
        n_points, n_frames = n_points + count(frame), n_frames + (count(frame) > 0)
        is_long = n_frames >= int(_AMPLE * fewest) or (n_frames >= fewest and n_points >= _FULL)
        if n_points >= size and is_long:
            yield run
            run, n_points, n_frames = [], 0, 0
    if n_points:
        yield run
