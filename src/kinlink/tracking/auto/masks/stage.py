"""Links cells whose masks may be split or merged, or that bud, around any linker of points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.tracks import Tracks
from kinlink.tracking.auto.masks.buds import find_buds
from kinlink.tracking.auto.masks.changes import Baseline
from kinlink.tracking.auto.masks.mistakes import find_mistakes
from kinlink.tracking.auto.masks.repairs import Repairs
from kinlink.tracking.auto.masks.shapes import Shapes

_SPROUT_CONFIDENCE = 0.95

T = TypeVar("T", bound=Tracks)


@dataclass(frozen=True)
class CellLinks(Generic[T]):
    edges: Ints
    """Between input rows."""
    confidence: Floats
    mask_errors: NDArray[Any]
    """For each input row ``split``, ``merged``, or masked."""
    findings: dict[str, str]
    """What was found, in words."""
    last_pass: T
    """The linker's result for the repaired points."""
    rows: Ints
    """The input row of each repaired point. A merged mask is there twice, a smaller piece never."""


def link_cells(
    first: T, sizes: Floats, link: Callable[[Points, Ints], T], *, kept: Ints, buds: bool = True
) -> CellLinks[T]:
    """Improve on ``first``, the links of points with these areas or volumes, in any unit.

    ``link(points, rows)`` is called at most once. Its first points are the rising input ``rows``, and any
    others stand in for cells that have no row. The rows in ``kept`` are all among them.
    """
    points = first.points
    movie = Forest.of(points.physical, points.frames)
    shapes, by_row = Shapes.of(points, sizes, movie), np.argsort(movie.rows)
    baseline = Baseline.of(movie, shapes, by_row[first.edges], _confidence(first))
    mistakes = baseline and find_mistakes(baseline)
    repairs = (
        Repairs.of(points, movie.rows, mistakes, kept)
        if mistakes
        else Repairs.none(points, shapes.take(by_row))
    )
    counts = np.count_nonzero(repairs.split) // 2, np.count_nonzero(repairs.merged)
    findings = (
        {"mask errors": "{:,} cells cut in two, {:,} masks that hold two cells".format(*counts)}
        if any(counts)
        else {}
    )
    last = link(repairs.points, repairs.rows[: repairs.n_own]) if any(counts) else first

    edges, confidence = last.edges, _confidence(last)
    if buds and (found := find_buds(repairs.shapes, repairs.points.frames, edges)):
        others = ~np.isin(edges[:, 1], found.links[:, 1])
        edges = np.concatenate((edges[others], found.links, found.sprouts))
        confidence = np.concatenate(
            (confidence[others], found.confidence, np.full(len(found.sprouts), _SPROUT_CONFIDENCE))
        )
        findings["buds"] = f"{len(found.links):,} joined to their mothers"
    marks = np.ma.masked_array(np.where(repairs.split, "split", "merged"), ~(repairs.split | repairs.merged))
    return CellLinks(*repairs.restore(edges, confidence), marks, findings, last, repairs.rows)


def _confidence(tracks: Tracks) -> Floats:
    return np.ones(len(tracks.edges)) if tracks.confidence is None else tracks.confidence
