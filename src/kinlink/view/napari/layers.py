"""Turns results into the arguments of napari's layers, and layers into points. napari is not imported."""

from typing import Any

import numpy as np

from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks
from kinlink.detection.detector import detect
from kinlink.formats.exchange.napari import to_napari
from kinlink.formats.reading import NONE
from kinlink.formats.sources import read_points
from kinlink.formats.tables.own_frames import own_frames

LayerData = tuple[Any, dict[str, Any], str]
"""What napari makes a layer of: its data, its keywords and its kind."""


def tracks_layer(tracks: Tracks, **placement: Any) -> LayerData:
    """Describe a Tracks layer whose times are the input's own frames, so that it lies on the movie."""
    if len(tracks.points) == 0:
        raise InvalidInput("There are no points to show. Give a movie in which some were found.")
    layer, frames = to_napari(tracks), own_frames(tracks.points)
    layer.data[:, 1] = frames[layer.features["spot_id"]] - (start := frames.min(initial=0))
    keywords: dict[str, Any] = {"graph": layer.graph, "features": layer.features}
    keywords |= {"scale": _scale(tracks.points)} | placement
    if start:  # a Tracks layer has no negative times
        shift = np.zeros(layer.data.shape[1] - 1) + keywords.get("translate", 0)
        shift[0] += start * keywords["scale"][0]
        keywords["translate"] = shift
    return layer.data, keywords | {"color_by": "lineage_id", "colormap": "hsv"}, "tracks"


def vectors_layer(matches: Matches) -> LayerData:
    lengths = np.linalg.norm(matches.displacements, axis=1)
    keywords = {
        "features": {"displacement": lengths, "confidence": matches.confidence},
        "edge_color": "displacement",
        "edge_width": _mark_size(matches.before) / 3,
        "vector_style": "arrow",
    }
    return np.stack((matches.positions, matches.displacements), axis=1), keywords, "vectors"


def points_layer(points: Points) -> LayerData:
    features = {str(column.name): column.to_numpy() for column in wrap(points.table).iter_columns()}
    keywords = {"features": features, "scale": _scale(points), "size": _mark_size(points)}
    return np.column_stack((own_frames(points), points.positions)), keywords, "points"


def points_of_layer(data: Any, keywords: dict[str, Any], kind: str) -> Points:
    """Return the detections of a Points or Labels layer whose first axis is time, at the layer's scale."""
    axes, spacing = "zyx"[4 - len(keywords["scale"]) :], np.abs(keywords["scale"][1:]).tolist()
    if len(spacing) not in (2, 3):
        raise InvalidInput(f"The layer has {len(spacing) + 1} axes. Give one of time, (z,) y and x.")
    if kind == "labels":
        pixels = data[0] if keywords["multiscale"] else data
        return detect(pixels, labels=True, axes=f"T{axes.upper()}", spacing=spacing)
    # The layer's rows outrank features of the same names, which do not follow edits.
    table = keywords["features"].assign(**dict(zip(("frame", *axes), np.transpose(data), strict=True)))
    columns = {f"{axis}_column": axis if axis in axes else NONE for axis in "zyx"}
    return read_points(table, time_column="frame", spacing=spacing, **columns)


def _scale(points: Points) -> tuple[float, ...]:
    return (1.0, *(points.spacing or (1.0,) * len(points.axes)))


def _mark_size(points: Points) -> float:
    """napari's default of 10 suits pixels only."""
    return (float(np.ptp(points.positions, axis=0).max()) / 100 if len(points) else 0) or 1.0
