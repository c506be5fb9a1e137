"""Tables that hold several movies, such as the wells of a plate."""

from collections.abc import Sequence

import numpy as np

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.points import Points
from kinlink.core.tables import Table, with_named_index, wrap
from kinlink.formats.column_names import column_named, key_of, listed, matching
from kinlink.formats.reading import NONE, Reading, as_names, spelled

_NAME = "(metadata)?({})(id|idx|index|name|no|nr|num|number)?"
_ALWAYS_APART = _NAME.format("well|plate|movie")
_MAYBE_APART = _NAME.format(
    "well|plate|movie|video|(stage|xy)?pos(ition)?|site|fov|field(ofview)?|series|scene|embryo|experiment|dataset|file"
)


def group_columns(names: Sequence[str], reading: Reading) -> tuple[str, ...] | None:
    """Return the columns that ``group_by`` names: none for one movie, and ``None`` if it was not given."""
    if reading.group_by is None:
        return None
    wanted = [name for name in as_names(reading.group_by) if name != NONE]
    if wanted and reading.single_frame:
        raise InvalidOption(f"{spelled('group_by')} is for tracking movies. Give the points of one group.")
    return tuple(column_named(names, name, "group_by") for name in wanted)


def rows_of_groups(table: Table, columns: Sequence[str]) -> list[Ints]:
    """Return the rows of each combination of values, in the order of the values."""
    frame = with_named_index(wrap(table))
    for name in columns:
        if (empty := np.flatnonzero(frame.get_column(name).is_null().to_numpy())).size:
            raise InvalidInput(
                f"Row {empty[0]} (counting from 0) has no {name}, so its movie is not known. Fill it in or remove it."
            )
    keys = _ranks(frame, columns[0])
    for name in columns[1:]:
        keys = np.unique(keys * len(frame) + _ranks(frame, name), return_inverse=True)[1]
    order, bounds = sort_into_runs(keys)
    return np.split(order, bounds[1:-1])


def refuse_several_movies(points: Points) -> None:
    """Refuse points whose table plainly holds several movies, which would be linked to each other."""
    if points.source_table is None or len(points) == 0:
        return
    frame = with_named_index(wrap(points.source_table))
    if found := [
        name for name in matching(frame.columns, _MAYBE_APART) if _parts_movies(points, frame, name)
    ]:
        raise InvalidInput(
            f"The table seems to hold several movies, told apart by {listed(found)}. Track each by itself with "
            f"group_by={found!r} (--group-by {' '.join(found)}), or give group_by none if it is one movie."
        )


def _parts_movies(points: Points, table: Table, name: str) -> bool:
    """Return whether most values of the column last for several frames, and run side by side."""
    order, bounds = sort_into_runs(_ranks(table, name))
    first, last = (each.reduceat(points.frames[order], bounds[:-1]) for each in (np.minimum, np.maximum))
    if len(first) < 2 or np.mean(last > first) < 0.5:
        return False
    # CellProfiler's image numbers run on from one movie to the next.
    if matching([name], _ALWAYS_APART) or key_of(points.time_column or "") == "imagenumber":
        return True
    return bool((np.sort(first)[1:] <= np.sort(last)[:-1]).any())


def _ranks(table: Table, name: str) -> Ints:
    """Return a number from 0 for each distinct value. Rows of one movie are mostly together, so few are sorted."""
    cells = wrap(table).get_column(name)
    if cells.dtype.is_nested() or len(cells) == 0:
        return np.zeros(len(cells), np.int64)
    changed = (cells != cells.shift(1)).fill_null(True).to_numpy()
    starts = np.concatenate(([0], np.flatnonzero(changed[1:]) + 1))
    ranks = np.unique(cells[starts].to_numpy().astype(str), return_inverse=True)[1]
    return np.repeat(ranks, np.diff(starts, append=len(cells)))
