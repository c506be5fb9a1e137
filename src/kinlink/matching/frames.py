"""One frame of beads, made ready for matching: split by channel, without duplicates, in a fixed order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput, MissingColumn
from kinlink.core.points import Points
from kinlink.core.search import Forest
from kinlink.core.tables import new_table, wrap
from kinlink.formats.reading import spelled

CHANNEL = "channel"

_SAMPLE = 500


@dataclass(frozen=True, eq=False)
class Frame:
    points: Points
    positions: Floats
    """Physical, in the order of the input's rows."""
    labels: NDArray[Any] | None
    """The channel of each row, where there are channels."""
    rows: dict[Any, Ints]
    """The distinct beads of each channel, in an order that depends on their positions alone."""

    @classmethod
    def of(cls, points: Points, labels: NDArray[Any] | None = None) -> Self:
        positions = points.physical
        names, groups = ([None], None) if labels is None else np.unique(labels, return_inverse=True)
        forest = Forest.of(positions, groups)
        group_index = forest.per_point(np.arange(len(forest.groups)))
        distinct = np.ones(len(forest), np.bool_)
        if not np.diff(np.sort(positions[:, -1])).all():  # duplicates share an x, which is quick to rule out
            distinct = forest.nearest(forest.positions, 1, 0.0, group_index)[0][:, 0] == np.arange(
                len(forest)
            )
        rows = {name: forest.rows[distinct & (group_index == index)] for index, name in enumerate(names)}
        return cls(points, positions, labels, rows)

    @property
    def n_distinct(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def distinct(self) -> Floats:
        """The positions of the distinct beads of all channels."""
        return self.positions.take(np.concatenate(list(self.rows.values())), axis=0)

    @cached_property
    def spacing(self) -> float:
        """The typical distance from a bead to the nearest other, judged from a sample."""
        forest = Forest.of(self.distinct)
        sample = forest.positions[:: 1 + len(forest) // _SAMPLE]
        return float(np.sqrt(np.median(forest.nearest(sample, 2)[1][:, 1])))

    def notes(self, name: str, other: Frame) -> list[str]:
        """Say which beads cannot be paired with those of ``other``."""
        lone = [channel for channel in self.rows if channel not in other.rows]
        notes = [
            f"{name}: channel {channel} is in this frame only, and was left unpaired" for channel in lone
        ]
        if repeats := len(self.positions) - self.n_distinct:
            notes.append(f"{name}: {repeats:,} rows repeat another's position, and were left unpaired")
        return notes


def read_channels(points: Points, column: str | None) -> NDArray[Any] | None:
    """Return the whole number or the text that names each row's channel."""
    if column is None:
        return None
    table = wrap(points.table)
    if column not in table.columns:
        known = ", ".join(map(str, table.columns))
        raise MissingColumn(f"The table has no channel column {column!r}. Choose one of: {known}.")
    cells = table.get_column(column)
    if cells.null_count():
        raise InvalidInput(
            f"Row {cells.is_null().arg_true()[0]} has no {column}. Fill it in or remove the row."
        )
    labels = cells.to_numpy()
    whole = labels.dtype.kind in "iuf" and (labels == np.rint(labels)).all()
    return labels.astype(np.int64 if whole else str)


def join_channels(channels: dict[str, Points]) -> Points:
    """Return the beads of all ``channels`` in turn, with a column that names each one's."""
    parts = list(channels.values())
    check_alike(parts)
    spacing = parts[0].spacing if len({each.spacing for each in parts}) == 1 else None
    joined = Points.from_frames(
        [np.concatenate([each.positions if spacing else each.physical for each in parts])]
    )
    columns = dict(zip(joined.axes, joined.positions.T, strict=True))
    columns[CHANNEL] = np.repeat(list(channels), [len(each) for each in parts])
    return replace(
        joined,
        source_table=new_table(columns, parts[0].source_table),
        time_column=None,
        spacing=spacing,
        unit=parts[0].unit,
        sources=tuple(path for each in parts for path in each.sources),
        notes=tuple(note for each in parts for note in each.notes),
    )


def check_alike(frames: list[Points]) -> None:
    if len({each.axes for each in frames}) > 1:
        raise InvalidInput("One input is 2D and another is 3D. Give all of them the same axes.")
    scaled = [each.spacing for each in frames if each.spacing]
    if scaled and any(not each.spacing and not each.unit for each in frames):
        raise InvalidInput(
            f"One input has a voxel size of {' x '.join(f'{size:g}' for size in scaled[0])}, and another "
            f"states none. Give {spelled('spacing')} for all of them."
        )
    if len(units := sorted({each.unit for each in frames if each.unit})) > 1:
        raise InvalidInput(f"The inputs are in {' and in '.join(units)}. Convert them to one unit.")
