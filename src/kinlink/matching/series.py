"""The result of matching a series of frames: tracks, with step and cumulative displacement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats, sort_into_runs
from kinlink.core.errors import InvalidOption
from kinlink.core.matches import DepthDrift, Matches
from kinlink.core.numbers import is_finite
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.matching.rejoin import rejoin

_MOST_SHARES_SHOWN = 60
_N_DEPTHS = 400
_INVERSION_ROUNDS = 8


class Step(NamedTuple):
    """One attempt to match two frames, which are counted from 0. The rest is as in :class:`Matches`."""

    earlier: int
    later: int
    matched_share: float
    drift: Floats
    at_rest: bool | None
    failed: bool
    depth_drift: DepthDrift | None = None

    def drift_at(self, depths: Floats) -> Floats:
        return (
            np.tile(self.drift, (len(depths), 1)) if self.depth_drift is None else self.depth_drift.at(depths)
        )


@dataclass(eq=False, repr=False, kw_only=True)
class Series(Tracks):
    """Tracks of beads. Displacements are physical and free of drift; frames go by the input's own times."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def of_movies(
        cls, points: Points, movies: Sequence[tuple[Ints, Self]], settings: dict[str, Any]
    ) -> SeriesSet:
        joined = Tracks.of_movies(points, movies, settings)
        return SeriesSet(points, joined.edges, joined.confidence, settings, movies=tuple(movies))

    def relative_to(self, frame: float) -> Self:
        """Return the same tracks with another reference frame. -1 is the last."""
        self._place(frame)  # refuses a frame that is not there
        return replace(self, settings=self.settings | {"reference_frame": frame})

    @cached_property
    def frame_times(self) -> NDArray[Any]:
        """The time of each frame that has beads."""
        times = self.points.frames if self.points.times is None else self.points.times
        return times.take([rows[0] for rows in self._rows])

    @cached_property
    def matched_shares(self) -> Floats:
        """For each frame, the greater share of beads that were paired with an earlier or a later one."""
        shares = np.zeros(len(self._rows))
        for step in self._linked:
            np.maximum.at(shares, [step.earlier, step.later], step.matched_share)
        return shares

    @property
    def unrelated_frames(self) -> NDArray[Any]:
        """The times of the frames that match no other, and so have no links."""
        return self.frame_times.compress((self.matched_shares == 0) & bool(self.steps))

    @cached_property
    def drifts(self) -> Floats:
        """(frames, 2|3): the drift of each frame from the reference; NaN where no steps join them."""
        drifts = np.full((len(self._rows), len(self.points.axes)), np.nan)
        drifts[self._reference : self._reference + 1] = 0
        for known, new, step in self._outwards():
            drifts[new] = drifts[known] + np.sign(new - known) * step.drift
        return drifts

    @cached_property
    def displacements(self) -> Floats:
        """(k, 2|3): the step along each of :attr:`edges`."""
        drifts = np.zeros_like(self._positions)
        for step in self._linked:
            drifts[self._rows[step.earlier]] = step.drift_at(self._positions[self._rows[step.earlier], 0])
        earlier, later = self.edges.T
        return as_floats(self._positions[later] - self._positions[earlier] - drifts[earlier])

    @cached_property
    def reference_rows(self) -> Ints:
        """Each row's bead in the reference frame, or -1. A bead that was missed on the way is found again."""
        origins = np.where(self._places == self._reference, np.arange(len(self.points)), -1)
        children = np.full(len(self.points), -1)
        children[self.edges[:, 0]] = self.edges[:, 1]
        for known, new, _ in self._outwards():
            rows, homes = self._rows[new], self._rows[self._reference]
            linked = (self.parents if new > known else children)[rows]
            origins[rows] = np.where(linked >= 0, origins[linked], -1)
            partners = np.where(origins[rows] >= 0, np.searchsorted(homes, origins[rows]), -1)
            lost, found = rejoin(self._positions[rows], self._positions[homes], partners)
            origins[rows[lost]] = homes[found]
        return origins

    @cached_property
    def cumulative_displacements(self) -> Floats:
        """(n, 2|3): how far each row's bead is from its place in the reference frame; NaN if it has none."""
        moved = self._positions - self._positions[self.reference_rows] - self._row_drifts
        return np.where(self.reference_rows[:, None] >= 0, moved, np.nan)

    def matches(self, frame: float) -> Matches:
        """Return the pairs from the reference frame to ``frame``, for strain, plots and VTK files.

        Rows count within each frame. A pair's confidence is the lowest on its bead's tracks in the two.
        """
        place = self._place(frame)
        homes, rows = self._rows[self._reference], self._rows[place]
        paired = np.flatnonzero(self.reference_rows[rows] >= 0)
        origins = self.reference_rows[rows[paired]]
        lowest = np.ones(len(self.points))
        np.minimum.at(lowest, self.track_ids[self.edges[:, 0]], np.asarray(self.confidence))
        rests = {step.at_rest for step in self._linked}
        return Matches(
            self.points.take(homes),
            self.points.take(rows),
            np.column_stack((np.searchsorted(homes, origins), paired)),
            np.minimum(lowest[self.track_ids[origins]], lowest[self.track_ids[rows[paired]]]),
            np.nan_to_num(self.drifts[place]),
            at_rest=None if None in rests else all(rests),
            failed=not len(paired),
            settings=self.settings,
            depth_drift=self._depth_drifts.get(place),
        )

    def method_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        return self.displacement_columns()

    def displacement_columns(self) -> dict[str, NDArray[Any]]:
        """Return the columns that a series has beyond those of any tracks."""
        columns = {}
        for name, steps in zip(self.points.axes, self.displacements.T, strict=True):
            columns[f"d{name}"] = self.per_row(steps)
        for prefix, vectors in (
            ("cumulative_d", self.cumulative_displacements),
            ("drift_", self._row_drifts),
        ):
            for name, values in zip(self.points.axes, vectors.T, strict=True):
                columns[prefix + name] = np.ma.masked_invalid(values)
        return columns | {"reference_spot": np.ma.masked_less(self.reference_rows, 0)}

    def doubts(self) -> list[str]:
        """Return a phrase for the unrelated frames, and one for each break between related ones."""
        reached = {step.later for step in self._linked}
        related = np.flatnonzero(self.matched_shares).tolist()
        breaks = [self.frame_times[place] for place in related[1:] if place not in reached]
        doubts = [f"frame {time:g} does not match the frames before it" for time in breaks]
        if len(unrelated := self.unrelated_frames):
            doubts.append(
                "unrelated frames, left without links: " + ", ".join(f"{time:g}" for time in unrelated)
            )
        return doubts

    def summary(self) -> list[str]:
        if not self.steps:
            return super().summary()
        shown = np.sort(np.argsort(self.matched_shares, kind="stable")[:_MOST_SHARES_SHOWN])
        shares = ", ".join(
            f"{self.frame_times[place]:g}: {self.matched_shares[place]:.0%}" for place in shown
        )
        which = "each frame" if len(shown) == len(self._rows) else f"the {len(shown)} lowest frames"
        lines = [*super().summary(), f"matched share of {which}: {shares}", *self.doubts()]
        lines.append(f"cumulative displacement is from frame {self.frame_times[self._reference]:g}")
        if largest := np.nanmax(np.linalg.norm(self.drifts, axis=1)):
            lines.append(f"drift from that frame: at most {largest:.3g} (removed)")
        if self._depth_drifts:
            lines.append("the drift changes with depth, and was removed at each depth")
        if restless := sum(step.at_rest is False for step in self._linked):
            lines.append(f"in {restless} steps no part of the sample is at rest, so their drift is uncertain")
        return lines

    @cached_property
    def _depth_drifts(self) -> dict[int, DepthDrift]:
        """Each frame's drift from the reference at each depth of the reference, if depth matters at all."""
        if all(step.depth_drift is None for step in self._linked):
            return {}
        home = self._positions[self._rows[self._reference], 0]
        depths = np.linspace(home.min(), home.max(), _N_DEPTHS)
        shifts = {self._reference: np.zeros((_N_DEPTHS, 3))}
        for known, new, step in self._outwards():
            if known not in shifts:
                continue
            shifts[new] = shifts[known] + np.sign(new - known) * step.drift_at(depths + shifts[known][:, 0])
            for _ in range(
                _INVERSION_ROUNDS if new < known else 0
            ):  # a step goes by its earlier frame's depths
                shifts[new] = shifts[known] - step.drift_at(depths + shifts[new][:, 0])
        return {place: DepthDrift(depths, each) for place, each in shifts.items()}

    @cached_property
    def _row_drifts(self) -> Floats:
        drifts = self.drifts[self._places]
        for place, by_depth in self._depth_drifts.items():
            rows = self._rows[place][self.reference_rows[self._rows[place]] >= 0]
            drifts[rows] = by_depth.at(self._positions[self.reference_rows[rows], 0])
        return drifts

    @cached_property
    def _rows(self) -> list[Ints]:
        order, starts = sort_into_runs(self.points.frames)
        return np.split(order, starts[1:])[:-1]

    @cached_property
    def _places(self) -> Ints:
        return np.searchsorted(self.points.frames[[rows[0] for rows in self._rows]], self.points.frames)

    @cached_property
    def _positions(self) -> Floats:
        return self.points.physical

    @cached_property
    def _linked(self) -> list[Step]:
        return [step for step in self.steps if not step.failed]

    @cached_property
    def _reference(self) -> int:
        if (chosen := self.settings.get("reference_frame")) is not None:
            return self._place(chosen)
        return self._linked[0].earlier if self._linked else 0

    def _outwards(self) -> list[tuple[int, int, Step]]:
        """List the steps that lead away from the reference, each with its nearer and its farther frame."""
        later = [(step.earlier, step.later, step) for step in self._linked if step.earlier >= self._reference]
        earlier = [(step.later, step.earlier, step) for step in self._linked if step.later <= self._reference]
        return later + earlier[::-1]

    def _place(self, frame: float) -> int:
        times = self.frame_times
        if is_finite(frame) and len(times):
            if frame == -1 and frame not in times:
                return len(times) - 1
            if (hits := np.flatnonzero(np.abs(times - frame) < self.points.frame_step / 2)).size:
                return int(hits[0])
        known = f"one from {times[0]:g} to {times[-1]:g}, or -1 for the last" if len(times) else "some beads"
        raise InvalidOption(f"The series has no frame {frame!r}. Give {known}.")


@dataclass(eq=False, repr=False, kw_only=True)
class SeriesSet(Tracks):
    """The series of a table that holds several, such as the positions of a stage."""

    movies: tuple[tuple[Ints, Series], ...]
    """The rows of each series in the whole table, and its own result."""

    def method_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        parts = [series.displacement_columns() for _, series in self.movies]
        for (rows, _), part in zip(self.movies, parts, strict=True):
            spots = part["reference_spot"]
            part["reference_spot"] = np.ma.masked_array(rows[np.ma.getdata(spots)], np.ma.getmask(spots))
        order = np.argsort(np.concatenate([rows for rows, _ in self.movies]))
        join: Callable[..., NDArray[Any]] = np.ma.concatenate
        return {name: join([part[name] for part in parts])[order] for name in parts[0]}

    def summary(self) -> list[str]:
        doubts = [
            f"series {number}: {doubt}"
            for number, (_, each) in enumerate(self.movies)
            for doubt in each.doubts()
        ]
        return [*super().summary(), f"{len(self.movies):,} series, each with its own drift", *doubts]
