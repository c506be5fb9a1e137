"""Finds the position and time columns of a table."""

import numpy as np

from kinlink.core.errors import InvalidInput, MissingColumn
from kinlink.core.points import Points
from kinlink.core.tables import Table, read_numbers, wrap
from kinlink.core.times import number_frames


def points_from_table(table: Table, *, frame_step: float | None = None) -> Points:
    frame = wrap(table)
    names = {str(name).strip().lower(): name for name in frame.columns}
    time = next((names[name] for name in ("frame", "t", "time") if name in names), None)
    for role, found in (("x", "x" in names), ("y", "y" in names), ("frame", time)):
        if not found:
            raise MissingColumn(
                f"The table has no {role} column, only: {', '.join(names)}. Rename one to {role}."
            )
    assert time is not None
    axes = tuple(names[axis] for axis in "zyx" if axis in names)
    times = read_numbers(frame, time)
    if (blank := np.flatnonzero(~np.isfinite(times))).size:
        raise InvalidInput(f"Row {blank[0]} has {times[blank[0]]} for {time}. Give it a time or remove it.")
    frames, step = number_frames(times, frame_step, counted=time.lower() == "frame")
    positions = np.column_stack([read_numbers(frame, axis) for axis in axes])
    return Points(positions, frames, table, axes, time, step, times)
