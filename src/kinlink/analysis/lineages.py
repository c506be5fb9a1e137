"""Families of tracks: generations, cycle times, and the layout of their trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kinlink.analysis.movies import Movies, table_of_tracks
from kinlink.analysis.paths import Paths
from kinlink.core.arrays import Bools, Floats, Ints, as_floats, sort_into_runs
from kinlink.core.kernel import kernel
from kinlink.core.tables import Table
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import own_frames


@dataclass(frozen=True)
class Pedigree:
    """One entry a track. Tracks are numbered by first frame, so each comes after its parent."""

    lineages: Ints
    parents: Ints
    """The track before (the main one, at a merge), or -1."""
    heads: Ints
    """The row of the first detection; ``tails`` has the last."""
    tails: Ints
    first_frames: Ints
    last_frames: Ints
    n_successors: Ints
    interval: float

    @classmethod
    def of(cls, tracks: Tracks, frame_interval: float | None = None) -> Self:
        paths = Paths.of(tracks, frame_interval)
        heads, tails = paths.heads, paths.tails
        before = tracks.parents[heads]
        return cls(
            tracks.lineage_ids[heads],
            np.where(before >= 0, tracks.track_ids[before], -1),
            heads,
            tails,
            paths.frames[paths.firsts],
            paths.frames[paths.lasts],
            tracks.n_successors[tails],
            paths.interval,
        )

    def subset(self, ids: Ints) -> Pedigree:
        """Return some of the tracks, given parents first. One whose parent is left out has none."""
        entries = np.full(len(self.parents) + 1, -1)  # the last one answers for -1
        entries[ids] = np.arange(len(ids))
        return Pedigree(
            self.lineages[ids],
            entries[self.parents[ids]],
            self.heads[ids],
            self.tails[ids],
            self.first_frames[ids],
            self.last_frames[ids],
            self.n_successors[ids],
            self.interval,
        )

    @property
    def divides(self) -> Bools:
        return self.n_successors > 1

    @property
    def born(self) -> Bools:
        """Whether the track starts at a division."""
        return (self.parents >= 0) & self.divides[self.parents]

    @property
    def complete(self) -> Bools:
        """Whether the track runs from one division to the next."""
        return self.born & self.divides

    @cached_property
    def generations(self) -> Ints:
        generations = self.born.astype(np.int64)
        _add_down(generations, self.parents)
        return generations

    @cached_property
    def lifetimes(self) -> Floats:
        """From birth, or first sight, to division, or last sight.

        A division is dated by its first daughter, which still holds when the mother or the other was missed.
        """
        born = np.flatnonzero(self.born)
        ends = self.last_frames.copy()
        mothers, eldest = np.unique(self.parents[born], return_index=True)
        ends[mothers] = self.first_frames[born[eldest]]
        return as_floats((ends - np.where(self.born, ends[self.parents], self.first_frames)) * self.interval)

    def tree_positions(self) -> Floats:
        """Return each track's place across a drawing of the trees, in which leaves are one apart."""
        is_leaf = np.bincount(self.parents[self.parents >= 0], minlength=len(self.parents)) == 0
        widths = is_leaf.astype(np.int64)
        _add_up(widths, self.parents)
        # Each track starts where its elder siblings end; the roots are siblings, in the order of lineages.
        order = np.lexsort((self.lineages, self.parents))
        before = np.cumsum(widths[order]) - widths[order]
        lefts = np.empty_like(widths)
        lefts[order] = before - before[np.searchsorted(self.parents[order], self.parents[order])]
        _add_down(lefts, self.parents)
        return as_floats(lefts + (widths - 1) / 2)


def measure_cycles(tracks: Tracks, *, frame_interval: float | None = None) -> Table:
    """Return one row a track: its generation, how it starts and ends, and its cycle time.

    ``cycle_time`` is given only for a cell seen from birth to division. Any other is ``censored``, and its
    ``lifetime`` is a lower bound of its cycle.
    """
    family = Pedigree.of(tracks, frame_interval)
    frames = own_frames(tracks.points)
    opening, closing = _ends_of_movie(Movies.of(tracks), family)
    starts = {"division": family.born, "merge": family.parents >= 0, "movie": family.first_frames == opening}
    ends = {
        "division": family.divides,
        "merge": family.n_successors == 1,
        "movie": family.last_frames == closing,
    }
    columns = {
        "track_id": np.arange(len(family.parents)),
        "lineage_id": family.lineages,
        "parent_track": np.ma.masked_less(family.parents, 0),
        "generation": family.generations,
        "first_spot": family.heads,
        "first_frame": frames[family.heads],
        "last_frame": frames[family.tails],
        "start": np.select(list(starts.values()), list(starts), "appeared"),
        "end": np.select(list(ends.values()), list(ends), "lost"),
        "lifetime": family.lifetimes,
        "censored": ~family.complete,
        "cycle_time": np.ma.masked_array(family.lifetimes, ~family.complete),
    }
    return table_of_tracks(tracks, family.heads, columns)


def measure_lineages(tracks: Tracks, *, frame_interval: float | None = None) -> Table:
    """Return one row a lineage: its size, its generations, and the mean of its complete cycles."""
    family = Pedigree.of(tracks, frame_interval)
    frames, n_tracks = own_frames(tracks.points), np.bincount(family.lineages)
    order, starts = np.argsort(family.lineages, kind="stable"), np.cumsum(n_tracks) - n_tracks
    founders = family.heads[order[starts]]
    n_cycles = np.add.reduceat(family.complete[order], starts)
    cycle_times = np.add.reduceat((family.lifetimes * family.complete)[order], starts)
    columns = {
        "lineage_id": np.arange(len(n_tracks)),
        "first_frame": frames[founders],
        "last_frame": np.maximum.reduceat(frames[family.tails[order]], starts),
        "n_points": np.bincount(tracks.lineage_ids),
        "n_tracks": n_tracks,
        "n_divisions": np.add.reduceat(family.divides[order], starts),
        "n_generations": np.maximum.reduceat(family.generations[order], starts) + 1,
        "n_cycles": n_cycles,
        "n_censored": n_tracks - n_cycles,
        "mean_cycle_time": np.ma.divide(cycle_times, n_cycles),
    }
    return table_of_tracks(tracks, founders, columns)


def _ends_of_movie(movies: Movies, family: Pedigree) -> tuple[Ints, Ints]:
    """Return the first and the last frame of each track's movie."""
    ids, recorded = movies.ids[family.heads], movies.points.recorded_frames
    if not ids.any() and recorded is not None and len(recorded):
        return recorded.min(keepdims=True), recorded.max(keepdims=True)
    order, bounds = sort_into_runs(ids)
    opening = np.minimum.reduceat(family.first_frames[order], bounds[:-1])
    return opening[ids], np.maximum.reduceat(family.last_frames[order], bounds[:-1])[ids]


@kernel
def _add_down(values: Ints, parents: Ints) -> None:
    for track in range(len(parents)):
        if parents[track] >= 0:
            values[track] += values[parents[track]]


@kernel
def _add_up(values: Ints, parents: Ints) -> None:
    for track in range(len(parents) - 1, -1, -1):
        if parents[track] >= 0:
            values[parents[track]] += values[track]
