"""Spreads the pairing outwards from the seeds, and revises it until it agrees with itself."""

from functools import partial

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.core.parallel import checkpoint, parallel_map, slices
from kinlink.matching.field.cloud import Cloud, Neighbours, evenly
from kinlink.matching.field.kriging import Effort, Texture, forecast
from kinlink.matching.field.odds import Errors, Outlook, contest, crowding

_CANDIDATES = 4
_ANCHOR = 0.9
_SETTLED = 0.9995
_MOST_VISITS = 12
_BEADS_A_TASK = 1 << 10
_GLANCE = Effort(12, (Texture(2.0, 1e-3),))
_STUDY = Effort(32, (Texture(1.0, 10.0), Texture(1.5, 0.03), Texture(1.5, 1e-4), Texture(0.7, 1e-3)))
_MOST_PRIOR = 1e4
_SAMPLE = 512
_PRIOR = 4.0
_FRONT = 5


class Growth:
    """What is believed of each bead of the first frame.

    An *anchor* is a bead that is sure enough of its partner to guide its neighbours. A bead never guides
    itself, so a false anchor is outvoted. One that is *settled* is so sure that it is not looked at again.
    """

    def __init__(self, before: Cloud, after: Cloud, neighbours: Neighbours) -> None:
        n, shape = len(before), (len(before), min(_CANDIDATES, len(after)))
        self.before, self.after, self.neighbours = before, after, neighbours
        self.partners, self.steps = np.full(n, -1), np.zeros_like(before.positions)
        self.anchored, self.settled = np.zeros(n, bool), np.zeros(n, bool)
        self.candidates, self.ratios = np.zeros(shape, np.int64), np.zeros(shape)
        self.bids, self.chances, self.claims = np.zeros(shape), np.zeros(shape), np.zeros(len(after))
        self.prior = _PRIOR
        """The odds of a pair whose candidate fits no better than any bead would."""
        self.errors = Errors(freedom=6.0, scale=1.0)
        self._denser = 1.0

    def plant(self, pairs: Ints) -> None:
        """Anchor the beads of ``pairs`` that are still open, each to its first partner, and grow from them."""
        beads, first = np.unique(pairs[:, 0], return_index=True)
        beads, partners = beads[~self.anchored[beads]], pairs[first, 1][~self.anchored[beads]]
        if not self.anchored.any():
            some = slice(None, None, 1 + len(beads) // 64)
            ratios = self.before.spacings(beads[some]) / self.after.spacings(partners[some])
            self._denser = float(np.median(ratios)) ** self.before.ndim
        self._anchor(beads, partners)
        self.spread(self._around(beads))

    def spread(self, beads: Ints) -> None:
        """Revise ``beads``, then the neighbours of those that changed, and so on."""
        visits = np.zeros(len(self.before), np.int64)
        ndim = self.before.ndim
        for least in (ndim + _FRONT + 2, ndim + 3):
            while len(beads):
                checkpoint()
                beads = beads[(self.support(beads) >= least) & (visits[beads] < _MOST_VISITS)]
                visits[beads] += 1
                beads = self._around(self._revise(beads))
            # Being a neighbour is not always mutual, so some beads have not been told.
            beads = np.flatnonzero(~self.settled)

    def support(self, beads: Ints) -> Ints:
        """Return how many anchors each bead has for neighbours."""
        return _count(self.neighbours, self.anchored, beads)

    def _around(self, beads: Ints) -> Ints:
        return np.sort(_unsettled_around(self.neighbours, self.settled, beads))

    def _revise(self, beads: Ints) -> Ints:
        """Choose anew for ``beads``, and return those whose choice changed."""
        doubtful = beads
        for effort in (_GLANCE, _STUDY):
            np.subtract.at(self.claims, self.candidates[doubtful].ravel(), self.bids[doubtful].ravel())
            self.bids[doubtful] = 0
            parts = [doubtful[part] for part in slices(len(doubtful), _BEADS_A_TASK)]
            parallel_map(partial(self._weigh, effort), parts)
            contest(doubtful, self.candidates, self.ratios, self.prior, self.bids, self.claims, self.chances)
            sure = self.chances[doubtful].max(axis=1) > 1 - (1 - _SETTLED) * _PRIOR / self.prior
            self.settled[doubtful[sure]], doubtful = True, doubtful[~sure]
        best = self.chances[beads].argmax(axis=1)
        partners = np.where(self.chances[beads, best] > _ANCHOR, self.candidates[beads, best], -1)
        changed = partners != self.partners[beads]
        self._anchor(beads[changed], partners[changed])
        return beads[changed]

    def _weigh(self, effort: Effort, beads: Ints) -> None:
        outlook = self._look(effort, beads)
        self.candidates[beads], self.ratios[beads] = outlook.candidates, outlook.ratios(self.errors)

    def _look(self, effort: Effort, beads: Ints) -> Outlook:
        before, after = self.before, self.after
        steps, variances, freedom = forecast(
            before.positions, self.steps, self.anchored, self.neighbours, beads, effort
        )
        expected = before.positions.take(beads, axis=0) + steps
        candidates, _ = after.forest.nearest(expected, self.candidates.shape[1])
        strangers = self._denser * crowding(before.forest.positions, before.neighbours, beads, variances)
        return Outlook(
            candidates,
            after.positions.take(candidates, axis=0) - expected[:, None],
            variances,
            freedom,
            strangers,
        )

    def calibrate(self) -> None:
        """Learn from a sample how many beads are lost, and how the errors of the forecasts are spread."""
        reached = np.flatnonzero(self.support(np.arange(len(self.before))) >= self.before.ndim + 3)
        n_paired = min(self.chances.sum(), len(reached))
        lost = 1 - n_paired / (len(reached) + 2)
        self.prior = float(np.clip((1 - lost) / lost**2, 0, _MOST_PRIOR))
        outlook = self._look(_STUDY, evenly(reached, _SAMPLE))
        self.errors = outlook.likeliest_errors(lost)

    def _anchor(self, beads: Ints, partners: Ints) -> None:
        self.partners[beads], self.anchored[beads] = partners, partners >= 0
        self.steps[beads] = self.after.positions[partners] - self.before.positions[beads]


@kernel
def _count(neighbours: Neighbours, anchored: Bools, beads: Ints) -> Ints:
    counts = np.zeros(len(beads), np.int64)
    for query, bead in enumerate(beads):
        for other in neighbours[bead]:
            counts[query] += anchored[np.uint64(other)] & (other != bead)
    return counts


@kernel
def _unsettled_around(neighbours: Neighbours, settled: Bools, beads: Ints) -> Ints:
    """List each such neighbour once, by marking it as settled for the moment."""
    found, count = np.empty(min(len(settled), len(beads) * neighbours.shape[1]), np.int64), 0
    for bead in beads:
        for other in neighbours[bead]:
            if not settled[np.uint64(other)]:
                found[count], settled[other] = other, True
                count += 1
    for place in range(count):
        settled[found[place]] = False
    return found[:count]
