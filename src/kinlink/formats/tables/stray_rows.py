"""Rows among the points that are none: empty ones, comments, repeats of the header, totals and footers."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink.core.arrays import Bools

COMMENT_MARKS = ("#", "%", "//")
MOST_FOOTER_ROWS = 50
NUMBER = r"[-+\u2212]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?"
SUMMARY = (
    r"(?i)^\W*((grand |sub-?)?totals?|sum|mean|average|avg|median|sd|std|stdev|min|max|count"
    r"|summe|gesamt|mittelwert|moyenne)\W*$"
)
BLOCK = "block"
"""The column that numbers the tables of a file in which several, each with its header, follow one another."""

_ALSO_NAMES = ("min", "max", "sd", "std", "count")  # which a summary never has alone
_HAS_NUMBER = r"^[-+\u2212]?[\d.,'\s]*\d[\d.,'\s]*([eE][-+]?\d+)?$"


def is_comment(cells: Sequence[str], sample: Sequence[str] | None) -> bool:
    """Tell a marked line from a row like ``sample`` whose name happens to begin with the mark, as #7 does."""
    n_numbers = sum(1 for cell in cells[1:] if re.fullmatch(NUMBER, cell.strip()))
    if sample is None:
        return n_numbers < 2
    return n_numbers < 2 or len(cells) != len(sample) or bool(re.fullmatch(NUMBER, sample[0].strip()))


def without_stray_rows(
    body: pl.DataFrame, headings: Sequence[Sequence[str]], needed: Sequence[str], time: str | None
) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows of points, and notes on the others.

    ``headings`` are the rows above the first point, and ``needed`` the columns of position and time.
    """
    if not needed or len(body) == 0:
        return body, []
    strays: dict[str, Bools] = {}
    if any(body[name].dtype == pl.String or body[name].has_nulls() for name in needed):
        numbers = body.select(_holds_number(body[name]) for name in needed).to_numpy()
        rows = np.flatnonzero(~numbers.all(axis=1))
        texts = body[rows].select(pl.all().cast(pl.String).str.strip_chars().fill_null("")).rows()
        kinds = np.full(len(body), "", object)
        kinds[rows] = _kinds(rows.tolist(), texts, numbers.sum(axis=1) > 0, headings)
        strays = {kind: kinds == kind for kind in dict.fromkeys(kinds[rows]) if kind}
        if "repeated header row" in strays:
            body = _with_blocks(body, kinds, dict(zip(rows.tolist(), texts, strict=True)), time)
    kept = ~np.any([*strays.values(), np.zeros(len(body), bool)], axis=0)
    body = body.filter(kept) if strays else body
    counts = {kind: int(rows.sum()) for kind, rows in strays.items() if kind != "empty"}
    if n_summaries := count_summary_rows(body):
        body, counts["summary row"] = body.head(-n_summaries), counts.get("summary row", 0) + n_summaries
    return body, [f"left out {count:,} {kind}{'s' * (count > 1)}" for kind, count in counts.items()]


def count_summary_rows(table: pl.DataFrame) -> int:
    """Return how many last rows are marked Total, Mean or the like, by a word that no earlier row has."""
    for column in table.select(pl.col(pl.String)):
        marked = column.tail(MOST_FOOTER_ROWS).str.contains(SUMMARY).fill_null(False).to_numpy()[::-1]
        if (count := int(np.argmin(marked))) and not column.head(-count).str.contains(SUMMARY).any():
            words = column.tail(count)
            is_a_name = count == 1 and words[0].strip().lower() in _ALSO_NAMES
            return count if words.n_unique() == count and not is_a_name else 0
    return 0


def _holds_number(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_not_null()
    text = column.str.strip_chars()
    return (text.str.contains(_HAS_NUMBER) | text.str.contains(r"^\d+[-:/]\d")).fill_null(False)


def _kinds(
    rows: list[int], texts: list[tuple[str, ...]], has_number: Bools, headings: Sequence[Sequence[str]]
) -> list[str]:
    """Name what each of ``rows`` is. A row that is none of these stays, and is then refused by its number."""
    repeats = {_filled(row) for row in headings}
    titles = {re.sub(r"\d+", "0", cells[0]) for cells in repeats if len(cells) <= 2 and cells}
    last_point = int(np.flatnonzero(has_number).max(initial=len(has_number) * (not has_number.any()) - 1))

    def kind(row: int, cells: tuple[str, ...]) -> str:
        if not cells:
            return "empty"
        if cells in repeats and len(cells) > 2:
            return "repeated header row"
        if cells in repeats or (re.sub(r"\d+", "0", cells[0]) in titles and len(cells) <= 2):
            return "title row"
        if any(re.match(SUMMARY, cell) for cell in cells[:2]):
            return "summary row"
        if not has_number[row] and cells[0].startswith(COMMENT_MARKS) and len(cells) <= 2:
            return "comment row"
        is_prose = re.search(r"[^\W\d_]{4}", cells[0]) and len(cells) <= max(2, len(texts[0]) // 2)
        return "footer row" if row > last_point and is_prose else ""

    return [kind(row, _filled(cells)) for row, cells in zip(rows, texts, strict=True)]


def _filled(cells: Sequence[str]) -> tuple[str, ...]:
    return tuple(text for cell in cells if (text := cell.strip('\ufeff" \t')))


def _with_blocks(
    body: pl.DataFrame, kinds: NDArray[np.object_], texts: dict[int, tuple[str, ...]], time: str | None
) -> pl.DataFrame:
    """Number the blocks if they are Icy's tracks, or if time starts again in each, as in joined movies."""
    points = np.flatnonzero(kinds == "")
    blocks = np.cumsum(kinds == "repeated header row")
    _, firsts, blocks[points] = np.unique(blocks[points], return_index=True, return_inverse=True)
    titles = [" ".join(texts[row]).lower() for row in np.flatnonzero(kinds == "title row").tolist()]
    if titles and all("track" in title for title in titles) and "track" not in body.columns:
        return body.with_columns(track=blocks)
    if (
        time
        and len(firsts) > 1
        and body[time].gather(points[firsts]).n_unique() == 1
        and BLOCK not in body.columns
    ):
        return body.with_columns(**{BLOCK: blocks})
    return body
