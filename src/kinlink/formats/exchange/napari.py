"""The data, graph and features of napari's Tracks layer. napari itself is not needed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from kinlink.core.arrays import Floats, as_floats, as_ints
from kinlink.core.errors import InvalidInput
from kinlink.core.tables import read_numbers, with_columns, wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.exchange.plain import plain_points, series_of, without_derived
from kinlink.formats.exchange.runs import edges_of_runs, links_between_runs


class NapariTracks(NamedTuple):
    """The arguments of ``viewer.add_tracks``, which ``**layer._asdict()`` passes."""

    data: Floats
    """(n, 4|5): track id, frame, (z,) y, x, sorted by id and frame."""
    graph: dict[int, list[int]]
    """The parent tracks of each track that has any."""
    features: dict[str, NDArray[Any]]
    """The table's columns in the order of ``data``. ``spot_id`` leads back to the input's rows."""


def to_napari(tracks: Tracks) -> NapariTracks:
    """Return the tracks as napari takes them. Ids count from 0, since its memory grows with the largest.

    Positions are the input's and times count its images from 0, so that the tracks lie on the movie. The
    layer's ``scale`` takes the spacing. A movie that starts before frame 0 is moved to start there.

    >>> from kinlink import Points
    >>> points = Points.from_frames([[[0, 0]], [[0, -1], [0, 1]]])
    >>> to_napari(Tracks(points, np.array([[0, 1], [0, 2]]))).graph
    {1: [0], 2: [0]}
    """
    points, ids = tracks.points, tracks.track_ids
    order = np.lexsort((points.frames, ids))
    images = points.image_indices()
    data = as_floats(np.column_stack((ids, images - images.min(initial=0), points.positions))[order])
    graph: dict[int, list[int]] = {}
    for parent, child in links_between_runs(ids, tracks.edges).tolist():
        graph.setdefault(child, []).append(parent)
    added = {"spot_id": np.arange(len(points)), "track_id": ids, "lineage_id": tracks.lineage_ids}
    if tracks.confidence is not None:
        added["confidence"] = tracks.per_row(tracks.confidence)
    table = wrap(with_columns(points.table, added | tracks.method_columns(added["spot_id"])))
    return NapariTracks(
        data, graph, {str(each.name): each.to_numpy()[order] for each in table.iter_columns()}
    )


def from_napari(
    data: ArrayLike, graph: Mapping[int, ArrayLike] | None = None, features: Any = None
) -> Tracks:
    """Return the tracks of a layer's ``data``, ``graph`` and ``features``, in the order of ``data``."""
    rows = as_floats(data)
    if rows.shape[1:] not in ((4,), (5,)) or not np.isfinite(rows[:, :2]).all() or (rows[:, 0] % 1).any():
        raise InvalidInput("These are not napari tracks. Give rows of a whole track id, time, (z,) y and x.")
    own = dict(zip(["frame", *"zyx"[5 - rows.shape[1] :]], rows[:, 1:].T, strict=True))
    # The layer's rows outrank its features, which do not follow edits.
    names = [name for name in ({} if features is None else features) if name not in ("frame", *"zyx")]
    columns = [series_of(str(name), np.asarray(features[name])) for name in names]
    if any(len(column) != len(rows) for column in columns):
        raise InvalidInput(f"The features do not fit the data. Give {len(rows)} values for each.")
    table = without_derived(pl.DataFrame(own).hstack(columns))
    points = plain_points(table.drop("confidence", strict=False))
    families = [(int(parent), child) for child, each in (graph or {}).items() for parent in np.ravel(each)]
    edges = edges_of_runs(as_ints(rows[:, 0]), points.frames, np.array(families, np.int64).reshape(-1, 2))
    return Tracks(
        points, edges, read_numbers(table, "confidence")[edges[:, 1]] if "confidence" in names else None
    )
