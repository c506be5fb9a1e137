"""Tracks laid out for measuring: each one's detections side by side, in physical space and time."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kinlink.analysis.movies import Movies
from kinlink.core.arrays import Floats, Ints, as_floats, as_ints, group_by, sort_into_runs
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.kernel import kernel
from kinlink.core.method import POSITIVE
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import is_thinned

_FEWEST_FOR_DRIFT = 10  # links a frame; the mean of n steps holds 1/n of each one's own variance


@dataclass(frozen=True)
class Paths:
    """Every detection, by track and then by time. Track ``t`` is ``starts[t]`` up to ``starts[t + 1]``."""

    rows: Ints
    starts: Ints
    frames: Ints
    positions: Floats
    interval: float
    """The time from one frame to the next."""

    @classmethod
    def of(cls, tracks: Tracks, frame_interval: float | None = None, remove_drift: bool = False) -> Self:
        check_tracks(tracks)
        points, ids = tracks.points, tracks.track_ids
        by_time = sort_into_runs(points.frames)[0]
        order, starts = group_by(ids[by_time], int(ids.max(initial=-1)) + 1)
        rows = by_time[order]
        positions = points.physical
        if remove_drift:
            drift = Drift.of(tracks)
            drift.warn_if_thin()
            positions = positions - drift.shifts.take(drift.of_row, axis=0)
        return cls(
            rows,
            starts,
            as_ints(points.frames[rows]),
            as_floats(positions.take(rows, axis=0)),
            _time_per_frame(points, rows[starts[:-1]], rows[starts[1:] - 1], frame_interval),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def firsts(self) -> Ints:
        return self.starts[:-1]

    @property
    def lasts(self) -> Ints:
        return self.starts[1:] - 1

    @property
    def heads(self) -> Ints:
        """The input row at which each track starts."""
        return self.rows[self.firsts]

    @property
    def tails(self) -> Ints:
        return self.rows[self.lasts]

    @cached_property
    def track_ids(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def moving_axes(self) -> Ints:
        """The axes in use, and at least x: programs that write 2D data with a constant z are common."""
        varies = [bool((axis != axis[:1]).any()) for axis in self.positions.T]
        return np.flatnonzero(varies) if any(varies) else np.array([len(varies) - 1])

    @property
    def n_dimensions(self) -> int:
        return len(self.moving_axes)


@dataclass(frozen=True)
class Drift:
    """The motion that all points of a movie share. One entry for each movie and frame that has points."""

    rows: Ints
    """One detection of each entry, which tells its movie and frame."""
    shifts: Floats
    """(n_frames, 2|3): the physical shift since the movie's first frame."""
    n_links: Ints
    """How many links end in the frame."""
    of_row: Ints
    """Each detection's entry."""

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        check_tracks(tracks)
        points, keys = tracks.points, tracks.points.frames
        movies = Movies.of(tracks).ids
        if movies.any():
            keys = movies * len(points) + np.unique(keys, return_inverse=True)[1]
        order, bounds = sort_into_runs(keys)
        rows = order[bounds[:-1]]
        of_row = np.empty(len(points), np.int64)
        of_row[order] = np.repeat(np.arange(len(rows)), np.diff(bounds))
        links, starts = group_by(of_row[tracks.edges[:, 1]], len(rows))
        shifts = np.zeros((len(rows), len(points.axes)))
        _carry_shifts(as_floats(points.physical), of_row, tracks.edges.take(links, axis=0), starts, shifts)
        openings = np.searchsorted(movies[rows], movies[rows])
        return cls(rows, shifts - shifts[openings], np.diff(starts), of_row)

    def warn_if_thin(self) -> None:
        if self.n_links.any() and (usual := np.median(self.n_links[self.n_links > 0])) < _FEWEST_FOR_DRIFT:
            warnings.warn(
                f"The drift is the mean of only {usual:g} links a frame, so removing it also removes part "
                "of each point's own motion. Leave remove_drift off, or track more points.",
                KinlinkWarning,
                stacklevel=4,
            )


def check_tracks(tracks: object) -> None:
    if not isinstance(tracks, Tracks):
        raise InvalidInput(
            f"A {type(tracks).__name__} holds no tracks. Give the result of kinlink.track or kinlink.load."
        )


def _time_per_frame(points: Points, heads: Ints, tails: Ints, frame_interval: float | None) -> float:
    """Return it as given, or by the input's clock. Only times within a track are sure to share a clock."""
    POSITIVE.or_none().check("frame_interval", frame_interval)
    if frame_interval is not None:
        # A table thinned to frames 0, 10, 20 still counts the camera's frames.
        return float(frame_interval) * (points.frame_step if is_thinned(points) else 1)
    if points.times is not None and (elapsed := (points.times[tails] - points.times[heads]).sum()) > 0:
        return float(elapsed / (points.frames[tails] - points.frames[heads]).sum())
    return points.frame_step


@kernel
def _carry_shifts(positions: Floats, frame_of: Ints, edges: Ints, starts: Ints, shifts: Floats) -> None:
    """A link adds its step to the shift of the frame that it left, so links across gaps count too."""
    for frame in range(1, len(shifts)):
        n_links = starts[frame + 1] - starts[frame]
        for axis in range(shifts.shape[1]):
            total = 0.0
            for link in range(starts[frame], starts[frame + 1]):
                earlier, later = edges[link, 0], edges[link, 1]
                total += positions[later, axis] - positions[earlier, axis] + shifts[frame_of[earlier], axis]
            shifts[frame, axis] = total / n_links if n_links else shifts[frame - 1, axis]
