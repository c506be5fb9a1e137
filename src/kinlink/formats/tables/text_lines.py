"""The lines of a text table: which character sets its cells apart, and which lines are no part of it."""

import csv
import io
import re
from itertools import islice
from mmap import mmap
from typing import NamedTuple

from kinlink.formats.reading import Reading
from kinlink.formats.tables.header import FIRST_ROWS, count_numbers, row_of_positions
from kinlink.formats.tables.stray_rows import COMMENT_MARKS, MOST_FOOTER_ROWS, is_comment

HEAD_BYTES = 1 << 20
"""How much of a file's start is searched for its header, and of its end for a footer."""

type Text = bytes | mmap
"""UTF-8. A file that needs no change stays mapped, and polars reads it in place."""

_SEPARATORS = ("\t", ";", ",", "|", " ")  # the first wins a tie, as in 1,5;2,5
_MARKS = "|".join(COMMENT_MARKS).encode()
_QUOTED_OR_MARKED_LINE = re.compile(rb'^[ \t]*(?:%s).*\n?|"[^"]*"' % _MARKS, re.MULTILINE)
_MARKED_LINE = re.compile(rb"\n[ \t]*(?:%s)" % _MARKS)
_WORD = re.compile(rb'(?:"[^"]*"|\S)+')


class Start(NamedTuple):
    """The first rows of a file, split at one separator."""

    separator: str
    rows: list[list[str]]
    lines_before: list[int]
    """For each row, and for the end. A quoted cell may hold line breaks."""


def table_lines(data: Text, reading: Reading) -> tuple[Text, Start, list[str]]:
    """Return the text without comments or footer, its first rows, and notes on what was left out."""
    whole, start = data, _find_separator(data, reading)
    data, n_comments = _without_comments(data, start, reading)
    separator = start.separator
    if separator == " ":
        words = _WORD.findall if data.find(b'"') >= 0 else bytes.split
        data, separator = b"\n".join(b"\t".join(words(line)) for line in data[:].split(b"\n")), "\t"
    start = start if data is whole else _split(data, separator)
    data, n_footers = _without_footer(data, start)
    counts = {"comment line": n_comments, "footer line": n_footers}
    notes = [f"left out {count:,} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
    return data, _split(data, separator) if n_footers else start, notes


def _find_separator(data: Text, reading: Reading) -> Start:
    """Prefer the separator that gives numbers and names positions. Spaces, which text has too, come last."""
    starts = [_split(data, each) for each in _SEPARATORS if data.find(each.encode(), 0, HEAD_BYTES) >= 0]
    if len(starts) <= 1:
        return starts[0] if starts else _split(data, ",")

    def merit(start: Start) -> tuple[bool, bool, bool, int]:
        top = row_of_positions(start.rows, reading)
        rows = [row for row in start.rows[top or 0 :] if row and not row[0].startswith(COMMENT_MARKS)]
        numbers = sorted(map(count_numbers, (rows or start.rows)[-2 * MOST_FOOTER_ROWS :]), reverse=True)
        is_table = bool(numbers) and numbers[len(numbers) // 4] > 1
        return is_table, top is not None, start.separator != " ", sum(numbers)

    return max(starts, key=merit)


def _split(data: Text, separator: str) -> Start:
    lines = [line.decode(errors="replace") for line in islice(io.BytesIO(data[:HEAD_BYTES]), FIRST_ROWS)]
    if separator == " ":
        return Start(separator, [line.lstrip("".join(COMMENT_MARKS)).split() for line in lines], [])
    reader = csv.reader((line.replace("\r", "") for line in lines), delimiter=separator)
    rows, lines_before = [], [0]
    for row in reader:
        if len(row) == 1 and f'"{separator}"' in row[0]:  # a header within a further pair of quotes
            row = row[0].split(separator)
        rows.append(row)
        lines_before.append(reader.line_num)
    return Start(separator, rows, lines_before)


def _cells(line: bytes, separator: str) -> list[str]:
    text = line.decode(errors="replace").replace("\r", "").rstrip("\n")
    return text.split() if separator == " " else next(csv.reader([text], delimiter=separator), [])


def _without_comments(data: Text, start: Start, reading: Reading) -> tuple[Text, int]:
    """A header that is marked as a comment, as by NumPy's ``savetxt``, stays and loses its mark."""
    if all(data.find(mark[0].encode()) < 0 for mark in COMMENT_MARKS):
        return data, 0
    if not (_MARKED_LINE.match(b"\n" + data[:FIRST_ROWS]) or _MARKED_LINE.search(data)):
        return data, 0
    top = row_of_positions(start.rows, reading)
    lines = list(islice(io.BytesIO(data[:HEAD_BYTES]), FIRST_ROWS))
    rows = [_cells(line, start.separator) for line in lines]
    marked = [bool(_MARKED_LINE.match(b"\n" + line)) for line in lines]
    first = next((n for n, row in enumerate(rows) if not marked[n] and count_numbers(row) > 1), None)
    sample = None if first is None else rows[first]
    if top is None and first and all(marked[:first]):  # names that are not known
        top = (
            first - 1
            if len(sample or ()) == len(_cells(_unmarked(lines[first - 1]), start.separator))
            else None
        )
    header = None if top is None else lines[start.lines_before[top] if start.lines_before else top]
    n_comments = 0

    def kept(match: re.Match[bytes]) -> bytes:
        nonlocal n_comments
        if (text := match[0]) == header:
            return _unmarked(text)
        if text.startswith(b'"') or not is_comment(_cells(text, start.separator), sample):
            return text
        n_comments += 1
        return b""

    return _QUOTED_OR_MARKED_LINE.sub(kept, data), n_comments


def _unmarked(line: bytes) -> bytes:
    """A mark that is a cell by itself is a column's name."""
    return re.sub(rb"^\s*(?:%s)+ *(?![,;\t|])" % _MARKS, b"", line)


def _without_footer(data: Text, start: Start) -> tuple[Text, int]:
    """Cut off last lines of words that do not fit the table. Elyra puts a NUL byte before them."""
    sample = next((row for row in start.rows if count_numbers(row) > 1), None)
    tail = data[-HEAD_BYTES:]
    if (nul := tail.rfind(b"\n\0")) >= 0:
        return data[: len(data) - len(tail) + nul + 1], sum(map(bool, tail[nul + 2 :].splitlines()))
    lines = tail.rsplit(b"\n", MOST_FOOTER_ROWS)[1:]
    if sample is None or (
        lines and lines[-1].strip() and not count_numbers(sample[:1]) and lines[-2:][0].strip()
    ):
        return data, 0  # where rows begin with a word, a last line that is not ended may be one cut short
    size = n_lines = 0
    for line in reversed(lines):
        cells = _cells(line, start.separator)
        is_words = re.search(rb"[^\s\d.,;|+eE-]", line) and count_numbers(cells[:1]) == 0
        if line.strip() and not (is_words and len(cells) != len(sample) and count_numbers(cells) < 2):
            break
        if line.count(b'"') % 2 and line.rstrip().endswith(b'"'):  # the end of a cell of several lines
            break
        size, n_lines = size + len(line) + 1, n_lines + bool(line.strip())
    return (data[: len(data) - size + 1], n_lines) if n_lines else (data, 0)
