"""The file of corrections, which names objects by frame, label and position. See docs/corrections.md."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.errors import InvalidInput, MissingColumn
from kinlink.core.neighbours import nearest_distances, nearest_rows, neighbour_distance
from kinlink.core.points import Points
from kinlink.core.tables import as_polars, read_numbers, with_named_index, wrap
from kinlink.formats.tables.cells import guard_formulas, unguard_formulas
from kinlink.formats.tables.groups import group_numbers
from kinlink.formats.tables.own_frames import own_frames
from kinlink.formats.tables.text import read_table

type Action = Literal["link", "unlink", "drop"]

_SIDES = ("", "later_")
# Under half the way to its nearest neighbour, an object that is gone cannot be mistaken for that neighbour.
_SHARE_OF_THE_WAY = 0.4
_FARTHEST_NEIGHBOUR = 2.0  # usual distances between neighbours; one that is farther counts as this far
_NEIGHBOURS_ACROSS = 20  # assumed where no frame has two objects
_CLEARLY_NEARER = 0.5  # of two objects that fit a position, one must be at most this share as far
_DIGITS = 3  # of the distance between neighbours, to which positions are rounded


class Correction(NamedTuple):
    action: Action
    rows: tuple[int, ...]
    """The earlier and the later object of a link, or the one to drop."""


class Read(NamedTuple):
    """The lines of a file, each under words that tell the user which line it is."""

    corrections: list[tuple[str, Correction]]
    misfits: list[tuple[str, str]]
    """Why each of the other lines does not fit."""


@dataclass(frozen=True)
class Names:
    """Turns rows of ``points`` into names that outlast sorting and a new segmentation, and back."""

    points: Points

    def table(self, corrections: Sequence[Correction]) -> pl.DataFrame:
        """Return the content of a file, one row for each correction."""
        ends = np.array([(each.rows[0], each.rows[-1]) for each in corrections], np.int64).reshape(-1, 2)
        table = pl.DataFrame({"action": [each.action for each in corrections]}, schema={"action": pl.String})
        table = table.with_columns(**self._names(ends[:, 0]))
        later = {
            f"later_{name}": pl.when(pl.col("action") != "drop").then(cells)
            for name, cells in self._names(ends[:, 1]).items()
        }
        return table.with_columns(**later).with_columns(self._movie_cells[ends[:, 0]].get_columns())

    def lines(self, corrections: Sequence[Correction]) -> list[str]:
        """Return the header and a line for each correction, any choice of which makes a file."""
        table = guard_formulas(self.table(corrections))
        rows = (table[row].write_csv(include_header=False) for row in range(len(table)))
        return [table.clear().write_csv(), *rows]

    def read(self, path: Path) -> Read:
        """Find the objects that each line of a file names."""
        table = self._checked(path)
        sides = [self._find(table, side) for side in _SIDES]
        read = Read([], [])
        for number, (action, *found) in enumerate(zip(table["action"], *sides, strict=True), 1):
            which, found = f"Correction {number} of {path.name} ({action})", found[: 2 - (action == "drop")]
            rows = sorted((each for each in found if isinstance(each, int)), key=self._frames.__getitem__)
            if len(rows) < len(found):
                read.misfits.append((which, next(each for each in found if isinstance(each, str))))
            elif len(set(self._frames[rows])) < len(rows):
                read.misfits.append((which, "both objects are in one frame"))
            else:
                read.corrections.append((which, Correction(action, tuple(rows))))
        return read

    def describe(self, row: int) -> str:
        """Return what a user would look up to find an object."""
        name = f"row {row}" if self._labels is None else f"label {self._labels[row]}"
        return f"{name} in frame {self._frames[row]}"

    def pair(self, earlier: int, later: int) -> str:
        labels = self._labels
        return f"row {earlier} → {later}" if labels is None else f"label {labels[earlier]} → {labels[later]}"

    @cached_property
    def moments(self) -> Ints:
        """Each row's frame, made distinct for each movie of the table."""
        return self._moments(self._movies, self._frames)

    def _moments(self, movies: Ints, frames: Ints) -> Ints:
        return frames * (int(self._movies.max(initial=0)) + 1) + movies

    @cached_property
    def _frames(self) -> Ints:
        return own_frames(self.points)

    @cached_property
    def _movies(self) -> Ints:
        return group_numbers(self.points.table, self.points.group_by or ())

    @cached_property
    def _movie_cells(self) -> pl.DataFrame:
        if not self.points.group_by:
            return pl.DataFrame(height=len(self.points))
        return as_polars(with_named_index(wrap(self.points.table))[list(self.points.group_by)].to_native())

    @cached_property
    def _labels(self) -> Ints | None:
        table = wrap(self.points.table)
        if "label" not in table.columns or not table["label"].dtype.is_integer():
            return None
        return None if table["label"].null_count() else table["label"].to_numpy().astype(np.int64)

    @cached_property
    def _scale(self) -> Floats:
        """Distances are in units of x, so that they hold whether or not a pixel size is given."""
        spacing = np.array(self.points.spacing or [1.0] * len(self.points.axes))
        return as_floats(spacing / spacing[-1])

    @cached_property
    def _places(self) -> Floats:
        return self.points.positions * self._scale

    @cached_property
    def _apart(self) -> float:
        extent = float(np.ptp(self._places, axis=0).max()) if len(self.points) else 0.0
        return neighbour_distance(self._places, self.moments) or extent / _NEIGHBOURS_ACROSS or 1.0

    @cached_property
    def _decimals(self) -> int:
        return max(0, _DIGITS - int(np.floor(np.log10(self._apart / self._scale.max()))))

    def _within(self, rows: Ints) -> Floats:
        """Return how far each object may have moved in a new segmentation, and still be known."""
        apart = nearest_distances(self._places, self.moments, rows).clip(
            max=_FARTHEST_NEIGHBOUR * self._apart
        )
        rounding = 2 * float(self._scale.max()) * 10.0**-self._decimals
        return as_floats(np.maximum(_SHARE_OF_THE_WAY * apart, rounding))

    def _names(self, rows: Ints) -> dict[str, pl.Series]:
        columns: dict[str, Any] = {"frame": self._frames[rows]}
        if self._labels is not None:
            columns["label"] = self._labels[rows]
        columns |= zip(self.points.axes, self.points.positions[rows].T.round(self._decimals), strict=True)
        columns["within"] = self._within(rows).round(self._decimals)
        return {name: pl.Series(cells) for name, cells in columns.items()}

    def _checked(self, path: Path) -> pl.DataFrame:
        if not path.exists():
            raise InvalidInput(f"{path} does not exist. Check the path: a browser saves into Downloads.")
        table, movies = unguard_formulas(read_table(path)), self._movie_cells.columns
        table = table.rename(lambda name: name if name in movies else name.strip().lower().replace(" ", "_"))
        if missing := [name for name in ("action", "frame", *movies) if name not in table.columns]:
            raise MissingColumn(
                f"{path} has no column {missing[0]}, so it holds no corrections of these tracks. "
                "Give the file that the report or napari saved."
            )
        actions = table["action"].cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
        if unknown := [each for each in actions if each not in get_args(Action.__value__)]:
            raise InvalidInput(f"{path} has the action {unknown[0][:40]!r}. Write link, unlink or drop.")
        return table.with_columns(actions)

    def _find(self, table: pl.DataFrame, side: str) -> list[int | str]:
        """Return the row that one side of each line names, or why there is none."""

        def numbers(name: str) -> Floats:
            return read_numbers(table, side + name) if side + name in table else np.full(len(table), np.nan)

        frames, labels, within = map(numbers, ("frame", "label", "within"))
        positions = np.column_stack([numbers(axis) for axis in self.points.axes])
        movies = self._movies_named(table)
        has_frame, has_place = np.abs(frames) < 2**40, np.isfinite(positions.sum(axis=1))
        has_frame &= np.rint(frames) == frames
        moments = self._moments(movies, np.where(has_frame, frames, 0).astype(np.int64))
        places = np.where(has_place[:, None], positions, 0) * self._scale
        nearest, distances = nearest_rows(self._places, self.moments, places, moments, 2)
        unstated = np.isnan(within) & (nearest[:, 0] >= 0)
        within = within.copy()
        within[unstated] = self._within(nearest[unstated, 0])
        holders = self._holders(moments, labels)

        def find(line: int) -> int | str:
            if movies[line] < 0:
                return "its movie is not in the table"
            if not has_frame[line]:
                return f"it has no whole number for {side}frame"
            frame, labelled = f"frame {frames[line]:.0f}", holders.get((moments[line], labels[line]), [])
            if not has_place[line]:
                if np.isnan(labels[line]):
                    return f"it has neither a label nor all of {', '.join(self.points.axes)} for {frame}"
                count = len(labelled)
                return (
                    labelled[0] if count == 1 else f"{frame} has {count} objects of label {labels[line]:.0f}"
                )
            # A new segmentation numbers its objects anew, so a label counts only where it was seen.
            there = [
                row for row in labelled if np.linalg.norm(self._places[row] - places[line]) <= within[line]
            ]
            if len(there) == 1:
                return there[0]
            first, second = distances[line]
            where = ", ".join(
                f"{axis} {at:g}" for axis, at in zip(self.points.axes, positions[line], strict=True)
            )
            if not first <= within[line]:
                return f"{frame} has no object at {where}"
            if second <= within[line] and first >= _CLEARLY_NEARER * second:
                return f"{frame} has two objects at {where}"
            return int(nearest[line, 0])

        return [find(line) for line in range(len(table))]

    def _holders(self, moments: Ints, labels: Floats) -> dict[tuple[int, int], list[int]]:
        """Return the rows that have each label in each frame, of those that are asked for."""
        holders: dict[tuple[int, int], list[int]] = {}
        if self._labels is not None:
            for row in np.flatnonzero(
                np.isin(self.moments, moments) & np.isin(self._labels, labels)
            ).tolist():
                holders.setdefault((self.moments[row], self._labels[row]), []).append(row)
        return holders

    def _movies_named(self, table: pl.DataFrame) -> Ints:
        """Return the movie of each line, or -1."""
        if not (columns := self._movie_cells.columns):
            return np.zeros(len(table), np.int64)
        firsts = np.unique(self._movies, return_index=True)[1]
        known = {_plain(name): movie for movie, name in enumerate(self._movie_cells[firsts].rows())}
        return np.array([known.get(_plain(name), -1) for name in table[columns].rows()], np.int64)


def _plain(name: tuple[Any, ...]) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", str(cell).strip()) for cell in name)
