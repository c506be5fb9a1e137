"""The localisation error that a detector states for each point."""

import numpy as np

from kinlink.core.arrays import Floats, as_floats
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.formats.tables.column_names import matching

_WILD = 10.0  # times the usual error; a failed fit must not outweigh all others


def stated_errors(points: Points) -> Floats | None:
    """Return (n, 2|3) standard deviations in the unit of the positions. Empty cells get the median."""
    schema = {} if points.source_table is None else wrap(points.source_table).schema
    names = [name for name, kind in schema.items() if isinstance(name, str) and kind.is_numeric()]
    if not (lateral := matching(names, "uncertainty(xy)?")) or not len(points):
        return None
    columns = [(matching(names, "uncertaintyz") or lateral)[0], lateral[0], lateral[0]][-len(points.axes) :]
    stated = np.column_stack([points.column(name) for name in columns])
    for axis in stated.T:
        known = np.isfinite(axis) & (axis > 0)
        usual = np.median(axis[known]) if known.any() else 1.0
        axis[:] = np.where(known, np.minimum(axis, _WILD * usual), usual)
    return as_floats(stated)
