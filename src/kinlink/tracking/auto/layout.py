"""Where a movie's points lie in space and time, in units of their own spacing."""

from copy import copy
from functools import cached_property, partial
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints, as_ints
from kinlink.core.errors import InvalidInput
from kinlink.core.kernel import lean_kernel
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.trees import batches
from kinlink.tracking.auto.tasks import at_once, item_by_item, joined_map
from kinlink.tracking.auto.vectors import Array, sample_of

CLOSE = 4  # the neighbours that set a point's spacing and share its motion most closely
FEW_POINTS = 5  # in a frame: with fewer, the next may well be empty by chance
FARTHEST = 1e6  # spacings; keeps a wild coordinate within single precision
MOST_REACH = 10  # of a point's own spacing
_LARGEST = 1e100  # beyond this a coordinate's square would overflow
_LEAST_SPACING = 0.01  # of the typical one
_STEPS_A_SPACING = 10  # where no frame has two points
_AS_IF_SCATTERED = {1: 0.4, 2: 0.61, 3: 0.73}  # the nearest neighbour over the close ones, by dimension
_PACKED = 0.08  # how far that is exceeded by objects that keep their distance, as cells do
_NEVER_CLOSE = 0.66  # the first decile of the nearest neighbours over their median; by chance 0.53 at most
_FINE_GRAIN, _COARSEST_GRAIN = 0.08, 0.6  # spacings
_FEWEST_PIXELS = 10  # along an axis; fewer round numbers prove nothing
_DITHER = 0.3  # pixels
_BURST = 30  # times the points of the frames on either side
_POINTS_A_TASK = 8000


class Layout:
    """Points are numbered as in ``movie``. ``frame_index`` counts the frames that have points, from 0."""

    def __init__(self, points: Points) -> None:
        self.movie = movie = Forest.of(_tamed(points.physical), points.frames)
        self.positions = movie.positions
        """Those that steps are measured between."""
        self.n, self.n_frames = len(movie), len(movie.groups)
        self.counts = np.diff(movie.starts)
        self.frame_index = movie.per_point(np.arange(self.n_frames))
        self.frames = movie.per_point(movie.groups)
        self.has_before, self.has_after = self.frame_index > 0, self.frame_index < self.n_frames - 1
        is_dark = np.minimum(self.counts[:-1], self.counts[1:]) < FEW_POINTS
        self.exposures = np.append(0, np.where(is_dark, np.diff(movie.groups), 1).cumsum())
        """Counts the frames in which a point could have been seen. One amid full frames was not recorded."""

        self._low, self._high = np.transpose(
            at_once(self.n, *(partial(_extremes, each) for each in movie.positions.T))
        )
        varies = self._high > self._low
        self.axes = np.flatnonzero(varies) if varies.any() else np.array([2])
        self.ndim = points.positions.shape[1]

        self.close = np.empty((self.n, CLOSE), np.int32)
        """The neighbours in the same frame, nearest first, with -1 where the frame has too few."""
        nearest, spacing = joined_map(self._find_close, self.batches())
        known = sample_of(spacing[spacing > 0])
        self.unit = float(np.median(known)) if len(known) else self._unit_of_lone_points()
        """The typical spacing, in physical units. Every other length here is a multiple of it."""

        def measure(span: slice) -> tuple[Array, Array, Array]:
            own = self.scaled(np.where(spacing[span] > 0, spacing[span], self.unit)).clip(min=_LEAST_SPACING)
            return own, np.minimum(self.scaled(nearest[span]), own), self._to_border(span)

        self.spacing, self.nearest, self.to_border = item_by_item(measure, self.n)

    @cached_property
    def places(self) -> Floats:
        """Physical positions along the axes that vary."""
        return self.movie.positions if len(self.axes) == 3 else self.movie.positions.take(self.axes, axis=1)

    @cached_property
    def is_sparse(self) -> bool:
        return bool(np.median(self.counts) < FEW_POINTS)

    @cached_property
    def is_packed(self) -> bool:
        """Whether neighbours keep their distance, and are not scattered at random."""
        if self.is_sparse:
            return False
        some = sample_of(np.flatnonzero((self.counts >= FEW_POINTS).repeat(self.counts)))
        close, usual = np.quantile(self.nearest[some], [0.1, 0.5])  # this also tells in a row or a channel
        evenness = np.mean(self.nearest[some] / self.spacing[some]) - _AS_IF_SCATTERED[len(self.axes)]
        return bool(evenness > _PACKED or close > _NEVER_CLOSE * usual)

    @cached_property
    def grain(self) -> float:
        """The pixel that positions were rounded to, or 0. A grid of the objects themselves is none."""
        all_gaps = [np.diff(np.unique(values)) for values in sample_of(self.places.T)]
        if max(map(len, all_gaps)) < _FEWEST_PIXELS:
            return 0.0
        grains = []
        for gaps in all_gaps:
            multiples = gaps / gaps.min(initial=np.inf)
            is_whole = len(gaps) and np.allclose(multiples, multiples.round(), atol=1e-3)
            grains.append(gaps.min() if is_whole else 0)
        grain = min(grains) / self.unit
        return float(grain) if grain < _COARSEST_GRAIN else 0.0

    @property
    def rounding_variance(self) -> float:
        """Whole pixels add a twelfth of a pixel squared at each end of a step."""
        return self.grain**2 / 6

    @cached_property
    def in_a_burst(self) -> Bools:
        """The points of a frame that is far fuller than those beside it. They are left unlinked."""
        beside = np.maximum(np.append(self.counts[1:], 0), np.append(0, self.counts[:-1]))
        return np.asarray(self.counts > _BURST * beside.clip(min=FEW_POINTS)).repeat(self.counts)

    def dithered(self) -> Self:
        """Scatter coarse positions within their pixels. The networks take equal steps for exact ones."""
        if self.grain < _FINE_GRAIN:
            return self
        layout, reach = copy(self), _DITHER * self.grain * self.unit
        layout.positions = self.positions.copy()
        layout.positions[:, self.axes] += np.random.default_rng(0).uniform(-reach, reach, self.places.shape)
        return layout

    def batches(self) -> list[slice]:
        """Return runs of points that hold whole frames."""
        return [self.movie.span(batch) for batch in batches(self.movie.starts, _POINTS_A_TASK)]

    def neighbours_of(self, points: Ints | slice, k: int) -> tuple[Ints, Floats]:
        """Return the ``k`` nearest points in the same frame, or -1, and their squared physical distances."""
        places, frame_index = self.movie.positions[points], self.frame_index[points]
        found, squared = self.movie.nearest(places, k + 1, group_index=frame_index)
        return found[:, 1:], squared[:, 1:]

    def are_direct(self, sources: Ints, targets: Ints) -> Bools:
        """Return which links lead to the very next frame that has points."""
        return np.asarray(self.frame_index[targets] == self.frame_index[sources] + 1)

    def misses(self, sources: Ints, targets: Ints) -> Ints:
        """Return how often each link's object went unseen on the way."""
        return np.asarray(
            self.exposures[self.frame_index[targets]] - self.exposures[self.frame_index[sources]] - 1
        )

    def steps(self, sources: Ints, targets: Ints) -> Array:
        steps = np.empty((len(self.axes), len(sources)), np.float32)
        _fill_steps(self.positions, self.axes, as_ints(sources), as_ints(targets), self.unit, steps)
        return steps

    def shifted(self, points: Ints, shifts: Array) -> Floats:
        """Return the physical positions of ``points`` after ``shifts``, for searching."""
        positions = self.movie.positions.take(points, axis=0)
        for axis, shift in zip(self.axes, shifts, strict=True):
            positions[:, axis] += shift.astype(np.float64) * self.unit
        return positions

    def frame_totals(self, values: Array) -> Array:
        return np.add.reduceat(values, self.movie.starts[:-1])

    def frame_means(self, values: Array) -> Array:
        return np.asarray(self.frame_totals(values) / self.counts.astype(np.float32))

    def scaled(self, lengths: Floats) -> Array:
        with np.errstate(over="ignore"):
            return (lengths / self.unit).clip(-FARTHEST, FARTHEST).astype(np.float32, order="C")

    def _find_close(self, span: slice) -> tuple[Floats, Floats]:
        """Fill in the close neighbours, and return the distance of the nearest and the mean of all."""
        self.close[span], squared = self.neighbours_of(span, CLOSE)
        distances = np.sqrt(np.ascontiguousarray(squared.T))
        known = np.isfinite(distances)
        return distances[0].copy(), np.where(known, distances, 0).sum(axis=0) / known.sum(axis=0).clip(min=1)

    def _to_border(self, span: slice) -> Array:
        columns = ((self.movie.positions[span, axis], axis) for axis in self.axes)
        gaps = [np.minimum(each - self._low[axis], self._high[axis] - each) for each, axis in columns]
        return self.scaled(np.minimum.reduce(gaps))

    def _unit_of_lone_points(self) -> float:
        steps = np.linalg.norm(np.diff(self.movie.positions, axis=0), axis=1)
        return _STEPS_A_SPACING * float(np.median(steps[steps > 0])) if steps.any() else 1.0


def _extremes(values: Floats) -> tuple[float, float]:
    return values.min(), values.max()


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
    for link in range(len(sources)):
        source, target = sources[link], targets[link]
        for row in range(len(axes)):
            axis = np.uint64(axes[row])
            step = (positions[target, axis] - positions[source, axis]) / unit
            steps[row, link] = min(max(step, -FARTHEST), FARTHEST)
