"""What a user has said of single links and objects, which are named by their input rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import InvalidOption
from kinlink.core.method import Rule

type Links = Sequence[tuple[int, int]] | Ints
type Rows = Sequence[int] | Ints


def _are_rows(value: Any, shape: tuple[int, ...]) -> bool:
    try:
        rows = np.asarray(value)
    except ValueError:
        return False
    return rows.ndim > 0 and (rows.size == 0 or (rows.shape[1:] == shape and rows.dtype.kind in "iu"))


def _parse_link(word: str) -> tuple[int, int]:
    earlier, later = word.split(":")
    return int(earlier), int(later)


LINKS = Rule(
    "a list of pairs of rows (12:40 on the command line)",
    lambda value: _are_rows(value, (2,)),
    _parse_link,
    many=True,
)
ROWS = Rule("a list of rows", lambda value: _are_rows(value, ()), int, many=True)


class Corrections(NamedTuple):
    forced: Ints
    forbidden: Ints
    dropped: Ints

    @classmethod
    def of(cls, forced: Links, forbidden: Links, dropped: Rows) -> Self:
        for name, rule, value in zip(
            cls._fields, (LINKS, LINKS, ROWS), (forced, forbidden, dropped), strict=True
        ):
            rule.check(name, value)
        made, unmade = (np.asarray(each, np.int64).reshape(-1, 2) for each in (forced, forbidden))
        return cls(made, unmade, np.asarray(dropped, np.int64).ravel())

    def check(self, n_rows: int) -> None:
        for name, rows in self._asdict().items():
            if (outside := rows[np.nonzero((rows < 0) | (rows >= n_rows))[0]]).size:
                named = f"link {tuple(outside[0].tolist())}" if rows.ndim == 2 else f"row {outside[0]}"
                raise InvalidOption(f"The {name} {named} is not between rows 0 and {n_rows - 1}.")

    def joined(self, other: Corrections) -> Corrections:
        return Corrections._make(np.concatenate(each) for each in zip(self, other, strict=True))

    def within(self, rows: Ints) -> Corrections:
        """Return those of the movie that has these rising rows of a table, renumbered from 0."""
        if not any(map(len, self)):
            return self
        own = []
        for links in (self.forced, self.forbidden):
            inside = np.isin(links, rows)
            if (crossing := links[inside[:, 0] != inside[:, 1]]).size:
                raise InvalidOption(f"The link {tuple(crossing[0].tolist())} joins two movies. Drop it.")
            own.append(links[inside[:, 0]])
        own.append(self.dropped[np.isin(self.dropped, rows)])
        return Corrections._make(np.searchsorted(rows, each) for each in own)

    def as_options(self) -> dict[str, Any]:
        links = {name: list(map(tuple, getattr(self, name).tolist())) for name in ("forced", "forbidden")}
        return links | {"dropped": self.dropped.tolist()}
