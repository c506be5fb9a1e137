"""The options of ``Auto``, and its last step: from probabilities to one consistent set of links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.method import GATE, SWITCH, Method, Rule, option, whole_number
from kinlink.core.points import Points
from kinlink.core.solver import best_matching
from kinlink.tracking.auto.constraints import Limits
from kinlink.tracking.auto.explain.decisions import describe
from kinlink.tracking.auto.explain.ends import explain_ends
from kinlink.tracking.auto.explain.odd_frames import find_odd_frames
from kinlink.tracking.auto.explain.result import AutoTracks, Links, links_within
from kinlink.tracking.auto.rounds import Outcome, settle
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.network import Model, load_model

# Above one half a link is likelier right than wrong. A little less lets an even choice of two be made.
_WORTH_LINKING = 0.42
_MARGIN = 8  # frames, over which a track's heading and habits fade


def _are_links(value: Any) -> bool:
    try:
        links = np.asarray(value)
    except ValueError:
        return False
    return links.shape == (0,) or (links.shape[1:] == (2,) and (links.dtype.kind in "iu" or links.size == 0))


def _parse_link(word: str) -> tuple[int, int]:
    earlier, later = word.split(":")
    return int(earlier), int(later)


_LINKS = Rule("a list of pairs of rows (12:40 on the command line)", _are_links, _parse_link, many=True)


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    """Work out how the points move, divide and go missing, and give each link a probability.

    No option is needed. Those that are given are hard limits.
    """

    name = "auto"

    max_distance: float | None = option(None, GATE.or_none(), "No link is longer than this.")
    max_gap: int | None = option(
        None, whole_number(0).or_none(), "Most frames in a row that a track may miss."
    )
    divisions: bool | None = option(None, SWITCH.or_none(), "Whether objects may divide.")
    forced: Sequence[tuple[int, int]] = option((), _LINKS, "Links to make, as pairs of input rows.")
    forbidden: Sequence[tuple[int, int]] = option((), _LINKS, "Links not to make, as pairs of input rows.")

    def track(self, points: Points, model: Model | None = None) -> AutoTracks:
        """``model`` stands in for the shipped weights, to measure others."""
        if len(points) == 0 or points.frames.min() == points.frames.max():
            return AutoTracks.unlinked(points, self.settings(), partial(self._retrack, points))
        scene = Scene(points)
        limits = Limits.checked(
            scene, self.max_distance, self.max_gap, self.divisions, self.forced, self.forbidden
        )
        outcome = settle(limits, model or load_model())
        chosen = _choose(outcome)
        sources, targets = outcome.beliefs.sources[chosen], outcome.beliefs.targets[chosen]
        return AutoTracks(
            points,
            scene.movie.rows.take(np.column_stack((sources, targets))),
            outcome.beliefs.probabilities[chosen].astype(np.float64).clip(max=1),
            self.settings(),
            decisions=describe(outcome, chosen),
            oddities=find_odd_frames(scene, sources, targets),
            track_ends=explain_ends(outcome, chosen),
            retrack=partial(self._retrack, points),
        )

    def _retrack(self, points: Points, force: Links, forbid: Links) -> AutoTracks:
        Auto(forced=force, forbidden=forbid)  # checks them
        return replace(self, forced=[*self.forced, *force], forbidden=[*self.forbidden, *forbid]).track(
            points
        )

    def margins(self, shortest_interval: float) -> tuple[int, int] | None:
        margin = max(_MARGIN, 2 + (self.max_gap or 0))
        return None if len(self.forced) or len(self.forbidden) else (margin, margin)

    def for_rows(self, rows: Ints) -> Self:
        return replace(
            self, forced=links_within(rows, self.forced), forbidden=links_within(rows, self.forbidden)
        )


def _choose(outcome: Outcome) -> Ints:
    """Return the links with the fewest expected mistakes. A point's second link must be a daughter's."""
    beliefs = outcome.beliefs
    bonus = 10.0 * outcome.limits.is_forced(beliefs.sources, beliefs.targets)
    gains = np.stack((beliefs.probabilities, beliefs.daughters)) + bonus - _WORTH_LINKING
    slots, links = np.nonzero(gains > 0)
    taken = best_matching(2 * beliefs.sources[links] + slots, beliefs.targets[links], gains[slots, links])
    return np.sort(links[taken])
