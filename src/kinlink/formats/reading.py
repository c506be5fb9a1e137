"""The options that say how to read a table, and the table as a file gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from kinlink.core.errors import InvalidOption
from kinlink.core.method import POSITIVE, SWITCH, Options, Rule, option, whole_number
from kinlink.core.points import Spacing
from kinlink.core.tables import Table

NONE = "none"
"""In place of a column's name: use no column, although one would be found."""


def _is_name(value: object) -> bool:
    return value is None or isinstance(value, str | int)


def _are_names(value: object) -> bool:
    return _is_name(value) or (isinstance(value, Sequence) and all(map(_is_name, value)))


def _is_encoding(value: Any) -> bool:
    try:
        "".encode(value)  # which refuses codecs that are not for text
    except LookupError, TypeError, ValueError:
        return False
    return True


_ENCODING = Rule("the name of an encoding, such as shift_jis or cp1251", _is_encoding, str)
_NAME = Rule("a name", _is_name, str)
_NAMES = Rule("a name, or a list of names", _are_names, str, many=True)
_CHECKED_LATER = Rule("one size, or one for each axis", lambda _: True, None)


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """The keywords of :func:`kinlink.read_points`. None is needed for a table with usual names."""

    x_column: str | None = option(None, _NAME, "The column of x positions.")
    y_column: str | None = option(None, _NAME, "The column of y positions.")
    z_column: str | None = option(None, _NAME, "The column of z positions, or none for 2D.")
    time_column: str | None = option(None, _NAME, "The column of frame numbers or times.")
    column_names: Sequence[str] | None = option(
        None, _NAMES, "A name for each column of a table without a header, such as: frame y x."
    )
    frame_step: float | None = option(
        None, POSITIVE.or_none(), "How much the time column grows from one frame to the next."
    )
    first_frame: int | None = option(
        None, whole_number(0).or_none(), "The table's number for the movie's first image, usually 0 or 1."
    )
    group_by: str | Sequence[str] | None = option(
        None, _NAMES, "The columns that tell the table's movies apart, or none if it is one movie."
    )
    sheet: str | None = option(None, _NAME, "The sheet of a workbook, or the variable of a MATLAB file.")
    encoding: str | None = option(
        None, _ENCODING.or_none(), "The encoding of text that is not UTF-8, UTF-16 or Windows-1252."
    )
    single_frame: bool = option(
        False, Rule(SWITCH.wanted, SWITCH.accepts, None), "Take points without a time as one frame."
    )
    spacing: Spacing | None = option(None, _CHECKED_LATER, "The physical size of a unit on each axis.")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        if unknown := [name for name in keywords if name not in known]:
            raise InvalidOption(
                f"{unknown[0]} is not an option for reading. Give a method's options to the method, as in "
                f"kinlink.Flow(max_distance=8), or use one of: {', '.join(known)}."
            )
        return cls(**keywords)


@dataclass(frozen=True)
class Sheet:
    """A table, with what its file said around it."""

    table: Table
    units: Mapping[str, str] = field(default_factory=dict)
    """By column, from a row of units."""
    notes: tuple[str, ...] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    """What kinlink noted in a file of its own."""
    first_frame: int | None = None
    """The number of the first image, if the format fixes it."""


def refuse_table_options(options: Mapping[str, Any], source: object) -> None:
    """Refuse what says how to read columns, for a ``source`` that has none to find."""
    for name, value in options.items():
        if value is not None and name not in ("spacing", "group_by", "single_frame"):
            raise InvalidOption(f"{spelled(name)} is for tables, and not for {source}. Leave it out.")


def as_names(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str | int) else tuple(value)


def spelled(name: str) -> str:
    """Return an option's name for a message, which readers of both Python and the command line will see."""
    return f"{name} (--{name.replace('_', '-')})"
