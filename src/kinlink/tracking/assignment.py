"""One-to-one linking by distance, with the gate priced inside the assignment."""

from dataclasses import dataclass

import numpy as np

from kinlink.core.method import GATE, Method, option
from kinlink.core.points import Points
from kinlink.core.search import Candidates, Forest
from kinlink.core.solver import best_matching
from kinlink.core.tracks import Tracks
from kinlink.tracking.frame_pairs import as_edges, map_frame_pairs


@dataclass(frozen=True, kw_only=True)
class Assignment(Method):
    """Link each frame to the next so that the sum of ``max_distance - distance`` is greatest.

    Ending a track costs exactly the gate, so a far pair never blocks a near one. There are no divisions, and
    a missed detection ends its track.
    """

    name = "assignment"

    max_distance: float = option(8.0, GATE, "A link must be shorter than this.")

    def track(self, points: Points) -> Tracks:
        movie = Forest.of(points.physical, points.frames)
        links = map_frame_pairs(self._choose, movie, self.max_distance)
        return Tracks(points, as_edges(movie, links), settings=self.settings())

    def margins(self, shortest_interval: float) -> tuple[int, int]:
        return 0, 1

    def _choose(self, pairs: Candidates) -> Candidates:
        distances = np.sqrt(pairs.squared)
        # Past the sum of all distances a wider gate changes nothing, and would drown them in rounding.
        gate = min(self.max_distance, 2 * float(distances.sum()) or self.max_distance)
        return pairs.take(best_matching(pairs.sources, pairs.targets, gate - distances))
