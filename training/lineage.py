"""A movie with its true parents, and the ways to thin it that keep the truth right."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

import kinlink as kl
from kinlink.core.search import Forest
from kinlink.simulation.movies import seen_ancestors


@dataclass(frozen=True)
class Lineage:
    positions: np.ndarray
    frames: np.ndarray
    parents: np.ndarray
    appearance: dict = field(default_factory=dict)
    """Size and brightness columns."""

    @classmethod
    def read(cls, path):
        """Read a table whose ``id`` is its row."""
        table = pl.read_csv(path)
        positions = table.select(axis for axis in "zyx" if axis in table.columns).to_numpy()
        appearance = {
            name: table[name].to_numpy() for name in ("radius", "area", "intensity") if name in table
        }
        return cls(positions, table["frame"].to_numpy(), table["parent_id"].to_numpy(), appearance)

    @classmethod
    def of_tracks(cls, tracks):
        return cls(tracks.points.positions, tracks.points.frames, tracks.parents)

    @classmethod
    def of_frames(cls, records):
        """Join one ``(positions, index of each parent in the frame before, appearance)`` a frame."""
        positions, origins, appearance = zip(*records, strict=True)
        counts = [len(frame) for frame in positions]
        frames, origins = np.repeat(np.arange(len(counts)), counts), np.concatenate(origins)
        parents = np.where(origins >= 0, np.cumsum([0, 0, *counts])[frames] + origins, -1)
        columns = {name: np.concatenate([frame[name] for frame in appearance]) for name in appearance[0]}
        return cls(np.concatenate(positions), frames, parents, columns)

    def __len__(self):
        return len(self.frames)

    def truth(self):
        table = pl.DataFrame(self.appearance) if self.appearance else None
        children = np.flatnonzero(self.parents >= 0)
        points = kl.Points(self.positions, self.frames, table)
        return kl.Tracks(points, np.column_stack((self.parents[children], children)))

    def keep(self, kept, bridge=True):
        """Drop rows. Children of a dropped row go to its nearest kept ancestor, or else start anew."""
        parents = self.parents if bridge else np.where(kept[self.parents], self.parents, -1)
        appearance = {name: values[kept] for name, values in self.appearance.items()}
        return Lineage(self.positions[kept], self.frames[kept], seen_ancestors(parents, kept), appearance)

    def every(self, stride, first=0):
        thinned = self.keep(self.frames % stride == first)
        return replace(thinned, frames=thinned.frames // stride)

    def inherited(self, values):
        """Add to each row's values those of all its ancestors."""
        values = np.vstack((values, np.zeros_like(values[:1])))
        for frame in np.unique(self.frames):
            values[:-1][self.frames == frame] += values[self.parents[self.frames == frame]]
        return values[:-1]

    def add_false(self, positions, frames, appearance):
        return Lineage(
            np.concatenate((self.positions, positions)),
            np.concatenate((self.frames, frames)),
            np.concatenate((self.parents, np.full(len(frames), -1))),
            {name: np.concatenate((values, appearance[name])) for name, values in self.appearance.items()},
        )

    def nearest_distances(self):
        """Return each point's distance to its nearest neighbour; the median for one that is alone."""
        movie = Forest.of(self.positions, self.frames)
        _, squared = movie.nearest(self.positions, 2, group_index=movie.index_of_group(self.frames))
        distances = np.sqrt(squared[:, 1])
        known = np.isfinite(distances)
        return np.where(known, distances, np.median(distances[known]) if known.any() else 1.0)

    def with_detection_errors(self, share, random):
        """Miss a share of the points, and add as many false ones, each about a neighbour away from one."""
        near = random.choice(len(self), round(share * len(self)))
        offsets = random.normal(size=self.positions[near].shape) * np.median(self.nearest_distances())
        appearance = {name: values[near] for name, values in self.appearance.items()}
        noisy = self.add_false(self.positions[near] + offsets, self.frames[near], appearance)
        return noisy.keep(np.append(random.random(len(self)) >= share, np.ones(len(near), bool)))
