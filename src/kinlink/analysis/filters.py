"""Leaves out what was followed only briefly."""

from dataclasses import replace
from typing import Literal

import numpy as np

from kinlink.analysis.movies import is_real
from kinlink.analysis.paths import check_tracks
from kinlink.core.arrays import Bools
from kinlink.core.errors import InvalidOption
from kinlink.core.method import whole_number
from kinlink.core.tables import with_columns
from kinlink.core.tracks import Tracks, with_spots_renumbered


def filter_tracks(tracks: Tracks, min_points: int, *, by: Literal["lineage", "track"] = "lineage") -> Tracks:
    """Return the tracks without the lineages that have fewer than ``min_points`` detections.

    Without divisions a lineage is a track. With them, ``by="track"`` also drops short mothers and daughters,
    which breaks families apart. The rows that stay keep their order and index, and ids are numbered afresh.

    >>> import kinlink as kl
    >>> filter_tracks(kl.track([[[0, 0], [0, 50]], [[0, 1]]], kl.Assignment()), 2)
    <Tracks: 2 points, 1 links, 0 divisions>
    """
    return _keep_rows(tracks, long_enough(tracks, min_points, by))


def long_enough(tracks: Tracks, min_points: int, by: str = "lineage") -> Bools:
    """Return which rows :func:`filter_tracks` keeps."""
    check_tracks(tracks)
    whole_number(1).check("min_points", min_points)
    if by not in ("lineage", "track"):
        raise InvalidOption(f"by is {by!r}. Give 'lineage' or 'track'.")
    ids = tracks.lineage_ids if by == "lineage" else tracks.track_ids
    return (np.bincount(ids)[ids] >= min_points) & is_real(tracks)


def _keep_rows(tracks: Tracks, kept: Bools) -> Tracks:
    points, links = tracks.points, kept[tracks.edges].all(axis=1)
    # The movie is as long as it was, so a track that stops early must still count as lost.
    recorded = np.unique(points.frames) if points.recorded_frames is None else points.recorded_frames
    if own := tracks.method_columns(np.arange(len(points))):
        points = replace(points, source_table=with_columns(points.table, own))
    remaining = replace(points.take(rows := np.flatnonzero(kept)), recorded_frames=recorded)
    if remaining.source_table is not None:
        remaining = replace(remaining, source_table=with_spots_renumbered(remaining.table, rows))
    confidence = None if tracks.confidence is None else tracks.confidence[links]
    new_rows, settings = np.cumsum(kept) - 1, dict(tracks.settings)
    for name in filter(settings.get, ("forced", "forbidden", "dropped")):  # corrections, which name rows
        settings[name] = [
            new_rows[np.array(each)].tolist() for each in settings[name] if kept[np.array(each)].all()
        ]
    return Tracks(remaining, new_rows[tracks.edges[links]], confidence, settings)
