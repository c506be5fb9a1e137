"""What the figures share: axes, strokes, and colours from a column."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.errors import InvalidOption
from kinlink.core.tables import read_numbers, wrap
from kinlink.core.tracks import Tracks
from kinlink.formats.tables.column_names import listed
from kinlink.formats.tables.own_frames import own_frames

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CYCLE = [f"C{shade}" for shade in range(10)]
_N_SHADES = 32
_NO_VALUE = "0.75"  # grey


def axes_or_new(ax: "Axes | None", projection: str | None = None) -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot  # slow to import, and it picks a window system

    return pyplot.figure(layout="constrained").add_subplot(projection=projection)


def styled(style: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """Spell out aliases such as ``lw``, which matplotlib refuses beside our ``linewidth``."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return defaults | normalize_kwargs(style, Line2D)


def strokes(corners: Floats) -> Floats:
    """Join (n, k, 2|3) polylines into one that lifts the pen between them, which is far quicker to draw."""
    lifted = np.pad(corners, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    return lifted.reshape(-1, corners.shape[2]).T


def literal(text: object) -> str:
    """Return a user's text such that matplotlib does not read it as a formula."""
    return str(text).replace("$", r"\$")


def values_by_row(tracks: Tracks, name: str, option: str) -> NDArray[Any]:
    """Return a column of the result's table: numbers with NaN in empty cells, or else text."""
    match name:
        case "lineage" | "lineage_id":
            return tracks.lineage_ids
        case "track" | "track_id":
            return tracks.track_ids
        case "frame":
            return own_frames(tracks.points)
        case "confidence" if tracks.confidence is not None:
            return as_floats(np.nan_to_num(np.ma.filled(tracks.per_row(tracks.confidence), 1.0), nan=1.0))
    table = wrap(tracks.table)
    if name not in table.columns:
        raise InvalidOption(
            f"{option} is {name!r}, which is no column. Choose from: {listed(table.columns, 40)}."
        )
    if (column := table.get_column(name)).dtype.is_numeric():
        return read_numbers(table, name)
    return np.where(column.is_null().to_numpy(), "", column.to_numpy().astype(str))


def add_legend(ax: "Axes", ids: Ints, names: Iterable[object], title: str) -> None:
    """Name the colours of ``ids``, unless two of them are the same."""
    from matplotlib.lines import Line2D

    if 0 < len(ids) == len(np.unique(shades := ids % len(_CYCLE))):
        keys = [Line2D([], [], color=_CYCLE[shade]) for shade in shades]
        ax.legend(keys, list(map(literal, names)), title=literal(title), frameon=False, fontsize="small")


@dataclass(frozen=True)
class Colouring:
    """A few colours, so that everything in one of them can be drawn as a single line."""

    shades: Ints
    """Each value's place in ``colours``."""
    colours: list[Any]

    @classmethod
    def of(cls, values: NDArray[Any], name: str, ax: "Axes") -> Self:
        """Colour by a column, and add the colour bar for numbers or the legend for text."""
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        if name.removesuffix("_id") in ("lineage", "track"):
            return cls(values % len(_CYCLE), _CYCLE)
        if values.dtype.kind == "U":
            kinds, shades = np.unique(values, return_inverse=True)
            add_legend(ax, np.arange(len(kinds)), [kind or "empty" for kind in kinds], name)
            return cls(shades % len(_CYCLE), _CYCLE)
        known = np.isfinite(values)
        is_fixed = name == "confidence" or not known.any()
        low, high = (0, 1) if is_fixed else (values[known].min(), values[known].max())
        scale = ScalarMappable(Normalize(low, high))
        ax.figure.colorbar(scale, ax=ax, label=literal(name))
        shades = np.where(known, np.rint((values - low) / (high - low or 1) * (_N_SHADES - 1)), _N_SHADES)
        return cls(shades.astype(np.int64), [*scale.get_cmap()(np.linspace(0, 1, _N_SHADES)), _NO_VALUE])

    def draw(self, ax: "Axes", corners: Floats, entries: Ints, style: dict[str, Any], width: float) -> None:
        """Draw (n, k, 2|3) polylines, each in the colour of one of the values."""
        shades = self.shades[entries]
        for shade in np.unique(shades):
            ax.plot(
                *strokes(corners[shades == shade]),
                **styled(style, color=self.colours[shade], linewidth=width),
            )

    def mark(self, ax: "Axes", places: Floats, entries: Ints, style: dict[str, Any]) -> None:
        """Draw a dot at each of ``places``."""
        shades = self.shades[entries]
        for shade in np.unique(shades):
            look = styled(style, color=self.colours[shade], alpha=None)
            ax.plot(*places[shades == shade].T, ".", color=look["color"], markersize=3, alpha=look["alpha"])
