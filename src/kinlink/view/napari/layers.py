"""Turns results into the arguments of napari's layers, and layers into points. napari is not imported."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kinlink.api.saved import SavedTracks
from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.points import Points
from kinlink.core.tables import wrap
from kinlink.core.tracks import Tracks
from kinlink.detection.detector import detect
from kinlink.formats.exchange.napari import from_napari, to_napari
from kinlink.formats.reading import NONE
from kinlink.formats.sources import read_points
from kinlink.formats.tables.column_names import unit_named

type LayerData = tuple[Any, dict[str, Any], str]
"""What napari makes a layer of: its data, its keywords and its kind."""

PLACEMENT = ("scale", "translate", "rotate", "shear", "affine", "units")
MARKS_LAYER = "kinlink review"
_RESULT = "kinlink"
_MARKS_ACROSS = 100


class Shown(NamedTuple):
    """The result behind a Tracks layer, which keeps it in its metadata."""

    tracks: Tracks
    coordinates: Floats
    """Each row's time and position in the layer."""

    def arguments(self) -> tuple[Floats, dict[str, Any]]:
        """Return the layer's data, and its graph, features and metadata. Dropped objects are left out."""
        data, graph, features = to_napari(self.tracks)
        data[:, 1:] = self.coordinates[features["spot_id"]]
        kept = ~np.isin(features["spot_id"], self.tracks.settings.get("dropped", ()))
        kept |= not kept.any()  # a Tracks layer cannot be empty
        features = {name: values[kept] for name, values in features.items()}
        return data[kept], {"graph": graph, "features": features, "metadata": {_RESULT: self}}

    def update(self, layer: Any) -> None:
        """Make an existing layer show this result."""
        data, keywords = self.arguments()
        colour, layer.color_by = layer.color_by, "track_id"  # the one feature that outlives new data
        layer.data, layer.features, layer.graph = data, keywords["features"], keywords["graph"]
        layer.metadata.update(keywords["metadata"])
        layer.color_by = colour if colour in keywords["features"] else "track_id"


def shown_by(data: Floats, keywords: dict[str, Any]) -> Shown:
    """Return the result of a Tracks layer: its own if it still shows that, or else what its data say."""
    shown = keywords["metadata"].get(_RESULT)
    if isinstance(shown, Shown):
        own_data, own = shown.arguments()
        if np.array_equal(own_data, data) and own["graph"] == keywords["graph"]:
            return shown
    tracks = from_napari(data, keywords["graph"], keywords["features"])
    return Shown(at_scale(tracks, keywords), np.array(data[:, 1:]))


def at_scale(tracks: Tracks, keywords: dict[str, Any]) -> Tracks:
    """Return the tracks with a layer's scale as their spacing."""
    if (sizes := np.abs(keywords["scale"][1:]).tolist()) == list(_scale(tracks.points)[1:]):
        return tracks
    points = _in_units(tracks.points.with_spacing(sizes), keywords)
    return SavedTracks(points, tracks.edges, tracks.confidence, tracks.settings)


def _in_units(points: Points, keywords: dict[str, Any]) -> Points:
    """A layer's scale is in its own units. Its default, pixels, says nothing once there is a scale."""
    if (unit := f"{keywords['units'][-1]:~}") != "pixel":
        return replace(points, unit=unit_named(unit))
    is_scaled = set(points.spacing or ()) != {1}
    return replace(points, unit=None) if is_scaled else replace(points, spacing=None, unit=None)


def tracks_layer(tracks: Tracks, **placement: Any) -> LayerData:
    """Describe a Tracks layer whose times count the movie's images, so that it lies on the movie."""
    if len(tracks.points) == 0:
        raise InvalidInput("There are no points to show. Give a movie in which some were found.")
    times = tracks.points.image_indices()
    start = times.min(initial=0)
    data, keywords = Shown(tracks, np.column_stack((times - start, tracks.points.positions))).arguments()
    keywords |= {"scale": _scale(tracks.points)} | placement
    if start:  # a Tracks layer has no negative times
        shift = np.zeros(data.shape[1] - 1) + keywords.get("translate", 0)
        shift[0] += start * keywords["scale"][0]
        keywords["translate"] = shift
    return data, keywords | {"color_by": "lineage_id", "colormap": "hsv"}, "tracks"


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
    return np.column_stack((points.image_indices(), points.positions)), keywords, "points"


def points_of_layer(data: Any, keywords: dict[str, Any], kind: str) -> Points:
    """Return the detections of a Points or Labels layer whose first axis is time, at the layer's scale."""
    axes, spacing = "zyx"[4 - len(keywords["scale"]) :], np.abs(keywords["scale"][1:]).tolist()
    if len(spacing) not in (2, 3):
        raise InvalidInput(f"The layer has {len(spacing) + 1} axes. Give one of time, (z,) y and x.")
    if kind == "labels":
        pixels = data[0] if keywords["multiscale"] else data
        return _in_units(detect(pixels, labels=True, axes=f"T{axes.upper()}", spacing=spacing), keywords)
    # The layer's rows outrank features of the same names, which do not follow edits.
    table = keywords["features"].assign(**dict(zip(("frame", *axes), np.transpose(data), strict=True)))
    columns: dict[str, Any] = {f"{axis}_column": axis if axis in axes else NONE for axis in "zyx"}
    points = _in_units(read_points(table, time_column="frame", spacing=spacing, **columns), keywords)
    # A layer's times count its images already, even if the first ones have no points.
    frames, firsts = np.unique(points.frames, return_index=True)
    return replace(points, numbering=np.column_stack((frames, np.rint(data[firsts, 0]))).astype(int).tolist())


def _scale(points: Points) -> tuple[float, ...]:
    return (1.0, *(points.spacing or (1.0,) * len(points.axes)))


def _mark_size(points: Points) -> float:
    """napari's default of 10 suits pixels only."""
    return (float(np.ptp(points.positions, axis=0).max()) / _MARKS_ACROSS if len(points) else 0) or 1.0
