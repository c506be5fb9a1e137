"""Finds the header among the first rows of a file or sheet: below any title, above any row of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.formats.limits import check_width
from kinlink.formats.reading import Reading, Sheet, as_names
from kinlink.formats.tables.cells import has_decimal_commas, with_numbers
from kinlink.formats.tables.column_names import find_columns, names_positions, unit_named
from kinlink.formats.tables.columns import named
from kinlink.formats.tables.own_columns import record_taken_out
from kinlink.formats.tables.stray_rows import COMMENT_MARKS, NUMBER, without_stray_rows

type Rows = Sequence[Sequence[str]]

FIRST_ROWS = 200
"""How many rows are searched."""
_MOST_SUBHEADINGS = 3  # TrackMate's names, short names and units
_NUMBER = re.compile(NUMBER)
_REPEAT = re.compile(r"(.*) \(\d+\)")


@dataclass(frozen=True)
class Header:
    names: list[str]
    """A distinct name for each column of the body."""
    unnamed: list[str]
    """Those of ``names`` that were made up."""
    units: dict[str, str]
    body: int
    """The first row of data."""
    notes: tuple[str, ...]
    headings: Rows
    """The rows above the body, which some tools write again further down."""

    def no_rows(self) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(self.names, pl.Float64))

    def over(self, body: pl.DataFrame, reading: Reading, commas_are_usual: bool = False) -> Sheet:
        """Return the body as a sheet of typed columns, without the rows and columns that hold no points."""
        if all(body.null_count().row(0) if body.width else ()):
            body = body.filter(pl.any_horizontal(pl.all().is_not_null()))
        body, notes = without_stray_rows(body, self.headings, *self._needed(reading))
        body = with_numbers(body, has_decimal_commas(body, commas_are_usual))
        empty = [name for name in self.unnamed if body[name].null_count() == len(body)]
        repeats = (_REPEAT.fullmatch(name) for name in self.names)
        copies = [
            each[0] for each in repeats if each and each[1] in body and body[each[1]].equals(body[each[0]])
        ]
        sheet = Sheet(body.drop(*empty, *copies), self.units, (*self.notes, *notes))
        return named(record_taken_out(sheet), reading)

    def _needed(self, reading: Reading) -> tuple[list[str], str | None]:
        """Return the columns of y, x and time, and that of time. If they are not clear, none."""
        firsts = [name for name in self.names if not _REPEAT.fullmatch(name)]
        own = dict(zip(as_names(reading.column_names or firsts), firsts, strict=False))
        try:
            roles = find_columns(list(own), reading)
        except KinlinkError:
            return [], None
        return [own[name] for name in (*roles.positions[-2:], roles.time) if name], own.get(roles.time or "")


def count_numbers(row: Sequence[str]) -> int:
    return sum(1 for cell in row if _NUMBER.fullmatch(cell.strip()))


def row_of_positions(rows: Rows, reading: Reading) -> int | None:
    """Return the first row that names position columns. A comment or title that mentions them comes last."""
    first = next((number for number, row in enumerate(rows) if count_numbers(row) > 1), len(rows))
    width = len(rows[first]) if first < len(rows) else 0
    fallback = None
    for number, row in enumerate(rows):
        if number > first and fallback is not None:
            break
        if len(row) - count_numbers(row) > 1 and names_positions(row, reading):
            if len(row) >= width - 1 and not row[0].startswith(COMMENT_MARKS):
                return number
            fallback = number
    return fallback


def find_header(rows: Rows, reading: Reading) -> Header:
    check_width(max(map(len, rows), default=0))
    top = row_of_positions(rows, reading)
    top = _row_of_words(rows) if top is None else top
    if top is None:
        body = next((number for number, row in enumerate(rows) if count_numbers(row) > 1), None)
        if body is None:
            raise InvalidInput(
                "No table was found: no row has column names or numbers. Give a table of points."
            )
        titles, between = [], []
    else:
        filled = (number for number in range(top + 1, len(rows)) if _filled(rows[number]))
        below = list(islice(filled, _MOST_SUBHEADINGS + 1))
        body = next((n for n in below if count_numbers(rows[n])), None)
        body = len(rows) if body is None and len(below) <= _MOST_SUBHEADINGS else body or top + 1
        titles, between = [cell.strip().strip('"') for cell in rows[top]], list(rows[top + 1 : body])
        titles = _joined(rows[top - 1] if top else (), titles)
    if body == len(rows) >= FIRST_ROWS:
        raise InvalidInput(
            f"The first {FIRST_ROWS} rows hold no points. Remove the rows above the first one."
        )
    width = max([len(titles), *map(len, rows[body : body + 1])])
    if titles and any(_filled(row[len(titles) :]) for row in rows[body : body + 1]):
        raise InvalidInput(
            f"The header has {len(titles)} names, but the next row has {width} cells. Name every column, and "
            "do not use commas both between cells and in numbers."
        )
    titles += [""] * (width - len(titles))
    names = _distinct([title or f"column_{number}" for number, title in enumerate(titles, 1)])
    units = {
        n: unit for row in between for n, cell in zip(names, row, strict=False) if (unit := unit_named(cell))
    }
    skipped = sum(1 for row in rows[:body] if _filled(row)) - (top is not None)
    notes = (f"left out {skipped} row{'s' * (skipped > 1)} of titles or units",) if skipped else ()
    return Header(
        names,
        [n for n, title in zip(names, titles, strict=True) if not title],
        units,
        body,
        notes,
        rows[:body],
    )


def _joined(above: Sequence[str], titles: list[str]) -> list[str]:
    """Mastodon names every column in one row, and the parts of some, such as X, Y and Z, in the next."""
    pairs = [(one.strip(), other) for one, other in zip(above, titles, strict=False)]
    lone_above = sum(1 for one, other in pairs if one and not other)
    if len(above) != len(titles) or lone_above < 2 or any(other and not one for one, other in pairs):
        return titles
    return [" ".join(dict.fromkeys(filter(None, pair))) for pair in pairs]


def _row_of_words(rows: Rows) -> int | None:
    """Return the first row above the numbers that is about as full as they are."""
    start = next((number for number, row in enumerate(rows) if count_numbers(row) > 1), len(rows))
    least = max([2, *(_filled(row) - 1 for row in rows[start : start + 1])])
    return next((number for number in range(start) if _filled(rows[number]) >= least), None)


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _distinct(names: list[str]) -> list[str]:
    """Number the repeats of a name in brackets, which leaves them its rank."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
