"""A movie of cells, which was solved without its mask errors, told in terms of the input's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.points import Points
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.corrections import Corrections
from kinlink.tracking.auto.explain.doubts import Candidates
from kinlink.tracking.auto.explain.ends import Ends
from kinlink.tracking.auto.explain.movie import Movie
from kinlink.tracking.auto.masks.buds import Buds, find_buds
from kinlink.tracking.auto.masks.repairs import Repairs, find_repairs
from kinlink.tracking.auto.solution import Solution

_SPROUT_CONFIDENCE = 0.95
_IN_THE_RUNNING = 1e-3


@dataclass(frozen=True)
class CellMovie(Movie):
    """The solutions are those of ``repairs.points``."""

    repairs: Repairs
    buds: Buds
    """Between input rows."""
    constraints: Constraints
    """On the input's own points."""
    undone: Candidates
    """The links that repaired objects would have if they were what they seem."""

    @classmethod
    def of(cls, plain: Movie, points: Points, sizes: Floats, solve: Callable[[Points], Solution]) -> Movie:
        """Return ``plain`` itself if it shows no mask error and no bud. ``solve`` is called at most once."""
        edges, confidence = plain.links()
        if plain.first is None or (repairs := find_repairs(points, sizes, edges, confidence)) is None:
            return plain
        is_wrong, constraints = repairs.split | repairs.merged, plain.first.constraints
        solution = solve(repairs.points) if is_wrong.any() else plain.first
        buds = Buds.none()
        if constraints.divisions is not False:
            links = solution.scene.movie.rows[np.column_stack(solution.links)]
            buds = find_buds(repairs.shapes, repairs.points.frames, links).renumbered(repairs.rows)
        if not is_wrong.any() and len(buds.links) == 0:
            return plain
        touched = is_wrong[edges].any(axis=1)
        doubts = 1 - repairs.certainty[edges[touched]].min(axis=1)
        undone = Candidates(edges[touched], confidence[touched] * doubts)
        return cls(plain.rows, solution, solution, repairs, buds, constraints, undone)

    def corrected(self, corrections: Corrections) -> Self:
        """The solver takes the corrections that concern plain links, and ``links`` sees to the others."""
        own, repairs = corrections.within(self.rows), self.repairs
        if not any(map(len, own)):
            return self
        constraints = self.constraints.corrected(own)
        is_plain = ~(repairs.split | repairs.merged)
        is_plain[self.buds.links[:, 1]] = False
        place = np.full(len(self.rows), -1)
        place[repairs.rows[: repairs.n_own]] = np.arange(repairs.n_own)
        forced, forbidden, dropped = (
            place[own.forced[is_plain[own.forced].all(axis=1)]],
            place[own.forbidden],
            place[own.dropped],
        )
        inner = Corrections(forced, forbidden[(forbidden >= 0).all(axis=1)], dropped[dropped >= 0])
        solved = replace(self._repaired, solution=self.first).corrected(inner)
        return replace(self, solution=solved.solution, constraints=constraints)

    def links(self) -> tuple[Ints, Floats]:
        return self.rows[self._made.edges], self._made.probabilities

    def candidates(self) -> Candidates:
        edges, probabilities = self._repaired.candidates()
        own = (edges < self.repairs.n_own).all(axis=1)
        plain = Candidates(self.repairs.rows[edges[own]], probabilities[own])
        edges, probabilities = Candidates._make(
            map(np.concatenate, zip(self._made, self._bud_links, plain, self.undone, strict=True))
        )
        firsts = np.unique(edges[:, 0] * len(self.rows) + edges[:, 1], return_index=True)[1]
        kept = firsts[(probabilities[firsts] > _IN_THE_RUNNING) & self._allowed(edges[firsts])]
        return Candidates(self.rows[edges[kept]], probabilities[kept])

    def ends(self) -> Ends:
        repairs, n, inner = self.repairs, len(self.rows), self._repaired.ends()
        own = inner.rows < repairs.n_own
        rows, reasons, candidates, probabilities = Ends._make(
            each[own] for each in inner.renumbered(repairs.rows)
        )
        place = np.full(n, -1)
        place[rows] = np.arange(len(rows))
        ends = np.flatnonzero(np.bincount(self._made.edges[:, 0], minlength=n) == 0)
        place, scene = place[ends], self.constraints.scene
        reasons = np.select(
            [np.isin(ends, scene.movie.rows[self.constraints.dropped]), place >= 0, repairs.split[ends]],
            ["dropped", np.append(reasons, "")[place], "piece of a cell"],
            "lost in a mask error",
        )
        found = Ends(ends, reasons, np.append(candidates, -1)[place], np.append(probabilities, 0)[place])
        return found.renumbered(self.rows)

    def mask_errors(self) -> dict[str, Ints]:
        return {"split": self.rows[self.repairs.split], "merged": self.rows[self.repairs.merged]}

    def findings(self) -> dict[str, str]:
        n_cut, n_merged = self.repairs.split[self.repairs.rows].sum(), self.repairs.merged.sum()
        n_buds = np.isin(self._made.edges[:, 1], self.buds.links[:, 1]).sum()
        errors = f"{n_cut:,} split and {n_merged:,} merged (see the column mask_error)"
        return ({"mask errors": errors} if n_cut or n_merged else {}) | (
            {"divisions": f"by budding; buds joined to their mothers: {n_buds:,}"} if n_buds else {}
        )

    @property
    def _repaired(self) -> Movie:
        return Movie(np.arange(len(self.repairs.rows)), self.first, self.solution)

    def _allowed(self, edges: Ints) -> Bools:
        return self.constraints.allowed(*np.argsort(self.constraints.scene.movie.rows)[edges].T)

    @cached_property
    def _bud_links(self) -> Candidates:
        return Candidates(*self.buds.among(self._allowed(self.buds.links)))

    @cached_property
    def _made(self) -> Candidates:
        """A row takes the first link that is offered to it, and keeps its first two successors."""
        forced = self.constraints.scene.movie.rows[self.constraints.forced.T]
        bud_links, chances = self._bud_links
        likely = np.argsort(-chances, kind="stable")
        likely = likely[np.bincount(bud_links[:, 1], chances)[bud_links[likely, 1]] > 0.5]
        offers = [
            (forced, np.ones(len(forced))),
            (bud_links[likely], chances[likely]),
            self.repairs.restore(*self._repaired.links()),
            (self.buds.sprouts, np.full(len(self.buds.sprouts), _SPROUT_CONFIDENCE)),
        ]
        edges, probabilities = map(np.concatenate, zip(*offers, strict=True))
        # A mother keeps her own next row before she takes a bud.
        ranks = np.repeat([0, 2, 1, 1], [len(each) for each, _ in offers])
        kept = np.flatnonzero(self._allowed(edges))
        kept = kept[np.unique(edges[kept, 1], return_index=True)[1]]
        kept = kept[np.lexsort((-probabilities[kept], ranks[kept], edges[kept, 0]))]
        n_before = np.arange(len(kept)) - np.searchsorted(edges[kept, 0], edges[kept, 0])
        kept = kept[n_before < (1 if self.constraints.divisions is False else 2)]
        return Candidates(edges[kept], probabilities[kept])
