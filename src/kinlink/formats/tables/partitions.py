"""The rows of a table, divided by the values of its columns."""

import re
import unicodedata
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, sort_into_runs

_PADDING = re.compile(r"^\s+|[\s.]+$|(?<![\d.])0+(?=\d)")


def refined(groups: Ints, ranks: Ints) -> Ints:
    """Divide groups by the ranks of their rows' values, and number the parts from 0."""
    return np.unique(groups * len(ranks) + ranks, return_inverse=True)[1] if groups.any() else ranks


def ranks_of(cells: nw.Series[Any]) -> Ints:
    """Number the distinct values from 0. Spelling does not count: A1, a01 and "A1 " are one well."""
    if cells.dtype.is_nested() or len(cells) == 0:
        return np.zeros(len(cells), np.int64)
    # Rows of one movie are mostly together, so few are sorted.
    changed = (cells != cells.shift(1)).fill_null(True).to_numpy()
    starts = np.concatenate(([0], np.flatnonzero(changed[1:]) + 1))
    values = cells[starts].to_numpy()
    if values.dtype.kind in "iufb":
        ranks = np.unique(values, return_inverse=True)[1]
    else:
        texts, ranks = np.unique(values.astype(str), return_inverse=True)
        ranks = np.unique([_plain(text) for text in texts.tolist()], return_inverse=True)[1][ranks]
    return np.repeat(ranks, np.diff(starts, append=len(cells)))


def _plain(text: str) -> str:
    """A lone letter keeps its case, since a list of letters may go on from z to A."""
    text = _PADDING.sub("", unicodedata.normalize("NFKC", text))
    return text.casefold() if len(text) > 1 else text


def timing_of(parts: Ints, wholes: Ints, times: NDArray[Any]) -> tuple[bool, bool]:
    """Return whether most parts last for several frames, and whether two of one whole overlap in time."""
    order, bounds = sort_into_runs(parts)
    first, last = (each.reduceat(times[order], bounds[:-1]) for each in (np.minimum, np.maximum))
    whole = wholes[order[bounds[:-1]]]
    turns = np.lexsort((first, whole))
    one, following = turns[:-1], turns[1:]
    overlap = (whole[one] == whole[following]) & (first[following] <= last[one])
    return bool(np.mean(last > first) >= 0.5), bool(overlap.any())
