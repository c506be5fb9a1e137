"""What commands print: what was read, progress, and results."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.parallel import running
from kinlink.core.points import Points

_SECONDS_BETWEEN_LINES = 2.0


def say(heading: str, lines: Iterable[str] = ()) -> None:
    print(heading, *(f"  {line}" for line in lines), sep="\n", flush=True)


def describe(points: Points, index: tuple[Ints, Ints] | None = None) -> list[str]:
    """Return the columns, frames and points a frame, so that a misreading shows before the work starts.

    ``index`` gives the frames and their counts, for points that are not yet read.
    """
    if index is None:
        order, starts = sort_into_runs(points.frames)
        index = points.frames[order[starts[:-1]]], np.diff(starts)
    frames, counts = index
    roles = {"frame": points.time_column} | dict(zip(points.axes, points.position_columns, strict=True))
    lines = [
        "columns: " + ", ".join(r if r == name else f"{r} = {name}" for r, name in roles.items() if name)
    ]
    if len(frames):
        empty = int(np.ptp(frames)) + 1 - len(counts)
        gaps = f" and {empty:,} empty ones" if empty else ""
        lines.append(
            f"{counts.sum():,} points in {len(counts):,} frames{gaps}, "
            f"{counts.min():,} to {counts.max():,} points a frame"
            + f", frame step {points.frame_step:g}"
            * (points.frame_step != 1)
        )
    else:
        lines.append("no points")
    if points.spacing:
        unit = "µm" if points.unit == "um" else points.unit or ""
        lines.append(f"spacing: {' x '.join(f'{size:g}' for size in points.spacing)} {unit}".rstrip())
    return [*lines, *points.notes]


@contextmanager
def showing_progress(workers: int | None = None) -> Iterator[None]:
    """Run the block with a bar on a terminal, or with a line every few seconds in a log."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def log(stage: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                print(f"{stage}: {done / total:.0%}", file=sys.stderr, flush=True)
                last = time.monotonic()

        with running(workers, log):
            yield
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("Working", total=None)
        with running(
            workers,
            lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total),
        ):
            yield
