"""Reads a saved table of matches back, to show it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, as_ints
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.points import Points
from kinlink.core.tables import Table, read_numbers
from kinlink.formats.files import format_of, handler
from kinlink.formats.tables.parquet import read_metadata


@dataclass(eq=False, repr=False, kw_only=True)
class SavedMatches(Matches):
    """The pairs of a saved table, which knows nothing of the beads that had no partner, nor of the drift."""

    input_rows: Ints
    """(k, 2): the rows of the inputs that were matched. ``pairs`` counts the rows of the saved table."""

    def columns(self) -> dict[str, NDArray[Any]]:
        return super().columns() | {"before_row": self.input_rows[:, 0], "after_row": self.input_rows[:, 1]}

    def summary(self) -> list[str]:
        return [
            f"{len(self):,} pairs",
            "a table holds only the pairs; kinlink match --report adds the matched share and the drift",
        ]


def read_matches(path: Path) -> SavedMatches | None:
    """Return the matches in a table, or ``None`` if it is no table of matches."""
    if (format := format_of(path)) not in ("csv", "parquet") or not path.is_file():
        return None
    table = handler(path, "read_table")(path)
    plain = {name.strip().lower().replace(" ", "_"): name for name in table.columns}
    table = table[list(plain.values())].rename(dict(zip(plain.values(), plain, strict=True)))
    if "before_row" not in table.columns:
        return None
    return _matches(table, path, read_metadata(path) if format == "parquet" else {})


def _matches(table: Table, path: Path, record: dict[str, Any]) -> SavedMatches:
    def read(*names: str) -> NDArray[np.float64]:
        values = np.column_stack([read_numbers(table, name) for name in names])
        if (bad := np.argwhere(~np.isfinite(values))).size:
            raise InvalidInput(
                f"Row {bad[0, 0]} (counting from 0) has no number for {names[bad[0, 1]]}. "
                "Fill it in or remove it."
            )
        return values

    axes = "zyx" if "z" in table.columns else "yx"
    starts, steps = read(*axes), read(*(f"d{axis}" for axis in axes))
    before = Points(
        starts, np.zeros(len(starts), np.int64), unit=record.get("unit"), sources=(path.resolve(),)
    )
    return SavedMatches(
        before,
        replace(before, positions=starts + steps),
        np.arange(len(starts)).repeat(2),
        read("confidence")[:, 0],
        np.zeros(len(axes)),
        settings=record.get("settings", {}),
        input_rows=as_ints(read("before_row", "after_row")),
    )
