"""A cell's forces in each frame of a movie."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kinlink.core.arrays import Floats
from kinlink.core.matches import Matches
from kinlink.core.tables import Table
from kinlink.formats.files import FilePath
from kinlink.formats.tables.frame_series import joined
from kinlink.mechanics.tractions.files import save_maps, save_totals
from kinlink.mechanics.tractions.forces import Forces

_MOST_FRAMES_LISTED = 12


@dataclass(frozen=True, eq=False, repr=False)
class ForceSeries(Sequence[Forces]):
    """A list of :class:`Forces`. Its totals are arrays, and its tables start with ``frame``."""

    results: tuple[Forces, ...]
    failed_frames: tuple[int, ...] = ()
    """The frames that do not match the reference, and so are left out."""

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: Any) -> Any:
        return self.results[index]

    def __repr__(self) -> str:
        return f"<ForceSeries: {len(self):,} frames>"

    @property
    def sources(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(path for each in self.results for path in each.sources))

    @property
    def strongest(self) -> Forces:
        """The frame with the largest total force, which pictures show."""
        return max(self.results, key=lambda each: each.total_force)

    @property
    def matches(self) -> Matches:
        """The matches of the :attr:`strongest` frame."""
        return self.strongest.matches

    @property
    def strain_energy(self) -> Floats:
        return np.array([each.strain_energy for each in self.results])

    @property
    def contractility(self) -> Floats:
        return np.array([each.contractility for each in self.results])

    @property
    def dipole(self) -> Floats:
        return np.array([each.dipole for each in self.results])

    @cached_property
    def table(self) -> Table:
        return self.results[0].as_table(joined([each.columns() for each in self.results]))

    @cached_property
    def totals_table(self) -> Table:
        return self.results[0].as_table(joined([each.totals_columns() for each in self.results]))

    def summary(self) -> list[str]:
        """Return a line for each of some frames, spread over the movie."""
        lines = []
        for each in self.results[:: -(-len(self) // _MOST_FRAMES_LISTED)]:
            texts = [f"{name} {text}" for name, text in each.described().items()]
            lines.append(f"frame {each.matches.frame}: {', '.join(texts[:2])}")
        if self.failed_frames:
            lines.append(
                f"left out, as unlike the reference: frame {', '.join(map(str, self.failed_frames))}"
            )
        return [*lines, *self.strongest.solution.notes, *filter(None, [self.strongest.doubt])]

    def save(self, path: FilePath) -> list[Path]:
        """Write one table, one ``.tif`` movie, or a numbered ``.vtk`` file a frame. Return the files."""
        return save_maps(self.results, path)

    def save_totals(self, path: FilePath) -> None:
        save_totals(self.results, path)
