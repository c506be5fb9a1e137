"""Finds a table's size and brightness: the columns, besides the position, that tell objects apart."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidOption, MissingColumn
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.tracking.auto.vectors import Array, sample_of

KINDS = ("size", "brightness")

# The words that name each kind, the more telling first.
_WIDTHS = ("radius", "diameter", "size", "sigma")
_WORDS = {
    "size": ("volume", "area", "pixels", "voxels", *_WIDTHS),
    "brightness": ("brightness", "mass", "intensity", "intden", "photons", "signal", "mean"),
}
_AVERAGES = {"mean", "avg", "average", "median", "max", "sum", "total"}
_VAGUE = {"mean", "size", "sigma", "signal"}  # these could be of anything, so only plain words may join them
_PLAIN = {"spot", "cell", "object", "nucleus", "raw", "ch", "channel", "c", "px", "pixel", "nm", "um", "m"}
_FOREIGN = {
    *("id", "index", "label", "track", "tracks", "tracklet", "lineage", "parent", "particle", "cluster"),
    *("tree", "speed", "velocity", "distance", "displacement", "step", "background", "bg", "std", "min"),
    *("location", "center", "centre", "centroid", "x", "y", "z", "trajectory", "traj", "gyration"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FILLED = 0.9  # the share of the rows that need a value above 0
_REPEATED = 0.5  # the share of distinct values below which an average was taken over whole tracks


class Appearance(NamedTuple):
    column: str
    logs: Array
    """The logarithm of each point's value over the typical one; 0 where it has none."""

    def take(self, rows: Ints) -> Appearance:
        return self._replace(logs=self.logs[rows])


def find_appearance(points: Points, named: Sequence[str] | None = None) -> dict[str, Appearance]:
    """Return at most one column of each kind, since related columns would count the same evidence twice."""
    schema = {} if points.source_table is None else wrap(points.source_table).schema
    words = {
        column: {word.lower() for word in _WORD.findall(str(column))}
        for column, dtype in schema.items()
        if dtype.is_numeric()
    }
    if named is not None:
        return _as_named(points, named, words)
    words = {column: each for column, each in words.items() if not each & _FOREIGN}
    found = {}
    for kind, ranked in _WORDS.items():
        for word, column in ((word, column) for word in ranked for column in words if word in words[column]):
            if word in _VAGUE and words[column] - _VAGUE - _PLAIN - _AVERAGES:
                continue
            values = points.column(column)
            if _is_usable(values) and not (words[column] & _AVERAGES and _is_of_tracks(values)):
                found[kind] = _appearance(column, values, len(points.axes) if word in _WIDTHS else 1)
                del words[column]
                break
    return found


def _as_named(points: Points, named: Sequence[str], words: dict[str, set[str]]) -> dict[str, Appearance]:
    """A column that is no size is weighed as a brightness is, unless that place is taken."""
    if missing := [column for column in named if column not in words]:
        known = ", ".join(map(str, words)) or "it has none"
        raise MissingColumn(f"evidence names {missing[0]!r}, which is no column of numbers ({known}).")
    found: dict[str, Appearance] = {}
    for column in sorted(named, key=lambda column: words[column].isdisjoint(_WORDS["size"]))[::-1]:
        values = points.column(column)
        if len(values) and np.mean(values > 0) < _FILLED:
            raise InvalidOption(f"evidence names {column!r}, which is often empty or 0. Name another.")
        is_size = not words[column].isdisjoint(_WORDS["size"])
        kind = next(kind for kind in (KINDS if is_size else KINDS[::-1]) if kind not in found)
        if _is_usable(values):
            is_width = not words[column].isdisjoint(_WIDTHS)
            found[kind] = _appearance(column, values, len(points.axes) if is_width else 1)
    return found


def _is_usable(values: Floats) -> bool:
    known = values[np.isfinite(values) & (values > 0)]
    return len(known) >= _FILLED * len(values) > 0 and bool(np.ptp(known) > 0)


def _is_of_tracks(values: Floats) -> bool:
    """Measured fractions hardly ever repeat, but a track's average stands in each of its rows."""
    distinct = np.unique(values)
    is_rounded = np.allclose(distinct, distinct.round(2), rtol=1e-7, atol=0, equal_nan=True)
    return not is_rounded and len(distinct) < _REPEATED * len(values)


def _appearance(column: str, values: Floats, power: int) -> Appearance:
    known = np.isfinite(values) & (values > 0)
    logs = np.zeros(len(values), np.float32)
    logs[known] = power * (np.log(values[known]) - np.log(np.median(sample_of(np.sort(values[known])))))
    return Appearance(column, logs)
