"""The wells, stage positions, channels and planes that microscopes write into the names of their files."""

import re
from collections.abc import Sequence

_DIGITS = re.compile(r"(\d+)")


def _numbered(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{words})[-_ ]?\d+", re.IGNORECASE)


_SURE_POSITION = _numbered("pos|position|xy|well|well[-_ ]?[a-p]|site|scene|fov|field|series|tile|stage")
_FIELDS = {
    "P": (
        _SURE_POSITION,
        re.compile(r"(?<![A-Za-z])[A-P]\d{1,2}(?!\d)(?:_\d{1,2}(?=_\d{2,4}[yd]))?"),  # a well, and its site
        re.compile(r"r\d\dc\d\df\d\d"),  # row, column and field
        _numbered("s|p|f"),
    ),
    "C": (re.compile(r"(?<![A-Za-z])w\d[A-Za-z][^_]*"), _numbered("c|ch|channel|w")),
    "Z": (_numbered("z|slice|plane"),),
}
_CHANNELS_LIKE_WELLS = re.compile(r"C\d+")


def in_natural_order(name: str) -> list[str | int]:
    """Return the key that sorts Pos2 before Pos10."""
    return [int(part) if place % 2 else part for place, part in enumerate(_DIGITS.split(name))]


def fields_in_names(names: Sequence[str], axis: str) -> tuple[list[str], list[str]]:
    """Return what each name says of position (P), channel (C) or plane (Z), and the rest of each name.

    A field counts only if it varies and is not all that tells the names apart, since ``s1`` and ``s2`` may
    as well be frames.

    >>> fields_in_names(["A1_t0", "A1_t1", "B2_t0", "B2_t1"], "P")
    (['A1', 'A1', 'B2', 'B2'], ['_t0', '_t1', '_t0', '_t1'])
    """
    fields, rest = [""] * len(names), list(names)
    for pattern in _FIELDS[axis]:
        for nth in reversed(range(min(len(pattern.findall(name)) for name in rest))):
            found = [list(pattern.finditer(name))[nth] for name in rest]
            values = {each[0] for each in found}
            shorter = [each.string[: each.start()] + each.string[each.end() :] for each in found]
            is_all = len(set(shorter)) == 1 or len(values) == len(names)
            is_sure = pattern is _SURE_POSITION or (axis == "P" and len({each[0] for each in values}) > 1)
            if len(values) == 1 or (is_all and not is_sure):
                continue
            if axis == "P" and all(map(_CHANNELS_LIKE_WELLS.fullmatch, values)):
                continue
            fields, rest = (
                [f"{each[0]} {old}".strip() for each, old in zip(found, fields, strict=True)],
                shorter,
            )
    return fields, rest
