"""One movie's part in a result, with its points named by their rows in the whole table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.corrections import Corrections
from kinlink.tracking.auto.explain.doubts import Candidates
from kinlink.tracking.auto.explain.ends import Ends, explain_ends
from kinlink.tracking.auto.solution import Solution
from kinlink.tracking.auto.tasks import item_by_item

_IN_THE_RUNNING = 1e-4


@dataclass(frozen=True)
class Movie:
    rows: Ints
    """Rising."""
    first: Solution | None
    """Without corrections, so that their order does not matter. ``None`` for a single frame."""
    solution: Solution | None

    def renumbered(self, rows: Ints) -> Self:
        return replace(self, rows=rows[self.rows])

    def corrected(self, corrections: Corrections) -> Self:
        """Apply those of the table's corrections that concern this movie."""
        own = corrections.within(self.rows)
        if self.first is None or not any(map(len, own)):
            return self
        return replace(self, solution=self.first.corrected(self.first.constraints.corrected(own)))

    def links(self) -> tuple[Ints, Floats]:
        """Return the links that were made, and their probabilities."""
        return self._links(np.empty(0, np.int64) if self.solution is None else self.solution.chosen)

    def candidates(self) -> Candidates:
        likely = self.solution is not None and self.solution.beliefs.probabilities > _IN_THE_RUNNING
        return self._links(np.flatnonzero(likely))

    def ends(self) -> Ends:
        if self.solution is None:
            return Ends.alike(self.rows, "last frame")
        return explain_ends(self.solution).renumbered(self.rows)

    def mask_errors(self) -> dict[str, Ints]:
        """Return the rows of the masks that are ``split``, and of those that are ``merged``."""
        return {}

    def findings(self) -> dict[str, str]:
        """Return, in words, what was found besides the solution."""
        return {}

    def _links(self, which: Ints) -> Candidates:
        if self.solution is None:
            return Candidates(np.empty((0, 2), np.int64), np.empty(0))
        beliefs, rows = self.solution.beliefs, self.rows[self.solution.scene.movie.rows]

        def name(part: slice) -> tuple[Ints, Floats]:
            links = which[part]
            edges = np.stack((rows[beliefs.sources[links]], rows[beliefs.targets[links]]))
            return edges, (beliefs.moves[links] + beliefs.daughters[links]).astype(np.float64).clip(max=1)

        edges, probabilities = item_by_item(name, len(which))
        return Candidates(np.ascontiguousarray(edges.T), probabilities)
