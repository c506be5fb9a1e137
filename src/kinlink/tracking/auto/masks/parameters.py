"""The rates and distributions of the events: first guesses, and what is learnt of them from the movie."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.tracking.auto.masks.changes import Baseline, per_change
from kinlink.tracking.auto.masks.events import (
    CUT,
    DIVISION,
    END,
    FUSION,
    HEALING,
    MOVE,
    PARTING,
    START,
    STAYS_MERGED,
    STAYS_SPLIT,
    TAKEOVER,
    Groups,
    Kind,
    Matches,
    Reading,
)
from kinlink.tracking.auto.masks.roughness import rough_share
from kinlink.tracking.auto.masks.student import Regression, Student

SIZE_RANGE = 3.0
"""Of the logarithm of a newcomer's size."""

_FIRST_RATE, _FIRST_LASTING = 0.01, 0.5
_LONGEST_LASTING = 0.5  # a mistake that lasted more readily would be the truth
_UNSEEN = 0.2  # the count of an event that the movie does not show
_NEGLIGIBLE = 0.01  # a share
_CLEAR_LOSS = 1.5  # scales of growth
_SOON = 2  # frames
_SAMPLE = 5_000

# What an event adds to the scales of a move: its step, growth, spread and stretch.
_DIVIDING = 0.2, 0.2, 0.2, 0.5
_DIVIDING_FACTOR = 1.5
_TAKING_OVER, _TAKEOVER_FACTOR, _TAKEOVER_LOSS = (0.1, 0.1, 0.1, 0.25), 1.2, 0.2
_MISTAKEN = np.array([0.05, 0.04, 0.03, 0.07])
_PER_SEAM = np.array([0, 0.25, 0.25, 1])
_PER_RESTLESSNESS = np.array([0, 0, 0.25, 1])  # each of two merged cells moves by itself

_LEAST_LOOKS = np.array([0.1, 0.005, 0.03])  # the scales of size, spread and stretch
_LEAST_CUT_LOOK, _LEAST_MERGED_LOOKS = 0.04, 3 * _LEAST_LOOKS
_WIDE, _WIDE_PER_SCALE = 0.9, 2.13  # a quantile of the departures from the usual, and that in scales
_TOUCHING = 1.2  # a separation

# How two objects lie: their usual separation, and the scales of it and of the ratio of their sizes.
_LAYOUTS = {CUT: (0.85, 0.12, 0.8), DIVISION: (1.1, 0.25, 0.3), PARTING: (1.05, 0.15, 0.6)}
_SEPARATION_WITHOUT_OUTLINES = 1.0, 0.5
_FORM_SCALES = 0.05, 0.4  # of the spread and stretch of those two objects


@dataclass(frozen=True)
class Parameters:
    rates: dict[Kind, float]
    """For a cell and a frame; for a mistake that is followed by itself, the chance that it lasts."""
    changes: dict[Kind, Regression]
    """From an event's source to its target."""
    layouts: dict[Kind, Student]
    """How the two objects lie after a cut, a division or a parting."""
    looks: dict[Kind, Student]
    """The size and form of what moves, starts, ends, divides, is cut or parts."""
    rough_share: float = 0.5
    """Of the merged masks, those that are rougher than a cell."""

    @classmethod
    def first_guess(cls, baseline: Baseline, groups: Groups, seam: float) -> Self:
        """``seam`` is the logarithm of a cell's size over that of its pieces, if cuts take pixels."""
        seen = zip((START, END, DIVISION, CUT, FUSION, TAKEOVER), (*baseline.rates, 0, 0, 0), strict=True)
        rates = {kind: max(rate, _FIRST_RATE) for kind, rate in seen}
        rates |= dict.fromkeys((STAYS_SPLIT, STAYS_MERGED), _FIRST_LASTING)
        looks = _first_looks(groups, seam)
        layouts, forms = {}, looks[MOVE].centres[1:]
        for kind, (separation, scale, unevenness) in _LAYOUTS.items():
            separation += seam if kind == CUT else 0
            scale += baseline.restlessness / 3 if kind == PARTING else 0
            if not groups.shapes.outlined:
                separation, scale = _SEPARATION_WITHOUT_OUTLINES
            scales = np.array([scale, unevenness, *_FORM_SCALES[: len(forms)]])
            layouts[kind] = Student(np.array([np.log(separation), 0, *forms]), scales)
        return cls(rates, _first_changes(baseline, groups, seam), layouts, looks)

    def updated(self, groups: Groups, events: dict[Kind, Matches], shares: dict[Kind, Floats]) -> Self:
        """Return this first guess moved towards the events, each of which happened with its share."""
        shares = shares | {
            kind: shares[kind] * ~groups.at_boundary(kind, events[kind]) for kind in (START, END)
        }
        counts = {kind: float(each.sum()) for kind, each in shares.items()}
        counts[CUT] = min(counts[HEALING], _clear_cuts(groups, events, shares))
        counts[FUSION] = min(counts[FUSION], counts[PARTING])
        # A takeover that loses no size may be the end of a cut, or the start of a merge.
        growth = self.changes[MOVE].rest.standardised(events[TAKEOVER].changes)[:, groups.shapes.ndim]
        counts[TAKEOVER] = float(shares[TAKEOVER][growth < -_CLEAR_LOSS].sum())
        rates = {kind: (counts[kind] + _UNSEEN) / groups.n_objects for kind in self.rates}
        for stays in (STAYS_SPLIT, STAYS_MERGED):
            outcomes = [kind for kind in counts if kind[0] == stays[0] and kind[1] != Reading.NOTHING]
            lasts = (counts[stays] + 1) / (sum(counts[kind] for kind in outcomes) + 2)
            rates[stays] = min(lasts, _LONGEST_LASTING)

        changes, layouts, looks = dict(self.changes), dict(self.layouts), dict(self.looks)
        for kind in (START, END, DIVISION, CUT, PARTING):
            likely = (shares[kind] > _NEGLIGIBLE) & (groups.counts[events[kind].targets] <= 2)
            (sources, targets, seen), weights = events[kind].take(likely), shares[kind][likely]
            if kind == DIVISION:
                changes[kind] = changes[kind].updated(seen, groups.departures[sources], weights)
            if kind in layouts:
                layouts[kind] = layouts[kind].updated(groups.layouts[targets - groups.n_objects], weights)
            if kind in (START, END, DIVISION):
                looks[kind] = looks[kind].updated(
                    groups.looks[targets if kind == START else sources], weights
                )
        rough = rough_share(groups.rough_odds[events[FUSION].targets], shares[FUSION])
        return type(self)(rates, changes, layouts, looks, rough)

    def doubting(self, factor: float) -> Self:
        """Return the parameters by which mistakes are rarer by ``factor``."""
        return replace(self, rates=self.rates | {kind: self.rates[kind] * factor for kind in (CUT, FUSION)})


def _clear_cuts(groups: Groups, events: dict[Kind, Matches], shares: dict[Kind, Floats]) -> float:
    """Return the number of cuts, judged by those that heal and stay whole.

    A cut that never heals may be a division. One that heals and soon divides may be a merge of sisters.
    """
    moves, n = events[MOVE], groups.n_objects
    soon = now = np.bincount(events[DIVISION].sources, shares[DIVISION], n)
    for _ in range(_SOON):
        soon = now + np.bincount(moves.sources, shares[MOVE] * soon[moves.targets], n)
    whole = 1 - soon.clip(max=1)
    return float(shares[HEALING] @ whole[events[HEALING].targets] / whole.mean())


def _first_changes(baseline: Baseline, groups: Groups, seam: float) -> dict[Kind, Regression]:
    shapes, usual = baseline.shapes, baseline.usual
    lost = per_change(shapes, 0, -seam, seam * 2 / shapes.ndim, 0)
    mistaken = usual.widened(per_change(shapes, *(_MISTAKEN + seam * _PER_SEAM)))
    taking_over = usual.widened(per_change(shapes, *_TAKING_OVER), _TAKEOVER_FACTOR)
    into_a_cell = {
        MOVE: usual,
        TAKEOVER: Student(usual.centres - per_change(shapes, 0, _TAKEOVER_LOSS, 0, 0), taking_over.scales),
        DIVISION: usual.widened(per_change(shapes, *_DIVIDING), _DIVIDING_FACTOR),
        CUT: Student(usual.centres + lost, mistaken.scales),
        STAYS_SPLIT: mistaken,
        HEALING: Student(usual.centres - lost, mistaken.scales),
    }
    merged = mistaken.widened(per_change(shapes, *(baseline.restlessness * _PER_RESTLESSNESS)))
    sources, _, seen = groups.matched(*baseline.steady[:: len(baseline.steady) // _SAMPLE + 1].T)
    flat = np.zeros(len(usual.scales))
    slopes = Regression(usual, flat).updated(seen, groups.departures[sources], np.ones(len(seen))).slopes
    changes = {kind: Regression(rest, slopes) for kind, rest in into_a_cell.items()}
    return changes | {FUSION: Regression(merged, flat)}


def _first_looks(groups: Groups, seam: float) -> dict[Kind, Student]:
    width, touching = groups.looks.shape[1], groups.separations < _TOUCHING
    cell, unions = (
        Student.of(groups.looks[: groups.n_objects], _LEAST_LOOKS[:width]),
        groups.looks[groups.n_objects :][: len(touching)],
    )
    # Some kinds of cell have a long tail of odd looks, such as rods that bend.
    wide = np.quantile(abs(groups.looks[: groups.n_objects] - cell.centres), _WIDE, axis=0)
    cell = Student(cell.centres, np.maximum(cell.scales, wide / _WIDE_PER_SCALE))
    cut_scales = np.hypot(cell.scales.clip(min=_LEAST_CUT_LOOK), seam / 2)
    return (
        dict.fromkeys((MOVE, END, DIVISION), cell)
        | {
            START: cell.widened(np.eye(width)[0] * SIZE_RANGE / 2),  # specks and buds are small
            CUT: Student(cell.centres + seam * np.array([-1, 1, 1])[:width], cut_scales),
            PARTING: Student.of(unions[touching] if touching.any() else unions, _LEAST_MERGED_LOOKS[:width]),
        }
    )
