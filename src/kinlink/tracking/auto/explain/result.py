"""What ``Auto`` returns: tracks that can say how they came about, and be solved again."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, sort_into_runs
from kinlink.core.method import whole_number
from kinlink.core.points import PIXELS, Points
from kinlink.core.tables import Table, new_table
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import is_thinned, own_frames
from kinlink.tracking.auto.corrections import Corrections, Links, Rows
from kinlink.tracking.auto.explain.decisions import describe
from kinlink.tracking.auto.explain.doubts import Candidates, most_doubtful
from kinlink.tracking.auto.explain.ends import Ends
from kinlink.tracking.auto.explain.movie import Movie
from kinlink.tracking.auto.explain.odd_frames import find_odd_frames
from kinlink.tracking.auto.masks.repairs import has_cell_sizes

_FRAMES_NAMED = 8
_UNSURE = 0.9


@dataclass(eq=False, repr=False, kw_only=True)
class AutoTracks(Tracks):
    """Tracks with a probability for each link, which can explain themselves and take corrections."""

    movies: Sequence[Movie]
    confidence: Floats = field(kw_only=False, default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, points: Points, movies: Sequence[Movie], settings: dict[str, Any]) -> Self:
        edges, confidence = map(np.concatenate, zip(*(movie.links() for movie in movies), strict=True))
        return cls(points, edges, confidence, settings, movies=movies)

    @classmethod
    def of_movies(cls, points: Points, movies: Sequence[tuple[Ints, Self]], settings: dict[str, Any]) -> Self:
        return cls.of(
            points, [each.renumbered(rows) for rows, part in movies for each in part.movies], settings
        )

    def solve_again(self, *, force: Links = (), forbid: Links = (), drop: Rows = ()) -> Self:
        """Return the tracks with these corrections added to those made so far.

        ``force`` and ``forbid`` list links as pairs of input rows, and ``drop`` the rows of false objects.
        """
        added = Corrections.of(force, forbid, drop)
        added.check(len(self.points))
        corrections = self._corrections.joined(added)
        movies = [
            movie.corrected(corrections) if any(map(len, added.within(movie.rows))) else movie
            for movie in self.movies
        ]
        return self.of(self.points, movies, self.settings | corrections.as_options())

    def doubtful_links(self, n: int = 20) -> Ints:
        """Return the ``n`` links, made or not, that are most worth checking, as pairs of input rows.

        The earlier row comes first. Links that were forced or forbidden are not asked about again.
        """
        whole_number(0).check("n", n)
        edges, probabilities = self.candidates
        is_open = ~np.isin(edges[:, 1], self._forced_targets)
        return most_doubtful(
            Candidates(edges[is_open], probabilities[is_open]),
            (self.parents[edges[:, 1]] == edges[:, 0])[is_open],
            n,
        )

    @cached_property
    def candidates(self) -> Candidates:
        """Every link that was in the running, made or not, with its probability."""
        return Candidates(
            *map(np.concatenate, zip(*(movie.candidates() for movie in self.movies), strict=True))
        )

    @cached_property
    def decisions(self) -> dict[str, str]:
        """What was worked out from the movie, in words."""
        if len(self.movies) > 1:
            return {"movies": f"{len(self.movies):,}, each worked out by itself"}
        solution, points = self.movies[0].solution, self.points
        step = points.frame_step if is_thinned(points) else 1
        unit = points.unit or (PIXELS if points.origin else None)
        return describe(solution, unit, step) | self.movies[0].findings() if solution else {}

    @cached_property
    def oddities(self) -> dict[int, str]:
        """What is odd about each frame that should be checked."""
        found = (
            (frame, what if len(self.movies) == 1 else f"{what} in the movie of row {movie.rows[0]}")
            for movie in self.movies
            if movie.solution
            for frame, what in find_odd_frames(movie.solution.scene, *movie.solution.links).items()
        )
        return dict(sorted(found))

    @cached_property
    def track_ends(self) -> Ends:
        return Ends(*map(np.concatenate, zip(*(movie.ends() for movie in self.movies), strict=True)))

    @property
    def _corrections(self) -> Corrections:
        return Corrections.of(*(self.settings[name] for name in Corrections._fields))

    @property
    def _forced_targets(self) -> Ints:
        forced = self._corrections.forced
        return np.asarray(forced[np.arange(len(forced)), self.points.frames[forced].argmax(axis=1)])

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
            "time": self._at(frames, self.points.times),
            "points": counts,
            "linked_share": linked / counts,
        }
        return new_table(columns | {"odd": np.ma.masked_array(odd, odd == "")}, like=self.points.source_table)

    def method_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        ends = self.track_ends
        reasons, candidates = np.zeros(len(self.points), ends.reasons.dtype), np.full(len(self.points), -1)
        reasons[ends.rows], candidates[ends.rows] = ends.reasons, np.append(spot_ids, -1)[ends.candidates]
        columns: dict[str, NDArray[Any]] = {
            "end_reason": np.ma.masked_array(reasons, self.n_successors > 0),
            "rejected_spot": np.ma.masked_less(candidates, 0),
        }
        if has_cell_sizes(self.points):
            errors = np.zeros(len(self.points), "U6")
            for error, rows in (each for movie in self.movies for each in movie.mask_errors().items()):
                errors[rows] = error
            columns["mask_error"] = np.ma.masked_array(errors, errors == "")
        return columns

    def summary(self) -> list[str]:
        lines = [*super().summary(), *(f"{topic}: {finding}" for topic, finding in self.decisions.items())]
        if len(self.confidence):
            n_unsure, n_wrong = np.count_nonzero(self.confidence < _UNSURE), (1 - self.confidence).sum()
            lines.append(
                f"confidence: {n_unsure:,} links below {_UNSURE}; about {n_wrong:,.0f} expected to be false"
            )
        numbers = self._at(self.odd_frames[:_FRAMES_NAMED], own_frames(self.points))
        lines += [
            f"check frame {number:.0f}: {what}"
            for number, what in zip(numbers, self.oddities.values(), strict=False)
        ]
        if (more := len(self.oddities) - _FRAMES_NAMED) > 0:
            lines.append(f"check {more:,} more frames too")
        return lines

    def _at(self, frames: Ints, clock: Floats | Ints | None) -> Floats:
        """Return what a clock with a reading for each row reads at these frames, or would at an empty one."""
        if clock is None or len(frames) == 0:
            return frames.astype(np.float64)
        order, starts = sort_into_runs(self.points.frames)
        rows = order[starts[:-1]]
        return np.asarray(np.interp(frames, self.points.frames[rows], clock[rows]))
