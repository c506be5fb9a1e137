"""Tables that hold several movies, such as the wells of a plate."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, sort_into_runs
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.tables import Table, with_named_index, wrap
from kinlink.formats.reading import NONE, Reading, as_names, spelled
from kinlink.formats.tables.column_names import column_named, key_of, listed, matching
from kinlink.formats.tables.movie_evidence import Verdict
from kinlink.formats.tables.movie_search import MOVIE_NAME, candidate_columns, judge_column, rows_to_judge
from kinlink.formats.tables.partitions import ranks_of, refined, timing_of

_SURE = "well|plate|movie|video|site|fov|fieldofview|(stage|xy)pos(ition)?"
_UNSURE = (
    "pos(ition)?|field|series|scene|embryo|experiment|dataset|file|sample|condition|treatment|replicate|dish"
)
_SURELY_MOVIES = MOVIE_NAME.format(_SURE)
_MAYBE_MOVIES = MOVIE_NAME.format(f"{_SURE}|{_UNSURE}")


class Movies(NamedTuple):
    columns: tuple[str, ...] = ()
    doubt: str | None = None
    """What to ask the user, if the table does not settle it."""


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


def find_movies(
    table: Table, times: NDArray[Any], time_column: str | None, positions: Floats | None = None
) -> Movies:
    """Return the columns that seem to tell movies apart. Without ``positions``, only names are judged."""
    frame = with_named_index(wrap(table))
    if len(times) == 0:
        return Movies()
    found, movies = _by_name(frame, times, time_column)
    if positions is not None and (names := candidate_columns(frame, time_column)):
        movies = np.zeros(len(times), np.int64) if movies is None else movies
        rows = rows_to_judge(times, positions)
        for name in names:
            verdict = judge_column(frame.get_column(name), rows, times, positions, movies)
            if isinstance(verdict, str):
                return Movies(tuple(found), verdict)
            if verdict in (Verdict.MOVIES, Verdict.DOUBTFUL):
                found[name], movies = (
                    verdict is Verdict.MOVIES,
                    refined(movies, ranks_of(frame.get_column(name))),
                )
    doubt = (
        f"The table seems to hold several movies, told apart by {listed(list(found))}. Track each alone with "
        f"group_by={list(found)!r} (--group-by {' '.join(map(str, found))}), or give none if it is one movie."
    )
    return Movies(tuple(found), None if all(found.values()) else doubt)


def _by_name(
    frame: nw.DataFrame[Any], times: NDArray[Any], time_column: str | None
) -> tuple[dict[str, bool], Ints | None]:
    """Return whether each column that is named like a movie surely is one, and each row's movie."""
    if not (names := movie_columns(frame.columns)):
        return {}, None
    sure = matching(names, _SURELY_MOVIES)
    # CellProfiler's image numbers run on from one movie to the next.
    runs_on = key_of(time_column or "") == "imagenumber"
    found: dict[str, bool] = {}
    movies = np.zeros(len(times), np.int64)
    for name in sorted(names, key=lambda name: name not in sure):
        if (parts := refined(movies, ranks_of(frame.get_column(name)))).max() == movies.max():
            continue
        lasting, side_by_side = timing_of(parts, movies, times)
        if name in sure or (lasting and (side_by_side or runs_on)):
            found[name], movies = lasting and name in sure, parts
    return found, movies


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
        movies = refined(movies, ranks_of(frame.get_column(name)))
    return movies
