"""What ``Auto`` returns: tracks that can say how they came about, and be solved again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, sort_into_runs
from kinlink.core.errors import InvalidOption
from kinlink.core.points import Points
from kinlink.core.tables import Table, new_table
from kinlink.core.tracks import Tracks
from kinlink.tracking.auto.explain.ends import Ends

Links = Sequence[tuple[int, int]]

_FRAMES_NAMED = 8


@dataclass(eq=False, repr=False, kw_only=True)
class AutoTracks(Tracks):
    decisions: dict[str, str]
    """What was worked out from the movie, in words."""
    oddities: dict[int, str]
    """What is odd about each odd frame."""
    track_ends: Ends
    retrack: Callable[[Links, Links], "AutoTracks"]
    """Tracks the same points with more links forced and forbidden."""

    @classmethod
    def unlinked(
        cls, points: Points, settings: dict[str, Any], retrack: Callable[[Links, Links], "AutoTracks"]
    ) -> Self:
        """Return the result for a movie of at most one frame."""
        n = len(points)
        ends = Ends(np.arange(n), np.full(n, "last frame"), np.full(n, -1), np.zeros(n))
        return cls(
            points,
            np.empty((0, 2), np.int64),
            np.empty(0),
            settings,
            decisions={},
            oddities={},
            track_ends=ends,
            retrack=retrack,
        )

    @classmethod
    def of_movies(cls, points: Points, movies: Sequence[tuple[Ints, Self]], settings: dict[str, Any]) -> Self:
        joined = Tracks.of_movies(points, movies, settings)
        oddities = (
            (frame, f"{what} in the movie of row {rows[0]}")
            for rows, part in movies
            for frame, what in part.oddities.items()
        )
        ends = zip(*(part.track_ends.renumbered(rows) for rows, part in movies), strict=True)
        return cls(
            points,
            joined.edges,
            joined.confidence,
            settings,
            decisions={"movies": f"{len(movies):,}, each worked out by itself"},
            oddities=dict(sorted(oddities)),
            track_ends=Ends(*map(np.concatenate, ends)),
            retrack=partial(_retrack_movies, points, movies, settings),
        )

    @property
    def odd_frames(self) -> Ints:
        return np.array(list(self.oddities), np.int64)

    @cached_property
    def ends(self) -> Table:
        """One row for each point without a successor: why, and the best candidate that was turned down."""
        order = np.argsort(self.track_ends.rows)
        rows, reasons, candidates, probabilities = Ends._make(values[order] for values in self.track_ends)
        distances = np.linalg.norm(self.points.physical[candidates] - self.points.physical[rows], axis=1)
        rejected = {"rejected_spot": candidates, "distance": distances, "probability": probabilities}
        columns = {"spot_id": rows, "frame": self.points.frames[rows], "end_reason": reasons}
        columns |= {name: np.ma.masked_array(values, candidates < 0) for name, values in rejected.items()}
        return new_table(columns, like=self.points.source_table)

    @cached_property
    def frames(self) -> Table:
        """One row for each frame with points: how many, the share with a predecessor, and what is odd."""
        order, starts = sort_into_runs(self.points.frames)
        frames, counts = self.points.frames[order[starts[:-1]]], np.diff(starts)
        linked = np.diff(np.concatenate(([0], np.cumsum(self.parents[order] >= 0)))[starts])
        odd = np.array([self.oddities.get(frame, "") for frame in frames.tolist()], str)
        columns = {
            "frame": frames,
            "time": self._times(frames),
            "points": counts,
            "linked_share": linked / counts,
        }
        return new_table(columns | {"odd": np.ma.masked_array(odd, odd == "")}, like=self.points.source_table)

    def method_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        ends = self.track_ends
        reasons, candidates = np.zeros(len(self.points), ends.reasons.dtype), np.full(len(self.points), -1)
        reasons[ends.rows], candidates[ends.rows] = ends.reasons, np.append(spot_ids, -1)[ends.candidates]
        return {
            "end_reason": np.ma.masked_array(reasons, self.n_successors > 0),
            "rejected_spot": np.ma.masked_less(candidates, 0),
        }

    def summary(self) -> list[str]:
        lines = [*super().summary(), *(f"{topic}: {finding}" for topic, finding in self.decisions.items())]
        if self.confidence is not None and len(self.confidence):
            n_unsure, n_wrong = np.count_nonzero(self.confidence < 0.9), (1 - self.confidence).sum()
            lines.append(
                f"confidence: {n_unsure:,} links below 0.9; about {n_wrong:,.0f} expected to be false"
            )
        if self.oddities:
            named = [
                f"{frame} ({what})" if time == frame else f"{frame}, at time {time:g} ({what})"
                for (frame, what), time in zip(
                    self.oddities.items(), self._times(self.odd_frames), strict=True
                )
            ]
            more = [f"and {len(named) - _FRAMES_NAMED:,} more"] * (len(named) > _FRAMES_NAMED)
            lines.append("odd frames: " + ", ".join(named[:_FRAMES_NAMED] + more))
        return lines

    def _times(self, frames: Ints) -> Floats:
        """Return what the input's clock reads at each frame, or would read at an empty one."""
        if self.points.times is None or len(self.points) == 0:
            return frames.astype(np.float64)
        order, starts = sort_into_runs(self.points.frames)
        rows = order[starts[:-1]]
        return np.asarray(np.interp(frames, self.points.frames[rows], self.points.times[rows]))

    def solve_again(
        self, *, force: Sequence[tuple[int, int]] = (), forbid: Sequence[tuple[int, int]] = ()
    ) -> "AutoTracks":
        """Track the same points with these rulings, pairs of input rows, added to those made so far."""
        return self.retrack(force, forbid)


def links_within(rows: Ints, links: Links) -> list[tuple[int, int]]:
    """Return the links of the movie that has these rising rows of a table, renumbered from 0."""
    own = [link for link in links if np.isin(link, rows).any()]
    if crossing := [link for link in own if not np.isin(link, rows).all()]:
        raise InvalidOption(f"The link {tuple(crossing[0])} joins two movies. Drop it.")
    return [(earlier, later) for earlier, later in np.searchsorted(rows, own).tolist()]


def _retrack_movies(
    points: Points,
    movies: Sequence[tuple[Ints, AutoTracks]],
    settings: dict[str, Any],
    force: Links,
    forbid: Links,
) -> AutoTracks:
    parts = [
        (rows, part.retrack(links_within(rows, force), links_within(rows, forbid))) for rows, part in movies
    ]
    added = {"forced": [*settings["forced"], *force], "forbidden": [*settings["forbidden"], *forbid]}
    return AutoTracks.of_movies(points, parts, settings | added)
