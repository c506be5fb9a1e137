"""Lineages over time: their trees, and any column along their branches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kinlink.analysis.fits.wording import Units
from kinlink.analysis.lineages import Pedigree
from kinlink.analysis.movies import is_real
from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.errors import InvalidOption
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.own_frames import own_frames
from kinlink.view.plots.drawing import Colouring, add_legend, axes_or_new, literal, values_by_row

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TREES_NAMED = 20
_MOST_TRACKS_LABELLED = 60


def plot_lineages(
    tracks: Tracks,
    ax: "Axes | None" = None,
    *,
    lineages: Sequence[int] | None = None,
    colour: str = "lineage",
    labels: str | bool | None = None,
    frame_interval: float | None = None,
    time_unit: str | None = None,
    **style: Any,
) -> "Axes":
    """Draw trees with time running down, coloured by any column. ``style`` goes to ``ax.plot``.

    ``lineages`` are the ``lineage_id`` to draw: by default those that divide, or all if none does.
    ``labels`` names the column whose first value is written beside each track. By default it is ``track_id``
    while there is room; ``True`` and ``False`` insist.
    """
    family = Pedigree.of(tracks, frame_interval)
    times, time_label = _time_axis(tracks, family.interval, frame_interval, time_unit)
    if lineages is None and family.divides.any():
        lineages = family.lineages[family.divides].tolist()
    rows = _rows_of(tracks, lineages)
    ids = np.unique(tracks.track_ids[rows])
    family, values = family.subset(ids), values_by_row(tracks, colour, "colour")[rows]
    if labels is None:
        labels = len(ids) <= _MOST_TRACKS_LABELLED
    texts = values_by_row(tracks, labels if isinstance(labels, str) else "track", "labels")[family.heads]
    places, across = family.tree_positions(), np.zeros(len(tracks.points))
    across[rows] = places[np.searchsorted(ids, tracks.track_ids[rows])]
    # Each detection is joined to the one before it: across to its own branch, and then down.
    before = np.where(tracks.parents[rows] >= 0, tracks.parents[rows], rows)
    corners = np.column_stack(
        (across[before], times[before], across[rows], times[before], across[rows], times[rows])
    )
    ax = axes_or_new(ax)
    width = 1 if colour == "lineage" else 2
    Colouring.of(values, colour, ax).draw(ax, corners.reshape(-1, 3, 2), np.arange(len(rows)), style, width)
    for text, place, head, tail in zip(
        texts if labels else (), places, family.heads, family.tails, strict=False
    ):
        ax.annotate(
            f"{text:.6g}" if isinstance(text, float) else literal(text),
            (place, (times[head] + times[tail]) / 2),
            (2, 0),
            textcoords="offset points",
            fontsize="x-small",
            rotation=90,
            verticalalignment="center",
        )
    names, roots = np.unique(family.lineages, return_index=True)
    named = slice(None if len(names) <= _MOST_TREES_NAMED else 0)
    ax.set_xticks(places[roots[named]], names[named].tolist())
    ax.set(xlabel="lineage", ylabel=time_label)
    ax.yaxis.set_inverted(True)
    return ax


def plot_over_time(
    tracks: Tracks,
    column: str,
    ax: "Axes | None" = None,
    *,
    lineages: Sequence[int] | None = None,
    colour: str = "lineage",
    frame_interval: float | None = None,
    time_unit: str | None = None,
    **style: Any,
) -> "Axes":
    """Draw a column against time along every link, with a dot where a cell divides.

    ``lineages`` are the ``lineage_id`` to draw: by default all. ``style`` goes to ``ax.plot``.
    """
    interval = Pedigree.of(tracks, frame_interval).interval
    values = values_by_row(tracks, column, "column")
    if values.dtype.kind == "U":
        raise InvalidOption(
            f"column {column!r} holds text. Give a column of numbers, or give this as colour."
        )
    times, time_label = _time_axis(tracks, interval, frame_interval, time_unit)
    rows = _rows_of(tracks, lineages)
    shown = values_by_row(tracks, colour, "colour")[rows]
    links = tracks.edges[np.isin(tracks.edges[:, 1], rows)]
    is_alone = (tracks.n_successors == 0) & (tracks.n_predecessors == 0)
    dots = np.flatnonzero(((tracks.n_successors > 1) | is_alone)[rows])
    ax = axes_or_new(ax)
    places, colouring = np.column_stack((times, values)), Colouring.of(shown, colour, ax)
    colouring.draw(ax, places[links], np.searchsorted(rows, links[:, 1]), style, 1)
    colouring.mark(ax, places[rows[dots]], dots, style)
    if colour in ("lineage", "track"):
        add_legend(ax, ids := np.unique(shown), ids, colour)
    ax.set(xlabel=time_label, ylabel=literal(column))
    return ax


def _rows_of(tracks: Tracks, lineages: Sequence[int] | None) -> Ints:
    if lineages is None:
        return np.flatnonzero(is_real(tracks))
    if unknown := np.setdiff1d(lineages, tracks.lineage_ids).tolist():
        raise InvalidOption(f"There is no lineage {unknown[0]!r}. Give values of the column lineage_id.")
    return np.flatnonzero(np.isin(tracks.lineage_ids, lineages))


def _time_axis(
    tracks: Tracks, interval: float, frame_interval: float | None, time_unit: str | None
) -> tuple[Floats, str]:
    """Return each row's time where its unit is known, and else its frame, with the label of the axis."""
    points = tracks.points
    label = f"time ({literal(Units.of(points, frame_interval, time_unit).time)})"
    if frame_interval is not None:
        return as_floats(points.frames * interval), label
    if points.times is not None and (time_unit or points.time_unit):
        return points.times, label
    return as_floats(own_frames(points)), "frame"
