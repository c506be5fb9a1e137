"""The task that links one block, on a thread or a cluster. A block owns the links that leave it."""

import ctypes
import platform
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import polars as pl

from kinlink.core.arrays import Ints
from kinlink.core.errors import NeedsWholeMovie
from kinlink.core.method import Method
from kinlink.core.parallel import report
from kinlink.core.tables import new_table
from kinlink.streaming.blocks import Block, Layout, Window, windows
from kinlink.streaming.joins import Joins
from kinlink.streaming.sources import Stream
from kinlink.streaming.work import Tables, Work, key_of
from kinlink.tracking.frame_pairs import as_edges
from kinlink.tracking.lap import Lap

_LARGE_WINDOW = 2  # blocks of the usual size. Two such windows at once would take too much memory.


class Linked(NamedTuple):
    block: Block
    key: str
    """Finds the block's ``links``, and its ``notes``: the method's own columns."""


def margins_of(method: Method, shortest_interval: float = 1.0) -> tuple[int, int]:
    if (margins := method.margins(shortest_interval)) is None:
        raise NeedsWholeMovie(
            f"With these options, {method.name} needs the whole movie at once. Track it in memory."
        )
    return margins


def link_blocks(stream: Stream, method: Method, work: Work, size: int) -> list[Linked]:
    before, after = margins_of(method, stream.shortest_interval)
    like = stream.layout.like
    settings = method.settings(), like.position_columns, like.spacing, like.frame_step

    def key(window: Window) -> str:
        return key_of(
            settings, window.own.first, [(each.key, each.first, each.stop) for each in window.blocks]
        )

    # Blocks are at least as long as their margins together, so at most half of the work is done twice.
    blocks = stream.cut(work, size, before + after)
    first = list(islice(later := windows(blocks, before, after), 1))
    are_large = any(each.blocks[-1].stop - each.own.first > _LARGE_WINDOW * size for each in first)
    jobs = (
        (window.own, key(window), partial(_link, window, stream.layout, method))
        for window in chain(first, later)
    )
    linked, n_frames = [], 0
    for block, done in work.run(jobs, are_large):
        linked.append(Linked(block, done))
        if are_large:
            _return_freed_memory()
        if stream.index is not None:
            report("Linking", n_frames := n_frames + len(block.frames), len(stream.index[0]))
    if isinstance(method, Lap):
        return [Linked(*each) for each in Joins(method, work, linked).settle()]
    return linked


def links_of(work: Work, linked: list[Linked]) -> Iterator[pl.DataFrame]:
    """Yield the ``source``, ``target`` and perhaps ``confidence`` of the links that leave each block."""
    for place, (block, key) in enumerate(linked):
        links = work.load(key, "links")
        if "confidence" in links and place + 1 < len(linked):
            # Two windows of a method that weighs evidence may each find a parent. The nearer in time wins.
            rivals = work.load(linked[place + 1].key, "links")["target"]
            links = links.filter((pl.col("target") < block.stop) | ~pl.col("target").is_in(rivals.implode()))
        yield links


def _return_freed_memory() -> None:
    """glibc keeps what a window's threads have freed, and polars, with a heap of its own, cannot use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _link(window: Window, layout: Layout, method: Method) -> Tables:
    points, input_rows = layout.read(window.blocks)
    first = window.blocks[0].first
    own = slice(window.own.first - first, window.own.stop - first)

    def leaving(sources: Ints, targets: Ints, /, **values: Any) -> pl.DataFrame:
        links = pl.DataFrame({"source": sources + first, "target": targets + first, **values})
        return links.filter(pl.col("source").is_between(window.own.first, window.own.stop, closed="left"))

    if isinstance(method, Lap):
        movie, links, candidates = method.propose(points)
        # The solver breaks ties by the order of its rows, which ``rank`` keeps through the whole movie.
        ranked = {"rank": candidates.sources + first, "cost": candidates.squared}
        return {
            "links": leaving(*as_edges(movie, links).T),
            "candidates": leaving(movie.rows[candidates.sources], movie.rows[candidates.targets], **ranked),
        }
    tracks = method.track(points)
    notes = {name: values[own] for name, values in tracks.method_columns(input_rows).items()}
    confidence = {} if tracks.confidence is None else {"confidence": tracks.confidence}
    odd = list(getattr(tracks, "oddities", {}).items())
    last = window.own.frames[-1]
    earlier = window.blocks[0].frames[-1] if own.start else window.own.frames[0] - 1
    oddities = pl.DataFrame(odd, {"frame": pl.Int64, "what": pl.String}, orient="row")
    return {
        "links": leaving(*tracks.edges.T, **confidence),
        "oddities": oddities.filter(pl.col("frame").is_between(earlier, last, closed="right")),
        **({"notes": new_table(notes)} if notes else {}),
    }
