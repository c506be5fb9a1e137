"""Points that remember the images in which they were found."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.points import Points
from kinlink.core.tables import as_polars
from kinlink.formats.images.movie import Movie

MOVIE_COLUMN = "movie"


@dataclass(frozen=True, eq=False)
class ImagePoints(Points):
    """Points that were detected in a movie."""

    movie: Movie | None = field(default=None, kw_only=True, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """A movie that is an array in memory does not travel with its points."""
        return vars(self) | ({} if self.movie and self.movie.pixels.files else {"movie": None})


@dataclass(frozen=True, eq=False)
class PositionPoints(Points):
    """The points of several stage positions, scenes or wells, in turn. A column tells them apart."""

    parts: tuple[Points, ...] = field(default=(), kw_only=True, repr=False)

    @classmethod
    def of(cls, names: Sequence[str], parts: Sequence[Points]) -> Self:
        """Join points that have the same axes and voxel size."""
        import polars as pl

        tables = [
            as_polars(part.table).select(pl.repeat(name, len(part)).alias(MOVIE_COLUMN), pl.all())
            for name, part in zip(names, parts, strict=True)
        ]
        times = [part.times for part in parts if part.times is not None]
        table = pl.concat(tables, how="diagonal_relaxed")
        joined: dict[str, Any] = {
            "positions": np.concatenate([part.positions for part in parts]),
            "frames": np.concatenate([part.frames for part in parts]),
            "source_table": table if len(times) == len(parts) else table.drop("time", strict=False),
            "times": np.concatenate(times) if len(times) == len(parts) else None,
            "recorded_frames": np.unique(
                np.concatenate([np.asarray(part.recorded_frames) for part in parts])
            ),
            "origin": None,
            "group_by": (MOVIE_COLUMN,),
            "sources": tuple(dict.fromkeys(path for part in parts for path in part.sources)),
            "notes": tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        }
        return cls(**_plain(parts[0]) | joined, parts=tuple(parts))

    def take(self, rows: Ints) -> Any:
        """The rows of one whole position come with its image or masks."""
        taken, start = Points(**_plain(self)).take(rows), 0
        for part in self.parts:
            if len(rows) == len(part) and np.array_equal(rows, np.arange(start, start + len(part))):
                own: dict[str, Any] = {"recorded_frames": part.recorded_frames, "origin": part.origin}
                return replace(part, **_plain(taken) | own)
            start += len(part)
        return taken


def _plain(points: Points) -> dict[str, Any]:
    return {each.name: getattr(points, each.name) for each in fields(Points)}
