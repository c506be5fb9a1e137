"""Finds the masks that are split or merged: those for which that is the likeliest story of the movie."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.masks.changes import Baseline
from kinlink.tracking.auto.masks.events import Groups, Kind, Matches, Reading, cover_of
from kinlink.tracking.auto.masks.model import CELL, MERGED, NOTHING, SPLIT, TWO_CELLS, Model
from kinlink.tracking.auto.masks.student import Student

_ROUNDS = 4
_DOUBT = 0.3  # rates are learnt against these odds, so that close calls alone cannot keep one up
_HOPELESS = 6.0  # how far an event's log density may be below that of a newcomer


class Mistakes(NamedTuple):
    groups: Groups
    usual: Student
    """The changes of a cell that merely moves."""
    events: dict[Kind, Matches]
    shares: dict[Kind, Floats]

    def chances(self, reading: Reading) -> Floats:
        """Return the probability that each group is what ``reading`` says."""
        n = len(self.groups.shapes)
        entered = (
            np.bincount(self.events[kind].targets, shares, n)
            for kind, shares in self.shares.items()
            if kind[1] == reading
        )
        return np.asarray(sum(entered), np.float64).clip(max=1)

    def likely(self, kind: Kind) -> Ints:
        """Return the (k, 2) source and target of the events of a kind, the likeliest last."""
        order = np.argsort(self.shares[kind], kind="stable")
        return np.column_stack(self.events[kind][:2])[order[self.shares[kind][order] > 0.05]]


def find_mistakes(baseline: Baseline) -> Mistakes | None:
    """Return ``None`` if two objects nowhere become one, nor one two."""
    groups = Groups.of(baseline)
    if len(groups.pairs) == 0:
        return None
    model = guess = Model.first_guess(baseline, groups)
    events = _propose(baseline, guess)
    cover, bounds = cover_of(groups, events), np.cumsum([len(each.sources) for each in events.values()])
    for doubt in [_DOUBT] * (_ROUNDS - 1) + [1]:
        model = model.doubting(doubt)
        scores = np.concatenate(
            [model.scores(*each) - _n_objects(each[0][1]) * guess.newcomer for each in events.items()]
        )
        shares = dict(zip(events, np.split(cover.shares(scores), bounds[:-1]), strict=True))
        model = model.learn(guess, events, shares)
    return Mistakes(groups, baseline.usual, events, shares)


def _n_objects(reading: Reading) -> int:
    return (reading != NOTHING) + (reading in (SPLIT, TWO_CELLS))


def _propose(baseline: Baseline, model: Model) -> dict[Kind, Matches]:
    """Steady links far from any suspect stand, and the events explain all else."""
    groups, n = model.groups, model.groups.n_objects
    active = groups.suspects.copy()
    active[groups.pairs] = True
    standing = baseline.steady[~active[baseline.steady].any(axis=1)]
    leaving, entering = (np.flatnonzero(np.bincount(end, minlength=n) == 0) for end in standing.T)
    pairs, suspects = np.arange(n, len(groups.shapes)), np.flatnonzero(groups.suspects)
    sources = {CELL: leaving, MERGED: suspects, SPLIT: pairs, TWO_CELLS: pairs}
    targets = sources | {CELL: entering}
    kinds = [
        (CELL, CELL),
        (CELL, SPLIT),
        (SPLIT, SPLIT),
        (SPLIT, CELL),
        (CELL, TWO_CELLS),
        (SPLIT, TWO_CELLS),
    ]
    events = {}
    for kind in [*kinds, (CELL, MERGED), (TWO_CELLS, MERGED), (MERGED, MERGED), (MERGED, TWO_CELLS)]:
        matches = groups.matches(sources[kind[0]], targets[kind[1]])
        events[kind] = matches.take(model.fit(kind, matches) > model.newcomer - _HOPELESS)
    for reading in (CELL, MERGED, SPLIT):
        starts, ends = targets[reading], sources[reading]
        events[NOTHING, reading] = Matches(np.full(len(starts), -1), starts, np.empty((len(starts), 0)))
        events[reading, NOTHING] = Matches(ends, np.full(len(ends), -1), np.empty((len(ends), 0)))
    return events
