"""``Lap``'s second step over candidates on disk, with the result that it has in memory.

Its reference cost is a percentile over the whole movie. Once that is known, the one assignment falls apart
into groups of rival candidates, and a group is solved as soon as no later block can add to it.
"""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kinlink.core.parallel import report
from kinlink.core.solver import best_matching
from kinlink.streaming.blocks import Block
from kinlink.streaming.work import Work, key_of
from kinlink.tracking.lap import Lap

_DIGIT = 16  # bits


class Joins:
    def __init__(self, method: Lap, work: Work, linked: Sequence[tuple[Block, str]]) -> None:
        self.method, self.work, self.linked = method, work, linked

    def settle(self) -> Iterator[tuple[Block, str]]:
        """Store each block's links with its joins after them, and yield the new key."""
        reference, movie = self._reference_cost(), key_of([key for _, key in self.linked])
        waiting: deque[tuple[Block, str]] = deque()
        rivals: list[pl.DataFrame] = []
        joins: list[pl.DataFrame] = []
        for done, (block, key) in enumerate(self.linked, 1):
            candidates = self.work.load(key, "candidates")
            gains = self.method.gains(candidates["cost"].to_numpy(), reference)
            candidates = pl.concat([*rivals, candidates.with_columns(gain=gains).filter(pl.col("gain") > 0)])
            is_open = _reaches(candidates, block.stop)
            closed, rivals = candidates.filter(~is_open), [candidates.filter(is_open)]
            taken = best_matching(*(closed[name].to_numpy() for name in ("rank", "target", "gain")))
            joins = [pl.concat([*joins, closed[taken].select("source", "target")])]
            waiting.append((block, key))
            while waiting and not (rivals[0]["source"] < waiting[0][0].stop).any():
                block, key = waiting.popleft()
                is_own = pl.col("source") < block.stop
                links = pl.concat((self.work.load(key, "links"), joins[0].filter(is_own)))
                self.work.store(key_of(movie, key), {"links": links})
                joins = [joins[0].filter(~is_own)]
                yield block, key_of(movie, key)
            report("Joining", done, len(self.linked))

    def _reference_cost(self) -> np.float64:
        """Select the cost of a given rank a few bits at a time. Positive floats sort as their bits do."""
        found, rank = 0, None
        for shift in range(64 - _DIGIT, -1, -_DIGIT):
            counts = np.zeros(1 << _DIGIT, np.int64)
            for _, key in self.linked:
                bits = self.work.load(key, "candidates")["cost"].to_numpy().view(np.int64) >> shift
                counts += np.bincount(bits[bits >> _DIGIT == found] % len(counts), minlength=len(counts))
            if counts.sum() == 0:
                break
            rank = self.method.reference_rank(int(counts.sum())) if rank is None else rank
            digit = int(np.searchsorted(np.cumsum(counts), rank, "right"))
            found, rank = found << _DIGIT | digit, rank - int(counts[:digit].sum())
        return np.int64(found).view(np.float64)


def _reaches(candidates: pl.DataFrame, stop: int) -> pl.Series:
    """Return which candidates are in a group of rivals with a target from ``stop`` on."""
    reached = candidates["target"] >= stop
    while True:
        grown = candidates.select(reached.alias("open"), "source", "target").select(
            pl.col("open").any().over("source") | pl.col("open").any().over("target")
        )["open"]
        if grown.sum() == reached.sum():
            return grown
        reached = grown
