"""Movies that come as one table a frame: a list of data frames, or a folder of numbered files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np

from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.core.parallel import report
from kinlink.core.points import Points
from kinlink.core.tables import Table, with_columns, wrap
from kinlink.core.times import number_frames
from kinlink.formats.files import FORMATS, handler
from kinlink.formats.reading import NONE, Reading, Sheet
from kinlink.formats.tables.column_names import find_columns, listed
from kinlink.formats.tables.columns import points_from_table

_TABLE_FORMATS = ("csv", "excel", "numpy", "matlab", "parquet")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def points_from_tables(sheets: Sequence[Sheet], times: Sequence[float], options: Mapping[str, Any]) -> Points:
    """Join one table a frame. The result has a new ``frame`` column, made of ``times``."""
    reading = Reading.of(options)
    frames = [wrap(sheet.table) for sheet in sheets]
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    for frame in filled:
        time = find_columns(frame.columns, reading).time
        if time is not None and frame.get_column(time).n_unique() > 1 and (reading.time_column is None):
            raise InvalidInput(
                f"Each table should be one frame, but {time} varies within one. If they are movies, track "
                "each by itself; otherwise give time_column none."
            )
    counts = [len(frame) for frame in frames]
    table = with_columns(_stacked(filled), {"frame": np.repeat(np.asarray(times), counts)})
    time = reading.time_column if reading.time_column not in (None, NONE) else "frame"
    # Frames that are there but empty count towards the step.
    step = reading.frame_step or (number_frames(np.asarray(times, float))[1] if time == "frame" else None)
    first = sheets[int(np.argmax(counts))]
    return points_from_table(
        replace(first, table=table), **{**options, "time_column": time, "frame_step": step}
    )


def points_from_folder(folder: Path, options: Mapping[str, Any]) -> Points:
    """Read the numbered tables of a folder as frames, in the order of their numbers."""
    endings = tuple(ending for name in _TABLE_FORMATS for ending in FORMATS[name].endings)
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$")))
    tables = [path for path in visible if path.name.lower().endswith(endings)]
    numbered = [path for path in tables if _NUMBER.search(path.name)]
    if not numbered:
        raise InvalidInput(
            f"{folder} holds no numbered tables. Give one file a frame, such as t0.csv, t1.csv."
        )
    times, paths = zip(*sorted(zip(_times_in_names(numbered), numbered, strict=True)), strict=True)
    reading, sheets = Reading.of({**options, "single_frame": True}), []
    for path in paths:
        try:
            sheets.append(handler(path, "read_sheet")(path, reading))
        except KinlinkError as error:
            raise InvalidInput(f"In {path.name}: {error}") from error
        report("Reading", len(sheets), len(paths))
    points = points_from_tables(sheets, times, options)
    notes = [f"one frame a file, from {paths[0].name} to {paths[-1].name}"]
    if len(tables) > len(numbered):
        notes.append(
            f"left out, for want of a number: {listed([p.name for p in tables if p not in numbered])}"
        )
    sources = tuple(path.resolve() for path in (folder, *paths))
    return replace(points, sources=sources, notes=(*notes, *points.notes))


def _times_in_names(paths: Sequence[Path]) -> list[float]:
    """Return the first number that differs between the names, which must be alike otherwise."""
    shapes = {_NUMBER.sub("0", path.name.lower()): path.name for path in paths}
    if len(shapes) == 1:
        numbers = [[float(n) if "." in n else int(n) for n in _NUMBER.findall(path.name)] for path in paths]
        places = list(zip(*numbers, strict=True))
        times = next((place for place in places if len(set(place)) > 1), places[-1])
        if len(set(times)) == len(paths):
            return list(times)
    examples = list(shapes.values()) if len(shapes) > 1 else [path.name for path in paths]
    raise InvalidInput(
        f"The files {listed(examples, 4)} are not one numbered series. Keep each movie's frames in a "
        "folder of their own, with names that differ only in the frame number."
    )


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
