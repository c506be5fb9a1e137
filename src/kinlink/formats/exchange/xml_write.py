"""Writes XML as a stream, one row of a table to a tag."""

import gzip
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from kinlink.core.errors import OutputRefused
from kinlink.core.parallel import checkpoint

_ROWS_A_WRITE = 100_000
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_FORBIDDEN = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


@contextmanager
def xml_file(path: Path) -> Iterator[IO[bytes]]:
    packed = path.suffix.lower() == ".gz"
    with gzip.open(path, "wb", compresslevel=1) if packed else path.open("wb") as file:
        file.write(b'<?xml version="1.0" encoding="UTF-8"?>\n')
        yield cast(IO[bytes], file)


def attributes(values: Mapping[str, Any]) -> str:
    """Return values as they follow a tag's name.

    >>> attributes({"a": 1.5, "b": "<c>"})
    ' a="1.5" b="&lt;c&gt;"'
    """
    texts = {name: re.sub(_FORBIDDEN, " ", str(value)) for name, value in values.items()}
    return "".join(f' {name}="{text.translate(str.maketrans(_ESCAPES))}"' for name, text in texts.items())


def refuse_control_characters(table: pl.DataFrame) -> None:
    for column in table.iter_columns():
        if column.dtype == pl.String and (rows := column.str.contains(_FORBIDDEN).arg_true()).len():
            raise OutputRefused(
                f"Row {rows[0]} has a control character in column {column.name!r}, which XML cannot hold. "
                "Remove it, or use another format."
            )


def write_tags(
    file: IO[bytes],
    tag: str,
    rows: pl.DataFrame,
    within: tuple[str, pl.DataFrame] | None = None,
    depth: int = 2,
    text: pl.Series | None = None,
) -> None:
    """Write each row as a tag with its columns as attributes. Empty text is left out, and numbers are Java's.

    ``within`` names a parent tag, and gives its attributes for each row. A new parent starts wherever their
    first column changes; a column called ``_`` only serves that end. ``text`` is what each tag encloses, and
    is not escaped.
    """
    indent = "  " * depth
    parts = [pl.lit(f"{indent}{'  ' * bool(within)}<{tag}"), *_attributes(rows), pl.lit(" />")]
    if text is not None:
        rows, parts[-1] = rows.with_columns(text.alias(">text")), ">" + pl.col(">text") + f"</{tag}>"
    if within:
        parent, values = within[0], within[1].select(pl.all().name.prefix("<"))
        key = values.to_series()
        rows = rows.hstack(values).with_columns(
            key.ne_missing(key.shift(1)).alias(">first"), key.ne_missing(key.shift(-1)).alias(">last")
        )
        opening = [pl.lit(f"{indent}<{parent}"), *_attributes(values.drop("<_", strict=False)), pl.lit(">\n")]
        parts.insert(0, pl.when(">first").then(pl.concat_str(opening)))
        parts.append(pl.when(">last").then(pl.lit(f"\n{indent}</{parent}>")))
    for some in rows.iter_slices(_ROWS_A_WRITE):
        checkpoint()
        lines = some.select(pl.concat_str(parts, ignore_nulls=True))
        lines.write_csv(file, include_header=False, quote_style="never")


def _attributes(table: pl.DataFrame) -> Iterator[pl.Expr]:
    for column in table.iter_columns():
        opening, value = pl.lit(f' {column.name.lstrip("<")}="'), pl.col(column.name)
        if column.dtype == pl.String:
            yield opening + value.str.replace_many(_ESCAPES) + '"'
            continue
        text = value.cast(pl.String).fill_null("NaN")
        if column.dtype.is_float() and column.is_infinite().any():
            text = text.str.replace("inf", "Infinity", literal=True)
        yield from (opening, text, pl.lit('"'))
