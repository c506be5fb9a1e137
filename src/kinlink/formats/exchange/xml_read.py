"""Reads XML as a stream: the tags that come in millions into tables, and the few others into a tree."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.formats.limits import MOST_COLUMNS, read_blocks

MOST_TAG_BYTES = 16 << 20
MOST_DEPTH = 32
MOST_TREE_ELEMENTS = 100_000
MOST_CELLS_A_BYTE = 4

PLACE = "<place>"
"""The column that gives each tag's place among all the tabled tags, from which its parent follows."""


class Wanted(NamedTuple):
    """Patterns for the attributes of a tag to keep as numbers and as text. Text wins; others are skipped."""

    numbers: str = ""
    text: str = ""


class Document(NamedTuple):
    root: Element
    tables: dict[str, pl.DataFrame]


def read_document(path: Path, wanted: Mapping[str, Wanted]) -> Document:
    """Return a table for each wanted tag, and a tree of the others, without their text."""
    reader, parser, n_bytes = _Reader(wanted), expat.ParserCreate(), 0
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.StartDoctypeDeclHandler = _refuse_doctype
    for block in chain(read_blocks(path), [b""]):
        parser.Parse(block, not block)
        n_bytes += len(block)
        _limit(n_bytes - parser.CurrentByteIndex, MOST_TAG_BYTES, "bytes in one tag or comment")
        for table in reader.tables.values():
            table.pack(n_bytes)
    tables = {tag: pl.concat(table.pieces, how="diagonal") for tag, table in reader.tables.items()}
    return Document(reader.tree.close(), tables)


def _limit(count: float, most: float, what: str) -> None:
    if count > most:
        raise InvalidInput(
            f"The XML has over {most:,} {what}, which is the limit. Check that it holds tracks."
        )


def _refuse_doctype(*_: object) -> None:
    raise InvalidInput("The XML has a DOCTYPE, whose entities are never expanded. Remove it.")


class _Reader:
    """Deals the parser's tags out to their tables, or else to the tree."""

    def __init__(self, wanted: Mapping[str, Wanted]) -> None:
        self.tables = {tag: _Table(tag, each) for tag, each in wanted.items()}
        self.tree = TreeBuilder()
        self.depth = self.n_tabled = self.n_elements = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        if self.depth > MOST_DEPTH:
            _limit(self.depth, MOST_DEPTH, "levels of nesting")
        if (table := self.tables.get(tag)) is not None:
            table.rows.append(attributes)
            table.places.append(self.n_tabled)
            self.n_tabled += 1
        else:
            self.n_elements += 1
            _limit(self.n_elements, MOST_TREE_ELEMENTS, "elements that are neither points nor links")
            self.tree.start(tag, attributes)

    def end(self, tag: str) -> None:
        self.depth -= 1
        if tag not in self.tables:
            self.tree.end(tag)


class _Table:
    """One tag's attributes, which become columns a block at a time so that few Python objects are alive."""

    def __init__(self, tag: str, wanted: Wanted) -> None:
        self.tag, self.wanted, self.n_rows = tag, wanted, 0
        self.rows: list[dict[str, str]] = []
        self.places: list[int] = []
        self.names: set[str] = set()
        self.pieces = [pl.DataFrame(schema={PLACE: pl.Int64})]

    def pack(self, n_bytes: int) -> None:
        if not self.rows:
            return
        kept = re.compile(f"{self.wanted.text}|{self.wanted.numbers}")
        names = list(filter(kept.fullmatch, dict.fromkeys(chain.from_iterable(self.rows))))
        self.names.update(names)
        self.n_rows += len(self.rows)
        _limit(len(self.names), MOST_COLUMNS, "names of attributes")
        _limit(self.n_rows * len(self.names), MOST_CELLS_A_BYTE * n_bytes, "cells, nearly all empty")
        self.pieces.append(pl.DataFrame([pl.Series(PLACE, self.places), *map(self._column, names)]))
        self.rows, self.places = [], []

    def _column(self, name: str) -> pl.Series:
        text = pl.Series(name, [row.get(name) for row in self.rows], pl.String)
        if re.fullmatch(self.wanted.text, name):
            return text
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            numbers = text.str.strip_chars().cast(pl.Float64, strict=False)
            if len(words := text.filter(numbers.is_null()).drop_nulls()):
                raise InvalidInput(
                    f"A {self.tag} has {words[0][:40]!r} for {name}, which is not a number. "
                    "Correct or remove it."
                )
        return numbers
