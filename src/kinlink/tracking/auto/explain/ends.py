"""Why each track ends, and the best link that was turned down."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.solution import Solution
from kinlink.tracking.auto.vectors import length, strongest

END_REASONS = {
    "last frame": "The movie ends.",
    "dropped": "It was marked as a false object.",
    "forbidden": "The link to the best candidate was forbidden.",
    "to a dropped object": "The best candidate was marked as a false object.",
    "beyond max_gap": "The best candidate comes later than max_gap allows.",
    "beyond max_distance": "The best candidate is farther away than max_distance allows.",
    "candidate forced elsewhere": "The best candidate was linked to another object by hand.",
    "lone detection": "It has no predecessor either, so it may be false.",
    "candidate taken": "The best candidate has a likelier predecessor.",
    "candidate unlikely": "The best candidate is more likely wrong than right.",
    "left at the edge": "It is within a step or two of the border.",
    "piece of a cell": "It is the smaller piece of a split mask. The larger one has the cell's track.",
    "lost in a mask error": "Its mask merges with another, and the cell is not seen by itself again.",
    "vanished": "Nothing in the next frames could be the same object.",
}

_IN_THE_RUNNING = 0.05
_SOFTENING = 1.5  # of log odds that no rival has tested
_LEAVING = 2  # steps from the border


class Ends(NamedTuple):
    """One entry for each point without a successor. Points are named by their input row."""

    rows: Ints
    reasons: NDArray[np.str_]
    candidates: Ints
    """The best rejected successor, or -1."""
    probabilities: Floats

    @classmethod
    def alike(cls, rows: Ints, reason: str) -> Ends:
        return cls(rows, np.full(len(rows), reason), np.full(len(rows), -1), np.zeros(len(rows)))

    def renumbered(self, rows: Ints) -> Ends:
        return self._replace(rows=rows[self.rows], candidates=np.append(rows, -1)[self.candidates])


def explain_ends(solution: Solution) -> Ends:
    constraints, scene = solution.constraints, solution.scene
    leads_on, has_parent = (np.bincount(end, minlength=scene.n) > 0 for end in solution.links)
    ends = np.flatnonzero(~leads_on)
    beliefs = solution.beliefs.take(np.flatnonzero(~leads_on[solution.beliefs.sources]))
    sources, targets, probabilities = beliefs.sources, beliefs.targets, beliefs.probabilities

    # A constraint hides a link's probability, so what it would have been is judged from its score.
    free = ~has_parent[targets]
    would_be = np.where(free, 1 / (1 + np.exp(-beliefs.scores.clip(-30, 30) / _SOFTENING)), 0)
    merits = np.where(constraints.allowed(sources, targets), probabilities, would_be)
    best = strongest(sources, merits, scene.n)[ends]

    def of_best(values: NDArray[Any], otherwise: float = 0) -> NDArray[Any]:
        return np.append(values, values.dtype.type(otherwise))[best]

    causes = {
        "last frame": ~scene.has_after[ends],
        "dropped": np.isin(ends, constraints.dropped),
        **{bar: of_best(excluded & free) for bar, excluded in constraints.barred(sources, targets).items()},
        "lone detection": ~has_parent[ends] & scene.has_before[ends],
        "candidate taken": of_best(~free & (probabilities > _IN_THE_RUNNING)),
        "candidate unlikely": of_best(probabilities > _IN_THE_RUNNING),
        "left at the edge": scene.to_border[ends]
        < length(solution.flow(ends)) + _LEAVING * solution.noise(ends),
    }
    reasons = np.select(list(causes.values()), list(causes), "vanished")
    found = Ends(ends, reasons, of_best(targets, -1), of_best(merits).astype(np.float64))
    return found.renumbered(scene.movie.rows)
