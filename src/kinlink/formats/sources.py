"""Turns whatever the user has into points."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from narwhals.dependencies import is_into_dataframe

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.formats.columns import points_from_table
from kinlink.formats.files import handler

Source = Any
"""A path, a data frame, one (n, 2|3) array a frame, or :class:`Points`."""


def read_points(source: Source, *, frame_step: float | None = None) -> Points:
    """Return the detections in a file, a data frame, or a list with one (n, 2|3) array a frame.

    ``frame_step`` is the growth of the time column from one frame to the next, found from it by default.
    """
    if isinstance(source, Points):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source)
        points: Points = handler(path, "read_points")(path, frame_step=frame_step)
        return replace(points, sources=(path.resolve(),))
    if is_into_dataframe(source):
        # A copy, so that later edits to the user's table cannot reach the result.
        return points_from_table(copy(source), frame_step=frame_step)
    if isinstance(source, Iterable):
        return Points.from_frames(source)
    raise InvalidInput(
        f"A {type(source).__name__} holds no points. Give a path, a data frame or a list of arrays."
    )
