"""How a cell changes between frames, as a first linking shows, and which links depart from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.search import UNIT_BALL, Forest
from kinlink.tracking.auto.masks.shapes import Shapes
from kinlink.tracking.auto.masks.student import Student

_NEIGHBOURS = 8
_SURE = 0.8  # the confidence from which a link is learnt from
_USUAL = 3.5  # scales, within which a change is no sign of a mistake
_LARGEST_USUAL_GROWTH = 0.3  # as a logarithm
_LEAST_STEP = 0.02  # radii
_LEAST_GROWTH, _LEAST_SPREAD, _LEAST_STRETCH = 0.02, 0.005, 0.03
_FLEETING = 0.25  # the share of objects that end, from which they are no cells
_SAMPLE = 20_000


@dataclass(frozen=True)
class Motion:
    """What is expected of each object's next step, from the steps of its neighbours."""

    steps: Floats
    noise: Floats
    """The size of the rest of the step, over that which is usual in the movie."""

    @classmethod
    def of(cls, shapes: Shapes, frame_index: Ints, links: Ints) -> Self:
        sources, targets = links.T
        steps = shapes.centres[targets] - shapes.centres[sources]
        movers = Forest.of(shapes.centres[sources], frame_index[sources])
        found, _ = movers.nearest(
            shapes.centres, _NEIGHBOURS + 1, group_index=movers.index_of_group(frame_index)
        )
        near = movers.rows[found]
        weights = ((found >= 0) & (sources[near] != np.arange(len(shapes))[:, None])).astype(np.float64)
        counts = weights.sum(axis=1)
        shared = np.einsum("nk,nkd->nd", weights, steps[near]) / counts.clip(min=1)[:, None]
        slope = (shared[sources] * steps).sum() / max((shared[sources] ** 2).sum(), np.finfo(float).tiny)
        shared *= np.clip(slope, 0, 1)
        rest = np.linalg.norm(steps - shared[sources], axis=1) + _LEAST_STEP * np.median(shapes.radii)
        logs = np.log(rest / np.median(rest))
        return cls(shared, np.exp((weights * logs[near]).sum(axis=1) / (counts + _NEIGHBOURS / 2)))

    def take(self, which: Ints) -> Motion:
        return Motion(self.steps[which], self.noise[which])

    def with_unions(self, parts: Ints) -> Motion:
        weights = (parts >= 0) / (parts >= 0).sum(axis=1, keepdims=True)
        steps, noise = (
            np.concatenate((each, np.einsum("mk,mk...->m...", weights, each[parts])))
            for each in (self.steps, self.noise)
        )
        return Motion(steps, noise)


def changes(shapes: Shapes, motion: Motion, sources: Ints, targets: Ints) -> Floats:
    """Return the unexpected step, the growth, and the change of form, side by side."""
    steps = shapes.centres[targets] - shapes.centres[sources] - motion.steps[sources]
    growth = np.log(shapes.sizes[targets] / shapes.sizes[sources])
    return np.column_stack(
        (steps / motion.noise[sources, None], growth, shapes.forms[targets] - shapes.forms[sources])
    )


def per_change(shapes: Shapes, step: float, growth: float, spread: float, stretch: float) -> Floats:
    """Return one number for each column of :func:`changes`. ``step`` is in radii."""
    form = [spread, *[stretch] * (shapes.forms.shape[1] - 1)] if shapes.outlined else []
    return np.array([step * np.median(shapes.radii)] * shapes.ndim + [growth, *form])


def blocks_of_changes(ndim: int) -> list[slice]:
    return [slice(ndim), slice(ndim, ndim + 1), slice(ndim + 1, ndim + 2), slice(ndim + 2, None)]


@dataclass(frozen=True)
class Baseline:
    """The movie as it is where nothing goes wrong. Objects are numbered as in ``movie``."""

    movie: Forest
    frame_index: Ints
    shapes: Shapes
    motion: Motion
    usual: Student
    """The changes of a cell that merely moves."""
    steady: Ints
    """(k, 2): the links that show such a change."""
    rates: tuple[float, float, float]
    """Of starts, ends and divisions, for an object and a frame."""
    sisters: Ints
    """(m, 2): the daughters of each division."""
    breaks: Ints
    """The objects without a link to the next frame, if there is one."""

    @classmethod
    def of(cls, movie: Forest, shapes: Shapes, links: Ints, confidence: Floats) -> Self | None:
        """Return ``None`` if there is no plain link to learn from, or the objects are fleeting."""
        frame_index = movie.per_point(np.arange(len(movie.groups)))
        order = np.argsort(links[:, 1])
        links, confidence = links[order], confidence[order]
        sources, targets = links.T
        n_children = np.bincount(sources, minlength=len(shapes))
        n_starts = np.count_nonzero(frame_index > 0) - len(links)
        n_ends = np.count_nonzero(n_children[frame_index < frame_index[-1]] == 0)
        rates = n_starts / len(shapes), n_ends / len(shapes), np.count_nonzero(n_children > 1) / len(shapes)
        goes_on = frame_index == frame_index[-1]
        goes_on[sources[frame_index[targets] == frame_index[sources] + 1]] = True
        plain = (n_children[sources] == 1) & (frame_index[targets] == frame_index[sources] + 1)
        if not plain.any() or rates[1] > _FLEETING:
            return None
        born = np.flatnonzero(n_children[sources] == 2)
        sisters = targets[born[np.argsort(sources[born], kind="stable")]].reshape(-1, 2)
        links = links[plain & (confidence >= min(_SURE, np.median(confidence[plain])))]
        growth = np.diff(np.log(shapes.sizes[links]))[:, 0]
        departures = abs(growth - np.median(growth))
        links = links[departures <= max(_LARGEST_USUAL_GROWTH, np.median(departures))]
        motion = Motion.of(shapes, frame_index, links)
        seen = changes(shapes, motion, *links.T)
        least = per_change(shapes, _LEAST_STEP, _LEAST_GROWTH, _LEAST_SPREAD, _LEAST_STRETCH)
        usual = Student.of(seen[:: len(seen) // _SAMPLE + 1], least)
        is_usual = (abs(usual.standardised(seen)[:, : shapes.ndim + 1]) < _USUAL).all(axis=1)
        return cls(
            movie,
            frame_index,
            shapes,
            motion,
            usual,
            links[is_usual],
            rates,
            sisters,
            np.flatnonzero(~goes_on),
        )

    @property
    def restlessness(self) -> float:
        """The unexpected part of a step, in radii."""
        return float(self.usual.scales[: self.shapes.ndim].mean() / np.median(self.shapes.radii))

    @property
    def aspect(self) -> float:
        """How many times longer than wide a cell is. Without outlines, its daughters' distance shows that."""
        if self.shapes.outlined:
            return float(np.exp(np.median(np.linalg.norm(self.shapes.forms[:, 1:], axis=1))))
        return max(float(np.median(self.shapes.separations(*self.sisters.T))), 1) if len(self.sisters) else 1

    @cached_property
    def log_crowding(self) -> float:
        """The logarithm of the number of objects in a unit of space."""
        shapes, sample = self.shapes, slice(None, None, len(self.shapes) // _SAMPLE + 1)
        k = _NEIGHBOURS // 2
        squared = self.movie.nearest(shapes.centres[sample], k + 1, group_index=self.frame_index[sample])[1][
            :, k
        ]
        # With too few neighbours to tell, objects are taken to be ten radii apart.
        reaches = np.where(np.isfinite(squared), np.sqrt(squared), 10 * shapes.radii[sample])
        reach = max(np.median(reaches), np.median(shapes.radii))
        return float(np.log(k / UNIT_BALL[shapes.ndim]) - shapes.ndim * np.log(reach))

    def unions(self, parts: Ints) -> tuple[Shapes, Motion]:
        """Return each row of objects as one. In a row, -1 is no object."""
        n = parts.size
        own, unions = np.where(parts >= 0, np.arange(n).reshape(parts.shape), -1), n + np.arange(len(parts))
        shapes, motion = self.shapes.take(parts.ravel()), self.motion.take(parts.ravel())
        return shapes.with_unions(own).take(unions), motion.with_unions(own).take(unions)

    def loose_ends(self) -> Bools:
        """Return which objects lack a steady link before or after them, where the movie has a frame."""
        follows, leads = self.frame_index == 0, self.frame_index == self.frame_index[-1]
        leads[self.steady[:, 0]] = follows[self.steady[:, 1]] = True
        return np.asarray(~(follows & leads))

    def along_links(self, chosen: Bools) -> Bools:
        """Return the ``chosen`` objects and those one steady link from them."""
        grown = chosen.copy()
        grown[self.steady[chosen[self.steady].any(axis=1)]] = True
        return grown
