"""Tracks each movie of a table by itself, and joins the results."""

from collections.abc import Callable
from dataclasses import replace

from kinlink.api.few_links import has_few_links, warn_of_few_links
from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.core.method import Method
from kinlink.core.parallel import parallel_map, worker_count
from kinlink.core.points import Points
from kinlink.core.tables import with_named_index, wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.groups import find_movies, rows_of_groups


def track_each_movie(
    points: Points,
    method: Method,
    link: Callable[[Method, Points], Tracks] = lambda how, what: how.track(what),
) -> Tracks:
    """Track the movies of a table, each by itself, into one result."""
    points = _with_movies_settled(points, method)
    columns = points.group_by or ()
    if not columns or len(movies := rows_of_groups(points.table, columns)) == 1:
        tracks = link(method, points)
        warn_of_few_links([("", tracks)] if has_few_links(tracks) else [])
        return tracks

    def where(rows: Ints) -> str:
        first = with_named_index(wrap(points.table))[int(rows[0]) : int(rows[0]) + 1]
        return f"In {', '.join(f'{name} {first[name][0]}' for name in columns)}: "

    def track(rows: Ints) -> Tracks:
        try:
            return link(method.for_rows(rows), replace(points.take(rows), group_by=()))
        except KinlinkError as error:
            error.args = (f"{where(rows)}{error}",)
            raise

    # A few movies are better served by giving each one all the threads.
    parts = (
        parallel_map(track, movies, "Movies") if len(movies) >= 2 * worker_count() else [*map(track, movies)]
    )
    warn_of_few_links(
        [(where(rows), part) for rows, part in zip(movies, parts, strict=True) if has_few_links(part)]
    )
    settings = method.settings() | {"group_by": list(columns)}
    kind = type(parts[0]) if len(set(map(type, parts))) == 1 else Tracks
    return kind.of_movies(points, [*zip(movies, parts, strict=True)], settings)


def _with_movies_settled(points: Points, method: Method) -> Points:
    """A column that an option of the method names, as of bead colours, tells no movies apart."""
    named = [value for name, value in method.settings().items() if name.endswith("_column") and value]
    if points.group_by is not None or points.source_table is None:
        others = tuple(name for name in points.group_by or () if name not in named)
        return points if others == (points.group_by or ()) else replace(points, group_by=others)
    table = with_named_index(wrap(points.source_table)).drop(named, strict=False)
    found = find_movies(table, points.frames, points.time_column, points.positions)
    if found.doubt:
        raise InvalidInput(found.doubt)
    return replace(points, group_by=found.columns) if found.columns else points
