"""The options of ``Auto``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.method import GATE, SWITCH, Method, Rule, option, whole_number
from kinlink.core.points import Points
from kinlink.formats.reading import NONE, as_names
from kinlink.tracking.auto.appearance import KINDS, Appearance, find_appearance
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.corrections import LINKS, ROWS, Corrections, Links, Rows
from kinlink.tracking.auto.explain.cells import CellMovie
from kinlink.tracking.auto.explain.movie import Movie
from kinlink.tracking.auto.explain.result import AutoTracks
from kinlink.tracking.auto.masks.repairs import is_cell_size
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.network import Model
from kinlink.tracking.auto.solution import MEMORY, Solution


def _are_columns(value: object) -> bool:
    names = (value,) if isinstance(value, str) else () if value is None else value
    return (
        isinstance(names, Sequence)
        and len(names) <= len(KINDS)
        and all(isinstance(each, str) for each in names)
    )


_COLUMNS = Rule("the names of one or two columns, or none", _are_columns, str, many=True)


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Work out how the points move, divide and go missing, and give each link a probability.

    No option is needed. Those that are given are hard limits.
    """

    name = "auto"

    max_distance: float | None = option(None, GATE.or_none(), "No link is longer than this.")
    max_gap: int | None = option(
        None, whole_number(0).or_none(), "Most frames in a row that a track may miss."
    )
    divisions: bool | None = option(None, SWITCH.or_none(), "Whether objects may divide.")
    evidence: str | Sequence[str] | None = option(
        None, _COLUMNS, "The columns that tell objects apart, or none. By default, a size and a brightness."
    )
    forced: Links = option((), LINKS, "Links to make, as pairs of input rows.")
    forbidden: Links = option((), LINKS, "Links not to make, as pairs of input rows.")
    dropped: Rows = option((), ROWS, "The input rows of false objects, which get no link.")

    def track(self, points: Points, model: Model | None = None) -> AutoTracks:
        """``model`` stands in for the shipped weights, to measure others."""
        self._corrections.check(len(points))
        named = None if self.evidence is None else [name for name in as_names(self.evidence) if name != NONE]
        appearance = find_appearance(points, named)

        def solve(points: Points, appearance: dict[str, Appearance]) -> Solution:
            limits = self.max_distance, self.max_gap, self.divisions
            return Solution.of(Constraints(Scene(points, appearance), *limits), model)

        is_movie = len(points) and points.frames.min() < points.frames.max()
        solution = solve(points, appearance) if is_movie else None
        movie = Movie(np.arange(len(points)), solution, solution)
        if "size" in appearance and is_cell_size(appearance["size"].column):
            sizes = np.exp(appearance["size"].logs, dtype=np.float64)
            movie = CellMovie.of(movie, points, sizes, lambda each: solve(each, find_appearance(each, named)))
        return AutoTracks.of(points, [movie.corrected(self._corrections)], self.settings())

    def margins(self, shortest_interval: float) -> tuple[int, int] | None:
        margin = max(MEMORY, 2 + (self.max_gap or 0))
        return None if any(map(len, self._corrections)) else (margin, margin)

    def for_rows(self, rows: Ints) -> Self:
        return replace(self, **self._corrections.within(rows).as_options())

    @property
    def _corrections(self) -> Corrections:
        return Corrections.of(self.forced, self.forbidden, self.dropped)
