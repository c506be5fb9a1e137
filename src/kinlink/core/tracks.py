"""The result of tracking: points, the links between them, and the ids that follow from the links."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_ints, group_by, sort_into_runs
from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.kernel import kernel
from kinlink.core.parallel import COPIES_A_TASK, parallel_map, slices
from kinlink.core.points import Points
from kinlink.core.tables import Table, read_numbers, with_columns, wrap

_NAMING_SPOTS = frozenset(("rejected_spot", "reference_spot"))


@dataclass(eq=False, repr=False)
class Tracks:
    """Links between points, which are named by their row position in the input.

    >>> points = Points.from_frames([[[0, 0]], [[0, -1], [0, 1]], [[0, 2]]])
    >>> tracks = Tracks(points, np.array([[0, 1], [0, 2], [2, 3]]))
    >>> tracks.divisions.tolist(), tracks.track_ids.tolist(), tracks.lineage_ids.tolist()
    ([0], [0, 1, 2, 2], [0, 0, 0, 0])
    """

    points: Points
    edges: Ints
    """(k, 2): the earlier and the later row of each link. A merge's main link comes first."""
    confidence: Floats | None = None
    """(k,): the probability that each link is right, from methods that have one."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The method's name and options."""

    def __post_init__(self) -> None:
        self.edges = as_ints(self.edges).reshape(-1, 2)
        frames, parts = as_ints(self.points.frames), slices(len(self.edges), COPIES_A_TASK)
        firsts = parallel_map(lambda part: _first_bad_link(self.edges, part.start, part.stop, frames), parts)
        if (bad := next((link for link in firsts if link >= 0), None)) is not None:
            raise InvalidInput(
                f"The link from row {self.edges[bad, 0]} to row {self.edges[bad, 1]} does not go forward in "
                f"time between two of the {len(self.points)} points. Remove it."
            )

    @classmethod
    def of_movies(
        cls, points: Points, movies: Sequence[tuple[Ints, Self]], settings: dict[str, Any]
    ) -> Tracks:
        """Join the results of a table's movies, each given with its rows of ``points``."""
        edges = np.concatenate([rows[part.edges] for rows, part in movies])
        confidence = [part.confidence for _, part in movies if part.confidence is not None]
        return Tracks(points, edges, np.concatenate(confidence) if confidence else None, settings)

    def __repr__(self) -> str:
        counts = len(self.points), len(self.edges), len(self.divisions)
        return "<Tracks: {:,} points, {:,} links, {:,} divisions>".format(*counts)

    @cached_property
    def n_successors(self) -> Ints:
        return np.bincount(self.edges[:, 0], minlength=len(self.points))

    @cached_property
    def n_predecessors(self) -> Ints:
        return np.diff(self._links_by_later_row[1])

    @property
    def divisions(self) -> Ints:
        """The rows of the mothers: points with more than one successor."""
        return np.flatnonzero(self.n_successors > 1)

    @property
    def merges(self) -> Ints:
        """The rows of the points with more than one predecessor."""
        return np.flatnonzero(self.n_predecessors > 1)

    @cached_property
    def parents(self) -> Ints:
        """Each row's predecessor (the main one, at a merge), or -1."""
        return np.ma.filled(self.per_row(self.edges[:, 0]), -1)

    @cached_property
    def track_ids(self) -> Ints:
        """Each row's track: an unbranched run, across gaps. Numbered from 0 by first frame, then position."""
        unbranched = (self.n_predecessors == 1) & (self.n_successors[self.parents] == 1)
        heads = np.flatnonzero(~unbranched)
        heads = heads[np.lexsort((*self.points.positions[heads].T, self.points.frames[heads]))]
        ids = np.full(len(self.points), -1)
        ids[heads] = np.arange(len(heads))
        _inherit(ids, self.parents, sort_into_runs(self.points.frames)[0])
        return ids

    @cached_property
    def lineage_ids(self) -> Ints:
        """Each row's lineage: a connected family of tracks. Numbered from 0 by its first track."""
        lineages = number_families(int(self.track_ids.max(initial=-1)) + 1, self.track_ids.take(self.edges))
        return lineages[self.track_ids]

    @cached_property
    def table(self) -> Table:
        """The input's rows, order, index and type, plus :meth:`columns`."""
        return with_columns(self.points.table, self.columns())

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return what tracking adds to each row. Masked entries are empty cells."""
        spot_ids = np.arange(len(self.points))
        return self.link_columns(spot_ids) | self.method_columns(spot_ids)

    def link_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        """Return the columns that every result has, with ``spot_ids`` as the names of the rows."""
        if (crowded := np.flatnonzero(self.n_predecessors > 2)).size:
            raise OutputRefused(
                f"Row {crowded[0]} has more than two predecessors, and a table would lose the others. "
                "Use .edges, or save as GEFF or TrackMate XML."
            )
        columns: dict[str, NDArray[Any]] = {
            "spot_id": spot_ids,
            "parent_spot": np.ma.masked_array(spot_ids.take(self.parents, mode="clip"), self.parents < 0),
            "merged_spot": self.per_row(spot_ids[self.edges[:, 0]] if len(self.merges) else spot_ids[:0], 1),
            "track_id": self.track_ids,
            "lineage_id": self.lineage_ids,
        }
        if self.confidence is not None:
            columns["confidence"] = self.per_row(self.confidence)
        return columns

    def method_columns(self, spot_ids: Ints) -> dict[str, NDArray[Any]]:
        """Return the columns that only this method gives."""
        return {}

    def per_row(self, values: NDArray[Any], rank: int = 0) -> NDArray[Any]:
        """Move each link's value to its later row, and mask other rows. Rank 1 is a merge's second."""
        if len(values) == 0:
            return np.ma.masked_array(np.zeros(len(self.points), values.dtype), True)
        order, starts = self._links_by_later_row
        links = order.take(starts[:-1] + rank, mode="clip")
        return np.ma.masked_array(values.take(links), self.n_predecessors <= rank)

    @cached_property
    def _links_by_later_row(self) -> tuple[Ints, Ints]:
        return group_by(self.edges[:, 1], len(self.points))

    def summary(self) -> list[str]:
        """Return a few lines that tell a person what was found."""
        counts = {
            "links": len(self.edges),
            "tracks": self.track_ids.max(initial=-1) + 1,
            "lineages": self.lineage_ids.max(initial=-1) + 1,
            "divisions": len(self.divisions),
            "merges": len(self.merges),
            "closed gaps": np.count_nonzero(np.diff(self.points.frames.take(self.edges)) > 1),
        }
        shown = {name: count for name, count in counts.items() if count or name == "links"}
        return [", ".join(f"{count:,} {name[:-1] if count == 1 else name}" for name, count in shown.items())]

    def save(self, path: str | PathLike[str], format: str | None = None, **options: Any) -> None:
        """Write the tracks, whole or not at all, in the format that the ending or ``format`` names."""
        from kinlink.formats.files import save  # a convenience, and the only way out of the core

        save(self, path, format, **options)


def number_families(n_members: int, joined: Ints) -> Ints:
    """Return each member's family, given (k, 2) members that are kin. They rise with their first member."""
    families = np.arange(n_members)
    _number_families(families, as_ints(joined))
    return families


def with_spots_renumbered(table: Table, spot_ids: Ints) -> Table:
    """Let the columns in which methods name a spot give its row, where the rows had ``spot_ids``."""
    frame = wrap(table)
    if not (names := _NAMING_SPOTS.intersection(frame.columns)) or len(spot_ids) == 0:
        return table
    order = np.argsort(spot_ids)
    for name in names:
        named = read_numbers(frame, name)
        rows = order.take(np.searchsorted(spot_ids, named, sorter=order), mode="clip")
        replaced = with_columns(frame.drop(name), {name: np.ma.masked_array(rows, spot_ids[rows] != named)})
        frame = wrap(replaced)[frame.columns]
    return frame.to_native()


@kernel
def _first_bad_link(edges: Ints, first: int, stop: int, frames: Ints) -> int:
    for link in range(first, stop):
        earlier, later = edges[link, 0], edges[link, 1]
        if min(earlier, later) < 0 or max(earlier, later) >= len(frames) or frames[earlier] >= frames[later]:
            return link
    return -1


@kernel
def _inherit(ids: Ints, parents: Ints, in_time_order: Ints) -> None:
    for row in in_time_order:
        if ids[row] < 0:
            ids[row] = ids[parents[row]]


@kernel
def _number_families(families: Ints, joined: Ints) -> None:
    """Union-find in which a member always points to a lower one, so that one rising pass numbers them all."""
    for link in range(len(joined)):
        one, other = joined[link, 0], joined[link, 1]
        while one != other:
            if families[one] < families[other]:
                one, other = other, one
            above, families[one] = families[one], families[other]
            one = other if above == one else above
    count = 0
    for member in range(len(families)):
        if families[member] == member:
            families[member] = count
            count += 1
        else:
            families[member] = families[families[member]]
