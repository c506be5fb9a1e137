"""What the user has laid down: the longest link and gap, whether cells divide, and their corrections."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.errors import InvalidOption
from kinlink.tracking.auto.corrections import Corrections
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.scoring.propagation import SWEEPS, Propagation
from kinlink.tracking.auto.vectors import Array

_CERTAIN = 14.0  # log odds


def _no_links() -> Ints:
    return np.empty((2, 0), np.int64)


@dataclass(frozen=True)
class Constraints:
    scene: Scene
    max_distance: float | None = None
    max_gap: int | None = None
    divisions: bool | None = None
    forced: Ints = field(default_factory=_no_links)
    """(2, m) sources and targets, numbered as in the scene."""
    forbidden: Ints = field(default_factory=_no_links)
    dropped: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """False objects."""
    lacks_divisions: bool = False
    """Whether the movie showed that it has none. Forced ones still hold."""

    def corrected(self, corrections: Corrections) -> Self:
        """Take corrections that name input rows, and refuse those that contradict one another."""
        scene = self.scene
        numbers = np.empty(scene.n, np.int64)
        numbers[scene.movie.rows] = np.arange(scene.n)
        corrected = replace(
            self,
            forced=_as_links(scene, numbers, corrections.forced, "forced"),
            forbidden=_as_links(scene, numbers, corrections.forbidden, "forbidden"),
            dropped=numbers[corrections.dropped],
        )
        sources, targets = corrected.forced
        most = 1 if self.divisions is False else 2
        conflicts = {
            f"is {reason}": barred for reason, barred in corrected._bars(sources, targets).items()
        } | {
            "gives its later point a second parent": np.bincount(targets)[targets] > 1,
            f"is one of more than {most} from its earlier point": np.bincount(sources)[sources] > most,
        }
        for conflict, involved in conflicts.items():
            if involved.any():
                links = scene.movie.rows[corrected.forced.T[involved][:3]].tolist()
                named = ", ".join(str(tuple(link)) for link in links)
                raise InvalidOption(f"The forced link {named} {conflict}. Take back one of the two.")
        return corrected

    @property
    def corrected_points(self) -> Ints:
        return np.concatenate((self.forced.ravel(), self.forbidden.ravel(), self.dropped))

    def barred(self, sources: Ints, targets: Ints) -> dict[str, Bools]:
        """Return, for each constraint in force, which links it excludes."""
        bars = self._bars(sources, targets)
        if self.forced.size:
            taken = np.isin(targets, self.forced[1], kind="table")
            bars["candidate forced elsewhere"] = taken & ~self.is_forced(sources, targets)
        return bars

    def allowed(self, sources: Ints, targets: Ints) -> Bools:
        allowed = np.ones(len(sources), bool)
        for barred in self.barred(sources, targets).values():
            allowed &= ~barred
        return allowed

    def infer(
        self, propagation: Propagation, moves: Array, divisions: Array, n_sweeps: int = SWEEPS
    ) -> Beliefs:
        """Return the beliefs for these log odds, among the solutions that keep every constraint."""
        sources, targets, pairs = propagation.hypotheses
        if not self.barred(sources[:0], targets[:0]):
            return propagation.infer(moves, divisions, n_sweeps)
        shifts = np.where(self.allowed(sources, targets), np.float32(0), np.float32(-np.inf))
        if not self.forced.size:
            beliefs = propagation.infer(moves + shifts, divisions + shifts[pairs].sum(axis=0), n_sweeps)
            return beliefs._replace(scores=moves)

        # A forced link leaves open whether its source also has a second daughter.
        forced = self.is_forced(sources, targets)
        n_forced = np.bincount(sources[forced], minlength=self.scene.n)[sources]
        shifts[forced] = _CERTAIN - moves[forced]
        possible = forced[pairs].sum(axis=0) == n_forced[pairs[0]]
        beliefs = propagation.infer(
            np.where(forced == n_forced, moves + shifts, -np.inf),
            np.where(possible, divisions + shifts[pairs].sum(axis=0), -np.inf),
            n_sweeps,
        )
        beliefs.daughters[forced & (n_forced > 1)] = 1
        beliefs.moves[forced] = 1 - beliefs.daughters[forced]
        return beliefs._replace(scores=moves)

    def is_forced(self, sources: Ints, targets: Ints) -> Bools:
        return self._among(sources, targets, self.forced)

    def is_forbidden(self, sources: Ints, targets: Ints) -> Bools:
        return self._among(sources, targets, self.forbidden)

    def _bars(self, sources: Ints, targets: Ints) -> dict[str, Bools]:
        scene, bars = self.scene, {}
        if self.forbidden.size:
            bars["forbidden"] = self.is_forbidden(sources, targets)
        if self.dropped.size:
            bars["to a dropped object"] = np.isin(sources, self.dropped) | np.isin(targets, self.dropped)
        if self.max_gap is not None:
            bars["beyond max_gap"] = scene.frames[targets] - scene.frames[sources] - 1 > self.max_gap
        if self.max_distance is not None:
            steps = scene.movie.positions[targets] - scene.movie.positions[sources]
            bars["beyond max_distance"] = np.linalg.norm(steps, axis=1) > self.max_distance
        return bars

    def _among(self, sources: Ints, targets: Ints, links: Ints) -> Bools:
        if not links.size:
            return np.zeros(len(sources), bool)
        among = np.isin(sources, links[0], kind="table")
        among[among] = np.isin(
            sources[among] * self.scene.n + targets[among], links[0] * self.scene.n + links[1]
        )
        return among


def _as_links(scene: Scene, numbers: Ints, rows: Ints, name: str) -> Ints:
    links = np.sort(numbers[rows], axis=1)
    if (level := rows[scene.frames[links[:, 0]] == scene.frames[links[:, 1]]]).size:
        raise InvalidOption(
            f"The {name} link {tuple(level[0].tolist())} joins two points of one frame. Drop it."
        )
    return np.ascontiguousarray(np.unique(links, axis=0).T)
