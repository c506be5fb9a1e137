"""Finds the masks that are split or merged: those for which that is the likeliest story of the movie."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.masks.changes import Baseline
from kinlink.tracking.auto.masks.events import (
    EXCHANGE,
    MERGED,
    NOTHING,
    Groups,
    Kind,
    Matches,
    Reading,
    cover_of,
)
from kinlink.tracking.auto.masks.model import Model
from kinlink.tracking.auto.masks.parameters import Parameters
from kinlink.tracking.auto.masks.proposals import find_seam, propose
from kinlink.tracking.auto.masks.student import Student

_ROUNDS = 4
_DOUBT = 0.1  # rates are learnt against these odds, so that close calls alone cannot keep one up
_RULED_OUT = 1e-12  # a share


class Mistakes(NamedTuple):
    groups: Groups
    usual: Student
    """The changes of a cell that merely moves."""
    n_breaks: int
    looks_merged: Floats
    """The log odds that each object is several cells, from its outline alone."""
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
        exchanged = self.groups.members(self.events[EXCHANGE].targets)[:, 0]
        total = sum(entered) + (reading == MERGED) * np.bincount(exchanged, self.shares[EXCHANGE], n)
        return np.asarray(total, np.float64).clip(max=1)

    def likely(self, kind: Kind) -> Ints:
        """Return the (k, 2) source and target of the events of a kind, the likeliest last."""
        order = np.argsort(self.shares[kind], kind="stable")
        return np.column_stack(self.events[kind][:2])[order[self.shares[kind][order] > 0.05]]


def find_mistakes(baseline: Baseline, rough_odds: Floats) -> Mistakes | None:
    """Return ``None`` if no objects are near enough for one."""
    groups = Groups.of(baseline, rough_odds)
    if len(groups.pairs) == 0:
        return None
    known = guess = Parameters.first_guess(baseline, groups, find_seam(baseline, groups))
    events = propose(baseline, Model(groups, baseline.log_crowding, guess))
    for doubt in [_DOUBT] * (_ROUNDS - 1) + [1]:
        model = Model(groups, baseline.log_crowding, known.doubting(doubt))
        # Every story has each object once, so a common term does no harm, and this one keeps scores near 0.
        scores = [
            model.scores(kind, each) - groups.counts[each.targets] * model.newcomer
            for kind, each in events.items()
        ]
        bounds = np.cumsum([len(each) for each in scores])[:-1]
        found = np.split(cover_of(groups, events).shares(np.concatenate(scores)), bounds)
        shares = dict(zip(events, found, strict=True))
        known = guess.updated(groups, events, shares)
        alive = {kind: (each > _RULED_OUT) | (NOTHING in kind) for kind, each in shares.items()}
        events = {kind: each.take(alive[kind]) for kind, each in events.items()}
        shares = {kind: each[alive[kind]] for kind, each in shares.items()}
    return Mistakes(groups, baseline.usual, len(baseline.breaks), model.looks_merged(), events, shares)
