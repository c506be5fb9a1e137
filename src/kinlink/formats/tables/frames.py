"""Movies that come as one table a frame: a list of data frames, or a folder of numbered files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from kinlink.core.errors import InvalidInput
from kinlink.core.parallel import report
from kinlink.core.points import Points
from kinlink.core.tables import Table, read_times, with_columns, wrap
from kinlink.core.times import WELL_FILLED, number_frames
from kinlink.formats.file_series import frames_in_names
from kinlink.formats.files import FORMATS, handler
from kinlink.formats.reading import NONE, Reading, Sheet
from kinlink.formats.tables.column_names import find_columns, listed
from kinlink.formats.tables.columns import points_from_table

_TABLE_FORMATS = ("csv", "excel", "numpy", "matlab", "parquet", "picasso")
_LARGEST_COUNTER = 1_000_000  # a longer number is a date or a clock's reading
_DIGITS = re.compile(r"[0-9]+")


def points_from_tables(
    sheets: Sequence[Sheet], timing: Mapping[str, Any], options: Mapping[str, Any]
) -> Points:
    """Join one table a frame. ``timing`` has the new columns: each one's ``frame`` and maybe ``time``."""
    reading = Reading.of(options)
    frames = [wrap(sheet.table) for sheet in sheets]
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    counts = [len(frame) for frame in frames]
    fullest = sheets[int(np.argmax(counts))]
    if reading.time_column is None and _are_stretches(filled, reading):
        return points_from_table(replace(fullest, table=_stacked(filled)), **options)
    columns = {name: np.repeat(np.asarray(values), counts) for name, values in timing.items()}
    sheet = replace(fullest, table=with_columns(_stacked(filled), columns), record={})
    if reading.time_column not in (None, NONE):
        return points_from_table(sheet, **options)
    # Frames that are there but empty count towards the step, and may be the first.
    numbers = np.asarray(timing["frame"], float)
    step = reading.frame_step or number_frames(numbers, counted=True, counts=WELL_FILLED)[1]
    units = {**sheet.units, "time": "s"} if "time" in timing else sheet.units
    sheet = replace(sheet, units=units, first_frame=int(numbers.min() == 1))
    return points_from_table(sheet, **{**options, "time_column": "frame", "frame_step": step})


def points_from_folder(folder: Path, options: Mapping[str, Any]) -> Points:
    """Read the numbered tables of a folder as frames, in the order of their numbers."""
    endings = tuple(ending for name in _TABLE_FORMATS for ending in FORMATS[name].endings)
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$")))
    tables = [path for path in visible if path.name.lower().endswith(endings)]
    numbered = [path for path in tables if _DIGITS.search(path.name.removesuffix(path.suffix))]
    if not numbered:
        raise InvalidInput(
            f"{folder} holds no numbered tables. Give one file a frame, such as t0.csv, t1.csv."
        )
    points = points_from_files(numbered, options)
    others = [path.name for path in sorted(set(tables) - set(numbered))]
    notes = [f"left out, since their names have no number: {listed(others)}"] if others else []
    return replace(points, sources=(folder.resolve(), *points.sources), notes=(*points.notes, *notes))


def points_from_files(
    paths: Sequence[Path], options: Mapping[str, Any], *, in_given_order: bool = False
) -> Points:
    """Read tables as the frames of one movie, in the order of the numbers or times in their names.

    Names that hold neither are refused, unless the files may be taken ``in_given_order``.
    """
    if (timing := _timing_of(paths)) is None:
        if not in_given_order:
            raise InvalidInput(
                f"The files {listed([path.name for path in paths], 4)} are not one numbered series. Give "
                "one movie's frames, with names that differ only in the frame number."
            )
        timing = {"frame": np.arange(len(paths))}
    order = np.argsort(timing["frame"])
    paths, timing = [paths[place] for place in order], {name: each[order] for name, each in timing.items()}
    reading, sheets = Reading.of({**options, "single_frame": True}), []
    for path in paths:
        try:
            sheets.append(handler(path, "read_sheet")(path, reading))
        except InvalidInput as error:
            raise InvalidInput(f"In {path.name}: {error}") from error
        report("Reading", len(sheets), len(paths))
    points = points_from_tables(sheets, timing, options)
    note = f"one movie in {len(paths):,} files, from {paths[0].name} to {paths[-1].name}"
    return replace(points, sources=tuple(path.resolve() for path in paths), notes=(note, *points.notes))


def _timing_of(paths: Sequence[Path]) -> dict[str, NDArray[Any]] | None:
    """Return each file's frame, which is the number in its name if that counts frames, and its time."""
    if (timing := frames_in_names(paths)) is None:
        return None
    if timing.interval is not None:
        return {"frame": timing.frames, "time": timing.frames * timing.interval}
    places = zip(*(map(float, _DIGITS.findall(str(path))) for path in paths), strict=True)
    for numbers in reversed(np.array(list(places))):
        steps = np.unique(np.diff(np.sort(numbers)) / np.diff(np.sort(timing.frames)))
        if (
            len(steps) <= 1
            and (steps > 0).all()
            and numbers.max() < _LARGEST_COUNTER
            and numbers.argmin() == timing.frames.argmin()
        ):
            return {"frame": numbers.astype(np.int64)}
    return {"frame": timing.frames}


def _are_stretches(frames: Sequence[nw.DataFrame[Any]], reading: Reading) -> bool:
    """Return whether the tables hold several frames each, and follow one another in their own time."""
    names = [find_columns(frame.columns, replace(reading, single_frame=True)).time for frame in frames]
    timed = [(frame, name) for frame, name in zip(frames, names, strict=True) if name is not None]
    if (varying := next((name for frame, name in timed if frame[name].n_unique() > 1), None)) is None:
        return False
    spans = np.array(sorted((times.min(), times.max()) for times in starmap(read_times, timed)))
    if len(timed) < len(frames) or (spans[1:, 0] <= spans[:-1, 1]).any():
        raise InvalidInput(
            f"Each table should be one frame, but {varying} varies within one. If they are movies, track "
            "each by itself; otherwise give time_column none."
        )
    return True


def _stacked(frames: Sequence[nw.DataFrame[Any]]) -> Table:
    """Stack tables whose columns may be whole numbers in one and fractions in the next."""
    kind = frames[0].implementation
    if any(frame.implementation != kind for frame in frames):
        raise InvalidInput("The frames are tables of different libraries. Convert them to one kind.")
    library, tables = kind.to_native_namespace(), [frame.to_native() for frame in frames]
    if kind.is_polars():
        return library.concat(tables, how="diagonal_relaxed")
    return (
        library.concat_tables(tables, promote_options="permissive")
        if kind.is_pyarrow()
        else library.concat(tables)
    )
