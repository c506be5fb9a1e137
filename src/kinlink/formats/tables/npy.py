"""NumPy's .npy, and bare arrays from anywhere. Nothing is unpickled."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.tables import new_table
from kinlink.formats.limits import check_width, opening
from kinlink.formats.reading import Reading, Sheet, spelled
from kinlink.formats.tables.columns import named, points_from_table


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def read_sheet(path: Path, reading: Reading) -> Sheet:
    with opening(path, "a NumPy array of numbers"):
        # Mapping checks the stated shape against the size of the file before any memory is taken.
        return sheet_from_array(np.array(np.lib.format.open_memmap(path, mode="r")), reading)


def sheet_from_array(array: NDArray[Any], reading: Reading) -> Sheet:
    """Return records, rows of named columns, one frame's points, or a stack of frames as a table."""
    if array.dtype.names and array.ndim == 1:
        return named(Sheet(new_table({name: _native(array[name]) for name in array.dtype.names})), reading)
    if array.dtype.kind not in "iuf":
        raise InvalidInput(
            f"The array holds {array.dtype}, not real numbers. Give one row of numbers a point."
        )
    if array.shape == (0,):
        array = array.reshape(0, len(reading.column_names or "yx"))
    if array.ndim == 3 and array.shape[2] in (2, 3):
        frames = np.repeat(np.arange(len(array)), array.shape[1])
        sheet = sheet_from_array(array.reshape(-1, array.shape[2]), replace(reading, single_frame=True))
        return replace(sheet, table=sheet.table.with_columns(frame=frames))
    if array.ndim == 2 and (reading.column_names is not None or reading.x_column is not None):
        check_width(array.shape[1])
        columns = {f"column_{number}": _native(each) for number, each in enumerate(array.T, 1)}
        return named(Sheet(new_table(columns)), reading)
    if reading.single_frame and array.shape[1:] in ((2,), (3,)):
        axes = "zyx"[-array.shape[1] :]
        columns = {axis: _native(each) for axis, each in zip(axes, array.T, strict=True)}
        return Sheet(new_table(columns), notes=(f"the columns of the array are taken as {', '.join(axes)}",))
    raise InvalidInput(
        f"One array of shape {array.shape} does not say which column is what. Name them with "
        f"{spelled('column_names')}, such as frame, y, x, or give one (n, 2|3) array a frame."
    )


def _native(column: NDArray[Any]) -> NDArray[Any]:
    """Return a copy in this machine's byte order, which later edits to the array cannot reach."""
    return column.astype(column.dtype.newbyteorder("="))
