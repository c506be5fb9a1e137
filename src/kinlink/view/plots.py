"""Figures for matplotlib. Each function draws on ``ax``, or on a new figure, and returns the axes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from kinlink.analysis.lags import LagSums
from kinlink.analysis.lineages import Pedigree
from kinlink.analysis.motion import FIT_LAGS, MAX_LAG, diffusion
from kinlink.analysis.movies import own_frames
from kinlink.analysis.paths import Paths, check_tracks
from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.extras import needs_extra
from kinlink.core.method import whole_number
from kinlink.core.tracks import Tracks
from kinlink.view.quiver import quiver as plot_displacement

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_displacement", "plot_lineages", "plot_msd", "plot_tracks"]

_N_COLOURS = 10  # matplotlib's cycle, C0 to C9
_N_SHADES = 32
_MOST_TREES_NAMED = 20


def plot_tracks(
    tracks: Tracks,
    ax: "Axes | None" = None,
    *,
    plane: str = "xy",
    colour: Literal["lineage", "track", "frame", "confidence"] = "lineage",
    **style: Any,
) -> "Axes":
    """Draw every link, with a dot where each track ends. ``style`` goes to ``ax.plot``.

    ``plane`` names the axis across and the axis down, as in the image, or is ``"xyz"`` for 3D axes.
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
    values = _values_by_row(tracks, colour)
    ax = _axes(ax, projection="3d" if len(plane) == 3 else None)
    shades, colours = _shades(values) if colour in ("lineage", "track") else _scale(values, colour, ax)
    places = points.physical[:, [points.axes.index(axis) for axis in plane]]
    link_shades, ends = shades[tracks.edges[:, 1]], np.flatnonzero(tracks.n_successors == 0)
    for shade in np.unique(shades):
        links, dots = places[tracks.edges[link_shades == shade]], places[ends[shades[ends] == shade]]
        (line,) = ax.plot(*_strokes(links), **_styled(style, color=colours[shade], linewidth=0.8))
        ax.plot(*dots.T, ".", color=line.get_color(), markersize=3, alpha=line.get_alpha())
    unit = f" ({points.unit})" if points.unit else ""
    ax.set(aspect="equal", **{f"{side}label": axis + unit for side, axis in zip("xyz", plane, strict=False)})
    ax.yaxis.set_inverted(True)
    return ax


def plot_lineages(
    tracks: Tracks, ax: "Axes | None" = None, *, lineages: Sequence[int] | None = None, **style: Any
) -> "Axes":
    """Draw trees with time running down, coloured as in :func:`plot_tracks`. ``style`` goes to ``ax.plot``.

    ``lineages`` are the ``lineage_id`` to draw: by default those that divide, or all if none does.
    """
    family = Pedigree.of(tracks)
    if lineages is None:
        lineages = np.unique(
            family.lineages[family.divides] if family.divides.any() else family.lineages
        ).tolist()
    if unknown := np.setdiff1d(lineages, family.lineages).tolist():
        raise InvalidOption(f"There is no lineage {unknown[0]!r}. Give values of the column lineage_id.")
    family = family.subset(np.flatnonzero(np.isin(family.lineages, lineages)))
    places, frames, is_root = family.tree_positions(), own_frames(tracks.points), family.parents < 0
    tops = np.where(is_root, frames[family.heads], frames[family.tails[family.parents]])
    forks = np.where(is_root, places, places[family.parents])
    corners = np.column_stack((forks, tops, places, tops, places, frames[family.tails])).reshape(-1, 3, 2)
    shades, colours = _shades(family.lineages)
    ax = _axes(ax)
    for shade in np.unique(shades):
        ax.plot(*_strokes(corners[shades == shade]), **_styled(style, color=colours[shade], linewidth=1))
    named = np.unique(family.lineages, return_index=True)[1][
        : None if len(lineages) <= _MOST_TREES_NAMED else 0
    ]
    ax.set_xticks(places[named], family.lineages[named].tolist())
    ax.set(xlabel="lineage", ylabel="frame")
    ax.yaxis.set_inverted(True)
    return ax


def plot_msd(
    tracks: Tracks,
    ax: "Axes | None" = None,
    *,
    max_lag: int = MAX_LAG,
    per_track: bool = False,
    frame_interval: float | None = None,
    remove_drift: bool = False,
    fit_lags: int | None = FIT_LAGS,
    **style: Any,
) -> "Axes":
    """Draw :func:`kinlink.msd` on logarithmic axes, with the line of :func:`kinlink.diffusion`.

    ``per_track`` adds each track's curve behind it, and ``fit_lags=None`` leaves the line out. ``style``,
    such as a ``label`` to tell conditions apart, goes to ``ax.plot``.
    """
    whole_number(1).check("max_lag", max_lag)
    paths = Paths.of(tracks, frame_interval, remove_drift)
    each = LagSums.of(paths, max_lag)
    pooled = each.pooled()
    times = pooled.lags * paths.interval
    fit = None
    if fit_lags is not None:
        with suppress(InvalidInput):  # two frames give a point to draw, but no line
            fit = diffusion(
                tracks, frame_interval=frame_interval, remove_drift=remove_drift, fit_lags=fit_lags
            )
    ax = _axes(ax)
    (dots,) = ax.plot(times, pooled.means, **_styled(style, marker="o", markersize=3, linestyle=""))
    if per_track:
        breaks = np.flatnonzero(np.diff(each.tracks)) + 1
        curves = np.insert(np.array([each.lags * paths.interval, each.means]), breaks, np.nan, axis=1)
        ax.plot(*curves, color=dots.get_color(), alpha=0.2, linewidth=0.5, zorder=1)
    if fit is not None:
        line = 2 * fit.n_dimensions * fit.coefficient * times + fit.offset
        ax.plot(times, line, color=dots.get_color(), linewidth=1, label=f"D = {fit.coefficient:.3g}")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    unit = f" ({tracks.points.unit}²)" if tracks.points.unit else ""
    ax.set(xlabel="lag time", ylabel=f"mean squared displacement{unit}")
    if (pooled.means > 0).any():
        ax.set(xscale="log", yscale="log")
    return ax


def _axes(ax: "Axes | None", projection: str | None = None) -> "Axes":
    if ax is not None:
        return ax
    with needs_extra("plot"):
        from matplotlib import pyplot
    return pyplot.figure(layout="constrained").add_subplot(projection=projection)


def _styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """Spell out aliases such as ``lw``, which matplotlib refuses beside our ``linewidth``."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return defaults | normalize_kwargs(style, Line2D)


def _strokes(corners: Floats) -> Floats:
    """Join (n, k, 2|3) polylines into one that lifts the pen between them, which is far quicker to draw."""
    lifted = np.pad(corners, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    return lifted.reshape(-1, corners.shape[2]).T


def _values_by_row(tracks: Tracks, colour: str) -> NDArray[Any]:
    match colour:
        case "lineage":
            return tracks.lineage_ids
        case "track":
            return tracks.track_ids
        case "frame":
            return own_frames(tracks.points)
        case "confidence" if tracks.confidence is not None:
            return as_floats(np.nan_to_num(np.ma.filled(tracks.per_row(tracks.confidence), 1.0), nan=1.0))
    raise InvalidOption(
        f"colour is {colour!r}. Give 'lineage', 'track', 'frame', or 'confidence' if the method states one."
    )


def _shades(ids: Ints) -> tuple[Ints, list[Any]]:
    return ids % _N_COLOURS, [f"C{shade}" for shade in range(_N_COLOURS)]


def _scale(values: NDArray[Any], name: str, ax: "Axes") -> tuple[Ints, list[Any]]:
    """Return each value's shade and each shade's colour, and add the colour bar."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    low, high = (0, 1) if name == "confidence" or not len(values) else (values.min(), values.max())
    scale = ScalarMappable(Normalize(low, high))
    ax.figure.colorbar(scale, ax=ax, label=name)
    shades = np.rint((values - low) / (high - low or 1) * (_N_SHADES - 1)).astype(np.int64)
    return shades, list(scale.get_cmap()(np.linspace(0, 1, _N_SHADES)))
