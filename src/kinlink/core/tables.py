"""The little that the engine needs of data frames, alike for pandas, polars and pyarrow."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput, MissingColumn
from kinlink.core.forks import refuse_in_fork

if TYPE_CHECKING:
    import polars as pl

Table = Any
"""A pandas or polars data frame, or a pyarrow table."""

type Columns = Mapping[str, NDArray[Any]]
"""Named arrays of equal length. Masked entries are empty cells."""

MISSING_MARKS = ("", "na", "n/a", "#n/a", "nan", "none", "null", "ø")
"""What R, spreadsheets and TrackMate write for no number, in lower case."""
_DATE = re.compile(r"\d+([-/.])\w+\1\d+")


def wrap(table: Table) -> nw.DataFrame[Any]:
    """Return ``table`` behind the interface that all three kinds share."""
    if isinstance(table, nw.DataFrame):
        return table
    if nw.dependencies.is_polars_dataframe(table):
        refuse_in_fork()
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
            values[row] = np.nan if empty or str(cell).strip().lower() in MISSING_MARKS else float(cell)
        except TypeError, ValueError:
            raise InvalidInput(
                f"Row {row} (counting from 0) has {str(cell)[:40]!r} in column {name!r}, which is not a "
                "plain number. Write it without units or thousands separators, or remove that row."
            ) from None
    return values


def read_times(table: Table, name: str) -> Floats:
    """Return a column of times as floats. Durations become seconds, and dates seconds since the first."""
    column = wrap(table).get_column(name)
    if column.dtype.is_numeric() or len(column) == 0:
        return read_numbers(table, name)
    if column.dtype == nw.Datetime:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    cells = column.to_numpy()
    if cells.dtype.kind not in "mM":
        texts, rows = np.unique(cells.astype(str), return_inverse=True)
        try:
            return np.array(_seconds(texts.tolist()))[rows]
        except TypeError, ValueError:
            if dates := [text for text in texts.tolist() if _DATE.match(text)]:
                raise InvalidInput(
                    f"Column {name!r} has dates such as {dates[0][:40]!r}, which cannot all be put in order. "
                    "Write each as 2024-12-31 23:59:00, or give a column of frame numbers."
                ) from None
            return read_numbers(table, name)
    seconds: Floats = (cells - np.fmin.reduce(cells) if cells.dtype.kind == "M" else cells) / np.timedelta64(
        1, "s"
    )
    return seconds


def _seconds(texts: list[str]) -> list[float]:
    """Read ISO dates, or hours:minutes:seconds. Other dates do not say which number is the month."""
    with suppress(ValueError):
        return [3600 * int(h) + 60 * int(m) + float(s) for h, m, s in (text.split(":") for text in texts)]
    if not all("-" in text for text in texts):
        raise ValueError
    moments = [datetime.fromisoformat(text) for text in texts]
    first = min(moments)
    return [(moment - first).total_seconds() for moment in moments]


def with_named_index(frame: nw.DataFrame[Any]) -> nw.DataFrame[Any]:
    """Return the frame with the named levels of a pandas index as columns too."""
    if not frame.implementation.is_pandas():
        return frame
    table = frame.to_native()
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    return wrap(table.reset_index(levels)) if levels else frame


def as_polars(table: Table) -> "pl.DataFrame":
    """Return any table as a polars one, to be written."""
    import polars as pl

    refuse_in_fork()
    frame = with_named_index(wrap(table))
    if not frame.implementation.is_pandas():
        return frame.to_polars()
    columns = []
    for name, cells in frame.to_native().items():
        try:
            column = pl.Series(pl.from_pandas(cells.rename("")))
        except ImportError, TypeError, ValueError, OverflowError, NotImplementedError:
            # Cells of mixed types become text. So would all text and nullable columns without pyarrow.
            numeric = cells.dtype.kind in "iufb"
            values = zip(cells.tolist(), cells.isna(), strict=True)
            column = pl.Series([None if empty else cell if numeric else str(cell) for cell, empty in values])
        columns.append(column.alias(str(name)))
    return pl.DataFrame(columns)


@contextmanager
def interrupted_once() -> Iterator[None]:
    """polars raises on Ctrl-C and leaves the signal pending, which would then cut the cleaning up short."""
    try:
        yield
    except KeyboardInterrupt:
        time.sleep(0)  # lets Python handle the signal here
        raise


def displaced_names(names: Iterable[str], added: Iterable[str]) -> dict[str, str]:
    """Return the new name of each of ``names`` that is in the way of one that is ``added``."""
    used, renamed = set(names), {}
    for name in filter(used.__contains__, added):
        renamed[name] = f"{name}_input"
        while renamed[name] in used:
            renamed[name] += "_input"
    return renamed


def new_table(columns: Columns, like: Table | None = None) -> Table:
    """Return ``columns`` as a table of the same kind as ``like``, or else a polars one."""
    backend = nw.Implementation.POLARS if like is None else wrap(like).implementation
    if backend.is_polars():
        refuse_in_fork()
    series = {name: _series(values, backend) for name, values in columns.items()}
    return nw.from_dict(series, backend=backend).to_native()  # type: ignore[arg-type]


def with_columns(table: Table, columns: Columns) -> Table:
    """Return ``table`` with ``columns`` added. One of its own that is in the way becomes ``NAME_input``."""
    frame = wrap(table)
    renamed = displaced_names(frame.columns, columns)
    frame = frame.rename(renamed) if renamed else frame
    added = {name: _series(values, frame.implementation) for name, values in columns.items()}
    if frame.implementation.is_pandas():
        return frame.to_native().assign(**added)
    return frame.with_columns(
        **{name: nw.from_native(each, series_only=True) for name, each in added.items()}
    ).to_native()


def _series(values: NDArray[Any], backend: nw.Implementation) -> Any:
    """Keep integers with empty cells as integers, which each library spells in its own way."""
    if not isinstance(values, np.ndarray):
        return values
    library = backend.to_native_namespace()
    data, empty = np.ma.getdata(values), np.ma.getmaskarray(values)
    if backend.is_pyarrow():
        native = library.chunked_array([library.array(data, mask=empty)])
    elif backend.is_polars():
        native = library.Series(data)
        if empty.any():
            native = native.clear(len(data)) if empty.all() else native.scatter(np.flatnonzero(empty), None)
    elif np.ma.isMaskedArray(values) and data.dtype.kind == "i":
        native = library.arrays.IntegerArray(data, empty)
    else:
        native = library.Series(data).mask(empty).array if empty.any() else data
    return native
