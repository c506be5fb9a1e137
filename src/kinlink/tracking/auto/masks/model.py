"""The likelihood of each event."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import UNIT_BALL
from kinlink.tracking.auto.masks.changes import blocks_of_changes, per_change
from kinlink.tracking.auto.masks.events import (
    CELL,
    CUT,
    DIVISION,
    DIVISIONS,
    END,
    FUSION,
    MERGED,
    MOVE,
    NOTHING,
    PARTING,
    SPLIT,
    START,
    STAYS_SPLIT,
    TWO_CELLS,
    Groups,
    Kind,
    Matches,
)
from kinlink.tracking.auto.masks.parameters import SIZE_RANGE, Parameters
from kinlink.tracking.auto.masks.student import Student

_ANY_SPREAD, _ANY_STRETCH = 0.3, 1.5  # the ranges of the form of an unrelated object
_RANGE_PER_SCALE = 5.0  # those ranges are at least this many times the change in a move
_ODDEST = 6.0  # the most that an object's look may count, as a logarithm
_LOOK_WEIGHTS = {SPLIT: 2.0, MERGED: 0.5}
_LIKELIEST_FUSION = 0.5
_APART = [slice(column, column + 1) for column in range(4)]


@dataclass(frozen=True)
class Model:
    groups: Groups
    log_crowding: float
    """The logarithm of the number of objects in a unit of space."""
    known: Parameters

    def scores(self, kind: Kind, matches: Matches) -> Floats:
        """Return the log density of each event's targets, given its sources."""
        (source, target), (sources, targets, _) = kind, matches
        rate = {each: np.log(rate) for each, rate in self.known.rates.items()}
        if target == NOTHING:
            return np.where(
                self.groups.at_boundary(kind, matches), 0, rate[END] + self._proneness(END, sources)
            )
        if source == NOTHING:
            role = PARTING if target == MERGED else START
            later = rate[START] + self._oddness(role, targets)
            at_first = self._oddness({MERGED: PARTING, SPLIT: CUT, CELL: MOVE}[target], targets)
            scores = self.newcomer + np.where(self.groups.at_boundary(kind, matches), at_first, later)
        else:
            scores = self.fit(kind, matches)
            # Where a mistake starts or ends, its look must suit it, as well as follow from the frame before.
            for reading, groups in zip(kind, (sources, targets), strict=True):
                if reading == SPLIT and (source != target or groups is targets):
                    scores += _LOOK_WEIGHTS[SPLIT] * self._oddness(CUT, groups)
                elif reading == MERGED and source != target:
                    scores += _LOOK_WEIGHTS[MERGED] * self._oddness(PARTING, groups)
        if source in (SPLIT, MERGED):
            lasts = self.known.rates[source, source]
            scores += np.log(lasts if target == source else 1 - lasts)
        if kind in DIVISIONS:
            scores += rate[DIVISION] + self._proneness(DIVISION, sources)
        if target == TWO_CELLS:
            scores += self._lie(PARTING if source == MERGED else DIVISION, targets)
        elif target == SPLIT:
            scores += self._lie(CUT, targets) + (rate[CUT] if source != SPLIT else 0)
        elif source == TWO_CELLS:
            pairs = sources - self.groups.n_objects
            scores += np.log(self._fusion_chance * self._closeness(self.groups.separations[pairs]))
        elif target == MERGED and source != MERGED:
            scores += rate[FUSION] if source == NOTHING else np.log(self._fusion_chance)
        if kind == STAYS_SPLIT:  # the cut falls anew, or stays where it was
            scores = np.logaddexp(scores, self._pieces_fit(matches) + rate[kind]) - np.log(2)
        return np.asarray(scores)

    @property
    def newcomer(self) -> float:
        """The log density of an object that follows from none."""
        return float(self.log_crowding - np.log(SIZE_RANGE))

    def fit(self, kind: Kind, matches: Matches) -> Floats:
        """Return the log density of the changes. Forms count by how much better than chance they agree."""
        like = DIVISION if kind in DIVISIONS else FUSION if MERGED in kind else kind
        ndim, noise = self.groups.shapes.ndim, self.groups.motion.noise[matches.sources]
        density = self.known.changes[like].log_density(matches.changes, blocks_of_changes(ndim))
        return np.asarray(density - ndim * np.log(noise) + self._any_form)

    def looks_merged(self) -> Floats:
        """Return the log odds, from its form alone, that each group is two cells and not one."""
        forms = self.groups.looks[:, 1:]
        merged, cell = (
            Student._make(each[1:] for each in self.known.looks[role]).log_density(forms, _APART)
            for role in (PARTING, MOVE)
        )
        return np.asarray((merged - cell).clip(-_ODDEST / 2, _ODDEST / 2))

    @cached_property
    def _look_densities(self) -> dict[Kind, Floats]:
        return {role: each.log_density(self.groups.looks, _APART) for role, each in self.known.looks.items()}

    def _oddness(self, role: Kind, groups: Ints) -> Floats:
        """Return how much less likely each group's look is in this role than a typical one is."""
        centres, scales = look = self.known.looks[role]
        typical = look.log_density((centres + scales)[None], _APART)
        return np.asarray((self._look_densities[role][groups] - typical).clip(-_ODDEST, 0))

    def _proneness(self, role: Kind, groups: Ints) -> Floats:
        """Return how much likelier than the usual cell a group of this look is to end, or to divide."""
        densities = self._look_densities
        return np.asarray((densities[role][groups] - densities[MOVE][groups]).clip(-_ODDEST / 2, _ODDEST / 2))

    @cached_property
    def _any_form(self) -> float:
        ranges = per_change(self.groups.shapes, 1, 1, _ANY_SPREAD, _ANY_STRETCH)
        ranges = np.maximum(ranges, _RANGE_PER_SCALE * self.known.changes[MOVE].scales)
        return float(np.log(ranges[self.groups.shapes.ndim + 1 :]).sum())

    def _lie(self, kind: Kind, groups: Ints) -> Floats:
        """Return the log density of two objects, given their union."""
        shapes, pairs = self.groups.shapes, groups - self.groups.n_objects
        distances = np.linalg.norm(np.diff(shapes.centres[self.groups.pairs], axis=1)[:, 0], axis=1)
        directions = np.log(shapes.ndim * UNIT_BALL[shapes.ndim]) + shapes.ndim * np.log(distances)
        any_look = np.log(_ANY_SPREAD * _ANY_STRETCH) if shapes.outlined else 0
        densities = self.known.layouts[kind].log_density(self.groups.layouts, _APART)
        return np.asarray(densities - directions + any_look)[pairs]

    def _closeness(self, separations: Floats) -> Floats:
        """Return 1 for neighbours as close as those that part, and less for those farther apart."""
        centre, scale = (each[:1] for each in self.known.layouts[PARTING])
        logs = np.append(np.log(separations).clip(min=centre), centre)
        densities = Student(centre, scale).log_density(logs[:, None], _APART)
        return np.asarray(np.exp(densities[:-1] - densities[-1]))

    @cached_property
    def _fusion_chance(self) -> float:
        """That of two close neighbours, among whom the movie's fusions are shared."""
        pairs_a_cell = self._closeness(self.groups.neighbours).sum() / 2 / self.groups.suspects.sum()
        return float(min(self.known.rates[FUSION] / pairs_a_cell, _LIKELIEST_FUSION))

    def _pieces_fit(self, matches: Matches) -> Floats:
        before, after = self.groups.members(matches.sources), self.groups.members(matches.targets)
        fits = [
            self.fit(MOVE, self.groups.matched(before.ravel(), each.ravel()))
            for each in (after, after[:, ::-1])
        ]
        return np.asarray(np.reshape(fits, (2, -1, 2)).sum(axis=2).max(axis=0))
