"""The likelihood of each event, from rates and distributions that are learnt from the movie."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import UNIT_BALL
from kinlink.tracking.auto.masks.changes import Baseline, blocks_of_changes, per_change
from kinlink.tracking.auto.masks.events import Groups, Kind, Matches, Reading
from kinlink.tracking.auto.masks.student import Student

NOTHING, CELL, MERGED, SPLIT, TWO_CELLS = Reading
MOVE, DIVISION, START, END = (CELL, CELL), (CELL, TWO_CELLS), (NOTHING, CELL), (CELL, NOTHING)
CUT, FUSION, PARTING = (CELL, SPLIT), (TWO_CELLS, MERGED), (MERGED, TWO_CELLS)
DIVISIONS = DIVISION, (SPLIT, TWO_CELLS), (CELL, MERGED)

_FIRST_RATE = 0.01  # of each event, for a cell and a frame
_UNSEEN = 0.2  # the count of an event that the movie does not show
_LONGEST_LASTING = 0.7  # the chance that a mistake lasts another frame; above it, it would be the truth
_SIZE_RANGE = 3.0  # of the logarithm of a newcomer's size
_ANY_SPREAD, _ANY_STRETCH = 0.3, 1.5  # the ranges of the form of an unrelated object
_ODDEST = 6.0  # the most that an object's look may count, as a logarithm
_LOOK_WEIGHTS = {SPLIT: 2.0, MERGED: 0.5}
_LEAST_LOOKS = np.array([0.1, 0.005, 0.03])
_LEAST_CUT_LOOK = 0.04
_NEGLIGIBLE = 0.01  # a share
_APART = [slice(column, column + 1) for column in range(4)]


@dataclass(frozen=True)
class Model:
    groups: Groups
    log_crowding: float
    """The logarithm of the number of objects in a unit of space."""
    rates: dict[Kind, float]
    """For a cell and a frame; for a mistake that is followed by itself, the chance that it lasts."""
    changes: dict[Kind, Student]
    """From an event's source to its target."""
    layouts: dict[Kind, Student]
    """How the two objects lie after a cut, a division or a parting."""
    looks: dict[Kind, Student]
    """The size and form of the object that moves, starts, ends, divides or parts."""

    @classmethod
    def first_guess(cls, baseline: Baseline, groups: Groups, seam: float = 0.0) -> Self:
        """``seam`` is the logarithm of a cell's size over that of its pieces, if cuts take pixels."""
        shapes, usual, restless = groups.shapes, baseline.usual, baseline.restlessness
        lasting = {(SPLIT, SPLIT): 0.5, (MERGED, MERGED): 0.5}
        seen = dict(zip((START, END, DIVISION, CUT, FUSION), (*baseline.rates, 0, 0), strict=True))
        rates = {kind: max(rate, _FIRST_RATE) for kind, rate in seen.items()} | lasting
        lost = per_change(shapes, 0, -seam, seam * 2 / shapes.ndim, 0)
        mistaken = usual.widened(per_change(shapes, 0.05, 0.04 + seam / 4, 0.03 + seam / 4, 0.07 + seam))
        changes = {
            MOVE: usual,
            DIVISION: usual.widened(per_change(shapes, 0.2, 0.2, 0.2, 0.5), 1.5),
            CUT: Student(usual.centres + lost, mistaken.scales),
            (SPLIT, SPLIT): mistaken,
            (SPLIT, CELL): Student(usual.centres - lost, mistaken.scales),
            FUSION: mistaken.widened(per_change(shapes, 0, 0, restless / 4, restless)),  # both cells move
        }
        least, touching = _LEAST_LOOKS[: groups.looks.shape[1]], groups.separations < 1.2
        cell = Student.of(groups.looks[: groups.n_objects], least)
        unions = groups.looks[groups.n_objects :]
        looks = dict.fromkeys((MOVE, START, END, DIVISION), cell)
        looks[CUT] = Student(
            cell.centres + seam * np.array([-1, 1, 1])[: len(least)],
            np.hypot(cell.scales.clip(min=_LEAST_CUT_LOOK), seam / 2),
        )
        looks[START] = cell.widened(np.eye(len(least))[0] * _SIZE_RANGE / 2)  # specks and buds are small
        looks[PARTING] = Student.of(unions[touching] if touching.any() else unions, 3 * least)

        def layout(separation: float, scale: float, unevenness: float) -> Student:
            centre, scale = (np.log(separation), scale) if shapes.outlined else (0.0, 0.5)
            scales = [scale, unevenness, 0.05, 0.4][: len(least) + 1]
            return Student(np.array([centre, 0, *cell.centres[1:]]), np.array(scales))

        layouts = {
            CUT: layout(0.85 + seam, 0.12, 0.8),
            DIVISION: layout(1.1, 0.25, 0.3),
            PARTING: layout(1.05, 0.15 + restless / 3, 0.6),
        }
        return cls(groups, baseline.log_crowding, rates, changes, layouts, looks)

    def learn(self, guess: Self, events: dict[Kind, Matches], shares: dict[Kind, Floats]) -> Self:
        """Return the model that best explains the events, if each happened with its share."""
        groups = self.groups
        shares = shares | {
            kind: shares[kind] * ~self._at_boundary(kind, events[kind]) for kind in (START, END)
        }
        rates = {kind: (shares[kind].sum() + _UNSEEN) / groups.n_objects for kind in self.rates}
        # A cut that is never seen to heal may be a division, so only those that do are counted.
        rates[CUT] = (shares[SPLIT, CELL].sum() + _UNSEEN) / groups.n_objects
        for mistake in (SPLIT, MERGED):
            count = sum(
                each.sum() for kind, each in shares.items() if kind[0] == mistake and kind[1] != NOTHING
            )
            rates[mistake, mistake] = min(
                (shares[mistake, mistake].sum() + 1) / (count + 2), _LONGEST_LASTING
            )
        changes, layouts, looks = dict(self.changes), dict(self.layouts), dict(self.looks)
        for kind in (START, END, DIVISION, CUT, PARTING):
            likely = shares[kind] > _NEGLIGIBLE
            (sources, targets, seen), weights = events[kind].take(likely), shares[kind][likely]
            if kind == DIVISION:
                changes[kind] = guess.changes[kind].updated(seen, weights)
            if kind in layouts:
                layouts[kind] = guess.layouts[kind].updated(
                    groups.layouts[targets - groups.n_objects], weights
                )
            if kind in (START, END, DIVISION):
                looks[kind] = guess.looks[kind].updated(
                    groups.looks[targets if kind == START else sources], weights
                )
        return replace(self, rates=rates, changes=changes, layouts=layouts, looks=looks)

    def doubting(self, factor: float) -> Self:
        """Return the model in which mistakes are rarer by ``factor``."""
        return replace(self, rates=self.rates | {kind: self.rates[kind] * factor for kind in (CUT, FUSION)})

    def scores(self, kind: Kind, matches: Matches) -> Floats:
        """Return the log density of each event's targets, given its sources."""
        (source, target), (sources, targets, _) = kind, matches
        rate = {each: np.log(rate) for each, rate in self.rates.items()}
        if target == NOTHING:
            return np.where(self._at_boundary(kind, matches), 0, rate[END] + self._proneness(END, sources))
        if source == NOTHING:
            role = PARTING if target == MERGED else START
            later = rate[START] + self._oddness(role, targets)
            at_first = self._oddness({MERGED: PARTING, SPLIT: CUT, CELL: MOVE}[target], targets)
            scores = self.newcomer + np.where(self._at_boundary(kind, matches), at_first, later)
        else:
            scores = self.fit(kind, matches)
            # Where a mistake starts or ends, its look must suit it, as well as follow from the frame before.
            for reading, groups in zip(kind, (sources, targets), strict=True):
                if reading == SPLIT and (source != target or groups is targets):
                    scores += _LOOK_WEIGHTS[SPLIT] * self._oddness(CUT, groups)
                elif reading == MERGED and source != target:
                    scores += _LOOK_WEIGHTS[MERGED] * self._oddness(PARTING, groups)
        if source in (SPLIT, MERGED):
            lasts = self.rates[source, source]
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
        if kind == (SPLIT, SPLIT):  # the cut falls anew, or stays where it was
            scores = np.logaddexp(scores, self._pieces_fit(matches) + rate[kind]) - np.log(2)
        return np.asarray(scores)

    @property
    def newcomer(self) -> float:
        """The log density of an object that follows from none."""
        return float(self.log_crowding - np.log(_SIZE_RANGE))

    def fit(self, kind: Kind, matches: Matches) -> Floats:
        """Return the log density of the changes. Forms count by how much better than chance they agree."""
        like = DIVISION if kind in DIVISIONS else FUSION if MERGED in kind else kind
        ndim, noise = self.groups.shapes.ndim, self.groups.motion.noise[matches.sources]
        density = self.changes[like].log_density(matches.changes, blocks_of_changes(ndim))
        return np.asarray(density - ndim * np.log(noise) + self._any_form)

    def _at_boundary(self, kind: Kind, matches: Matches) -> Floats:
        """Return which starts are in the first frame, or which ends in the last."""
        frame_index = self.groups.frame_index
        if kind[0] == NOTHING:
            return np.asarray(frame_index[matches.targets] == 0)
        return np.asarray(frame_index[matches.sources] == frame_index.max())

    @cached_property
    def _look_densities(self) -> dict[Kind, Floats]:
        return {role: each.log_density(self.groups.looks, _APART) for role, each in self.looks.items()}

    def _oddness(self, role: Kind, groups: Ints) -> Floats:
        """Return how much less likely each group's look is in this role than a typical one is."""
        centres, scales = look = self.looks[role]
        typical = look.log_density((centres + scales)[None], _APART)
        return np.asarray((self._look_densities[role][groups] - typical).clip(-_ODDEST, 0))

    def _proneness(self, role: Kind, groups: Ints) -> Floats:
        """Return how much likelier than the usual cell a group of this look is to end, or to divide."""
        densities = self._look_densities
        return np.asarray((densities[role][groups] - densities[MOVE][groups]).clip(-_ODDEST / 2, _ODDEST / 2))

    @cached_property
    def _any_form(self) -> float:
        ranges = per_change(self.groups.shapes, 1, 1, _ANY_SPREAD, _ANY_STRETCH)
        return float(
            np.log(np.maximum(ranges, 5 * self.changes[MOVE].scales))[self.groups.shapes.ndim + 1 :].sum()
        )

    def _lie(self, kind: Kind, groups: Ints) -> Floats:
        """Return the log density of two objects, given their union."""
        shapes, pairs = self.groups.shapes, groups - self.groups.n_objects
        distances = np.linalg.norm(np.diff(shapes.centres[self.groups.pairs], axis=1)[:, 0], axis=1)
        directions = np.log(shapes.ndim * UNIT_BALL[shapes.ndim]) + shapes.ndim * np.log(distances)
        any_look = np.log(_ANY_SPREAD * _ANY_STRETCH) if shapes.outlined else 0
        return np.asarray(
            self.layouts[kind].log_density(self.groups.layouts, _APART) - directions + any_look
        )[pairs]

    def _closeness(self, separations: Floats) -> Floats:
        """Return 1 for neighbours as close as those that part, and less for those farther apart."""
        centre, scale = (each[:1] for each in self.layouts[PARTING])
        density = Student(centre, scale).log_density(
            np.log(np.append(separations, 1e-9)).clip(min=centre)[:, None], _APART
        )
        return np.asarray(np.exp(density[:-1] - density[-1]))

    @cached_property
    def _fusion_chance(self) -> float:
        """That of two close neighbours, among whom the movie's fusions are shared."""
        pairs_a_cell = self._closeness(self.groups.neighbours).sum() / 2 / self.groups.suspects.sum()
        return float(min(self.rates[FUSION] / pairs_a_cell, 0.5))

    def _pieces_fit(self, matches: Matches) -> Floats:
        before, after = self.groups.members(matches.sources), self.groups.members(matches.targets)
        fits = [
            self.fit(MOVE, self.groups.matched(before.ravel(), each.ravel()))
            for each in (after, after[:, ::-1])
        ]
        return np.asarray(np.reshape(fits, (2, -1, 2)).sum(axis=2).max(axis=0))
