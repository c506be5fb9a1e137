"""Numbers tracks and lineages a block at a time, exactly as ``Tracks`` does for a whole movie."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks, number_families

type Columns = dict[str, NDArray[Any]]


class Part(NamedTuple):
    """A block's points, their input rows, the number of its first, and the links that leave it."""

    points: Points
    input_rows: Ints
    first: int
    links: pl.DataFrame


class _Carried(NamedTuple):
    """What the next block needs of this one: the points that link into it, with all their children."""

    numbers: Ints
    positions: Floats
    frames: Ints
    input_rows: Ints
    track_id: Ints
    lineage_id: Ints
    links: pl.DataFrame


@dataclass
class Labeller:
    """Lineages that meet in a merge are only known to be one later. Then ``merged`` tells a second pass."""

    n_tracks: int = 0
    n_lineages: int = 0
    merged: list[Ints] = field(default_factory=list)
    """(k, 2) lineages that are one."""

    def label(self, parts: Iterable[Part]) -> Iterator[tuple[Part, Columns]]:
        carried = None
        for part in parts:
            carried = carried or _nothing_carried(part)
            columns = self._columns(part, carried)
            carried = _carry(part, columns, part.first + len(part.points))
            yield part, columns

    def _columns(self, part: Part, carried: _Carried) -> Columns:
        n_carried, points = len(carried.numbers), part.points
        links = pl.concat((carried.links, part.links.filter(pl.col("target") < part.first + len(points))))
        edges = links.select("source", "target").to_numpy(order="c")
        earlier = np.flatnonzero(edges.ravel() < part.first)
        local = edges + (n_carried - part.first)
        local.ravel()[earlier] = np.searchsorted(carried.numbers, edges.ravel()[earlier])
        joined = Points(
            np.concatenate((carried.positions, points.positions)),
            np.concatenate((carried.frames, points.frames)),
        )
        tracks = Tracks(joined, local, links["confidence"].to_numpy() if "confidence" in links else None)
        columns = tracks.link_columns(np.concatenate((carried.input_rows, part.input_rows)))
        track_ids, self.n_tracks = _continued(tracks.track_ids, carried.track_id, self.n_tracks)
        lineage_ids, self.n_lineages = _continued(tracks.lineage_ids, carried.lineage_id, self.n_lineages)
        both = np.column_stack((carried.lineage_id, lineage_ids[:n_carried]))
        self.merged += [met] if len(met := both[both[:, 0] != both[:, 1]]) else []
        columns |= {"track_id": track_ids, "lineage_id": lineage_ids}
        return {name: values[n_carried:] for name, values in columns.items()}


class Families:
    """Renumbers lineages once it is known which are one."""

    def __init__(self, merged: list[Ints]) -> None:
        members, pairs = np.unique(np.concatenate(merged), return_inverse=True)
        families = number_families(len(members), pairs.reshape(-1, 2))
        eldest = members[np.unique(families, return_index=True)[1]][families]
        self.absorbed, self.eldest = members[members != eldest], eldest[members != eldest]

    def renumbered(self, ids: Ints) -> Ints:
        places = np.searchsorted(self.absorbed, ids).clip(max=len(self.absorbed) - 1)
        ids = np.where(self.absorbed[places] == ids, self.eldest[places], ids)
        return ids - np.searchsorted(self.absorbed, ids)


def _continued(local: Ints, known: Ints, n_so_far: int) -> tuple[Ints, int]:
    """Give the first points, which have the lowest local ids, their ``known`` ones. The rest are new."""
    n_known = int(local[: len(known)].max(initial=-1)) + 1
    ids = np.arange(local.max() + 1) + (n_so_far - n_known)
    ids[local[: len(known)]] = known
    return ids[local], n_so_far + len(ids) - n_known


def _carry(part: Part, columns: Columns, stop: int) -> _Carried:
    """Keep what the links to points from ``stop`` on need."""
    crossing = part.links["source"].filter(part.links["target"] >= stop)
    links = part.links.filter(pl.col("source").is_in(crossing.implode()))
    numbers = np.unique(links.select("source", "target").to_numpy())
    rows = numbers[numbers < stop] - part.first
    places = part.points.positions[rows], part.points.frames[rows]
    ids = part.input_rows[rows], columns["track_id"][rows], columns["lineage_id"][rows]
    return _Carried(rows + part.first, *places, *ids, links)


def _nothing_carried(part: Part) -> _Carried:
    none = np.empty(0, np.int64)
    return _Carried(none, part.points.positions[none], none, none, none, none, part.links.clear())
