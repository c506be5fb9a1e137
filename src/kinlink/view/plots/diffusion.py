"""The data behind a diffusion coefficient, with the fit drawn over them."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from kinlink.analysis.fits.line import fit_line
from kinlink.analysis.fits.populations import DiffusionPopulations
from kinlink.analysis.fits.wording import Units
from kinlink.analysis.lags import LagSums
from kinlink.analysis.motion import FIT_LAGS, MAX_LAG
from kinlink.analysis.paths import Paths
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.method import whole_number
from kinlink.core.tables import read_numbers
from kinlink.core.tracks import Tracks
from kinlink.view.plots.drawing import axes_or_new, literal, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_msd(
    tracks: Tracks,
    ax: "Axes | None" = None,
    *,
    max_lag: int = MAX_LAG,
    per_track: bool = False,
    frame_interval: float | None = None,
    remove_drift: bool = False,
    fit_lags: int | None = FIT_LAGS,
    time_unit: str | None = None,
    **style: Any,
) -> "Axes":
    """Draw :func:`kinlink.msd` on logarithmic axes, with the line of :func:`kinlink.diffusion`.

    ``per_track`` adds each track's curve behind it, and ``fit_lags=None`` leaves the line out. ``style``,
    such as a ``label`` to tell conditions apart, goes to ``ax.plot``.
    """
    whole_number(1).check("max_lag", max_lag)
    paths = Paths.of(tracks, frame_interval, remove_drift)
    units, each = Units.of(tracks.points, frame_interval, time_unit), LagSums.of(paths, max_lag)
    pooled = each.pooled()
    times = pooled.lags * paths.interval
    fit = None
    if fit_lags is not None:
        with suppress(InvalidInput):  # two frames give a point to draw, but no line
            fit = fit_line(tracks, paths, units, None, fit_lags)
    ax = axes_or_new(ax)
    (dots,) = ax.plot(times, pooled.means, **styled(style, marker="o", markersize=3, linestyle=""))
    if per_track:
        breaks = np.flatnonzero(np.diff(each.tracks)) + 1
        curves = np.insert(np.array([each.lags * paths.interval, each.means]), breaks, np.nan, axis=1)
        ax.plot(*curves, color=dots.get_color(), alpha=0.2, linewidth=0.5, zorder=1)
    if fit is not None:
        line = 2 * fit.n_dimensions * fit.coefficient * times + fit.offset
        label = literal(f"D = {units.show(fit.coefficient)}")
        ax.plot(times, line, color=dots.get_color(), linewidth=1, label=label)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    ax.set_xlabel(literal(f"lag time ({units.time})"))
    ax.set_ylabel(literal(f"mean squared displacement ({units.length}²)"))
    if (pooled.means > 0).any():
        ax.set(xscale="log", yscale="log")
    return ax


def plot_jumps(fit: DiffusionPopulations, ax: "Axes | None" = None, *, lag: int = 1, **style: Any) -> "Axes":
    """Draw the histogram of jump lengths over ``lag`` frames, with the fit and each population's part.

    ``style`` goes to ``ax.plot`` for the fit.
    """
    if not isinstance(fit, DiffusionPopulations):
        raise InvalidInput(f"A {type(fit).__name__} is no fit. Give the result of diffusion_populations.")
    lags = read_numbers(fit.jump_table, "lag")
    if lag not in lags.tolist():
        raise InvalidOption(f"lag is {lag!r}. Give a whole number from 1 to {lags.max():g}.")
    names = "length", "density", "fit", *(f"fit_{number}" for number in range(len(fit.coefficients)))
    lengths, density, total, *parts = (read_numbers(fit.jump_table, name)[lags == lag] for name in names)
    ax = axes_or_new(ax)
    ax.stairs(density, np.append(0, lengths + lengths[0]), fill=True, color="0.85", label="jumps")
    ax.plot(lengths, total, **styled(style, color="black", linewidth=1.2, label="fit"))
    for number, part in enumerate(parts):
        label = f"{fit.units.show(fit.coefficients[number])}, {fit.fractions[number]:.0%}"
        ax.plot(lengths, part, color=f"C{number}", linewidth=1, linestyle="--", label=literal(label))
    ax.legend(frameon=False)
    ax.set_xlabel(literal(f"jump length in {lag} frame{'s' * (lag > 1)} ({fit.units.length})"))
    ax.set(ylabel="probability density", xlim=(0, None))
    return ax
