"""Turns whatever the user has into points."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from narwhals.dependencies import is_into_dataframe, is_polars_lazyframe

from kinlink.core.errors import InvalidInput
from kinlink.core.keywords import Input, ReadKeywords
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.formats.file_series import files_of
from kinlink.formats.files import format_of, handler
from kinlink.formats.reading import Reading, Sheet, refuse_table_options
from kinlink.formats.tables.columns import named, points_from_table
from kinlink.formats.tables.frames import points_from_files, points_from_folder, points_from_tables
from kinlink.formats.tables.groups import group_columns
from kinlink.formats.tables.npy import sheet_from_array

Source = Any
"""A path, a pattern or list of paths, a data frame, one array or data frame a frame, or :class:`Points`."""


def read_points(source: Input, **options: Unpack[ReadKeywords]) -> Points:
    """Return the detections in a file, a folder of frames, a data frame, or a list with one item a frame.

    A pattern such as ``"t*.csv"``, or a list of paths, is one movie too. Columns are found by name. Otherwise
    give ``x_column``, ``y_column``, ``z_column`` and ``time_column``, or ``column_names`` for a table without
    a header. ``frame_step`` is the growth of the time column from one frame to the next, ``first_frame`` its
    number for the movie's first image, ``group_by`` the columns that tell movies apart, ``sheet`` a
    workbook's sheet or a MATLAB variable, and ``encoding`` that of text. ``spacing`` is the size of a pixel
    on each axis in micrometres. With ``single_frame=True``, a table without a time column, or one bare
    (n, 2|3) array, is frame 0.

    >>> read_points([[0, 1.5], [2, 3.5]], single_frame=True).frames.tolist()
    [0, 0]
    """
    reading = Reading.of(options)
    if isinstance(source, Points):
        refuse_table_options(options, "points that are already read")
        return _regrouped(source, reading)
    if (paths := files_of(source)) is not None:
        if len(paths) == 1:
            return _read_path(paths[0], reading, options)
        return points_from_files(paths, options, in_given_order=not isinstance(source, str | PathLike))
    if isinstance(source, str | PathLike):
        return _read_path(Path(source).expanduser(), reading, options)
    if is_polars_lazyframe(source):
        source = source.collect()
    if is_into_dataframe(source):
        # A copy, so that later edits to the user's table cannot reach the result.
        return points_from_table(named(Sheet(copy(source)), reading), **options)
    if isinstance(source, np.ndarray) and source.dtype != object and source.ndim < 3:
        return points_from_table(sheet_from_array(source, reading), **options)
    if isinstance(source, Iterable) and not isinstance(source, Mapping | bytes):
        return _read_items(list(as_drawn(source)), reading, options)
    raise InvalidInput(
        f"A {type(source).__name__} cannot be read as points. Give a path, a data frame, or a list with one "
        "(n, 2|3) array a frame."
    )


def as_drawn(frames: Iterable[Any]) -> Iterator[Any]:
    """Yield each frame as it is when drawn, since a generator may fill the same buffer again."""
    return iter(frames) if isinstance(frames, Sequence | np.ndarray) else map(deepcopy, frames)


def _read_path(path: Path, reading: Reading, options: Mapping[str, Any]) -> Points:
    if path.is_dir() and format_of(path) is None:
        return points_from_folder(path, options)
    points: Points = handler(path, "read_points")(path, **options)
    return _regrouped(replace(points, sources=(*points.sources, path.resolve())), reading)


def _read_items(items: list[Any], reading: Reading, options: Mapping[str, Any]) -> Points:
    if items and all(map(is_into_dataframe, items)):
        return points_from_tables(
            [named(Sheet(item), reading) for item in items], {"frame": range(len(items))}, options
        )
    if any(isinstance(item, str | PathLike) for item in items):
        if files_of(items) is None:
            raise InvalidInput("The list holds both paths and other things. Give only paths, or only frames.")
        return read_points(items, **options)
    refuse_table_options(options, "arrays, in which the position in the list is the frame")
    one_frame = reading.single_frame and not (items and np.ndim(items[0]) > 1)
    return _regrouped(Points.from_frames([items] if one_frame else items), reading)


def _regrouped(points: Points, reading: Reading) -> Points:
    """Apply the options that any points can take."""
    if reading.group_by is not None:
        points = replace(points, group_by=group_columns(wrap(points.table).columns, reading))
    return points.with_spacing(reading.spacing)
