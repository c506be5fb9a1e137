"""Which of a table's movies each point is in."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Ints
from kinlink.core.points import Points
from kinlink.core.tables import (
    Columns,
    Table,
    displaced_names,
    new_table,
    with_named_index,
    wrap,
)
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.groups import find_movies, rows_of_groups


@dataclass(frozen=True)
class Movies:
    """The movies of a result. Only a table with a column such as ``well`` has several."""

    points: Points
    columns: tuple[str, ...]
    ids: Ints
    """Each row's movie, counted from 0."""

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """A saved table does not say which columns it was tracked by, but no link crosses those."""
        points = tracks.points
        ids, columns = np.zeros(len(points), np.int64), points.group_by
        if columns is None and points.source_table is not None:
            columns = find_movies(points.source_table, points.frames, points.time_column)[0]
        if not columns or len(points) == 0:
            return cls(points, (), ids)
        for movie, rows in enumerate(rows_of_groups(points.table, columns)):
            ids[rows] = movie
        return cls(points, (), 0 * ids) if np.diff(ids[tracks.edges]).any() else cls(points, columns, ids)

    def names(self, rows: Ints) -> dict[str, NDArray[Any]]:
        """Return the cells of ``rows`` in the columns that tell the movies apart."""
        if not self.columns:
            return {}
        table = with_named_index(wrap(self.points.table))
        return {name: table.get_column(name).to_numpy()[rows] for name in self.columns}

    def table(self, rows: Ints, columns: Columns) -> Table:
        """Return ``columns`` as a table of the input's kind, led by the movie of each of ``rows``."""
        names = self.names(rows)
        renamed = displaced_names(names, columns)
        leading = {renamed.get(name, name): cells for name, cells in names.items()}
        return new_table({**leading, **columns}, like=self.points.source_table)


def is_real(tracks: Tracks) -> Bools:
    """Return False for each row that a user's correction has dropped as a false object."""
    real = np.ones(len(tracks.points), bool)
    real[np.asarray(tracks.settings.get("dropped", ()), np.int64)] = False
    return real


def table_of_tracks(tracks: Tracks, heads: Ints, columns: Columns) -> Table:
    """Return a table of tracks or lineages that start at the rows ``heads``, without the dropped objects."""
    real = is_real(tracks)[heads]
    return Movies.of(tracks).table(heads[real], {name: cells[real] for name, cells in columns.items()})
