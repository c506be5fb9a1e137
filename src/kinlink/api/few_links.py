"""Says so, and why, when a movie ends with next to no links."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.errors import KinlinkWarning
from kinlink.core.neighbours import nearest_rows, neighbour_distance
from kinlink.core.points import Points
from kinlink.core.tracks import Tracks
from kinlink.formats.reading import spelled

FEW_LINKS = 0.1
"""Of the points after the first frame."""

_POINTS_MEASURED = 2000
_UNRELATED = 0.7  # of the distance between neighbours. Chance alone gives about 1.


def has_few_links(tracks: Tracks) -> bool:
    frames = tracks.points.frames
    if len(tracks.edges) >= FEW_LINKS * len(frames):
        return False
    n_later = int(np.count_nonzero(frames > frames.min()))
    is_one_array = n_later == 0 and tracks.points.source_table is None  # which is no movie, and no misreading
    return len(tracks.edges) <= FEW_LINKS * n_later and not is_one_array


def warn_of_few_links(movies: Sequence[tuple[str, Tracks]]) -> None:
    """Warn once, of the first of the movies that have few links. Each comes with words that name it."""
    if not movies:
        return
    where, tracks = movies[0]
    points, n_others = tracks.points, len(movies) - 1
    cause = cause_in_time(np.unique(points.frames), points) or _cause_in_space(points, tracks.settings)
    others = f" Other movies with as few: {n_others:,}." if n_others else ""
    warn_of_count(len(tracks.edges), len(points), cause + others, where)


def warn_of_count(n_links: int, n_points: int, cause: str, where: str = "") -> None:
    made = f"Only {n_links:,} link{'s were' if n_links > 1 else ' was'}" if n_links else "No links were"
    warnings.warn(f"{where}{made} made between {n_points:,} points. {cause}", KinlinkWarning, stacklevel=2)


def cause_in_time(frames: Ints, points: Points) -> str | None:
    """Return why a movie whose points are in these rising ``frames`` has few links, if the frames tell."""
    if len(frames) == 1:
        if points.origin:
            return "All of them are in one frame."
        return (
            f"All of them are in one frame, going by {points.time_column or 'the table'}. "
            f"If another column holds the time, name it with {spelled('time_column')}."
        )
    if (apart := int(np.quantile(np.diff(frames), 0.5, method="lower"))) > 1:
        return (
            f"Filled frames are typically {apart:,} apart, and those between count as empty. If the movie "
            f"has no frames between, give {spelled('frame_step')} {apart * points.frame_step:g}."
        )
    return None


def _cause_in_space(points: Points, settings: Mapping[str, Any]) -> str:
    positions, frames = points.physical, points.frames
    rows = np.flatnonzero(np.isin(frames + 1, frames))
    rows = rows[:: len(rows) // _POINTS_MEASURED + 1]
    step = float(np.median(nearest_rows(positions, frames, positions[rows], frames[rows] + 1, 1)[1]))
    unit, beside = f" {points.unit}" if points.unit else "", neighbour_distance(positions, frames)
    found = f"The nearest point in the next frame is typically {step:.3g}{unit} away"
    if (gate := settings.get("max_distance")) is not None and gate <= step:
        return f"{found}, and {spelled('max_distance')} is {gate:g}. Raise it, in the same unit."
    if step >= _UNRELATED * beside > 0:
        return (
            f"{found}, and the nearest in the same frame {beside:.3g}{unit}. So the points move too far to "
            "be told apart, or each frame has new ones. Check the time column, or record more often."
        )
    return f"{found}, but the method took few such pairs for one object. Check its options and the spacing."
