"""Saves what was measured in a gel for each frame of a movie: as one table, or as a VTK file a frame."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from kinlink import __version__
from kinlink.core.tables import Columns, new_table
from kinlink.formats.files import FORMATS
from kinlink.formats.safe_write import replacing
from kinlink.formats.tables.match_table import gel_format


def joined(frames: Sequence[Columns]) -> Columns:
    """Return the rows of all frames, under the columns that they share."""
    names = [name for name in frames[0] if all(name in each for each in frames)]
    return {
        name: (np.ma if np.ma.isMaskedArray(frames[0][name]) else np).concatenate(
            [each[name] for each in frames]
        )
        for name in names
    }


def save_joined(
    frames: Sequence[Columns], path: Path, sources: Sequence[Path], record: Mapping[str, Any]
) -> None:
    """Write one table, whole or not at all. Parquet keeps the ``record`` too."""
    write_table = import_module(FORMATS[gel_format(path)].module).write_table
    with replacing(path, sources) as draft:
        write_table(new_table(joined(frames)), draft, {"version": __version__, **record})


def numbered(path: Path, frame: int | None) -> Path:
    """Return a frame's own name, by which ParaView finds the series.

    >>> numbered(Path("gel.vtk"), 7).name, numbered(Path("gel.vtk"), None).name
    ('gel_0007.vtk', 'gel.vtk')
    """
    return path if frame is None else path.with_name(f"{path.stem}_{frame:04}{path.suffix}")
