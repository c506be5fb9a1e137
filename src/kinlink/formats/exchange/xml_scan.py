"""Lifts the attributes of a few kinds of tag out of XML text, far faster than a parser hands them over.

Everything else, and any tag that is not well formed, is passed on untouched for a real parser to judge.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints
from kinlink.core.kernel import kernel, lean_kernel

Bytes = NDArray[np.uint8]

_LESS, _GREATER, _SLASH, _EQUALS, _QUOTE, _APOSTROPHE = b"<>/=\"'"
_BANG, _DASH, _QUESTION, _OPENING, _CLOSING = b"!-?[]"
_SPACE, _NEWLINE, _RETURN = b" \n\r"
_HASH_FACTOR = np.uint64(1_099_511_628_211)  # FNV's; unsigned, since only that may overflow


class Scan(NamedTuple):
    used: int
    """How much of the text was dealt with. The rest is an open comment or the like."""
    rest: bytes
    """The text without the lifted tags, of which only ``<Name>`` is left where they have content."""
    kinds: Ints
    """For each lifted tag, its place among the wanted names."""
    attributes: Ints
    """(3, n): each attribute's tag, a hash of its name and its tag's name, and where its name starts."""
    values: bytes
    """Each attribute's value, as a line."""


def scan(text: bytes, names: tuple[str, ...]) -> Scan:
    """Lift the tags with these names from ``text``, which must not end within a tag.

    >>> found = scan(b'<a><b x="1" y="2"/><!-- <b/> --></a>', ("b",))
    >>> found.rest, found.values
    (b'<a><!-- <b/> --></a>', b'1\\n2\\n')
    """
    wanted = np.array([_name(_padded(name.encode()), 0, 0)[1] for name in names])
    rest, values = np.empty(len(text), np.uint8), np.empty(len(text), np.uint8)
    kinds, attributes = np.empty(len(text) // 3 + 1, np.int64), np.empty((3, len(text) // 4 + 1), np.int64)
    used, n_rest, n_tags, n_attributes, n_values = _scan(
        _padded(text), wanted, rest, kinds, attributes, values
    )
    return Scan(
        used,
        rest[:n_rest].tobytes(),
        kinds[:n_tags],
        attributes[:, :n_attributes],
        values[:n_values].tobytes(),
    )


def _padded(text: bytes) -> Bytes:
    """Every loop below stops at ``<``, so that a few of them at the end stand in for checks of the bounds."""
    return np.frombuffer(text + b"<<<<", np.uint8)


@kernel
def _scan(
    text: Bytes, wanted: Ints, rest: Bytes, kinds: Ints, attributes: Ints, values: Bytes
) -> tuple[int, int, int, int, int]:
    at = n_rest = n_tags = n_attributes = n_values = 0
    while at < len(text) - 4:
        kept = resume = at + 1
        if text[at] == _LESS:
            name_end, name = _name(text, at + 1, 0)
            for kind in range(len(wanted)):
                if wanted[kind] == name:
                    end, count, size = _lift(text, name_end, name, attributes, n_attributes, values, n_values)
                    if end >= 0:
                        for attribute in range(n_attributes, count):
                            attributes[0, attribute] = n_tags
                        kinds[n_tags], n_attributes, n_values = kind, count, size
                        n_tags += 1
                        kept, resume = (at, end + 2) if text[end] == _SLASH else (name_end, end)
            if text[at + 1] == _BANG or text[at + 1] == _QUESTION:
                kept = resume = _end_of_aside(text, at)
                if resume < 0:
                    break
        for each in range(at, kept):
            rest[n_rest] = text[each]
            n_rest += 1
        at = resume
    return at, n_rest, n_tags, n_attributes, n_values


@lean_kernel
def _name(text: Bytes, at: int, hashed: int) -> tuple[int, int]:
    """Return where the name at ``at`` ends, and its hash."""
    while True:
        byte = text[np.uint64(at)]
        if byte <= _GREATER and (byte < _DASH or byte >= _LESS or byte == _SLASH):
            return at, hashed
        hashed = int(np.int64(np.uint64(hashed ^ byte) * _HASH_FACTOR))
        at += 1


@lean_kernel
def _skip_space(text: Bytes, at: int) -> int:
    while text[np.uint64(at)] <= _SPACE:
        at += 1
    return at


@lean_kernel
def _lift(
    text: Bytes, at: int, tag: int, attributes: Ints, count: int, values: Bytes, size: int
) -> tuple[int, int, int]:
    """Note one tag's attributes. Return where its ``>`` or ``/>`` is, or -1, and the new count and size."""
    while True:
        unspaced, start = at, _skip_space(text, at)
        if text[start] == _GREATER or (text[start] == _SLASH and text[start + 1] == _GREATER):
            return start, count, size
        at, name = _name(text, start, tag)
        equals = _skip_space(text, at)
        if not unspaced < start < at or text[equals] != _EQUALS:
            return -1, count, size
        at = _skip_space(text, equals + 1)
        quote = text[at]
        if quote != _QUOTE and quote != _APOSTROPHE:
            return -1, count, size
        at += 1
        while text[np.uint64(at)] != quote:
            byte = text[np.uint64(at)]
            if byte == _LESS:
                return -1, count, size
            # As in XML, a tab or a line end, which may be two bytes, becomes one space.
            values[np.uint64(size)] = max(byte, _SPACE)
            if byte != _RETURN or text[at + 1] != _NEWLINE:
                size += 1
            at += 1
        values[size], attributes[1, count], attributes[2, count] = _NEWLINE, name, start
        at, count, size = at + 1, count + 1, size + 1


@lean_kernel
def _end_of_aside(text: Bytes, at: int) -> int:
    """Return where a comment, instruction or CDATA section ends, or -1. Tags within them are not tags."""
    if text[at + 1] == _QUESTION:
        mark, before = _QUESTION, 1
    elif text[at + 2] == _DASH or text[at + 2] == _OPENING:
        mark, before = _DASH if text[at + 2] == _DASH else _CLOSING, 2
    else:
        return at + 2  # a DOCTYPE, which the parser refuses
    for end in range(at + 3 * before, len(text)):
        if text[end] == _GREATER and text[end - 1] == mark and text[end - before] == mark:
            return end + 1
    return -1
