"""The little that the engine needs of data frames, alike for pandas, polars and pyarrow."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput, MissingColumn

Table = Any
"""A pandas or polars data frame, or a pyarrow table."""

Columns = Mapping[str, NDArray[Any]]
"""Named arrays of equal length. Masked entries are empty cells."""


def wrap(table: Table) -> nw.DataFrame[Any]:
    """Return ``table`` behind the interface that all three kinds share."""
    if isinstance(table, nw.DataFrame):
        return table
    try:
        wrapped: nw.DataFrame[Any] = nw.from_native(table, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise InvalidInput("Two columns of the table have the same name. Rename one of them.") from error
    return wrapped


def read_numbers(table: Table, name: str) -> Floats:
    """Return a column as floats, with NaN for empty cells. It may be a read-only view of the table."""
    frame = wrap(table)
    if name not in frame.columns:
        known = ", ".join(map(str, frame.columns))
        raise MissingColumn(f"The table has no column {name!r}. Choose one of: {known}.")
    column = frame.get_column(name)
    if (cells := column.to_numpy()).dtype.kind in "iuf":
        return cells.astype(np.float64, copy=False)
    values = np.full(len(column), np.nan)
    for row, (cell, empty) in enumerate(zip(column.to_list(), column.is_null().to_list(), strict=True)):
        try:
            values[row] = np.nan if empty else float(cell)
        except (TypeError, ValueError):
            raise InvalidInput(
                f"Row {row} (counting from 0) has {cell!r} in column {name!r}, which is not a number. "
                "Correct or remove that row."
            ) from None
    return values


def new_table(columns: Columns, like: Table | None = None) -> Table:
    """Return ``columns`` as a table of the same kind as ``like``, or else a polars one."""
    backend = nw.Implementation.POLARS if like is None else wrap(like).implementation
    series = {name: _series(values, backend) for name, values in columns.items()}
    return nw.from_dict(series, backend=backend).to_native()  # type: ignore[arg-type]


def with_columns(table: Table, columns: Columns) -> Table:
    """Return ``table`` with ``columns`` added. One of its own that is in the way becomes ``NAME_input``."""
    frame = wrap(table)
    used, renamed = set(frame.columns), {}
    for name in used & columns.keys():
        renamed[name] = f"{name}_input"
        while renamed[name] in used:
            renamed[name] += "_input"
    frame = frame.rename(renamed) if renamed else frame
    added = {name: _series(values, frame.implementation) for name, values in columns.items()}
    if frame.implementation.is_pandas():
        return frame.to_native().assign(**added)
    return frame.with_columns(
        **{name: nw.from_native(each, series_only=True) for name, each in added.items()}
    ).to_native()


def _series(values: NDArray[Any], backend: nw.Implementation) -> Any:
    """Keep integers with empty cells as integers, which each library spells in its own way."""
    library = backend.to_native_namespace()
    data, empty = np.ma.getdata(values), np.ma.getmaskarray(values)
    if backend.is_pyarrow():
        native = library.chunked_array([library.array(data, mask=empty)])
    elif backend.is_polars():
        native = library.Series(data).scatter(np.flatnonzero(empty), None)
    elif np.ma.isMaskedArray(values) and data.dtype.kind == "i":
        native = library.arrays.IntegerArray(data, empty)
    else:
        native = library.Series(data).mask(empty).array if empty.any() else data
    return native
