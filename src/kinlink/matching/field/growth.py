"""Spreads the pairing outwards from the seeds, and revises it until it agrees with itself."""

from collections.abc import Callable

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.core.parallel import checkpoint, parallel_map, slices
from kinlink.matching.field.cloud import Cloud, Neighbours, evenly
from kinlink.matching.field.kriging import Covariance, KrigingModel, predict_steps
from kinlink.matching.field.likelihood import Candidates, ErrorModel, clutter_density
from kinlink.matching.field.probabilities import MatchProbabilities, prior_odds
from kinlink.matching.field.tears import split

_CANDIDATES = 4
_LEAST_ANCHOR_CHANCE = 0.65
_EARLY_DOUBT, _DOUBT = 0.02, 0.002
_GIVE_UP_BELOW = 0.03
_TAKEN_ODDS = 10.0
_FIRST_PRIOR = 4.0
_SWEEPS = 6
_MOST_VISITS = 12
_SAMPLE = 384
_DENSITY_SAMPLE = 64
_SPARE_GUIDES = 3  # beyond the number of axes
_WELL_GUIDED = 4  # guides beyond the fewest
_FIRST_ERRORS = ErrorModel(freedom=6.0, scale=1.0)
_BEADS_A_TASK = 1 << 10
_QUICK_MODEL = KrigingModel(12, (Covariance(2.0, 1e-3),))
_FULL_MODEL = KrigingModel(
    32, (Covariance(1.0, 10.0), Covariance(1.5, 0.03), Covariance(1.5, 1e-4), Covariance(0.7, 1e-3))
)


class Growth:
    """What is believed of each bead of the first frame.

    An *anchor* is a bead that is sure enough of its partner to guide its neighbours. A bead never guides
    itself, so its neighbours correct a false anchor. One that is *settled* is not looked at again.
    """

    def __init__(self, before: Cloud, after: Cloud, neighbours: Neighbours) -> None:
        """``neighbours`` lists the beads that may guide each bead, with -1 for none."""
        n, shape = len(before), (len(before), _CANDIDATES)
        self.before, self.after, self.neighbours = before, after, neighbours
        self.partners, self.steps = np.full(n, -1), np.zeros((n, before.ndim))
        # The flags have one more place, which -1 reads.
        self.anchored, self.settled = np.zeros(n + 1, bool), np.arange(n + 1) == n
        self.probabilities = MatchProbabilities(
            np.zeros(shape, np.int64), np.zeros(shape), len(after), _FIRST_PRIOR
        )
        self.errors = _FIRST_ERRORS
        self._fewest_guides = before.ndim + _SPARE_GUIDES
        self._calibrated, self._denser = False, 1.0

    @property
    def doubtful(self) -> Ints:
        return np.flatnonzero(~self.settled)

    @property
    def n_anchors(self) -> int:
        return int(np.count_nonzero(self.anchored))

    def open_beads(self) -> tuple[Ints, Ints]:
        """Return the first frame's beads in mostly unpaired regions, and the second's that are free."""
        loose = np.flatnonzero(self.partners < 0)
        starts = loose[self.support(loose) < self.neighbours.shape[1] / 2]
        return starts, np.flatnonzero(self.probabilities.claims < _TAKEN_ODDS)

    def support(self, beads: Ints) -> Ints:
        """Return how many anchors each bead has for neighbours."""
        return _count(self.neighbours, self.anchored, beads)

    def add_seeds(self, pairs: Ints) -> None:
        """Anchor the open beads of ``pairs``, each to its first partner, and grow from them."""
        pairs = pairs[~self.anchored[pairs[:, 0]]]
        if not len(pairs):
            return
        beads, partners = pairs[np.unique(pairs[:, 0], return_index=True)[1]].T.copy()
        if not self.n_anchors:
            spacings = (
                self.before.spacings(evenly(beads, _DENSITY_SAMPLE)),
                self.after.spacings(evenly(partners, _DENSITY_SAMPLE)),
            )
            self._denser = float(np.median(np.divide(*spacings))) ** self.before.ndim
        self._anchor(beads, partners)
        self.spread(self._around(beads))

    def spread(self, beads: Ints) -> None:
        """Revise ``beads``, then the neighbours of those that changed, and so on: the well guided first."""
        visits = np.zeros(len(self.before), np.int64)
        for fewest in (self._fewest_guides + _WELL_GUIDED, self._fewest_guides):
            while len(beads := beads[(self.support(beads) >= fewest) & (visits[beads] < _MOST_VISITS)]):
                checkpoint()
                visits[beads] += 1
                beads = self._around(self._revise(beads))
            # Being a neighbour is not always mutual, so some beads have not been told.
            beads = np.flatnonzero(~self.settled[:-1] & (~self.anchored[:-1] | (visits == 0)))

    def calibrate(self) -> None:
        """Learn how many beads lose their partner and how predictions err, and be stricter from now on."""
        probabilities = self.probabilities
        beads = np.arange(len(self.before))
        reached = beads[self.support(beads) >= self._fewest_guides]
        if not self._calibrated:
            self.settled[:-1] &= probabilities.choices(beads)[1] > 1 - _DOUBT / _FIRST_PRIOR
        lost = 1 - probabilities.chances[reached].sum() / (len(reached) + 2)
        probabilities.prior, self._calibrated = prior_odds(lost), True
        if len(self.doubtful) > _SAMPLE / 2:
            sample = evenly(reached, _SAMPLE)
            self.errors = self._candidates(_FULL_MODEL, sample, self.neighbours[sample]).likeliest_errors(
                lost
            )

    def _around(self, beads: Ints) -> Ints:
        return np.sort(_unsettled_around(self.neighbours, self.settled, beads))

    def _revise(self, beads: Ints) -> Ints:
        """Choose anew for ``beads``, with the full model where in doubt. Return those that changed."""
        probabilities = self.probabilities
        doubtful = self._weigh(self._predict_quickly, beads)
        if not self._calibrated:  # a sharp prediction with no candidate near is most often a lost bead
            doubtful = doubtful[probabilities.ratios[doubtful].max(axis=1) > _GIVE_UP_BELOW]
        if len(doubtful):
            self._weigh(self._predict_fully, doubtful)
        partners, chances = probabilities.choices(beads)
        partners[chances < _LEAST_ANCHOR_CHANCE] = -1
        changed = partners != self.partners[beads]
        self._anchor(beads[changed], partners[changed])
        return beads.compress(changed)

    def _weigh(self, predict: Callable[[Ints], None], beads: Ints) -> Ints:
        """Give ``beads`` new candidates and chances, and return those that this does not settle."""
        self.probabilities.withdraw(beads)
        parallel_map(predict, [beads[part] for part in slices(len(beads), _BEADS_A_TASK)])
        self.probabilities.propagate(beads, _SWEEPS)
        doubt = _DOUBT / max(self.probabilities.prior, _FIRST_PRIOR) if self._calibrated else _EARLY_DOUBT
        sure = self.probabilities.choices(beads)[1] > 1 - doubt
        self.settled[beads[sure]] = True
        return beads.compress(~sure)

    def _offer(self, beads: Ints, candidates: Ints, ratios: Floats) -> None:
        self.probabilities.candidates[beads], self.probabilities.ratios[beads] = candidates, ratios

    def _predict_quickly(self, beads: Ints) -> None:
        found = self._candidates(_QUICK_MODEL, beads, self.neighbours.take(beads, axis=0))
        self._offer(beads, found.beads, found.ratios(self.errors))

    def _predict_fully(self, beads: Ints) -> None:
        """A bead on a tear is also predicted from each side alone, and the best prediction is kept."""
        guides = self.neighbours.take(beads, axis=0)
        found = self._candidates(_FULL_MODEL, beads, guides)
        self._offer(beads, found.beads, found.ratios(self.errors))
        sides, torn = split(self.steps, self.anchored, guides)
        for side in sides if torn.any() else ():
            rows = np.flatnonzero(torn & (side.sum(axis=1) >= self._fewest_guides))
            found = self._candidates(_FULL_MODEL, beads[rows], np.where(side[rows], guides[rows], -1))
            ratios = found.ratios(self.errors) / 2
            better = ratios.max(axis=1) > self.probabilities.ratios[beads[rows]].max(axis=1)
            self._offer(beads[rows[better]], found.beads[better], ratios[better])

    def _candidates(self, model: KrigingModel, beads: Ints, guides: Neighbours) -> Candidates:
        before, after = self.before, self.after
        samples = before.positions, self.steps, self.anchored, before.radii
        steps, variances, freedom = predict_steps(samples, beads, guides, model)
        expected = before.positions.take(beads, axis=0) + steps
        candidates, _ = after.forest.nearest(expected, _CANDIDATES)
        residuals = after.positions.take(candidates, axis=0) - expected[:, None]
        clutter = self._denser * clutter_density(before.forest.positions, before.neighbours, beads, variances)
        return Candidates(candidates, residuals, variances, freedom, clutter)

    def _anchor(self, beads: Ints, partners: Ints) -> None:
        self.partners[beads], self.anchored[beads] = partners, partners >= 0
        self.steps[beads] = self.after.positions.take(partners, 0) - self.before.positions.take(beads, 0)


@kernel
def _count(neighbours: Neighbours, anchored: Bools, beads: Ints) -> Ints:
    counts = np.zeros(len(beads), np.int64)
    for query, bead in enumerate(beads):
        for other in neighbours[bead]:
            counts[query] += anchored[other]
    return counts


@kernel
def _unsettled_around(neighbours: Neighbours, settled: Bools, beads: Ints) -> Ints:
    """List each such neighbour once, by marking it as settled for the moment."""
    found, count = np.empty(min(len(settled), len(beads) * neighbours.shape[1]), np.int64), 0
    for bead in beads:
        for other in neighbours[bead]:
            if not settled[other]:
                found[count], settled[other] = other, True
                count += 1
    for place in range(count):
        settled[found[place]] = False
    return found[:count]
