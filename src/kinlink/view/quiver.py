"""Arrows that show how the beads moved."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.errors import InvalidInput, InvalidOption, OutputRefused
from kinlink.core.matches import Matches
from kinlink.core.method import POSITIVE
from kinlink.formats.safe_write import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kinlink.mechanics.deformation import Deformation

_MOST_ARROWS = 5000
_PICTURES = (".png", ".pdf", ".svg")


def quiver(
    result: "Matches | Deformation",
    ax: "Axes | None" = None,
    *,
    plane: str = "xy",
    magnify: float | None = None,
) -> "Axes":
    """Draw the displacements on ``ax``, or on a new figure, coloured by their full length.

    ``plane`` names the axis across and the axis down; a volume is seen through its depth. Arrows are
    ``magnify`` times their true length, by default enough to be seen. Of over 5,000, a sample is drawn.
    """
    if not hasattr(result, "axes"):
        raise InvalidInput(
            "Give the result of kinlink.match or kinlink.deformation, or series.matches(frame)."
        )
    POSITIVE.or_none().check("magnify", magnify)
    if len(plane) != 2 or len(set(plane) & set(result.axes)) != 2:
        raise InvalidOption(f"plane is {plane!r}. Give two of {', '.join(result.axes)}, such as 'xy'.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    positions, displacements = _arrows(result)
    lengths = np.linalg.norm(displacements, axis=1)
    shown = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(lengths)))[:_MOST_ARROWS]
    shown = shown[np.argsort(lengths[shown])]  # the longest on top
    seen = [result.axes.index(axis) for axis in plane]
    places, steps = positions[shown][:, seen], displacements[shown][:, seen]
    magnify = magnify or _magnification(places, lengths[shown])
    unit = f" ({result.unit})" if result.unit else ""
    if len(shown):
        arrows = ax.quiver(
            *places.T, *steps.T, lengths[shown], angles="xy", scale_units="xy", scale=1 / magnify, width=0.003
        )
        ax.update_datalim(places + magnify * steps)
        ax.figure.colorbar(arrows, ax=ax, label=f"displacement{unit}")
    count = f"{len(shown):,}" + (f" of {len(lengths):,}" if len(shown) < len(lengths) else "")
    title = f"{count} arrows, " + ("to scale" if magnify == 1 else f"at {magnify:g} times their length")
    ax.set(xlabel=plane[0] + unit, ylabel=plane[1] + unit, aspect="equal", title=title)
    ax.yaxis.set_inverted(True)  # as in the image
    return ax


def _arrows(result: "Matches | Deformation") -> tuple[Floats, Floats]:
    """From images, the arrows are those of the whole field, since speckle has few beads to pair."""
    if isinstance(result, Matches) and (dense := result.dense) is not None:
        return dense.positions[dense.supported], dense.displacements[dense.supported]
    return result.positions, result.displacements


def check_picture(path: Path) -> None:
    """Refuse a plot that could not be saved. Commands call this before the work."""
    if path.suffix.lower() not in _PICTURES:
        raise OutputRefused(f"A plot cannot be saved as {path.name}. Use one of: {', '.join(_PICTURES)}.")


def save_quiver(matches: Matches, path: Path) -> None:
    """Write the plot, with a side view for a volume. No display is needed."""
    check_picture(path)
    from matplotlib.figure import Figure

    planes = ("xy", "xz")[: len(matches.axes) - 1]
    figure = Figure(figsize=(6.5 * len(planes), 5.5), layout="constrained")
    for ax, plane in zip(figure.subplots(1, len(planes), squeeze=False)[0], planes, strict=True):
        quiver(matches, ax, plane=plane)
    with replacing(path, matches.sources) as draft:
        figure.savefig(draft, dpi=150)


def _magnification(places: Floats, lengths: Floats) -> float:
    """Return the whole factor that makes the longer arrows about a twentieth of the picture."""
    if not lengths.any():
        return 1.0
    factor = np.ptp(places, axis=0).max() / 20 / (np.quantile(lengths, 0.99) or lengths.max())
    return max(1.0, float(f"{factor:.1g}"))
