"""What the user has ruled: the longest link and gap, whether cells divide, and links forced or forbidden."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Bools, Ints
from kinlink.core.errors import InvalidOption
from kinlink.tracking.auto.scene import Scene


def _no_links() -> Ints:
    return np.empty((2, 0), np.int64)


@dataclass(frozen=True)
class Limits:
    scene: Scene
    max_distance: float | None = None
    max_gap: int | None = None
    divisions: bool | None = None
    forced: Ints = field(default_factory=_no_links)
    """(2, m) sources and targets, numbered as in the scene."""
    forbidden: Ints = field(default_factory=_no_links)

    @classmethod
    def checked(
        cls,
        scene: Scene,
        max_distance: float | None,
        max_gap: int | None,
        divisions: bool | None,
        forced: ArrayLike,
        forbidden: ArrayLike,
    ) -> Self:
        """Take links as pairs of input rows, and refuse rulings that contradict one another."""
        links = _as_links(scene, forced, "forced"), _as_links(scene, forbidden, "forbidden")
        limits = cls(scene, max_distance, max_gap, divisions, *links)
        sources, targets = limits.forced
        most = 1 if divisions is False else 2
        conflicts = {
            f"is {reason}": barred for reason, barred in limits._rulings(sources, targets).items()
        } | {
            "gives its later point a second parent": np.bincount(targets)[targets] > 1,
            f"is one of more than {most} from its earlier point": np.bincount(sources)[sources] > most,
        }
        for conflict, involved in conflicts.items():
            if involved.any():
                rows = ", ".join(
                    str(tuple(link)) for link in scene.movie.rows[limits.forced.T[involved][:3]].tolist()
                )
                raise InvalidOption(f"The forced link {rows} {conflict}. Drop one of the rulings.")
        return limits

    def barred(self, sources: Ints, targets: Ints) -> dict[str, Bools]:
        """Return, for each ruling in force, which links it excludes."""
        rulings = self._rulings(sources, targets)
        if self.forced.size:
            rulings["candidate forced elsewhere"] = np.isin(targets, self.forced[1]) & ~self.is_forced(
                sources, targets
            )
        return rulings

    def allowed(self, sources: Ints, targets: Ints) -> Bools:
        allowed: Bools = ~np.any(
            [np.zeros(len(sources), bool), *self.barred(sources, targets).values()], axis=0
        )
        return allowed

    def is_forced(self, sources: Ints, targets: Ints) -> Bools:
        return self._among(sources, targets, self.forced)

    def _rulings(self, sources: Ints, targets: Ints) -> dict[str, Bools]:
        scene, rulings = self.scene, {}
        if self.forbidden.size:
            rulings["forbidden"] = self._among(sources, targets, self.forbidden)
        if self.max_gap is not None:
            rulings["beyond max_gap"] = scene.frames[targets] - scene.frames[sources] - 1 > self.max_gap
        if self.max_distance is not None:
            steps = scene.movie.positions[targets] - scene.movie.positions[sources]
            rulings["beyond max_distance"] = np.linalg.norm(steps, axis=1) > self.max_distance
        return rulings

    def _among(self, sources: Ints, targets: Ints, links: Ints) -> Bools:
        return np.isin(sources * self.scene.n + targets, links[0] * self.scene.n + links[1])


def _as_links(scene: Scene, pairs: ArrayLike, name: str) -> Ints:
    rows = np.asarray(pairs, np.int64).reshape(-1, 2)
    if len(rows) == 0:
        return _no_links()
    if (outside := rows[((rows < 0) | (rows >= scene.n)).any(axis=1)]).size:
        raise InvalidOption(
            f"The {name} link {tuple(outside[0].tolist())} is not between rows 0 and {scene.n - 1}."
        )
    links = np.sort(np.argsort(scene.movie.rows)[rows], axis=1)
    if (level := rows[scene.frames[links[:, 0]] == scene.frames[links[:, 1]]]).size:
        raise InvalidOption(
            f"The {name} link {tuple(level[0].tolist())} joins two points of one frame. Drop it."
        )
    return np.ascontiguousarray(np.unique(links, axis=0).T)
