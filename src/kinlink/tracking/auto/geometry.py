"""What is known of a movie before any link: its layout in space and time, in units of its own spacing."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.trees import batches
from kinlink.tracking.auto.appearance import find_looks
from kinlink.tracking.auto.vectors import Array, length, pick

_NEIGHBOURS = 12
CLOSE = 4  # the neighbours that set a point's spacing and share its motion most closely
_FARTHEST = 1e6  # spacings; keeps a wild coordinate within single precision


class Geometry:
    """Points are numbered as in ``movie``. ``frame_index`` counts the frames that have points, from 0."""

    def __init__(self, points: Points) -> None:
        self.movie = movie = Forest.of(points.physical, points.frames)
        self.n, self.n_frames = len(movie), len(movie.groups)
        self.counts = np.diff(movie.starts)
        self.frame_index = movie.per_point(np.arange(self.n_frames))
        self.frames = movie.groups[self.frame_index]
        low, high = movie.positions.min(axis=0), movie.positions.max(axis=0)
        self.axes = np.flatnonzero(high > low) if (high > low).any() else np.array([2])
        self.ndim = points.positions.shape[1]
        self.looks = find_looks(points, movie.rows, len(self.axes))

        found, squared = movie.nearest(movie.positions, _NEIGHBOURS + 1, group_index=self.frame_index)
        self.neighbours = np.ascontiguousarray(found[:, 1:])
        """(n, k) in the same frame, nearest first, with -1 where the frame has too few."""
        distances = np.sqrt(squared[:, 1:])
        n_close = np.isfinite(distances[:, :CLOSE]).sum(axis=1)
        spacing = np.nan_to_num(distances[:, :CLOSE], posinf=0).sum(axis=1) / n_close.clip(min=1)
        self.unit = float(np.median(spacing[spacing > 0])) if spacing.any() else self._unit_of_lone_points()
        """The typical spacing, in physical units. Every other length here is a multiple of it."""
        self.places = np.ascontiguousarray(movie.positions[:, self.axes])
        """Physical positions along the axes that vary."""
        self.spacing = self.scaled(np.where(spacing > 0, spacing, self.unit)).clip(min=0.01)
        self.nearest = np.minimum(self.scaled(distances[:, 0]), self.spacing)
        self.farthest = np.minimum(self.scaled(distances[:, -1]), 10 * self.spacing)
        self.to_border = self.scaled(
            np.minimum(movie.positions - low, high - movie.positions).T[self.axes].min(axis=0)
        )
        self.outward = np.concatenate(parallel_map(self._outward, self.batches()), axis=1)
        """Points away from the neighbours: short inside a crowd, and near 1 at its rim."""

    def batches(self, size: int = 16_000) -> list[slice]:
        """Return runs of points that hold whole frames."""
        return [self.movie.span(frame_index) for frame_index in batches(self.movie.starts, size)]

    def steps(self, sources: Ints, targets: Ints) -> Array:
        return self.scaled((self.places.take(targets, axis=0) - self.places.take(sources, axis=0)).T)

    def nearest_ahead(self, points: Ints, places: Floats, k: int) -> tuple[Ints, Array]:
        """Return the points nearest to ``places`` in each point's next frame, and how near the first is."""
        found, squared = self.movie.nearest(places, k, group_index=self.frame_index[points] + 1)
        return found, self.scaled(np.sqrt(squared[:, 0]))

    def shifted(self, points: Ints, shifts: Array) -> Floats:
        """Return the physical positions of ``points`` after ``shifts``, for searching."""
        positions = self.movie.positions.take(points, axis=0)
        for axis, shift in zip(self.axes, shifts, strict=True):
            positions[:, axis] += shift.astype(np.float64) * self.unit
        return positions

    def around(self, values: Array, k: int = _NEIGHBOURS) -> Array:
        """Sum (n,) or (rows, n) values over each point's ``k`` nearest neighbours."""
        padded = np.concatenate((values, np.zeros_like(values[..., :1])), axis=-1)
        total = np.zeros_like(values)
        for rank in range(k):
            total += pick(padded, self.neighbours[:, rank])
        return total

    def scaled(self, lengths: Floats) -> Array:
        with np.errstate(over="ignore"):
            return (lengths / self.unit).clip(-_FARTHEST, _FARTHEST).astype(np.float32, order="C")

    def _outward(self, span: slice) -> Array:
        own = np.arange(span.start, span.stop)
        total = np.zeros((len(self.axes), len(own)), np.float32)
        for others in self.neighbours[span, :8].T:
            away = self.steps(np.where(others >= 0, others, own), own)
            total += away / (8 * length(away) + 1e-9)
        return total

    def _unit_of_lone_points(self) -> float:
        steps = np.linalg.norm(np.diff(self.movie.positions, axis=0), axis=1)
        return 10 * float(np.median(steps[steps > 0])) if steps.any() else 1.0
