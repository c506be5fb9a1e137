"""Everything that may happen between two frames near a loose end: moves, divisions, cuts and fusions.

A group is one object, or two neighbours taken together. Groups are numbered with the objects first.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.tracking.auto.masks.changes import Baseline, Motion, changes
from kinlink.tracking.auto.masks.cover import Cover
from kinlink.tracking.auto.masks.shapes import Shapes

_FARTHEST = {True: 1.5, False: 3.0}  # the separation of a pair, with and without outlines
_STEPS_APART = 3  # and this many steps more
_CLOSEST = 2  # this many neighbours may be twice as far
_NEIGHBOURS, _MOST_NEIGHBOURS = 8, 24
_FRAGMENT = 0.5  # of its neighbour's size


class Reading(IntEnum):
    """What a group is taken for."""

    NOTHING = 0
    CELL = 1
    MERGED = 2
    """One object that is two cells."""
    SPLIT = 3
    """Two objects that are one cell."""
    TWO_CELLS = 4

    @property
    def n_objects(self) -> int:
        return (self != Reading.NOTHING) + (self >= Reading.SPLIT)


type Kind = tuple[Reading, Reading]
"""What an event's source and target are taken for. One from or to ``NOTHING`` is a start or an end."""

NOTHING, CELL, MERGED, SPLIT, TWO_CELLS = Reading
MOVE, DIVISION, START, END = (CELL, CELL), (CELL, TWO_CELLS), (NOTHING, CELL), (CELL, NOTHING)
CUT, STAYS_SPLIT, HEALING = (CELL, SPLIT), (SPLIT, SPLIT), (SPLIT, CELL)
FUSION, STAYS_MERGED, PARTING = (TWO_CELLS, MERGED), (MERGED, MERGED), (MERGED, TWO_CELLS)
DIVISIONS = DIVISION, (SPLIT, TWO_CELLS), (CELL, MERGED)


@dataclass(frozen=True)
class Groups:
    shapes: Shapes
    motion: Motion
    frame_index: Ints
    pairs: Ints
    """(m, 2) objects, the larger first."""
    separations: Floats
    """Of each pair; 1 is touching."""
    neighbours: Floats
    """The separations of all neighbours of the suspects, paired or not."""
    suspects: Bools
    """The objects that may be part of a mistake."""

    @classmethod
    def of(cls, baseline: Baseline) -> Self:
        shapes, movie, loose = baseline.shapes, baseline.movie, baseline.loose_ends()
        suspects = baseline.along_links(baseline.along_links(loose))
        asked = np.flatnonzero(suspects)
        # The halves of a rod are farther apart than many of the rods beside it.
        aspect = np.exp(np.median(np.linalg.norm(shapes.forms[:, 1:], axis=1)))
        k = min(int(_NEIGHBOURS * aspect), _MOST_NEIGHBOURS)
        found = movie.nearest(shapes.centres[asked], k + 1, group_index=baseline.frame_index[asked])[0]
        one, other = np.repeat(asked, k + 1)[found.ravel() >= 0], found[found >= 0]
        separations = shapes.separations(one, other)
        is_closest = np.nonzero(found >= 0)[1] <= _CLOSEST
        farthest = _FARTHEST[shapes.outlined] * (1 + is_closest) + _STEPS_APART * baseline.restlessness
        near = (separations > 0) & (separations < farthest)
        is_fragment = loose[one] & (shapes.sizes[one] < _FRAGMENT * shapes.sizes[other])
        kept = np.flatnonzero(near & (suspects[other] | is_fragment))
        pairs = np.sort(np.column_stack((one[kept], other[kept])), axis=1)
        firsts = np.unique(pairs[:, 0] * len(shapes) + pairs[:, 1], return_index=True)[1]
        pairs = pairs[firsts]
        pairs = np.where(np.diff(shapes.sizes[pairs]) > 0, pairs[:, ::-1], pairs)
        return cls(
            shapes.with_unions(pairs),
            baseline.motion.with_unions(pairs),
            np.concatenate((baseline.frame_index, baseline.frame_index[pairs[:, 0]])),
            pairs,
            separations[kept[firsts]],
            separations[near],
            suspects,
        )

    @property
    def n_objects(self) -> int:
        return len(self.suspects)

    @cached_property
    def looks(self) -> Floats:
        """Each group's size, and with outlines how spread out and how stretched it is, whichever way."""
        sizes, forms = np.log(self.shapes.sizes), self.shapes.forms
        return np.column_stack(
            (sizes, forms[:, 0], np.linalg.norm(forms[:, 1:], axis=1)) if forms.size else (sizes,)
        )

    @cached_property
    def layouts(self) -> Floats:
        """Each pair's separation, the ratio of its sizes, and the mean form of its objects."""
        larger, smaller = self.looks[self.pairs.T]
        return np.column_stack(
            (np.log(self.separations), (larger - smaller)[:, 0], (larger + smaller)[:, 1:] / 2)
        )

    def members(self, groups: Ints) -> Ints:
        """Return the (n, 2) objects of each group, with -1 for none. Group -1 has none."""
        pairs = np.append(self.pairs, [[-1, -1]], axis=0)[np.maximum(groups - self.n_objects, -1)]
        return np.where((groups < self.n_objects)[:, None], np.outer(groups, [1, 0]) - [0, 1], pairs)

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
        wrong = [reading in (MERGED, SPLIT) for reading in kind]
        sides.append(np.where(wrong, np.column_stack([2 * each + side for side, each in ends]), -1))
    return Cover.of(np.concatenate(ports), np.concatenate(sides))
