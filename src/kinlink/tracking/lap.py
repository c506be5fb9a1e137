"""TrackMate's LAP tracker (Jaqaman et al. 2008; Tinevez et al. 2017).

Each of its two assignment matrices is a matching in which a link gains the alternative cost less its own.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.errors import TooManyCandidates
from kinlink.core.method import FRACTION, GATE, POSITIVE, Method, Rule, option, whole_number
from kinlink.core.numbers import is_finite
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.core.search import MAX_CANDIDATES, Candidates, Forest
from kinlink.core.solver import best_matching
from kinlink.core.tracks import Tracks
from kinlink.core.trees import batches
from kinlink.formats.exchange.trackmate import read_lap_settings
from kinlink.tracking.frame_pairs import as_edges, map_frame_pairs
from kinlink.tracking.lap_costs import LinkCost

type Penalties = Mapping[str, float] | None


def _are_penalties(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(k, str) and is_finite(v) for k, v in value.items())


def _parse_penalties(word: str) -> dict[str, float]:
    return {name: float(weight) for name, weight in (item.rsplit("=", 1) for item in word.split(","))}


_PENALTIES = Rule("a weight for each column (area=1,quality=0.5)", _are_penalties, _parse_penalties).or_none()


@dataclass(frozen=True, kw_only=True)
class Lap(Method):
    """Link frame to frame, then close gaps, split and merge the segments in one assignment.

    The defaults are TrackMate's, and are its simple LAP tracker. A distance of ``None`` turns its event off.
    """

    name = "lap"

    max_distance: float = option(15.0, GATE, "Limit for a link from one frame to the next.")
    gap_distance: float | None = option(15.0, GATE.or_none(), "Limit for closing a gap.")
    max_frame_gap: int = option(2, whole_number(0), "Most frames between a gap's ends; 2 bridges one missed.")
    max_time_gap: float | None = option(
        None, POSITIVE.or_none(), "Most time between a gap's ends, in place of max_frame_gap."
    )
    split_distance: float | None = option(None, GATE.or_none(), "Limit for a split.")
    merge_distance: float | None = option(None, GATE.or_none(), "Limit for a merge.")
    penalties: Penalties = option(None, _PENALTIES, "Feature penalties from one frame to the next.")
    gap_penalties: Penalties = option(None, _PENALTIES, "Feature penalties for closing a gap.")
    split_penalties: Penalties = option(None, _PENALTIES, "Feature penalties for a split.")
    merge_penalties: Penalties = option(None, _PENALTIES, "Feature penalties for a merge.")
    alternative_cost_factor: float = option(1.05, POSITIVE, "Not linking costs this times a reference cost.")
    cutoff_percentile: float = option(0.9, FRACTION, "Which candidate's cost is the second step's reference.")

    @classmethod
    def from_trackmate(cls, path: str | PathLike[str]) -> Self:
        """Return the tracker with the settings that a TrackMate XML file records."""
        return cls(**read_lap_settings(path))

    def track(self, points: Points) -> Tracks:
        movie, links, joins = self.propose(points)
        if count := len(joins.sources):
            rank = self.reference_rank(count)
            joins = self._assign(joins, np.partition(joins.squared, rank)[rank])
        return Tracks(points, as_edges(movie, [*links, joins]), settings=self.settings())

    def propose(self, points: Points) -> tuple[Forest, list[Candidates], Candidates]:
        """Return the movie, the first step's links in batches, and the priced candidates of the second."""
        movie = Forest.of(points.physical, points.frames)
        links = self._link_frames(points, movie)
        return movie, links, self._segment_candidates(points, movie, links)

    def reference_rank(self, n_candidates: int) -> int:
        return math.floor((n_candidates - 1) * self.cutoff_percentile + 0.5)

    def gains(self, costs: Floats, reference_cost: Floats | float) -> Floats:
        return self.alternative_cost_factor * reference_cost - costs

    def margins(self, shortest_interval: float) -> tuple[int, int] | None:
        """A point's role in the second step depends on its links to the frames on either side."""
        if self.max_time_gap is None or self.gap_distance is None:
            return 1, 1 + max(1, self.max_frame_gap if self.gap_distance else 1)
        return (1, 2 + int(self.max_time_gap / shortest_interval * 1.001)) if shortest_interval > 0 else None

    @property
    def may_merge(self) -> bool:
        return self.merge_distance is not None

    def _link_frames(self, points: Points, movie: Forest) -> list[Candidates]:
        cost = LinkCost.of(self.max_distance, self.penalties, points, movie.rows)

        def choose(pairs: Candidates) -> Candidates:
            pairs = cost.price(pairs)
            pairs = pairs.take(np.flatnonzero(pairs.squared < cost.threshold))
            if len(pairs.sources) == 0:
                return pairs
            first, last = np.searchsorted(movie.starts, pairs.sources[[0, -1]], "right")
            bounds = np.unique(np.searchsorted(pairs.sources, movie.starts[first - 1 : last + 1]))
            dearest = np.repeat(np.maximum.reduceat(pairs.squared, bounds[:-1]), np.diff(bounds))
            return self._assign(pairs, dearest)

        next_frames = None
        if (recorded := points.recorded_frames) is not None and len(movie):
            next_frames = np.append(recorded, recorded[-1] + 1)[
                np.searchsorted(recorded, movie.groups, "right")
            ]
        return map_frame_pairs(choose, movie, cost.reach(), next_frames=next_frames)

    def _segment_candidates(self, points: Points, movie: Forest, links: list[Candidates]) -> Candidates:
        leads, follows = np.zeros((2, len(movie)), bool)
        for part in links:
            leads[part.sources] = follows[part.targets] = True
        starts, middles, ends = leads & ~follows, leads & follows, follows & ~leads
        next_frame = movie.groups + 1
        events = [
            (self.gap_distance, self.gap_penalties, ends, starts, self._last_gap_frames(points, movie)),
            (self.split_distance, self.split_penalties, middles, starts, next_frame),
            (self.merge_distance, self.merge_penalties, ends, middles, next_frame),
        ]
        found, count = [], 0
        for distance, penalties, sources, targets, last_frames in events:
            if distance is None:
                continue
            cost = LinkCost.of(distance, penalties, points, movie.rows)
            for pairs in _event_candidates(movie, cost, sources, targets, last_frames):
                found.append(pairs)
                if (count := count + len(pairs.sources)) > MAX_CANDIDATES:
                    raise TooManyCandidates(
                        f"Gaps, splits and merges have over {MAX_CANDIDATES:,} candidate links, which is the "
                        f"limit. Lower max_frame_gap, or the distances to {distance / 2:g} or less."
                    )
        return Candidates.join(found)

    def _assign(self, pairs: Candidates, reference_cost: Floats) -> Candidates:
        gains = self.gains(pairs.squared, reference_cost)
        return pairs.take(best_matching(pairs.sources, pairs.targets, gains))

    def _last_gap_frames(self, points: Points, movie: Forest) -> Ints:
        """Return, for each frame, the last frame that a gap from it may reach."""
        if self.max_time_gap is None:
            return movie.groups + min(self.max_frame_gap, 2**53)
        first_rows = movie.rows[movie.starts[:-1]]
        times = movie.groups * points.frame_step if points.times is None else points.times[first_rows]
        latest = times + self.max_time_gap * (1 + 1e-9)  # 0.1 + 0.2 is within 0.3
        return movie.groups[np.searchsorted(times, latest, "right") - 1]


def _event_candidates(
    movie: Forest, cost: LinkCost, is_source: Bools, is_target: Bools, last_frames: Ints
) -> Iterator[Candidates]:
    """Yield the priced links from sources to targets in the frames after theirs, up to ``last_frames``."""
    sources, targets = np.flatnonzero(is_source), np.flatnonzero(is_target)
    frames = np.repeat(movie.groups, np.diff(np.searchsorted(targets, movie.starts)))
    landing = Forest.of(movie.positions[targets], frames)
    targets, bounds, reach = targets[landing.rows], np.searchsorted(sources, movie.starts), cost.reach()
    first_index, stop_index = np.searchsorted(landing.groups, (movie.groups, last_frames), "right")

    def search(batch: slice, wanted: Ints) -> Candidates:
        queries = sources[bounds[batch.start] : bounds[batch.stop]]
        asked = np.repeat(wanted[batch], np.diff(bounds[batch.start : batch.stop + 1]))
        pairs = landing.within(movie.positions.take(queries, axis=0), reach, asked)
        pairs = cost.price(Candidates(queries[pairs.sources], targets[pairs.targets], pairs.squared))
        return pairs.take(pairs.squared <= cost.threshold)

    for step in range((stop_index - first_index).max(initial=0)):
        wanted = np.where(first_index + step < stop_index, first_index + step, -1)
        yield from parallel_map(partial(search, wanted=wanted), batches(bounds))
