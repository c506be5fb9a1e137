"""What a saved result records beside its points and links, so that it can be measured and solved again."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from kinlink import __version__
from kinlink.core.arrays import Ints
from kinlink.core.points import Origin, Points

type Record = Mapping[str, Any]

_NAMING_ROWS = ("forced", "forbidden", "dropped")
_LONGEST_SETTING = 64  # values of an array; a longer one is data, and only its shape is recorded


def record_of(points: Points, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the version, the method with its settings, the units and the image."""
    return {
        "version": __version__,
        "settings": settings,
        "unit": points.unit,
        "time_unit": points.time_unit,
        "numbering": points.numbering,
        "origin": points.origin and asdict(points.origin),
    }


def as_recorded(points: Points, record: Record) -> Points:
    """Give back to the points of a file of our own what :func:`record_of` noted."""
    known = {name: record[name] for name in ("unit", "time_unit") if name in record}
    if "numbering" in record:
        known["numbering"] = tuple(map(tuple, record["numbering"]))
    if record.get("origin"):
        known["origin"] = Origin(**record["origin"])
    return replace(points, **known)


def with_rows_renumbered(settings: Mapping[str, Any], spot_ids: Ints) -> dict[str, Any]:
    """Return the settings for a table that was sorted or filtered, whose rows once were ``spot_ids``."""
    renumbered = dict(settings)
    for name in _NAMING_ROWS:
        if len(named := np.asarray(settings.get(name, ()), np.int64)):
            kept = named[np.isin(named, spot_ids).reshape(len(named), -1).all(axis=1)]
            order = np.argsort(spot_ids)
            renumbered[name] = order[np.searchsorted(spot_ids, kept, sorter=order)].tolist()
    return renumbered


def as_json(record: Record) -> str:
    """Return the record as Python reads it back, with infinities and whole arrays."""

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return dict(value) if isinstance(value, Mapping) else repr(value)

    return json.dumps(dict(record), default=plain)


def strict(value: Any, name: str = "") -> Any:
    """Return a value in the types that every reader of JSON takes."""
    if isinstance(value, np.ndarray | np.generic):
        is_data = value.size > _LONGEST_SETTING and name not in _NAMING_ROWS
        return f"array {value.shape}" if is_data else strict(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): strict(each, key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(strict, value))
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
