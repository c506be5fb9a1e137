"""Everything that may happen between two frames near a loose end: moves, divisions, cuts and fusions.

A group is one object, a pair of neighbours, or a cluster of more. Groups are numbered in that order.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.tracking.auto.masks.changes import Baseline, Motion, changes
from kinlink.tracking.auto.masks.cover import Cover
from kinlink.tracking.auto.masks.parts import find_clusters, padded
from kinlink.tracking.auto.masks.shapes import Shapes

_FARTHEST = {True: 1.5, False: 3.0}  # the separation of a pair, with and without outlines
_FARTHEST_SISTERS = 2.0  # without outlines, at least this many times the usual separation of sisters
_STEPS_APART = 3  # and this many steps more
_CLOSEST = 2  # this many neighbours may be twice as far
_NEIGHBOURS, _MOST_NEIGHBOURS = 8, 24
_FRAGMENT = 0.5  # of its neighbour's size


class Reading(IntEnum):
    """What a group is taken for."""

    NOTHING = 0
    CELL = 1
    MERGED = 2
    """One object that is several cells."""
    SPLIT = 3
    """Several objects that are one cell."""
    SEVERAL = 4
    MIXED = 5
    """A pair of a merged mask and, smaller than that, a cell."""


type Kind = tuple[Reading, Reading]
"""What an event's source and target are taken for. One from or to ``NOTHING`` is a start or an end."""

NOTHING, CELL, MERGED, SPLIT, SEVERAL, MIXED = Reading
MOVE, DIVISION, START, END = (CELL, CELL), (CELL, SEVERAL), (NOTHING, CELL), (CELL, NOTHING)
CUT, STAYS_SPLIT, HEALING = (CELL, SPLIT), (SPLIT, SPLIT), (SPLIT, CELL)
FUSION, STAYS_MERGED, PARTING = (SEVERAL, MERGED), (MERGED, MERGED), (MERGED, SEVERAL)
TAKEOVER = SEVERAL, CELL
"""A cell is lost, and its neighbour takes its place, as is common in a tissue."""
EXCHANGE = MIXED, MIXED
"""A cell passes from a merge with one neighbour to a merge with another."""
DIVISIONS = DIVISION, (SPLIT, SEVERAL), (CELL, MERGED)


@dataclass(frozen=True)
class Groups:
    shapes: Shapes
    motion: Motion
    frame_index: Ints
    parts: Ints
    """The objects of each pair and cluster, the largest first, and then -1."""
    separations: Floats
    """Of each pair; 1 is touching."""
    neighbours: Floats
    """The separations of all neighbours of the suspects, paired or not."""
    suspects: Bools
    """The objects that may be part of a mistake."""
    rough_odds: Floats
    """How much likelier each object's perimeter is for a rough mask than for a cell."""

    @classmethod
    def of(cls, baseline: Baseline, rough_odds: Floats) -> Self:
        shapes, movie, loose = baseline.shapes, baseline.movie, baseline.loose_ends()
        suspects = baseline.along_links(baseline.along_links(loose))
        asked = np.flatnonzero(suspects)
        # The halves of a rod are farther apart than many of the rods beside it.
        aspect, reach = baseline.aspect, _FARTHEST[shapes.outlined]
        if not shapes.outlined:
            reach = max(reach, _FARTHEST_SISTERS * aspect)
        k = min(int(_NEIGHBOURS * aspect), _MOST_NEIGHBOURS)
        found = movie.nearest(shapes.centres[asked], k + 1, group_index=baseline.frame_index[asked])[0]
        one, other = np.repeat(asked, k + 1)[found.ravel() >= 0], found[found >= 0]
        separations = shapes.separations(one, other)
        is_closest = np.nonzero(found >= 0)[1] <= _CLOSEST
        farthest = reach * (1 + is_closest) + _STEPS_APART * baseline.restlessness
        near = (separations > 0) & (separations < farthest)
        is_fragment = loose[one] & (shapes.sizes[one] < _FRAGMENT * shapes.sizes[other])
        kept = np.flatnonzero(near & (suspects[other] | is_fragment))
        pairs = np.sort(np.column_stack((one[kept], other[kept])), axis=1)
        firsts = np.unique(pairs[:, 0] * len(shapes) + pairs[:, 1], return_index=True)[1]
        parts = pairs[firsts]
        if len(clusters := find_clusters(baseline)):
            parts = np.vstack((padded(parts), clusters))
        by_size = np.argsort(-np.append(shapes.sizes, 0)[parts], axis=1, kind="stable")
        parts = np.take_along_axis(parts, by_size[:, : (parts >= 0).sum(axis=1).max(initial=2)], axis=1)
        return cls(
            shapes.with_unions(parts),
            baseline.motion.with_unions(parts),
            np.concatenate((baseline.frame_index, baseline.frame_index[parts[:, 0]])),
            parts,
            separations[kept[firsts]],
            separations[near],
            suspects,
            rough_odds,
        )

    @property
    def n_objects(self) -> int:
        return len(self.suspects)

    @property
    def pairs(self) -> Ints:
        return self.parts[: len(self.separations), :2]

    @cached_property
    def counts(self) -> Ints:
        """The number of objects in each group, and last, 0 for group -1."""
        return np.concatenate((np.ones(self.n_objects, np.int64), (self.parts >= 0).sum(axis=1), [0]))

    @cached_property
    def looks(self) -> Floats:
        """Each group's size, and with outlines how spread out and how stretched it is, whichever way."""
        sizes, forms = np.log(self.shapes.sizes), self.shapes.forms
        return np.column_stack(
            (sizes, forms[:, 0], np.linalg.norm(forms[:, 1:], axis=1)) if forms.size else (sizes,)
        )

    @cached_property
    def departures(self) -> Floats:
        """How far each group's size and form are from the usual object's, in the columns of a change."""
        values = np.column_stack((0 * self.shapes.centres, np.log(self.shapes.sizes), self.shapes.forms))
        return np.asarray(values - np.median(values[: self.n_objects], axis=0))

    @cached_property
    def layouts(self) -> Floats:
        """Each pair's separation, the ratio of its sizes, and the mean form of its objects."""
        larger, smaller = self.looks[self.pairs.T]
        return np.column_stack(
            (np.log(self.separations), (larger - smaller)[:, 0], (larger + smaller)[:, 1:] / 2)
        )

    def members(self, groups: Ints) -> Ints:
        """Return the objects of each group, and then -1. Group -1 has none."""
        members = np.full((len(groups), self.parts.shape[1]), -1)
        members[:, 0], is_union = groups, groups >= self.n_objects
        members[is_union] = self.parts[groups[is_union] - self.n_objects]
        return members

    def at_boundary(self, kind: Kind, matches: Matches) -> Bools:
        """Return which starts are in the first frame, or which ends in the last."""
        if kind[0] == NOTHING:
            return np.asarray(self.frame_index[matches.targets] == 0)
        return np.asarray(self.frame_index[matches.sources] == self.frame_index.max())

    def matched(self, sources: Ints, targets: Ints) -> Matches:
        return Matches(sources, targets, changes(self.shapes, self.motion, sources, targets))


class Matches(NamedTuple):
    """Groups of one frame, and the groups of the next that they may become."""

    sources: Ints
    targets: Ints
    changes: Floats

    def take(self, which: Bools) -> Matches:
        return Matches(self.sources[which], self.targets[which], self.changes[which])


def cover_of(groups: Groups, events: dict[Kind, Matches]) -> Cover:
    """Each object is left once and entered once, and a mistake that is entered must be left as one."""
    ports, sides = [], []
    for kind, matches in events.items():
        ends = list(enumerate((matches.sources, matches.targets)))
        members = [(side, groups.members(each)) for side, each in ends]
        ports.append(np.hstack([np.where(each >= 0, 2 * each + side, -1) for side, each in members]))
        wrong = [reading in (MERGED, SPLIT, MIXED) for reading in kind]
        if kind == EXCHANGE:  # only the larger object of each pair is a mistake
            ends = [(side, each[:, 0]) for side, each in members]
        sides.append(np.where(wrong, np.column_stack([2 * each + side for side, each in ends]), -1))
    return Cover.of(np.concatenate(ports), np.concatenate(sides))
