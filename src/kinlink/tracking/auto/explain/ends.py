"""Why each track ends, and the best link that was turned down."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.rounds import Outcome
from kinlink.tracking.auto.vectors import length, pick, strongest

_IN_THE_RUNNING = 0.05


class Ends(NamedTuple):
    """One entry for each point without a successor. Points are named by their input row."""

    rows: Ints
    reasons: NDArray[np.str_]
    candidates: Ints
    """The best rejected successor, or -1."""
    probabilities: Floats

    def renumbered(self, rows: Ints) -> "Ends":
        return self._replace(rows=rows[self.rows], candidates=np.append(rows, -1)[self.candidates])


def explain_ends(outcome: Outcome, chosen: Ints) -> Ends:
    """``chosen`` are the positions of the links that were made among the beliefs."""
    beliefs, scene, motion = outcome.beliefs, outcome.limits.scene, outcome.census.motion
    leads_on, has_parent = (np.bincount(end[chosen], minlength=scene.n) > 0 for end in beliefs[:2])
    ends, links = np.flatnonzero(~leads_on), np.flatnonzero(~leads_on[beliefs.sources])
    sources, targets, probabilities = (
        beliefs.sources[links],
        beliefs.targets[links],
        beliefs.probabilities[links],
    )

    # A ruling hides a link's probability, so what it would have been is judged from its score.
    barred = outcome.limits.barred(sources, targets)
    free = ~has_parent[targets]
    would_be = np.where(free, 1 / (1 + np.exp(-outcome.scores[links].clip(-30, 30) / 1.5)), 0)
    merits = np.where(outcome.limits.allowed(sources, targets), probabilities, would_be)
    best = strongest(
        sources, merits + 1e-9 * outcome.scores[links].clip(-99, 99).astype(np.float64), scene.n
    )[ends]

    def of_best(values: NDArray[Any], otherwise: float = 0) -> NDArray[Any]:
        return np.append(values, values.dtype.type(otherwise))[best]

    reach = length(pick(motion.flow, ends)) + 2 * motion.noise[ends]
    causes = {
        "last frame": scene.frame_index[ends] == scene.n_frames - 1,
        **{ruling: of_best(excluded & free) for ruling, excluded in barred.items()},
        "lone detection": ~has_parent[ends] & (scene.frame_index[ends] > 0),
        "candidate taken": of_best(~free & (probabilities > _IN_THE_RUNNING)),
        "candidate unlikely": of_best(probabilities > _IN_THE_RUNNING),
        "left at the edge": scene.to_border[ends] < reach,
    }
    reasons = np.select(list(causes.values()), list(causes), "vanished")
    found = Ends(ends, reasons, of_best(targets, -1), of_best(merits).astype(np.float64))
    return found.renumbered(scene.movie.rows)
