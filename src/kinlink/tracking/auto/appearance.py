"""Finds a table's size and brightness. Only columns with such names count, so ids and old tracks never do."""

import re
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.tracking.auto.vectors import Array

# The words that name each kind, the more telling first.
_WIDTHS = ("radius", "diameter", "size", "sigma")
_WORDS = {
    "size": ("volume", "area", "pixels", "voxels", *_WIDTHS),
    "brightness": ("brightness", "mass", "intensity", "intden", "photons", "signal", "mean"),
}
_NOT_A_LOOK = {
    *("id", "index", "label", "track", "tracks", "tracklet", "lineage", "parent", "particle", "cluster"),
    *("tree", "speed", "velocity", "distance", "displacement", "step", "background", "bg", "std", "min"),
    *("location", "center", "centre", "centroid", "x", "y", "z"),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


class Look(NamedTuple):
    column: str
    logs: Array
    """The logarithm of each point's value over the typical one; 0 where it has none."""


def find_looks(points: Points, rows: Ints, ndim: int) -> dict[str, Look]:
    """Return at most one column of each kind, since related columns would count the same evidence twice."""
    if points.source_table is None:
        return {}
    named = {}
    for column, dtype in wrap(points.source_table).schema.items():
        words = {word.lower() for word in _WORD.findall(str(column))}
        if dtype.is_numeric() and not words & _NOT_A_LOOK:
            named[column] = words
    looks = {}
    for kind, ranked in _WORDS.items():
        choices = ((word, column) for word in ranked for column, words in named.items() if word in words)
        for word, column in choices:
            if (logs := _logs(points, column, rows)) is not None:
                looks[kind] = Look(column, logs * (ndim if word in _WIDTHS else 1))
                del named[column]
                break
    return looks


def _logs(points: Points, column: str, rows: Ints) -> Array | None:
    values = points.column(column)[rows]
    known = np.isfinite(values) & (values > 0)
    if known.mean() < 0.9 or np.ptp(values[known]) == 0:
        return None
    logs = np.zeros(len(values), np.float32)
    logs[known] = np.log(values[known] / np.median(values[known]))
    return logs
