"""What is known of a movie before any link: its layout, its large motion, and how its points look."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.formats.tables.uncertainty import stated_errors
from kinlink.tracking.auto.appearance import Appearance
from kinlink.tracking.auto.displacements import Displacement
from kinlink.tracking.auto.layout import FARTHEST, MOST_REACH, Layout
from kinlink.tracking.auto.surroundings import Surroundings
from kinlink.tracking.auto.vectors import Array, log

_AHEAD = 3


class Scene(Layout):
    def __init__(self, points: Points, appearance: dict[str, Appearance] | None = None) -> None:
        super().__init__(points)
        rows = self.movie.rows
        self.appearance = {kind: each.take(rows) for kind, each in (appearance or {}).items()}
        errors, pixel = stated_errors(points), (points.spacing or (1,))[-1]
        self.error_variances = None if errors is None else self.scaled(errors[rows, -1] * pixel) ** 2
        """Of each point's localisation, if the table tells."""
        self.displacements: tuple[Displacement, ...] = ()

    def less(self, displacement: Displacement | None) -> Self:
        """Return the scene with more motion taken out of its steps."""
        if displacement is None:
            return self
        scene = copy(self)
        scene.displacements += (displacement,)
        for stale in ("_nearest_ahead", "frame_strides"):
            vars(scene).pop(stale, None)
        return scene

    def with_appearance(self, appearance: dict[str, Appearance]) -> Self:
        scene = copy(self)
        scene.appearance = appearance
        return scene

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self)

    @property
    def ahead(self) -> NDArray[np.int32]:
        """(n, 3): the nearest points of the next frame, or -1."""
        return self._nearest_ahead[0]

    @property
    def strides(self) -> Array:
        """The distance to the first of those."""
        return self._nearest_ahead[1]

    @cached_property
    def frame_strides(self) -> Array:
        """Each frame's mean logarithm of strides in spacings, which tells a jolt from an unrelated frame."""
        return self.frame_means(log(np.minimum(self.strides / self.spacing, MOST_REACH)))

    def moves(self, sources: Ints, targets: Ints) -> Array:
        """Return the steps of links, less the known displacements on the way."""
        steps = self.steps(sources, targets)
        for known in self.displacements:
            steps -= known.over(sources, self.frame_index[targets] - self.frame_index[sources])
        return steps

    def landings(self, points: Ints, moves: Array, hops: int = 1) -> Floats:
        """Return where ``points`` are ``hops`` frames on, after ``moves`` and the known displacements."""
        for known in self.displacements:
            moves = moves + known.over(points, np.full(len(points), hops))
        return self.shifted(points, moves)

    def nearest_ahead(self, points: Ints, places: Floats, k: int) -> tuple[Ints, Array]:
        """Return the points nearest to ``places`` in each point's next frame, and how near the first is."""
        found, squared = self.movie.nearest(places, k, group_index=self.frame_index[points] + 1)
        return found, self.scaled(np.sqrt(squared[:, 0]))

    @cached_property
    def _nearest_ahead(self) -> tuple[NDArray[np.int32], Array]:
        ahead, strides = np.full((self.n, _AHEAD), -1, np.int32), np.full(self.n, FARTHEST, np.float32)

        def search(span: slice) -> None:
            points = np.arange(span.start, min(span.stop, self.movie.starts[-2]))
            places = self.landings(points, np.zeros((len(self.axes), 1), np.float32))
            ahead[points], strides[points] = self.nearest_ahead(points, places, _AHEAD)

        parallel_map(search, self.batches())
        return ahead, strides
