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
    EXCHANGE,
    FUSION,
    MERGED,
    MOVE,
    NOTHING,
    PARTING,
    SEVERAL,
    SPLIT,
    START,
    STAYS_MERGED,
    STAYS_SPLIT,
    TAKEOVER,
    Groups,
    Kind,
    Matches,
)
from kinlink.tracking.auto.masks.parameters import SIZE_RANGE, Parameters
from kinlink.tracking.auto.masks.student import Student

_ANY_SPREAD, _ANY_STRETCH = 0.3, 1.5  # the ranges of the form of an unrelated object
_RANGE_PER_SCALE = 5.0  # those ranges are at least this many times the change in a move
_DEFORMED = 0.02  # the odds that a cell's form says nothing of its next, as when it bends or is covered
_ODDEST = 6.0  # the most that an object's look may count, as a logarithm
_LASTING_LOOK_WEIGHT, _MERGED_LOOK_WEIGHT = 2.0, 0.5
_LEAST_PRONE, _MOST_PRONE, _ROUGHEST = -5.0, 3.0, 4.0  # log odds
_DOUBT = 2.0  # log odds
_DOUBT_OF_A_LATE_DIVISION = 7.0  # newborn sisters change much, and easily pass for pieces that divide later
_LIKELIEST_JOINING = 0.5
_ONE_MORE = 0.2  # the odds of a mistake with one more piece or cell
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
            later = (1 + (source == MERGED)) * rate[END] + self._proneness(END, sources)
            return np.where(self.groups.at_boundary(kind, matches), 0, later) - _doubt(kind)
        if source == NOTHING:
            role = PARTING if target == MERGED else START
            later = (1 + (target == MERGED)) * rate[START] + self._oddness(role, targets)
            at_first = self._oddness({MERGED: PARTING, SPLIT: CUT, CELL: MOVE}[target], targets)
            scores = self.newcomer + np.where(self.groups.at_boundary(kind, matches), at_first, later)
        else:
            scores = self.fit(kind, matches) + self._suitability(kind, matches)
        if source in (SPLIT, MERGED):
            lasts = self.known.rates[source, source]
            scores += np.log(lasts if target == source else 1 - lasts)
        if kind in DIVISIONS:
            scores += rate[DIVISION] + self._proneness(DIVISION, sources)
        if target == SEVERAL:
            scores += self._lie(PARTING if source == MERGED else DIVISION, targets)
            scores += (self.groups.counts[targets] - 2) * np.log(_ONE_MORE)
        elif target == SPLIT:
            scores += self._lie(CUT, targets)
            if source != SPLIT:
                scores += rate[CUT] + (self.groups.counts[targets] - 2) * np.log(_ONE_MORE)
        elif kind == TAKEOVER:
            lost = self.groups.members(sources)[:, 1]
            scores += self._joining(TAKEOVER, sources) + self._proneness(END, lost)
        elif kind == EXCHANGE:
            scores += np.log((1 - self.known.rates[STAYS_MERGED]) * self._pair_chance(FUSION))
            scores += self._lie(PARTING, targets) + self._roughness[self.groups.members(targets)[:, 0]]
        elif kind == FUSION:
            scores += self._joining(FUSION, sources)
        elif target == MERGED and source != MERGED:
            scores += rate[FUSION] if source == NOTHING else np.log(self._pair_chance(FUSION))
        if target == MERGED:
            scores += self._roughness[targets]
        if kind == STAYS_MERGED:  # a smooth merge stays smooth, which counts against it once
            scores -= self._roughness[sources].clip(max=0)
        if kind == STAYS_SPLIT:  # the cut falls anew, or stays where it was
            scores = np.logaddexp(scores, self._pieces_fit(matches) + rate[kind]) - np.log(2)
        return np.asarray(scores - _doubt(kind))

    @property
    def newcomer(self) -> float:
        """The log density of an object that follows from none."""
        return float(self.log_crowding - np.log(SIZE_RANGE))

    def fit(self, kind: Kind, matches: Matches) -> Floats:
        """Return the log density of the changes. Forms count by how much better than chance they agree."""
        like = DIVISION if kind in DIVISIONS else FUSION if MERGED in kind or kind == EXCHANGE else kind
        ndim, noise = self.groups.shapes.ndim, self.groups.motion.noise[matches.sources]
        expected, blocks = self.known.changes[like], blocks_of_changes(ndim)
        residuals = expected.residuals(matches.changes, self.groups.departures[matches.sources])
        density = expected.rest.log_density(residuals, blocks[:2]) - ndim * np.log(noise)
        forms = expected.rest.log_density(residuals, blocks[2:]) + self._any_form
        return np.asarray(density + np.logaddexp(forms, np.log(_DEFORMED)))

    def looks_merged(self) -> Floats:
        """Return the log odds, from its outline alone, that each object is several cells and not one.

        A usual form is no evidence, since the nearest of neighbours often make one up.
        """
        forms = self.groups.looks[: self.groups.n_objects, 1:]
        merged, cell = (
            Student._make(each[1:] for each in self.known.looks[role]).log_density(forms, _APART)
            for role in (PARTING, MOVE)
        )
        return np.asarray((merged - cell).clip(0, _ODDEST / 2) + self._roughness)

    @cached_property
    def _roughness(self) -> Floats:
        """The log odds, from its perimeter, that each object is merged."""
        share = self.known.rough_share
        return np.asarray(np.log(share * self.groups.rough_odds + 1 - share).clip(max=_ROUGHEST))

    def _suitability(self, kind: Kind, matches: Matches) -> Floats:
        """The look of a mistake must suit it, as well as follow from the frame before."""
        if kind == STAYS_SPLIT:
            return _LASTING_LOOK_WEIGHT * self._oddness(CUT, matches.targets)
        total = np.zeros(len(matches.targets))
        for reading, groups in zip(kind, matches[:2], strict=True):
            if reading == SPLIT:
                total += self._oddness(CUT, groups)
            elif reading == MERGED and kind != STAYS_MERGED:
                total += _MERGED_LOOK_WEIGHT * self._oddness(PARTING, groups)
        return total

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
        return np.asarray((densities[role][groups] - densities[MOVE][groups]).clip(_LEAST_PRONE, _MOST_PRONE))

    @cached_property
    def _any_form(self) -> float:
        ranges = per_change(self.groups.shapes, 1, 1, _ANY_SPREAD, _ANY_STRETCH)
        ranges = np.maximum(ranges, _RANGE_PER_SCALE * self.known.changes[MOVE].rest.scales)
        return float(np.log(ranges[self.groups.shapes.ndim + 1 :]).sum())

    def _lie(self, kind: Kind, groups: Ints) -> Floats:
        """Return the log density of objects, given their union. Those of a cluster lie anywhere in it."""
        shapes, counts = self.groups.shapes, self.groups.counts[groups]
        lie, pairs = (1 - counts) * np.log(shapes.sizes[groups]), groups[counts == 2] - self.groups.n_objects
        distances = np.linalg.norm(np.diff(shapes.centres[self.groups.pairs[pairs]], axis=1)[:, 0], axis=1)
        directions = np.log(shapes.ndim * UNIT_BALL[shapes.ndim]) + shapes.ndim * np.log(distances)
        any_look = np.log(_ANY_SPREAD * _ANY_STRETCH) if shapes.outlined else 0
        densities = self.known.layouts[kind].log_density(self.groups.layouts[pairs], _APART)
        lie[counts == 2] = densities - directions + any_look
        return np.asarray(lie)

    def _joining(self, kind: Kind, groups: Ints) -> Floats:
        """Return the log probability that the cells of each group become one object in this way."""
        counts = self.groups.counts[groups]
        chances = self._pair_chance(kind) * _ONE_MORE ** (counts - 2)
        pairs = groups[counts == 2] - self.groups.n_objects
        chances[counts == 2] *= self._closeness(self.groups.separations[pairs])
        return np.asarray(np.log(chances))

    def _closeness(self, separations: Floats) -> Floats:
        """Return 1 for neighbours as close as those that part, and less for those farther apart."""
        centre, scale = (each[:1] for each in self.known.layouts[PARTING])
        logs = np.append(np.log(separations).clip(min=centre), centre)
        densities = Student(centre, scale).log_density(logs[:, None], _APART)
        return np.asarray(np.exp(densities[:-1] - densities[-1]))

    def _pair_chance(self, kind: Kind) -> float:
        """Return the chance for two close neighbours, among whom the movie's events are shared."""
        return self.known.rates[kind] / max(self._pairs_a_cell, self.known.rates[kind] / _LIKELIEST_JOINING)

    @cached_property
    def _pairs_a_cell(self) -> float:
        return float(self._closeness(self.groups.neighbours).sum() / 2 / self.groups.suspects.sum())

    def _pieces_fit(self, matches: Matches) -> Floats:
        """Return the log density of each piece moving as a cell does, to the piece that suits it best."""
        before, after = self.groups.members(matches.sources), self.groups.members(matches.targets)
        events, earlier, later = np.nonzero((before >= 0)[:, :, None] & (after >= 0)[:, None])
        fits = np.full((*before.shape, after.shape[1]), -np.inf)
        moves = self.groups.matched(before[events, earlier], after[events, later])
        fits[events, earlier, later] = self.fit(MOVE, moves)
        forwards = fits.max(axis=2).sum(axis=1, where=before >= 0)
        backwards = fits.max(axis=1).sum(axis=1, where=after >= 0)
        are_as_many = self.groups.counts[matches.sources] == self.groups.counts[matches.targets]
        return np.where(are_as_many, np.minimum(forwards, backwards), -np.inf)


def _doubt(kind: Kind) -> float:
    """A takeover explains too readily, and so does a mistake that is not seen to both begin and end."""
    if kind == (SPLIT, SEVERAL):
        return _DOUBT_OF_A_LATE_DIVISION
    is_open = (NOTHING in kind or kind in DIVISIONS) and (SPLIT in kind or MERGED in kind)
    return _DOUBT if is_open or kind == TAKEOVER else 0.0
