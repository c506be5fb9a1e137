"""What the input calls each frame, which is what a user will look up."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.points import Points
from kinlink.core.tables import read_numbers, with_named_index, wrap
from kinlink.formats.reading import Reading
from kinlink.formats.tables.column_names import find_columns


def is_thinned(points: Points) -> bool:
    """Return whether the input counts frames as 0, 10, 20, which ``points.frames`` has as 0, 1, 2."""
    if points.frame_step == 1 or points.source_table is None or (name := points.time_column) is None:
        return False
    return find_columns(["y", "x", name], Reading(time_column=name)).counted


def own_frames(points: Points) -> Ints:
    """Return each row's frame by the input's own count, which is what the user will look up."""
    if not is_thinned(points):
        return points.frames
    numbers = read_numbers(with_named_index(wrap(points.table)), str(points.time_column))
    return points.frames if (numbers % 1).any() else numbers.astype(np.int64)
