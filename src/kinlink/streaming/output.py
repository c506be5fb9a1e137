"""Writes a table of tracks a block at a time."""

import shutil
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from kinlink.formats.files import format_of
from kinlink.formats.tables import parquet, text

type Blocks = Iterator[tuple[pl.DataFrame, Mapping[str, Any]]]
"""Each block's table, and the record of how it was made."""


def write_blocks(blocks: Blocks, path: Path) -> None:
    first, record = next(blocks)
    tables = chain([first], (table for table, _ in blocks))
    if format_of(path) == "parquet":
        schema = first.to_arrow().schema.with_metadata(parquet.as_metadata(record))
        with pq.ParquetWriter(path, schema, use_dictionary=False) as writer:
            for table in tables:
                writer.write_table(table.to_arrow())
        return
    # Gzipped pieces, too, make a whole when they are put end to end.
    piece = path.with_name(f"piece-{path.name}")
    with path.open("wb") as whole:
        for table in tables:
            text.write_table(table, piece, record, header=table is first)
            with piece.open("rb") as written:
                shutil.copyfileobj(written, whole)
