"""The movie as it would be without its mistakes, and the way back from its links to the input's rows."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.tables import with_columns, wrap
from kinlink.tracking.auto.masks.changes import Baseline
from kinlink.tracking.auto.masks.events import HEALING, SPLIT
from kinlink.tracking.auto.masks.fusions import Fusions
from kinlink.tracking.auto.masks.mistakes import Mistakes, find_mistakes
from kinlink.tracking.auto.masks.roughness import rough_odds
from kinlink.tracking.auto.masks.shapes import Shapes, ball_moments
from kinlink.tracking.auto.masks.signs import shows_mistakes

# Where many tracks break, a few of the breaks look like sure mistakes by chance.
_SURE, _LEAST_SURE_SHARE = 0.9, 0.04
_CELL_SIZE = re.compile("area|volume|pixels|voxels|radius|diameter", re.IGNORECASE)
_AMOUNT = re.compile("area|volume|pixels|voxels|mass|sum|total|integrated|intden|photons", re.IGNORECASE)
_WIDTH = re.compile("radius|diameter|size|sigma", re.IGNORECASE)


@dataclass(frozen=True)
class Repairs:
    points: Points
    """One point for each cell: the largest piece stands for a split one, and a merged mask is repeated."""
    shapes: Shapes
    rows: Ints
    """The input row of each point, rising. Then follow the further cells of merged masks."""
    n_own: int
    """How many points have a row of their own."""
    split: Bools
    merged: Bools
    certainty: Floats
    """For each input row, the probability that it is what it is taken for."""

    @classmethod
    def none(cls, points: Points, shapes: Shapes) -> Self:
        n = len(points)
        return cls(points, shapes, np.arange(n), n, np.zeros(n, bool), np.zeros(n, bool), np.ones(n))

    @classmethod
    def of(cls, points: Points, rows: Ints, mistakes: Mistakes) -> Self:
        """``rows`` has each object's input row."""
        groups, n = mistakes.groups, len(points)
        shapes, splits, fusions = groups.shapes, mistakes.chances(SPLIT)[n:], Fusions.of(mistakes)
        merges = np.zeros(n)
        merges[fusions.objects] = fusions.chances
        n_sure = np.count_nonzero(np.append(mistakes.shares[HEALING], merges) > _SURE)
        if n_sure <= _LEAST_SURE_SHARE * mistakes.n_breaks:
            return cls.none(points, shapes.take(np.argsort(rows)))
        cuts = np.flatnonzero(splits > 0.5)
        pieces = groups.parts[cuts]
        larger, smaller = pieces[:, 0], pieces[:, 1:]
        fused, offsets, shares, _ = Fusions._make(each[fusions.chances > 0.5] for each in fusions)
        is_further = np.diff(fused, prepend=-1) == 0  # a mask's first cell takes its row

        objects = np.concatenate((np.arange(n), fused[is_further]))
        shifts, growth = np.zeros((len(objects), shapes.ndim)), np.ones(len(objects))
        shifts[larger] = shapes.centres[n + cuts] - shapes.centres[larger]
        growth[larger] = shapes.sizes[n + cuts] / shapes.sizes[larger]
        inside = np.where(is_further, n - 1 + np.cumsum(is_further), fused)
        shifts[inside], growth[inside] = offsets, shares

        sizes, moments = shapes.sizes[objects] * growth, shapes.moments[objects]
        moments[larger] = shapes.moments[n + cuts]
        moments[growth < 1] = ball_moments(sizes[growth < 1], shapes.ndim)

        by_row = np.argsort(rows)
        own = by_row[~np.isin(by_row, smaller)]
        order = np.concatenate((own, np.arange(n, len(objects))))
        in_pieces = np.zeros(n + 1)  # the last takes what is added for no object
        np.add.at(in_pieces, groups.parts, splits[:, None])
        is_split, is_merged = np.isin(np.arange(n), pieces), merges > 0.5
        certainty = np.select([is_split, is_merged], [in_pieces[:n], merges], 1 - merges - in_pieces[:n])
        return cls(
            _changed(points.take(rows[objects[order]]), shifts[order], growth[order]),
            Shapes(shapes.centres[objects] + shifts, sizes, moments, shapes.outlined).take(order),
            rows[objects[order]],
            len(own),
            is_split[by_row],
            is_merged[by_row],
            certainty[by_row].clip(0, 1),
        )

    def restore(self, edges: Ints, confidence: Floats) -> tuple[Ints, Floats]:
        """Return links between ``points`` as links between input rows. A cell without a row leaves a gap."""
        parents, chances = np.full(len(self.rows), -1), np.ones(len(self.rows))
        parents[edges[:, 1]], chances[edges[:, 1]] = edges[:, 0], confidence
        chances[edges[:, 1]] *= self.certainty[self.rows[edges]].min(axis=1)
        while len(late := np.flatnonzero(parents >= self.n_own)):
            chances[late] = np.minimum(chances[late], chances[parents[late]])
            parents[late] = parents[parents[late]]
        targets = np.flatnonzero(parents[: self.n_own] >= 0)
        return self.rows[np.column_stack((parents[targets], targets))], chances[targets]


def is_cell_size(column: object) -> bool:
    """Tell the size of an outline from the width of a spot, such as ``sigma``, which no cut would halve."""
    return bool(_CELL_SIZE.search(str(column)))


def has_cell_sizes(points: Points) -> bool:
    return points.source_table is not None and any(map(is_cell_size, wrap(points.source_table).columns))


def find_repairs(points: Points, sizes: Floats, edges: Ints, confidence: Floats) -> Repairs | None:
    """Judge the masks by their ``sizes``, in any unit, and by the links that they got as they are.

    Return ``None`` if those links are too few to learn from.
    """
    movie = Forest.of(points.physical, points.frames)
    shapes, by_row = Shapes.of(points, sizes, movie), np.argsort(movie.rows)
    if (baseline := Baseline.of(movie, shapes, by_row[edges], confidence)) is None:
        return None
    if shows_mistakes(baseline):
        mistakes = find_mistakes(baseline, rough_odds(points, movie.rows, shapes))
        if mistakes:
            return Repairs.of(points, movie.rows, mistakes)
    return Repairs.none(points, shapes.take(by_row))


def _changed(points: Points, shifts: Floats, growth: Floats) -> Points:
    """Return the points moved by physical ``shifts``, with the columns that grow with a cell's size grown."""
    table = wrap(points.table)
    powers = {
        name: 1 / len(points.axes) if _WIDTH.search(str(name)) else 1.0
        for name, dtype in table.schema.items()
        if dtype.is_numeric() and (_WIDTH.search(str(name)) or _AMOUNT.search(str(name)))
    }
    grown = {name: points.column(name) * growth**power for name, power in powers.items()}
    changed = wrap(with_columns(table.drop(list(grown)), grown))[table.columns]
    return replace(
        points, positions=points.positions + shifts / (points.spacing or 1), source_table=changed.to_native()
    )
