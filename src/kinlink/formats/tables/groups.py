"""Tables that hold several movies, such as the wells of a plate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.tables import Table, with_named_index, wrap
from kinlink.formats.reading import NONE, Reading, as_names, spelled
from kinlink.formats.tables.column_names import column_named, key_of, matching

_NAME = "(metadata)?({})(id|idx|index|name|no|nr|num|number)?"
_SURE = "well|plate|movie|video|site|fov|fieldofview|(stage|xy)pos(ition)?"
_UNSURE = (
    "pos(ition)?|field|series|scene|embryo|experiment|dataset|file|sample|condition|treatment|replicate|dish"
)
_SURELY_MOVIES = _NAME.format(_SURE)
_MAYBE_MOVIES = _NAME.format(f"{_SURE}|{_UNSURE}")


def group_columns(names: Sequence[str], reading: Reading) -> tuple[str, ...] | None:
    """Return the columns that ``group_by`` names: none for one movie, and ``None`` if it was not given."""
    if reading.group_by is None:
        return None
    wanted = [name for name in as_names(reading.group_by) if name != NONE]
    if wanted and reading.single_frame:
        raise InvalidOption(f"{spelled('group_by')} is for tracking movies. Give the points of one group.")
    return tuple(column_named(names, name, "group_by") for name in wanted)


def movie_columns(names: Sequence[str]) -> list[str]:
    """Return the columns whose names suggest that they tell movies apart."""
    return matching(names, _MAYBE_MOVIES)


def find_movies(table: Table, times: NDArray[Any], time_column: str | None) -> tuple[tuple[str, ...], bool]:
    """Return the columns that seem to tell movies apart, and whether that is beyond doubt."""
    frame = with_named_index(wrap(table))
    names = movie_columns(frame.columns) if len(times) else []
    sure = matching(names, _SURELY_MOVIES)
    # CellProfiler's image numbers run on from one movie to the next.
    runs_on = key_of(time_column or "") == "imagenumber"
    found: dict[str, bool] = {}
    movies = np.zeros(len(times) if names else 0, np.int64)
    for name in sorted(names, key=lambda name: name not in sure):
        if (parts := _refined(movies, _ranks(frame, name))).max() == movies.max():
            continue
        lasting, side_by_side = _timing(parts, movies, times)
        if name in sure or (lasting and (side_by_side or runs_on)):
            found[name], movies = lasting and name in sure, parts
    return tuple(found), all(found.values())


def rows_of_groups(table: Table, columns: Sequence[str]) -> list[Ints]:
    """Return the rows of each combination of values."""
    order, bounds = sort_into_runs(group_numbers(table, columns))
    return np.split(order, bounds[1:-1])


def group_numbers(table: Table, columns: Sequence[str]) -> Ints:
    """Return each row's combination of values, numbered from 0."""
    frame = with_named_index(wrap(table))
    movies = np.zeros(len(frame), np.int64)
    for name in columns:
        if (empty := np.flatnonzero(frame.get_column(name).is_null().to_numpy())).size:
            raise InvalidInput(
                f"Row {empty[0]} (counting from 0) has no {name}, so its movie is not known. Fill it in, or "
                f"set {spelled('group_by')} to none."
            )
        movies = _refined(movies, _ranks(frame, name))
    return movies


def _timing(parts: Ints, wholes: Ints, times: NDArray[Any]) -> tuple[bool, bool]:
    """Return whether most parts last for several frames, and whether two of one whole overlap in time."""
    order, bounds = sort_into_runs(parts)
    first, last = (each.reduceat(times[order], bounds[:-1]) for each in (np.minimum, np.maximum))
    whole = wholes[order[bounds[:-1]]]
    turns = np.lexsort((first, whole))
    one, following = turns[:-1], turns[1:]
    overlap = (whole[one] == whole[following]) & (first[following] <= last[one])
    return bool(np.mean(last > first) >= 0.5), bool(overlap.any())


def _refined(groups: Ints, ranks: Ints) -> Ints:
    return np.unique(groups * len(ranks) + ranks, return_inverse=True)[1] if groups.any() else ranks


def _ranks(table: Table, name: str) -> Ints:
    """Number the distinct values from 0. Rows of one movie are mostly together, so few are sorted."""
    cells = wrap(table).get_column(name)
    if cells.dtype.is_nested() or len(cells) == 0:
        return np.zeros(len(cells), np.int64)
    changed = (cells != cells.shift(1)).fill_null(True).to_numpy()
    starts = np.concatenate(([0], np.flatnonzero(changed[1:]) + 1))
    ranks = np.unique(cells[starts].to_numpy().astype(str), return_inverse=True)[1]
    return np.repeat(ranks, np.diff(starts, append=len(cells)))
