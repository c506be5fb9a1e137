"""Tracks laid out for measuring: each one's detections side by side, in physical space and time."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints, group_by, sort_into_runs
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.kernel import kernel
from kinlink.core.method import POSITIVE
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks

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
        if not isinstance(tracks, Tracks):
            raise InvalidInput(
                f"A {type(tracks).__name__} holds no links. Give the result of kinlink.track or kinlink.load."
            )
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
            time_per_frame(points, frame_interval),
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def firsts(self) -> Ints:
        return self.starts[:-1]

    @property
    def lasts(self) -> Ints:
        return self.starts[1:] - 1

    @cached_property
    def track_ids(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def n_dimensions(self) -> int:
        """How many axes are in use: programs that write 2D data with a constant z are common."""
        return max(1, sum(bool((axis != axis[:1]).any()) for axis in self.positions.T))


@dataclass(frozen=True)
class Drift:
    """The motion that all points share, in each frame that has points."""

    frames: Ints
    shifts: Floats
    """(n_frames, 2|3): the physical shift since the first frame."""
    n_links: Ints
    """How many links end in the frame."""
    of_row: Ints
    """Each detection's place in ``frames``."""

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        points = tracks.points
        order, bounds = sort_into_runs(points.frames)
        frames = points.frames[order[bounds[:-1]]]
        of_row = np.empty(len(points), np.int64)
        of_row[order] = np.repeat(np.arange(len(frames)), np.diff(bounds))
        links, starts = group_by(of_row[tracks.edges[:, 1]], len(frames))
        shifts = np.zeros((len(frames), len(points.axes)))
        _carry_shifts(as_floats(points.physical), of_row, tracks.edges.take(links, axis=0), starts, shifts)
        return cls(frames, shifts, np.diff(starts), of_row)

    def warn_if_thin(self) -> None:
        if len(self.frames) > 1 and (usual := np.median(self.n_links[1:])) < _FEWEST_FOR_DRIFT:
            warnings.warn(
                f"The drift is the mean of only {usual:g} links a frame, so removing it also removes part "
                "of each point's own motion. Leave remove_drift off, or track more points.",
                KinlinkWarning,
                stacklevel=4,
            )


def time_per_frame(points: Points, frame_interval: float | None = None) -> float:
    """Return the time between consecutive values of ``points.frames``: as given, or by the input's clock."""
    POSITIVE.or_none().check("frame_interval", frame_interval)
    if frame_interval is not None:
        # A table thinned to frames 0, 10, 20 still counts the camera's frames.
        counts_frames = (points.time_column or "").strip().lower() == "frame"
        return float(frame_interval) * (points.frame_step if counts_frames else 1)
    if points.times is not None and len(points):
        first, last = points.frames.argmin(), points.frames.argmax()
        if (elapsed := points.times[last] - points.times[first]) > 0 and first != last:
            return float(elapsed / (points.frames[last] - points.frames[first]))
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
