"""What the input says of its movies: which one a point is in, and what it calls each frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints
from kinlink.core.points import Points
from kinlink.core.tables import (
    Columns,
    Table,
    displaced_names,
    new_table,
    read_numbers,
    with_named_index,
    wrap,
)
from kinlink.formats.column_names import find_columns
from kinlink.formats.groups import rows_of_groups
from kinlink.formats.reading import Reading


def movie_ids(points: Points) -> Ints:
    """Return each row's movie, counted from 0. Only a table tracked with ``group_by`` has several."""
    ids = np.zeros(len(points), np.int64)
    if points.group_by and len(points):
        for movie, rows in enumerate(rows_of_groups(points.table, points.group_by)):
            ids[rows] = movie
    return ids


def movie_names(points: Points, rows: Ints) -> dict[str, NDArray[Any]]:
    """Return the cells of ``rows`` in the columns that tell movies apart."""
    if not points.group_by:
        return {}
    table = with_named_index(wrap(points.table))
    return {name: table.get_column(name).to_numpy()[rows] for name in points.group_by}


def table_of(points: Points, rows: Ints, columns: Columns) -> Table:
    """Return ``columns`` as a table of the input's kind, led by the movie of each of ``rows``."""
    names = movie_names(points, rows)
    renamed = displaced_names(names, columns)
    leading = {renamed.get(name, name): cells for name, cells in names.items()}
    return new_table({**leading, **columns}, like=points.source_table)


def is_thinned(points: Points) -> bool:
    """Return whether the input counts frames in steps, as 0, 10, 20, which ``points.frames`` has as 0, 1, 2."""
    if points.frame_step == 1 or points.source_table is None or (name := points.time_column) is None:
        return False
    return find_columns(["y", "x", name], Reading(time_column=name)).counted


def own_frames(points: Points) -> Ints:
    """Return each row's frame by the input's own count, which is what the user will look up."""
    if not is_thinned(points):
        return points.frames
    numbers = read_numbers(with_named_index(wrap(points.table)), str(points.time_column))
    return points.frames if (numbers % 1).any() else numbers.astype(np.int64)
