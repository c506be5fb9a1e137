"""What is known of a movie before any link: its layout in space and time, in units of its own spacing."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints, as_ints
from kinlink.core.errors import InvalidInput
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.trees import batches
from kinlink.formats.tables.uncertainty import stated_errors
from kinlink.tracking.auto.appearance import Appearance
from kinlink.tracking.auto.displacements import Displacement
from kinlink.tracking.auto.vectors import Array, length, log, sample_of

NEIGHBOURS = 12
CLOSE = 4  # the neighbours that set a point's spacing and share its motion most closely
CROWD = 8  # the neighbours that make up a point's surroundings
FEW_POINTS = 5  # in a frame: with fewer, the next may well be empty by chance
_FARTHEST = 1e6  # spacings; keeps a wild coordinate within single precision
_LARGEST = 1e100  # beyond this a coordinate's square would overflow
_LEAST_SPACING, _MOST_REACH = 0.01, 10  # of the typical spacing, and of a point's own
_STEPS_A_SPACING = 10  # where no frame has two points
_AS_IF_SCATTERED = {1: 0.4, 2: 0.61, 3: 0.73}  # the nearest neighbour over the close ones, by dimension
_PACKED = 0.08  # how far that is exceeded by objects that keep their distance, as cells do
_NEVER_CLOSE = 0.66  # the first decile of the nearest neighbours over their median; by chance 0.53 at most
_COARSEST_GRAIN = 0.6  # spacings
_BURST = 30  # times the points of the frames on either side
_AHEAD = 3
_POINTS_A_TASK = 8000


class Scene:
    """Points are numbered as in ``movie``. ``frame_index`` counts the frames that have points, from 0."""

    def __init__(self, points: Points, appearance: dict[str, Appearance] | None = None) -> None:
        self.movie = movie = Forest.of(_tamed(points.physical), points.frames)
        self.n, self.n_frames = len(movie), len(movie.groups)
        self.counts = np.diff(movie.starts)
        self.frame_index = movie.per_point(np.arange(self.n_frames))
        self.frames = movie.per_point(movie.groups)
        self.has_before, self.has_after = self.frame_index > 0, self.frame_index < self.n_frames - 1
        is_dark = np.minimum(self.counts[:-1], self.counts[1:]) < FEW_POINTS
        self.exposures = np.append(0, np.where(is_dark, np.diff(movie.groups), 1).cumsum())
        """Counts the frames in which a point could have been seen. One amid full frames was not recorded."""

        columns = movie.positions.T
        self._low, self._high = (np.array([end(each) for each in columns]) for end in (np.min, np.max))
        self.axes = (
            np.flatnonzero(self._high > self._low) if (self._high > self._low).any() else np.array([2])
        )
        self.ndim = points.positions.shape[1]
        self.appearance = {kind: each.take(movie.rows) for kind, each in (appearance or {}).items()}

        self.neighbours = np.empty((self.n, NEIGHBOURS), np.int32)
        """(n, k) in the same frame, nearest first, with -1 where the frame has too few."""
        nearest, spacing, farthest = np.hstack(parallel_map(self._find_neighbours, self.batches()))
        known = sample_of(spacing[spacing > 0])
        self.unit = float(np.median(known)) if len(known) else self._unit_of_lone_points()
        """The typical spacing, in physical units. Every other length here is a multiple of it."""
        self.spacing = self.scaled(np.where(spacing > 0, spacing, self.unit)).clip(min=_LEAST_SPACING)
        self.nearest = np.minimum(self.scaled(nearest), self.spacing)
        self.farthest = np.minimum(self.scaled(farthest), _MOST_REACH * self.spacing)
        errors, pixel = stated_errors(points), (points.spacing or (1,))[-1]
        self.error_variances = None if errors is None else self.scaled(errors[movie.rows, -1] * pixel) ** 2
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
    def places(self) -> Floats:
        """Physical positions along the axes that vary."""
        return self.movie.positions if len(self.axes) == 3 else self.movie.positions.take(self.axes, axis=1)

    @cached_property
    def to_border(self) -> Array:
        columns = ((self.movie.positions[:, axis], axis) for axis in self.axes)
        gaps = [np.minimum(each - self._low[axis], self._high[axis] - each) for each, axis in columns]
        return self.scaled(np.minimum.reduce(gaps))

    @cached_property
    def outward(self) -> Array:
        """Points away from the neighbours: short inside a crowd, and near 1 at its rim."""

        def of_batch(span: slice) -> Array:
            own = np.arange(span.start, span.stop)
            total = np.zeros((len(self.axes), len(own)), np.float32)
            for others in self.neighbours[span, :CROWD].T:
                away = self.steps(np.where(others >= 0, others, own), own)
                total += away / (CROWD * length(away) + 1e-9)
            return total

        return np.hstack(parallel_map(of_batch, self.batches()))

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
        return self.frame_means(log(np.minimum(self.strides / self.spacing, _MOST_REACH)))

    @cached_property
    def is_sparse(self) -> bool:
        return bool(np.median(self.counts) < FEW_POINTS)

    @cached_property
    def is_packed(self) -> bool:
        """Whether neighbours keep their distance, and are not scattered at random."""
        some = sample_of(np.flatnonzero((self.counts >= FEW_POINTS)[self.frame_index]))
        if self.is_sparse:
            return False
        close, usual = np.quantile(self.nearest[some], [0.1, 0.5])  # this also tells in a row or a channel
        evenness = np.mean(self.nearest[some] / self.spacing[some]) - _AS_IF_SCATTERED[len(self.axes)]
        return bool(evenness > _PACKED or close > _NEVER_CLOSE * usual)

    @cached_property
    def grain(self) -> float:
        """The pixel that positions were rounded to, or 0. A grid of the objects themselves is none."""
        grains = []
        for values in sample_of(self.places.T):
            gaps = np.diff(np.unique(values))
            multiples = gaps / gaps.min(initial=np.inf)
            grains.append(
                gaps.min() if len(gaps) and np.allclose(multiples, multiples.round(), atol=1e-3) else 0
            )
        grain = min(grains) / self.unit
        return float(grain) if grain < _COARSEST_GRAIN else 0.0

    @cached_property
    def in_a_burst(self) -> Bools:
        """The points of a frame that is far fuller than those beside it. They are left unlinked."""
        beside = np.maximum(np.append(self.counts[1:], 0), np.append(0, self.counts[:-1]))
        return np.asarray(self.counts > _BURST * beside.clip(min=FEW_POINTS))[self.frame_index]

    def batches(self) -> list[slice]:
        """Return runs of points that hold whole frames."""
        return [self.movie.span(batch) for batch in batches(self.movie.starts, _POINTS_A_TASK)]

    def misses(self, sources: Ints, targets: Ints) -> Ints:
        """Return how often each link's object went unseen on the way."""
        return np.asarray(
            self.exposures[self.frame_index[targets]] - self.exposures[self.frame_index[sources]] - 1
        )

    def steps(self, sources: Ints, targets: Ints) -> Array:
        steps = np.empty((len(self.axes), len(sources)), np.float32)
        _fill_steps(self.movie.positions, self.axes, as_ints(sources), as_ints(targets), self.unit, steps)
        return steps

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

    def shifted(self, points: Ints, shifts: Array) -> Floats:
        """Return the physical positions of ``points`` after ``shifts``, for searching."""
        positions = self.movie.positions.take(points, axis=0)
        for axis, shift in zip(self.axes, shifts, strict=True):
            positions[:, axis] += shift.astype(np.float64) * self.unit
        return positions

    def around(self, values: Array | Bools, k: int = NEIGHBOURS) -> Array:
        """Sum (n,) or (rows, n) values over each point's ``k`` nearest neighbours."""
        rows = np.atleast_2d(np.ascontiguousarray(values, np.float32))
        total = np.empty_like(rows)
        _sum_around(rows, self.neighbours, k, total)
        return total.reshape(values.shape)

    def frame_means(self, values: Array) -> Array:
        return np.add.reduceat(values, self.movie.starts[:-1]) / self.counts.astype(np.float32)

    def scaled(self, lengths: Floats) -> Array:
        with np.errstate(over="ignore"):
            return (lengths / self.unit).clip(-_FARTHEST, _FARTHEST).astype(np.float32, order="C")

    @cached_property
    def _nearest_ahead(self) -> tuple[NDArray[np.int32], Array]:
        ahead, strides = np.full((self.n, _AHEAD), -1, np.int32), np.full(self.n, _FARTHEST, np.float32)

        def search(span: slice) -> None:
            points = np.arange(span.start, min(span.stop, self.movie.starts[-2]))
            places = self.landings(points, np.zeros((len(self.axes), 1), np.float32))
            ahead[points], strides[points] = self.nearest_ahead(points, places, _AHEAD)

        parallel_map(search, self.batches())
        return ahead, strides

    def _find_neighbours(self, span: slice) -> Floats:
        """Fill in the neighbours, and return the distance of the nearest, the close and the farthest."""
        places, frame_index = self.movie.positions[span], self.frame_index[span]
        found, squared = self.movie.nearest(places, NEIGHBOURS + 1, group_index=frame_index)
        self.neighbours[span] = found[:, 1:]
        close = np.sqrt(np.ascontiguousarray(squared[:, 1 : CLOSE + 1].T))
        known = np.isfinite(close)
        spacing = np.where(known, close, 0).sum(axis=0) / known.sum(axis=0).clip(min=1)
        return np.stack((close[0], spacing, np.sqrt(squared[:, -1])))

    def _unit_of_lone_points(self) -> float:
        steps = np.linalg.norm(np.diff(self.movie.positions, axis=0), axis=1)
        return _STEPS_A_SPACING * float(np.median(steps[steps > 0])) if steps.any() else 1.0


def _tamed(positions: Floats) -> Floats:
    """Bring a few wild coordinates near enough to be measured. They stay far from all others."""
    if max(positions.max(), -positions.min()) <= _LARGEST:
        return positions
    if (np.abs(positions) > _LARGEST).any(axis=1).mean() > 0.5:
        raise InvalidInput(f"Most coordinates are beyond {_LARGEST:g}. Give them in a larger unit.")
    return positions.clip(-_LARGEST, _LARGEST)


@lean_kernel
def _fill_steps(
    positions: Floats, axes: Ints, sources: Ints, targets: Ints, unit: float, steps: Array
) -> None:
    for row in range(len(axes)):
        axis = axes[row]
        for link in range(len(sources)):
            step = (positions[targets[link], axis] - positions[sources[link], axis]) / unit
            steps[row, link] = min(max(step, -_FARTHEST), _FARTHEST)


@lean_kernel
def _sum_around(values: Array, neighbours: NDArray[np.int32], k: int, total: Array) -> None:
    for point in range(len(neighbours)):
        count = k
        while count and neighbours[point, count - 1] < 0:
            count -= 1
        for row in range(len(values)):
            gathered = np.float32(0)
            for rank in range(count):
                gathered += values[row, np.uint64(neighbours[point, rank])]
            total[row, point] = gathered
