"""Delimited text: CSV, TSV and columns set apart by spaces, plain or gzipped."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kinlink.core.errors import InvalidInput, OutputRefused
from kinlink.core.kernel import kernel
from kinlink.core.points import Points
from kinlink.core.tables import Table, as_polars, interrupted_once
from kinlink.core.tracks import Tracks
from kinlink.formats.limits import opening, read_blocks
from kinlink.formats.reading import Reading, Sheet, spelled
from kinlink.formats.tables.cells import guard_formulas, has_decimal_commas, unguard_formulas, with_numbers
from kinlink.formats.tables.columns import points_from_table
from kinlink.formats.tables.header import Header, count_numbers, find_header
from kinlink.formats.tables.own_columns import with_record
from kinlink.formats.tables.text_lines import HEAD_BYTES, Start, Text, table_lines
from kinlink.formats.tables.track_table import RESULT_COLUMNS, is_result, table_from_tracks, tracks_from_table

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_ROWS = 100
_BYTES_CHECKED = 4096
_QUOTED = re.compile(rb'"[^"]*"')
_CONTROL = re.compile(rb"[\x00-\x08]")


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def read_table(path: Path, **reading: Any) -> pl.DataFrame:
    """Return the file's cells, whatever its columns are."""
    return as_polars(read_sheet(path, Reading.of(reading)).table)


def load(path: Path) -> Tracks:
    return tracks_from_table(read_sheet(path, Reading()))


def save(tracks: Tracks, path: Path) -> None:
    table, record = table_from_tracks(tracks)
    write_table(table, path, record)


@interrupted_once()
def write_table(
    table: Table, path: Path, metadata: Mapping[str, Any] | None = None, *, header: bool = True
) -> None:
    """Write UTF-8 with commas, or with tabs for .tsv and .txt. Only a result's ``metadata`` is kept."""
    cells = with_record(
        as_polars(table), metadata if metadata and "layout" in metadata else {}, filled=header
    )
    for name, kind in cells.schema.items():
        if kind.is_nested() or kind in (pl.Binary, pl.Object):
            raise OutputRefused(
                f"Column {name!r} holds {kind}, which text cannot. Drop it, or save as .parquet."
            )
    cells = cells.with_columns(
        pl.selectors.duration().dt.total_seconds(fractional=True),
        (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String),
    )
    guard_formulas(cells).write_csv(
        path,
        separator="\t" if path.name.lower().removesuffix(".gz").endswith((".tsv", ".txt")) else ",",
        compression="gzip" if path.suffix.lower() == ".gz" else "uncompressed",
        include_header=header,
        check_extension=False,
    )


def read_sheet(path: Path, reading: Reading) -> Sheet:
    with opening(path, "a text table"):
        data, start, notes = table_lines(_read_utf8(path, reading.encoding), reading)
        if _CONTROL.search(data, 0, _BYTES_CHECKED):
            raise InvalidInput(
                f"{path} holds bytes that are not text. Check its ending, or name its {spelled('encoding')}."
            )
        header = find_header(start.rows, reading)
        last = data[data.rfind(b"\n") + 1 :]
        n_cells = last.count(start.separator.encode()) + 1
        if last.strip() and b'"' not in last and n_cells < _width(start, header):
            raise InvalidInput(f"{path} ends in the middle of a row, so it was cut short. Export it again.")
        body = _read_body(path, data, start, header)
        body = unguard_formulas(body) if is_result(header.names) else body
        sheet = header.over(body, reading, commas_are_usual=start.separator == ";")
        return replace(sheet, notes=(*notes, *sheet.notes))


def _width(start: Start, header: Header) -> int:
    """Return how many cells a whole row has. Some writers leave out empty cells at the end."""
    return min((len(row) for row in start.rows[header.body : -1] if count_numbers(row) > 1), default=0)


def _read_utf8(path: Path, encoding: str | None) -> Text:
    with path.open("rb") as stream:
        data = (
            b"".join(read_blocks(path))
            if path.suffix.lower() == ".gz"
            else mmap(stream.fileno(), 0, access=ACCESS_READ)
        )
    if encoding is not None:
        data = data[:].decode(encoding).removeprefix("\ufeff").encode()
    elif np.frombuffer(data, np.uint8).max(initial=0) > 127:
        from charset_normalizer import from_bytes

        # With next to nothing to sample, the first encoding that fits is taken, and not the prettiest.
        fits = from_bytes(data[:], steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
        data = str(fits.best() or "\0").encode()
    return data if data.find(b"\n") >= 0 else data[:].replace(b"\r", b"\n")


def _read_body(path: Path, data: Text, start: Start, header: Header) -> pl.DataFrame:
    """Let polars parse the columns that begin as plain numbers, and judge the others whole."""
    if header.body == len(start.rows) and len(data) <= HEAD_BYTES:
        return header.no_rows()
    read = partial(
        pl.read_csv,
        data if isinstance(data, bytes) else path.resolve(),
        has_header=False,
        separator=start.separator,
        skip_lines=start.lines_before[header.body],
        missing_columns="insert",
        glob=False,
    )
    as_text: dict[str, Any] = dict.fromkeys(header.names, pl.String)
    commas_are_usual = start.separator == ";"
    with suppress(pl.exceptions.PolarsError):  # a later cell is not like the first ones
        commas = has_decimal_commas(read(schema=as_text, n_rows=_SAMPLE_ROWS), commas_are_usual)
        if not (commas and data.find(b".") >= 0):  # polars would take 1.500 beside 2,5 for a fraction
            kinds = read(n_rows=0, infer_schema_length=_SAMPLE_ROWS, decimal_comma=commas).dtypes
            safe = (pl.Float64,) if _has_codes(data, start.separator) else (pl.Float64, pl.Int64)
            numeric = {name: kind for name, kind in zip(header.names, kinds, strict=False) if kind in safe}
            if is_result(header.names):  # whose parents begin with a frame of empty cells
                numeric |= {name: pl.Int64() for name in RESULT_COLUMNS if name in as_text}
            body = read(schema=as_text | numeric, decimal_comma=commas)
            return with_numbers(body, commas) if commas else body
    try:
        return read(schema=as_text)
    except pl.exceptions.PolarsError:
        _refuse_uneven_line(path, data, start, header)
        raise


def _refuse_uneven_line(path: Path, data: Text, start: Start, header: Header) -> None:
    """Find the line that stopped polars, which does not say."""
    lines = enumerate(io.BytesIO(data), 1)
    for number, line in islice(lines, start.lines_before[header.body], None):
        if line.count(b'"') % 2:
            raise InvalidInput(f"Line {number} of {path} has a quotation mark that is not closed. Remove it.")
        if (n_cells := _QUOTED.sub(b"", line).count(start.separator.encode()) + 1) > len(header.names):
            raise InvalidInput(
                f"Line {number} of {path} has {n_cells} cells, but there are {len(header.names)} columns. "
                f"Put quotation marks around any cell that holds {start.separator!r}."
            )


def _has_codes(data: Text, separator: str) -> bool:
    """Return whether a cell begins like 007, which as a number would lose its zeros."""
    if len(data) <= HEAD_BYTES:  # not worth loading a kernel
        return re.search(f'0(?<=[{separator}\n"]0)[0-9]'.encode(), data) is not None
    return _scan_for_codes(np.frombuffer(data, np.uint8), ord(separator))


@kernel
def _scan_for_codes(text: NDArray[np.uint8], separator: int) -> bool:
    between, line_end, quote = np.uint8(separator), np.uint8(ord("\n")), np.uint8(ord('"'))
    zero, nine = np.uint8(ord("0")), np.uint8(ord("9"))
    found = False
    for place in range(len(text) - 2):  # without branches, so that it runs on vectors
        before, second = text[place], text[place + 2]
        begins = (before == between) | (before == line_end) | (before == quote)
        found |= begins & (text[place + 1] == zero) & (second >= zero) & (second <= nine)
    return found
