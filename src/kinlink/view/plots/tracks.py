"""Tracks in space."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kinlink.analysis.fits.wording import Units
from kinlink.analysis.movies import is_real
from kinlink.analysis.paths import check_tracks
from kinlink.core.errors import InvalidOption
from kinlink.core.tracks import Tracks
from kinlink.view.plots.drawing import Colouring, axes_or_new, literal, values_by_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_tracks(
    tracks: Tracks,
    ax: "Axes | None" = None,
    *,
    plane: str = "xy",
    colour: str = "lineage",
    **style: Any,
) -> "Axes":
    """Draw every link, with a dot where each track ends. ``style`` goes to ``ax.plot``.

    ``plane`` names the axis across and the axis down, as in the image, or is ``"xyz"`` for 3D axes.
    ``colour`` is ``"lineage"``, ``"track"`` or any column.
    """
    check_tracks(tracks)
    points = tracks.points
    plane = "xyz" if ax is not None and ax.name == "3d" else plane
    if len(plane) < 2 or len(set(plane) & set(points.axes)) != len(plane):
        raise InvalidOption(
            f"plane is {plane!r}. Give two or three of {', '.join(points.axes)}, such as 'xy'."
        )
    if len(plane) == 3 and ax is not None and ax.name != "3d":
        raise InvalidOption(f"plane is {plane!r}, but the axes are flat. Make them with projection='3d'.")
    values = values_by_row(tracks, colour, "colour")
    ax = axes_or_new(ax, projection="3d" if len(plane) == 3 else None)
    places = points.physical[:, [points.axes.index(axis) for axis in plane]]
    colouring, ends = (
        Colouring.of(values, colour, ax),
        np.flatnonzero((tracks.n_successors == 0) & is_real(tracks)),
    )
    colouring.draw(ax, places[tracks.edges], tracks.edges[:, 1], style, 0.8)
    colouring.mark(ax, places[ends], ends, style)
    unit = literal(f" ({Units.of(points).length})") if points.unit else ""
    ax.set(aspect="equal", **{f"{side}label": axis + unit for side, axis in zip("xyz", plane, strict=False)})
    ax.yaxis.set_inverted(True)
    return ax
