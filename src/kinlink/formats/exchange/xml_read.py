"""Reads XML as a stream: the tags that come in millions into tables, and the few others into a tree."""

import codecs
import gzip
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, fromstring
from xml.parsers import expat

import numpy as np
import polars as pl

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.parallel import checkpoint
from kinlink.formats.exchange.plain import reading_as
from kinlink.formats.exchange.xml_scan import Scan, scan

MAX_BYTES = 16 << 30
MAX_TAG_BYTES = 16 << 20
"""The most from one tag to the next, or in one comment."""
MAX_PACKING = 200
"""How many times smaller gzip may have made the text. Real files reach about 10."""
MAX_DEPTH = 32
MAX_TREE_ELEMENTS = 100_000
MAX_ATTRIBUTE_NAMES = 10_000

PLACE = "<place>"
"""The column that gives each tag's place among all the lifted tags, from which its parent follows."""

_BLOCK_BYTES = 1 << 22
_DECLARATION_BYTES = 200
_ATTRIBUTE_NAME = re.compile(rb"[^\s=]+")


class Wanted(NamedTuple):
    """Patterns for the attributes of a tag to keep as numbers and as text. Text wins; others are skipped."""

    numbers: str = ""
    text: str = ""


class Document(NamedTuple):
    root: Element
    tables: dict[str, pl.DataFrame]


def reading_xml(kind: str, path: Path) -> AbstractContextManager[None]:
    return reading_as(kind, path, expat.ExpatError, ParseError, zlib.error)


def root_tag(path: Path) -> str:
    """Return the name of the outermost element, reading no more than the file's start."""
    outline = _Outline({})
    for text in _blocks(path, 1 << 8):
        outline.parser.Parse(text.decode(), False)
        if outline.root is not None:
            return outline.root.tag
    raise ValueError("it holds no element")


def read_document(path: Path, wanted: Mapping[str, Wanted]) -> Document:
    """Return a table for each wanted tag, and a tree of the others, without their text."""
    outline, tables, open_aside = _Outline(wanted), _Tables(wanted), b""
    for block in _blocks(path, _BLOCK_BYTES):
        text = open_aside + block
        found = scan(text, tuple(wanted))
        outline.parser.Parse(found.rest.decode(), False)
        tables.add(text, found)
        open_aside = text[found.used :]
        _limit(len(open_aside), MAX_TAG_BYTES, "bytes in one comment")
    outline.parser.Parse(open_aside.decode(), True)
    return Document(outline.builder.close(), {tag: tables.finish(tag) for tag in wanted})


def _limit(count: float, most: float, what: str) -> None:
    if count > most:
        raise InvalidInput(
            f"The XML has over {most:,} {what}, which is the limit. Check that it holds tracks."
        )


def _blocks(path: Path, size: int) -> Iterator[bytes]:
    """Yield the file's text in pieces that end just before a tag."""
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
        text, recode = b"", _to_utf8(stream.peek(_DECLARATION_BYTES)[:_DECLARATION_BYTES])
        while more := stream.read(max(size, len(text))):
            checkpoint()
            _limit(stream.tell(), MAX_BYTES, "bytes")
            _limit((stream.tell() - _BLOCK_BYTES) / file.tell(), MAX_PACKING, "bytes for each packed byte")
            text += recode(more)
            if (cut := text.rfind(b"<")) > 0:
                yield text[:cut]
                text = text[cut:]
            _limit(len(text), MAX_TAG_BYTES, "bytes from one tag to the next")
        yield text


def _to_utf8(start: bytes) -> Callable[[bytes], bytes]:
    """Follow the encoding that the XML declares, as the standard demands."""
    declared = re.match(rb"<\?xml[^>]*\sencoding\s*=\s*.([\w.-]+)", start)
    name = declared[1].decode() if declared else "utf-8"
    name = "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else name
    if name.lower() == "utf-8":
        return bytes
    "".encode(name)  # refuses the codecs that are not for text
    decoder = codecs.getincrementaldecoder(name)()
    return lambda more: decoder.decode(more).encode()


class _Outline:
    """Checks what the scan leaves, and builds its tree."""

    def __init__(self, lifted: Mapping[str, Wanted]) -> None:
        self.lifted, self.depth, self.count = lifted, 0, 0
        self.root: Element | None = None
        self.builder, self.parser = TreeBuilder(), expat.ParserCreate()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        self.parser.StartDoctypeDeclHandler = self.refuse_doctype

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        _limit(self.depth, MAX_DEPTH, "levels of nesting")
        if tag not in self.lifted:
            self.count += 1
            _limit(self.count, MAX_TREE_ELEMENTS, "elements that are neither points nor links")
            element = self.builder.start(tag, attributes)
            self.root = element if self.root is None else self.root

    def end(self, tag: str) -> None:
        self.depth -= 1
        if tag not in self.lifted:
            self.builder.end(tag)

    def refuse_doctype(self, *_: object) -> None:
        raise InvalidInput("The XML has a DOCTYPE, whose entities are never expanded. Remove it.")


class _Tables:
    """Gathers the lifted attributes into columns, block by block."""

    def __init__(self, wanted: Mapping[str, Wanted]) -> None:
        self.wanted, self.n_tags, self.n_bytes = wanted, 0, 0
        self.places: dict[str, list[Ints]] = {tag: [] for tag in wanted}
        self.n_rows = dict.fromkeys(wanted, 0)
        self.pieces: dict[str, dict[str, list[tuple[Ints, pl.Series]]]] = {
            t: defaultdict(list) for t in wanted
        }

    def add(self, text: bytes, found: Scan) -> None:
        rows = np.empty_like(found.kinds)
        for kind, tag in enumerate(self.wanted):
            places = np.flatnonzero(found.kinds == kind)
            rows[places] = self.n_rows[tag] + np.arange(len(places))
            self.places[tag].append(self.n_tags + places)
            self.n_rows[tag] += len(places)
        self.n_tags, self.n_bytes = self.n_tags + len(found.kinds), self.n_bytes + found.used
        if found.values:
            self._add_attributes(text, found, rows)

    def _add_attributes(self, text: bytes, found: Scan, rows: Ints) -> None:
        owners, hashes, starts = found.attributes
        # The empty first line keeps polars from taking the start of a value for the mark of a packed file.
        values, tags = pl.read_lines(b"\n" + found.values).to_series().rechunk()[1:], list(self.wanted)
        groups = pl.DataFrame({"name": hashes}).with_row_index().group_by("name", maintain_order=True).all()
        _limit(len(groups), MAX_ATTRIBUTE_NAMES, "names of attributes")
        members, numeric = groups["index"].explode().to_numpy(), []
        for group in np.split(members, np.cumsum(groups["index"].list.len().to_numpy())[:-1]):
            tag = tags[found.kinds[owners[group[0]]]]
            name = next(_ATTRIBUTE_NAME.finditer(text, starts[group[0]]))[0].decode()
            if re.fullmatch(self.wanted[tag].text, name):
                self.pieces[tag][name].append((rows[owners[group]], _unescaped(values.gather(group))))
            elif re.fullmatch(self.wanted[tag].numbers, name):
                numeric.append((tag, name, group))
        # One cast for all attributes, since on a small file the calls cost more than the work.
        picked = values.gather(np.concatenate([members[:0], *(group for _, _, group in numeric)]))
        numbers, start = picked.cast(pl.Float64, strict=False), 0
        for tag, name, group in numeric:
            column = numbers.slice(start, len(group))
            if column.has_nulls():
                column = _spaced_numbers(picked.slice(start, len(group)), tag, name)
            self.pieces[tag][name].append((rows[owners[group]], column))
            start += len(group)
        _limit(max(map(len, self.pieces.values())), MAX_ATTRIBUTE_NAMES, "names of attributes")

    def finish(self, tag: str) -> pl.DataFrame:
        n_rows = self.n_rows[tag]
        _limit(n_rows * len(self.pieces[tag]), 4 * self.n_bytes, "cells, nearly all empty")
        columns = [pl.Series(PLACE, np.concatenate(self.places[tag]))]
        for name, pieces in self.pieces[tag].items():
            rows = np.concatenate([rows for rows, _ in pieces])
            column = pl.concat([each for _, each in pieces])
            pieces.clear()
            if (rows[1:] == rows[:-1]).any():
                raise ValueError(f"a {tag} has {name} twice")
            if len(rows) < n_rows:
                sources = np.full(n_rows, len(rows))
                sources[rows] = np.arange(len(rows))
                column = column.extend_constant(None, 1).gather(sources)
            columns.append(column.alias(name))
        return pl.DataFrame(columns)


def _spaced_numbers(values: pl.Series, tag: str, name: str) -> pl.Series:
    numbers = _unescaped(values).str.strip_chars().cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        raise InvalidInput(
            f"A {tag} has {values.filter(numbers.is_null())[0][:40]!r} for {name}, which is not a number. "
            "Correct or remove it."
        )
    return numbers


def _unescaped(values: pl.Series) -> pl.Series:
    rows = values.str.contains("&", literal=True).arg_true()
    if len(rows) == 0:
        return values
    tags = '<a v="' + values.gather(rows).str.replace_all('"', "&quot;", literal=True) + '"/>'
    return values.scatter(rows, [each.get("v") for each in fromstring(f"<all>{''.join(tags)}</all>")])
