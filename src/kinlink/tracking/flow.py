"""Tracking with divisions as a min-cost circulation, solved exactly as a matching.

Start with every detection as a lineage of its own, at ``c_app + c_det + c_dis``. A detection can then send
out two units, which are its two slots: one saves the cost of disappearing, and the other pays for a division.
A slot that takes a child saves the child's appearance and pays the distance. A slot that takes its own
detection leaves that one unused. Every circulation is such a matching, at the same cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidCost, Uncalibrated
from kinlink.core.kernel import kernel
from kinlink.core.method import GATE, NEIGHBOURS, Method, Rule, option
from kinlink.core.numbers import is_finite, is_positive
from kinlink.core.points import Points
from kinlink.core.search import Candidates, Forest
from kinlink.core.solver import best_matching
from kinlink.core.tracks import Tracks
from kinlink.tracking.frame_pairs import as_edges, map_frame_pairs

_LARGEST_COST = 2**31 - 1

# A cycle passes the source once, so surcharges below 1 on its arcs break ties and change nothing else.
# They prefer fewer units, a new lineage to a division, and a used detection to a violation.
_APPEARANCE_SURCHARGE, _DIVISION_SURCHARGE = 0.25, 0.5


def _parse_cost_or_column(word: str) -> float | str:
    try:
        return float(word)
    except ValueError:
        return word


_COST = Rule("a finite number", is_finite, error=InvalidCost)
_COST_OR_COLUMN = Rule(
    "a finite number or the name of a column",
    lambda value: isinstance(value, str) or is_finite(value),
    _parse_cost_or_column,
    InvalidCost,
)
_SCALE = Rule("a finite number above 0", is_positive, error=InvalidCost)


@dataclass(eq=False, repr=False, kw_only=True)
class FlowTracks(Tracks):
    """Tracks with the cost and the certificate of the circulation that gave them."""

    cost: float
    """The total of the rounded costs, over ``weight_scale``."""
    violations: int
    """How many detections divide although the circulation does not use them."""
    unused: Ints
    """The rows of the detections that the circulation leaves out."""

    @classmethod
    def of_movies(cls, points: Points, movies: Sequence[tuple[Ints, Self]], settings: dict[str, Any]) -> Self:
        return cls(
            points,
            Tracks.of_movies(points, movies, settings).edges,
            settings=settings,
            cost=sum(part.cost for _, part in movies),
            violations=sum(part.violations for _, part in movies),
            unused=np.sort(np.concatenate([rows[part.unused] for rows, part in movies])),
        )

    @property
    def certified(self) -> bool:
        """Whether the circulation is also the optimum of the problem in which only used cells divide."""
        return self.violations == 0

    def summary(self) -> list[str]:
        verdict = (
            "certified optimal" if self.certified else f"{self.violations:,} violations of the certificate"
        )
        return [*super().summary(), f"cost {self.cost:,.3f}, {verdict}"]


class _RoundedCosts(NamedTuple):
    det: Floats
    app: float
    dis: float
    div: float


@dataclass(frozen=True, kw_only=True)
class Flow(Method):
    """Find the cheapest set of lineages, in which a cell has up to two successors in the next frame.

    A second daughter is attached, and not started anew, when ``c_div + distance < c_app``.
    """

    name = "flow"

    max_distance: float = option(12.0, GATE, "No link is longer than this.")
    n_neighbours: int = option(
        5, NEIGHBOURS, "How many of the nearest points of the next frame are candidates."
    )
    c_det: float | str = option(
        -50.0, _COST_OR_COLUMN, "Cost of using a detection, or a column with one each."
    )
    c_app: float = option(10.0, _COST, "Cost of starting a lineage.")
    c_dis: float = option(10.0, _COST, "Cost of ending a lineage.")
    c_div: float = option(5.0, _COST, "Cost of a division; at least c_app + c_det.")
    weight_scale: float = option(1000.0, _SCALE, "Costs are multiplied by this and rounded to whole numbers.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("c_app", "c_dis", "c_div"):
            self._round(name, getattr(self, name))
        if not isinstance(self.c_det, str):
            self._round("c_det", self.c_det)
            self._check_calibration(self.c_det, "c_det")

    def track(self, points: Points) -> FlowTracks:
        movie = Forest.of(points.physical, points.frames)
        costs = self._costs(self._detection_costs(points, movie.rows))
        doubtful = _doubtful(costs)
        choose = partial(self._choose, costs=costs)
        if len(doubtful):
            pairs = map_frame_pairs(lambda pairs: pairs, movie, self.max_distance, k=self.n_neighbours)
            loops = Candidates(doubtful, doubtful, np.zeros(len(doubtful)))
            chosen = choose(Candidates.join([*pairs, loops]))
            is_loop = chosen.sources == chosen.targets
            unused, links = chosen.sources[is_loop], [chosen.take(~is_loop)]
        else:
            unused, links = doubtful, map_frame_pairs(choose, movie, self.max_distance, k=self.n_neighbours)
        total, violations = _audit(links, unused, costs)
        return FlowTracks(
            points,
            as_edges(movie, links),
            settings=self.settings(),
            cost=total / self.weight_scale,
            violations=violations,
            unused=np.sort(movie.rows[unused]),
        )

    def margins(self, shortest_interval: float) -> tuple[int, int] | None:
        if isinstance(self.c_det, str) or len(_doubtful(self._costs(self._round("c_det", [self.c_det])))):
            return None
        return 0, 1

    def _costs(self, det: Floats) -> _RoundedCosts:
        others = (float(self._round(name, getattr(self, name))) for name in ("c_app", "c_dis", "c_div"))
        return _RoundedCosts(det, *others)

    def _choose(self, pairs: Candidates, costs: _RoundedCosts) -> Candidates:
        """Return the links and loops to take, with their rounded lengths in place of their squared ones."""
        self._round("A link's length", np.sqrt(pairs.squared.max(initial=0)))
        offers = _offer_slots(*pairs, costs.det, float(self.weight_scale), *_slot_gains(costs))
        slots, children, gains, lengths = offers
        taken = best_matching(slots, children, gains)
        return Candidates(slots.take(taken) >> 1, children.take(taken), lengths.take(taken))

    def _detection_costs(self, points: Points, rows: Ints) -> Floats:
        if not isinstance(self.c_det, str):
            return np.full(len(rows), self._round("c_det", self.c_det))
        values = points.column(self.c_det)
        if (blank := np.flatnonzero(~np.isfinite(values))).size:
            raise InvalidCost(
                f"Row {blank[0]} has {values[blank[0]]} for {self.c_det}. Give it a finite cost."
            )
        if len(values):
            self._check_calibration(values.max(), f"c_det of row {values.argmax()}")
        return self._round(self.c_det, values)[rows]

    def _check_calibration(self, c_det: float, name: str) -> None:
        if self.c_div < self.c_app + c_det:
            raise Uncalibrated(
                f"c_div is {self.c_div:g}, below c_app + {name} = {self.c_app + c_det:g}, so a cell could "
                "divide without existing. Raise c_div to that bound, or lower c_det."
            )

    def _round(self, name: str, costs: Any) -> Floats:
        rounded: Floats = np.rint(np.multiply(costs, self.weight_scale, dtype=np.float64))
        if np.any((rounded > _LARGEST_COST) | (rounded < -_LARGEST_COST - 1)):
            raise InvalidCost(
                f"{name} times weight_scale reaches {np.abs(rounded).max():g}, which does not fit 32 bits. "
                "Lower weight_scale."
            )
        return rounded


def _doubtful(costs: _RoundedCosts) -> Ints:
    """Return the detections that it may pay to leave unused. With none, frame pairs are independent."""
    return np.flatnonzero(costs.det > -_slot_gains(costs)[0])


def _slot_gains(costs: _RoundedCosts) -> list[float]:
    """Return what a detection's two slots gain by taking a child at no distance, the better first."""
    appearance = costs.app + _APPEARANCE_SURCHARGE
    return sorted((appearance + costs.dis, appearance - costs.div - _DIVISION_SURCHARGE), reverse=True)


@kernel
def _offer_slots(
    sources: Ints,
    targets: Ints,
    squared: Floats,
    c_det: Floats,
    scale: float,
    first_gain: float,
    second_gain: float,
) -> tuple[Ints, Ints, Floats, Floats]:
    """Offer each pair to its source's first slot and, where that could gain, to its second.

    In an optimum each of two daughters would gain in the second slot, so they can change places. One pair of
    each source therefore needs no second offer. Sparing the first, mostly the nearest, avoids most contests.
    """
    slots, children = np.empty(2 * len(sources), np.int64), np.empty(2 * len(sources), np.int64)
    gains, lengths = np.empty(2 * len(sources)), np.empty(2 * len(sources))
    count = np.uint64(0)
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        cost = -c_det[source] if source == target else np.rint(np.sqrt(squared[pair]) * scale)
        leads = source != target and (pair == 0 or sources[pair - 1] != source)
        for slot, gain in enumerate((first_gain - cost, 0.0 if leads else second_gain - cost)):
            slots[count], children[count] = 2 * source + slot, target
            gains[count], lengths[count] = gain, cost
            count += np.uint64(gain > 0)
    return slots[:count], children[:count], gains[:count], lengths[:count]


def _audit(links: list[Candidates], unused: Ints, costs: _RoundedCosts) -> tuple[int, int]:
    """Rebuild the flow on every arc from the solution alone, and return its cost and its violations."""
    shortfall = np.full(len(costs.det), -1, np.int8)  # units that leave a detection, less those that enter
    shortfall[unused] = 0
    for part in links:
        np.add.at(shortfall, part.sources, np.int8(1))
    # Where the units balance, one more may still run from the division arc straight to the sink.
    passes_through = (shortfall == 0) & (costs.div + costs.dis < 0)
    divides, disappears = (shortfall > 0) | passes_through, (shortfall < 0) | passes_through
    n_appearances = len(shortfall) - len(unused) - sum(len(part.sources) for part in links)
    total = (
        int(costs.det.sum(dtype=np.int64) - costs.det[unused].sum(dtype=np.int64))
        + int(costs.app) * n_appearances
        + int(costs.dis) * int(np.count_nonzero(disappears))
        + int(costs.div) * int(np.count_nonzero(divides))
        + sum(int(part.squared.sum(dtype=np.int64)) for part in links)
    )
    return total, int(np.count_nonzero(divides[unused]))
