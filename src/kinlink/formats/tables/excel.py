"""Excel workbooks."""

import logging
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.formats.limits import check_size, opening
from kinlink.formats.reading import Reading, Sheet, spelled
from kinlink.formats.tables import text
from kinlink.formats.tables.column_names import listed
from kinlink.formats.tables.columns import points_from_table
from kinlink.formats.tables.header import FIRST_ROWS, Rows, find_header, row_of_positions

logging.getLogger("fastexcel").addHandler(logging.NullHandler())  # it remarks on every empty column

_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_FREE_BYTES, _MOST_EXPANSION = 1 << 30, 20  # of memory for a sheet, against the size of its XML
_IMARIS_SHEET = "Position"
_BYTES_A_CELL = 32
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})\d')
_ROW = re.compile(rb' r="[A-Z]*(\d+)"')


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def read_sheet(path: Path, reading: Reading) -> Sheet:
    with opening(path, "an Excel workbook"):
        if path.suffix.lower() == ".xls" and _is_text(path):
            return text.read_sheet(path, reading)
        _check_archive(path)
        book = fastexcel.read_excel(path)
        name, rows = _choose_sheet(book, reading)
        header = find_header(rows, reading)
        if header.body == len(rows):
            return header.over(header.no_rows(), reading)
        body = _load(book, name, skip_rows=header.body, schema_sample_rows=None)
        body.columns = header.names
        sheet = header.over(body, reading)
        whole = [column.cast(pl.Int64) for column in sheet.table if _is_whole(column)]
        sheet = replace(sheet, table=sheet.table.with_columns(whole))
    return replace(sheet, notes=(f"sheet {name}", *sheet.notes)) if len(book.sheet_names) > 1 else sheet


def _is_text(path: Path) -> bool:
    """ImageJ and MTrackJ give their text tables the ending of a workbook."""
    with path.open("rb") as stream:
        return not stream.read(4).startswith(_SIGNATURES)


def _load(book: fastexcel.ExcelReader, name: str, **options: Any) -> pl.DataFrame:
    return pl.DataFrame(book.load_sheet(name, header_row=None, **options))


def _choose_sheet(book: fastexcel.ExcelReader, reading: Reading) -> tuple[str, Rows]:
    """Return the sheet that was asked for, or else the only one with positions, and its first rows."""
    names = book.sheet_names
    if reading.sheet is not None and reading.sheet not in names:
        raise InvalidInput(f"{spelled('sheet')} is {reading.sheet!r}. Choose from: {listed(names)}.")
    if (wanted := reading.sheet or _IMARIS_SHEET) in names:
        names = [wanted]
    starts = {
        name: _load(book, name, skip_rows=0, n_rows=FIRST_ROWS, dtypes="string").fill_null("").rows()
        for name in names
    }
    found = [name for name in names if row_of_positions(starts[name], reading) is not None]
    found = found or [name for name in names if starts[name]] or names[:1]
    if len(found) > 1:
        raise InvalidInput(
            f"Each of the sheets {listed(found)} could be meant. Choose with {spelled('sheet')}."
        )
    return found[0], starts[found[0]]


def _is_whole(column: pl.Series) -> bool:
    """A workbook holds every number as a float."""
    return column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all()


def _check_archive(path: Path) -> None:
    """The parser takes memory for a sheet's whole rectangle, so one stray cell far away could exhaust it."""
    if not zipfile.is_zipfile(path):
        return  # the older .xls, which is neither packed nor large
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            xml = archive.read(name)
            letters = max(set(_FAR_COLUMN.findall(xml)), key=lambda each: (len(each), each), default=b"Z")
            width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))
            last_row = _ROW.search(xml, max(xml.rfind(b"row "), 0))
            if last_row and _BYTES_A_CELL * width * int(last_row[1]) > _FREE_BYTES + _MOST_EXPANSION * len(
                xml
            ):
                raise InvalidInput(
                    f"A sheet of {path} reaches to column {letters.decode()} and row {last_row[1].decode()}, "
                    "but is nearly empty. Delete the stray cells, or save the table as CSV."
                )
