"""Delimited text: CSV, TSV and columns set apart by spaces, plain or gzipped."""

import csv
import gzip
import io
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.points import Points
from kinlink.core.tables import Table, as_polars
from kinlink.core.tracks import Tracks
from kinlink.formats.cells import guard_formulas, has_decimal_commas, unguard_formulas, with_numbers
from kinlink.formats.column_names import matching
from kinlink.formats.columns import points_from_table
from kinlink.formats.header import FIRST_ROWS, Header, count_numbers, find_header, row_of_positions
from kinlink.formats.limits import check_size, opening
from kinlink.formats.reading import Reading, Sheet
from kinlink.formats.track_table import table_from_tracks, tracks_from_table

_SEPARATORS = ("\t", ";", ",", "|", " ")  # the first wins a tie, as in 1,5;2,5
_HEAD_BYTES = 1 << 20
_SAMPLE_ROWS = 100
_CONTROL = re.compile(rb"[\x00-\x08]")


class _Start(NamedTuple):
    """The first rows of a file, split at one separator."""

    separator: str
    rows: list[list[str]]
    lines_before: list[int]
    """For each row, and for the end. A quoted cell may hold line breaks."""


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def read_table(path: Path, **reading: Any) -> pl.DataFrame:
    """Return the file's cells, whatever its columns are."""
    return as_polars(read_sheet(path, Reading.of(reading)).table)


def load(path: Path) -> Tracks:
    return tracks_from_table(read_sheet(path, Reading()))


def save(tracks: Tracks, path: Path) -> None:
    write_table(table_from_tracks(tracks)[0], path)


def write_table(table: Table, path: Path, metadata: Mapping[str, Any] | None = None) -> None:
    """Write UTF-8 with commas, or with tabs for .tsv and .txt. Text has no room for ``metadata``."""
    cells = as_polars(table)
    for name, kind in cells.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Object):
            raise OutputRefused(
                f"Column {name!r} holds {kind}, which text cannot. Drop it, or save as .parquet."
            )
    cells = cells.with_columns(
        pl.selectors.duration().dt.total_seconds(fractional=True),
        (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String),
    )
    endings = [ending.lower() for ending in path.suffixes[-2:]]
    guard_formulas(cells).write_csv(
        path,
        separator="\t" if path.name.lower().removesuffix(".gz").endswith((".tsv", ".txt")) else ",",
        compression="gzip" if endings[-1:] == [".gz"] else "uncompressed",
        check_extension=False,
    )


def read_sheet(path: Path, reading: Reading) -> Sheet:
    with opening(path, "a text table"):
        data = _read_utf8(path)
        start = _find_separator(data, reading)
        if start.separator == " ":
            data = b"\n".join(b"\t".join(line.split()) for line in re.sub(rb"\A# ", b"", data).split(b"\n"))
            start = _split(data, "\t")
        header = find_header(start.rows, reading)
        last = data[data.rfind(b"\n") + 1 :]
        if (
            last.strip()
            and b'"' not in last
            and last.count(start.separator.encode()) + 1 < _width(start, header)
        ):
            raise InvalidInput(
                f"{path} ends in the middle of a row, so it was cut short. Copy or export it again."
            )
        return header.over(unguard_formulas(_read_body(data, start, header)), reading)


def _width(start: _Start, header: Header) -> int:
    """Return how many cells a whole row has. Some writers leave out empty cells at the end."""
    return min((len(row) for row in start.rows[header.body : -1] if row), default=0)


def _read_utf8(path: Path) -> bytes:
    data = _unpack(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    if not data.isascii():
        from charset_normalizer import from_bytes

        data = str(
            from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or "\0"
        ).encode()
    if _CONTROL.search(data, 0, 4096):
        raise InvalidInput(
            f"{path} is not text. Give it the ending of its format, or export it as CSV in UTF-8."
        )
    return data if b"\n" in data else data.replace(b"\r", b"\n")


def _unpack(path: Path) -> bytes:
    text = io.BytesIO()
    with path.open("rb") as packed, gzip.open(packed) as stream:
        while text.write(stream.read(1 << 22)):
            check_size(path, text.tell(), packed.tell())
    return text.getvalue()


def _find_separator(data: bytes, reading: Reading) -> _Start:
    """Prefer the separator under which a row names positions, then the one that sets most numbers apart."""
    starts = [_split(data, each) for each in _SEPARATORS if data.find(each.encode(), 0, _HEAD_BYTES) >= 0]
    if len(starts) <= 1:
        return starts[0] if starts else _split(data, ",")

    def merit(start: _Start) -> tuple[bool, bool, int]:
        top = row_of_positions(start.rows, reading)
        numbers = sum(map(count_numbers, start.rows[-20:]))
        return numbers > 1, top is not None, numbers

    return max(starts, key=merit)


def _split(data: bytes, separator: str) -> _Start:
    lines = [line.decode(errors="replace") for line in islice(io.BytesIO(data[:_HEAD_BYTES]), FIRST_ROWS)]
    if separator == " ":
        return _Start(separator, [line.split() for line in lines], [])
    reader = csv.reader((line.replace("\r", "") for line in lines), delimiter=separator)
    rows, lines_before = [], [0]
    for row in reader:
        if len(row) == 1 and f'"{separator}"' in row[0]:  # a header within a further pair of quotes
            row = row[0].split(separator)
        rows.append(row)
        lines_before.append(reader.line_num)
    return _Start(separator, rows, lines_before)


def _read_body(data: bytes, start: _Start, header: Header) -> pl.DataFrame:
    """Let polars parse the columns that begin as measurements. The others may be ids, and are judged whole."""
    as_text = dict.fromkeys(header.names, pl.String)
    if header.body == len(start.rows):
        return pl.DataFrame(schema=dict.fromkeys(header.names, pl.Float64))

    def read(schema: Mapping[str, Any], **options: Any) -> pl.DataFrame:
        skipped = start.lines_before[header.body]
        return pl.read_csv(
            data,
            has_header=False,
            separator=start.separator,
            skip_lines=skipped,
            schema=dict(schema),
            **options,
        )

    commas_are_usual = start.separator == ";"
    if len(data) > _HEAD_BYTES // 16:
        sample = read(as_text, n_rows=_SAMPLE_ROWS)
        commas = has_decimal_commas(sample, commas_are_usual)
        frames = matching(header.names, "frame")
        typed = with_numbers(sample, commas).schema
        numeric = {name: kind for name, kind in typed.items() if kind == pl.Float64 or name in frames}
        try:
            body = read(as_text | numeric, decimal_comma=commas)
            return with_numbers(body, commas)
        except pl.exceptions.PolarsError:
            pass  # a later cell is not like the first ones
    body = read(as_text)
    return with_numbers(body, has_decimal_commas(body, commas_are_usual))
