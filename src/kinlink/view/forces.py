"""The figure of a paper: a heat map of the tractions over the cell's image, and the totals over time."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.errors import InvalidInput
from kinlink.core.method import POSITIVE
from kinlink.core.quantiles import weighted_quantile
from kinlink.formats.safe_write import replacing
from kinlink.mechanics.tractions import Forces, ForceSeries
from kinlink.mechanics.tractions.measurements import micrometres_per_unit
from kinlink.view.quiver import check_picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLOURS = "inferno"
_ARROWS_ACROSS = 40
_WEAKEST_ARROW = 0.15  # of the top of the colour scale, as is the next
_OPAQUE = 0.3
_SHOWN_SHARE = 0.97  # of the total force, which lies within the colour scale


def plot_tractions(
    forces: Forces | ForceSeries,
    ax: "Axes | None" = None,
    *,
    image: NDArray[Any] | None = None,
    largest: float | None = None,
) -> "Axes":
    """Draw the tractions as a heat map with arrows and a scale bar, on ``ax`` or on a new figure.

    The map lies over the cell's ``image``, which covers the same field as the beads'. By default that is the
    first other channel of the beads' file. ``largest`` is the top of the colour scale, in Pa. A series shows
    its strongest frame, and a cell inside a gel is seen along z.
    """
    if not isinstance(forces, Forces | ForceSeries):
        raise InvalidInput("Give the result of kinlink.tractions.")
    POSITIVE.or_none().check("largest", largest)
    forces = forces.strongest if isinstance(forces, ForceSeries) else forces
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(facecolor="black", aspect="equal", xticks=[], yticks=[])
    has_image = _draw_cell(ax, forces, image)
    if forces.shape:
        _draw_map(ax, forces, largest, see_through=has_image)
    else:
        _draw_places(ax, forces, largest)
    ax.yaxis.set_inverted(True)  # as in the image
    if forces.matches.frame is not None:
        ax.set_title(f"frame {forces.matches.frame}")
    _draw_scale_bar(ax)
    return ax


def forces_figure(forces: Forces | ForceSeries) -> "Figure":
    """Return the heat map and, beside it for a series, the totals over time. No display is needed."""
    from matplotlib.figure import Figure

    over_time = isinstance(forces, ForceSeries) and len(forces) > 1
    figure = Figure(figsize=(11 if over_time else 6.8, 5.6), layout="constrained")
    if not (over_time and isinstance(forces, ForceSeries)):
        plot_tractions(forces, figure.subplots())
        return figure
    axes = figure.subplot_mosaic([["map", "upper"], ["map", "lower"]], width_ratios=(3, 2))
    plot_tractions(forces, axes["map"])
    energy = ("strain_energy", "strain energy (pJ)", 1e12)
    upper = energy if np.isfinite(forces.strain_energy).all() else ("total_force", "total force (nN)", 1e9)
    _draw_course(axes["upper"], forces, *upper)
    _draw_course(axes["lower"], forces, "contractility", "contractility (nN)", 1e9)
    return figure


def save_forces_figure(forces: Forces | ForceSeries, path: Path) -> None:
    check_picture(path)
    with replacing(path, forces.sources) as draft:
        forces_figure(forces).savefig(draft, dpi=300)


def _draw_cell(ax: "Axes", forces: Forces, image: NDArray[Any] | None) -> bool:
    """Draw the cell's image and the outlines of its mask, and return whether there is an image."""
    matches, dense = forces.matches, forces.matches.dense
    if forces.mask is not None:
        labels = forces.mask.voxels if forces.mask.voxels.ndim == 2 else forces.mask.voxels.max(axis=0)
        edges = np.hypot(*np.gradient(labels.astype(np.float32))) > 0
        outline = np.dstack([np.ones(edges.shape, np.float32)] * 3 + [0.8 * edges])
        ax.imshow(outline, extent=_extent(np.zeros(2), forces.mask.sizes[-2:], edges.shape), zorder=2)
    if image is None and dense is not None and dense.after.n_channels > 1:
        image = dense.after.read(int(dense.after.channel == 0))
    if image is None:
        return False
    if (image := np.asarray(image)).ndim not in (2, 3):
        raise InvalidInput(f"The image has shape {image.shape}. Give a plane or a stack.")
    image = image if image.ndim == 2 else image.max(axis=0)
    pixel = micrometres_per_unit(matches) * np.array(matches.spacing or (1, 1))[-2:]
    low, high = np.quantile(image.astype(np.float32), (0.002, 0.998))
    extent = _extent(np.zeros(2), pixel, image.shape)
    ax.imshow(image, "gray", vmin=low, vmax=low + 1.25 * (high - low), extent=extent)
    return True


def _draw_map(ax: "Axes", forces: Forces, largest: float | None, see_through: bool) -> None:
    assert forces.shape is not None
    places, vectors = (each.reshape(*forces.shape, -1) for each in (forces.positions, forces.tractions))
    sizes = np.linalg.norm(vectors, axis=2)
    # Neither one hot spot nor the noise of a gel at rest should set the colour scale.
    usual = weighted_quantile(sizes.ravel(), _SHOWN_SHARE, sizes.ravel() + 1e-9)
    largest = largest or max(float(usual), 5 * float(np.median(forces.traction_uncertainty)))
    opacity = np.minimum(sizes / (_OPAQUE * largest), 0.9) if see_through else 1.0
    heat = ax.imshow(
        sizes,
        _COLOURS,
        vmin=0,
        vmax=largest,
        alpha=opacity * forces.supported.reshape(forces.shape),
        interpolation="bicubic",
        extent=_extent(places[0, 0, -2:], forces.solution.steps, forces.shape),
    )
    bar = ax.figure.colorbar(
        heat, ax=ax, label="traction (Pa)", extend="max" if sizes.max() > largest else None
    )
    bar.solids.set_alpha(1) if bar.solids else None
    # Each square of the picture has one arrow, at its strongest node.
    stride = max(1, max(forces.shape) // _ARROWS_ACROSS)
    order = np.argsort(-sizes, axis=None)
    squares = np.divmod(order, forces.shape[1])
    shown = order[
        np.unique(squares[0] // stride * forces.shape[1] + squares[1] // stride, return_index=True)[1]
    ]
    shown = shown[(sizes.ravel()[shown] > _WEAKEST_ARROW * largest) & forces.supported[shown]]
    _draw_arrows(
        ax,
        forces.positions[shown],
        forces.tractions[shown] / largest * 2.5 * stride * forces.solution.steps[0],
    )


def _draw_places(ax: "Axes", forces: Forces, largest: float | None) -> None:
    """The patches of a cell's surface, or point forces, among the beads."""
    on_surface = np.isfinite(forces.tractions).all()
    vectors, label = (
        (forces.tractions, "traction (Pa)") if on_surface else (1e9 * forces.forces, "force (nN)")
    )
    sizes, order = np.linalg.norm(vectors, axis=1), np.argsort(forces.positions[:, 0])
    beads = micrometres_per_unit(forces.matches) * forces.matches.positions
    ax.plot(beads[:, 2], beads[:, 1], ".", color="0.4", markersize=1, zorder=0.5, rasterized=True)
    largest = largest or float(sizes.max()) or 1.0
    _, y, x = forces.positions[order].T
    dots = ax.scatter(x, y, 30, sizes[order], cmap="plasma", vmin=0, vmax=largest, zorder=3)
    ax.figure.colorbar(dots, ax=ax, label=label)
    shown = np.argsort(-sizes)[: _ARROWS_ACROSS**2 // 4 : 4 if on_surface else 1]
    _draw_arrows(ax, forces.positions[shown], vectors[shown] / largest * np.ptp(ax.get_xlim()) / 12)


def _draw_arrows(ax: "Axes", places: NDArray[Any], lengths: NDArray[Any]) -> None:
    if len(places):
        across = places[:, -1], places[:, -2], lengths[:, -1], lengths[:, -2]
        ax.quiver(*across, angles="xy", scale_units="xy", scale=1, color="white", width=0.0025, zorder=4)


def _draw_scale_bar(ax: "Axes") -> None:
    wanted = abs(np.ptp(ax.get_xlim())) / 4
    lengths = 10.0 ** np.floor(np.log10(wanted)) * np.array([1, 2, 5])
    length = lengths[lengths <= wanted][-1]
    half = length / wanted / 8  # of the picture's width
    ax.plot([0.95 - 2 * half, 0.95], [0.04] * 2, "w", lw=4, solid_capstyle="butt", transform=ax.transAxes)
    ax.text(0.95 - half, 0.06, f"{length:g} µm", color="w", ha="center", transform=ax.transAxes)


def _draw_course(ax: "Axes", series: ForceSeries, name: str, label: str, scale: float) -> None:
    timed = all(each.matches.time is not None for each in series)
    clock = np.array([each.matches.time if timed else each.matches.frame for each in series], float)
    values, errors = (
        scale * np.array([[getattr(each, name), getattr(each.uncertainty, name)] for each in series]).T
    )
    ax.errorbar(
        clock / (60 if timed else 1), values, errors, fmt="o-", markersize=3, capsize=2, color="#b5367a"
    )
    ax.set(xlabel="time (min)" if timed else "frame", ylabel=label)
    ax.set_ylim(min(0, (values - errors).min()), 1.15 * (np.abs(values) + errors).max())
    ax.locator_params("x", integer=not timed)
    ax.spines[["top", "right"]].set_visible(False)


def _extent(
    first: NDArray[Any], step: NDArray[Any], shape: tuple[int, ...]
) -> tuple[float, float, float, float]:
    (top, left), (bottom, right) = first - step / 2, first + step * (np.array(shape) - 0.5)
    return left, right, bottom, top
