"""The Cell Tracking Challenge's measures: the cost of editing a result into the truth (Matula 2015)."""

import math
from dataclasses import dataclass

_ADD_POINT, _ADD_LINK = 10.0, 1.5  # deleting either, or changing a link's kind, costs 1


@dataclass(frozen=True)
class CtcMeasures:
    """The edits, and their scores: 1 for none, and 0 for as many as building the truth from nothing."""

    true_points: int
    true_links: int
    false_points: int
    missed_points: int
    false_links: int
    """Only those between points that the truth has, since deleting a point takes its links along."""
    missed_links: int
    links_of_wrong_kind: int
    """Right links that are part of a division or merge on one side only."""

    @property
    def aogm(self) -> float:
        return self._point_edits + self._link_edits

    @property
    def lnk(self) -> float:
        return _saved(self._link_edits, _ADD_LINK * self.true_links)

    @property
    def det(self) -> float:
        return _saved(self._point_edits, _ADD_POINT * self.true_points)

    @property
    def tra(self) -> float:
        return _saved(self.aogm, _ADD_POINT * self.true_points + _ADD_LINK * self.true_links)

    @property
    def _point_edits(self) -> float:
        return self.false_points + _ADD_POINT * self.missed_points

    @property
    def _link_edits(self) -> float:
        return self.false_links + _ADD_LINK * self.missed_links + self.links_of_wrong_kind


def _saved(edits: float, from_nothing: float) -> float:
    return 1 - min(edits, from_nothing) / from_nothing if from_nothing else math.nan
