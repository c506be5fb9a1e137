"""Reads links back from a table with a column of ids and columns of predecessors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks

RESULT_COLUMNS = ("spot_id", "parent_spot", "merged_spot", "track_id", "lineage_id")


def edges_from_columns(points: Points, id_column: str, parent_columns: Sequence[str]) -> Ints:
    """Return (k, 2) rows. An empty or negative parent means none."""
    ids = points.column(id_column)
    order = np.argsort(ids)
    if (np.diff(ids[order]) == 0).any():
        raise InvalidInput(f"Column {id_column!r} repeats a value. Give every row an id of its own.")
    edges = []
    for name in parent_columns:
        parents = points.column(name)
        children = np.flatnonzero(parents >= 0)
        rows = order[np.searchsorted(ids, parents[children], sorter=order).clip(max=len(ids) - 1)]
        if (lost := children[ids[rows] != parents[children]]).size:
            raise InvalidInput(
                f"Row {lost[0]} has {name} {parents[lost[0]]:.0f}, but no row has that {id_column}. Empty that cell."
            )
        edges.append(np.column_stack((rows, children)))
    return np.concatenate(edges)


def tracks_from_table(points: Points) -> Tracks:
    edges = edges_from_columns(points, "spot_id", ("parent_spot", "merged_spot"))
    table = wrap(points.table).drop(RESULT_COLUMNS, strict=False).to_native()
    return Tracks(replace(points, source_table=table), edges)
