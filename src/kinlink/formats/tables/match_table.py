"""Saves what was measured in a gel, as a table or as VTK. The columns are described in docs/beads.md."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from kinlink import __version__
from kinlink.core.errors import InvalidOption, OutputRefused
from kinlink.core.matches import Matches
from kinlink.core.tables import Columns, new_table
from kinlink.formats.exchange import vtk
from kinlink.formats.files import FORMATS, FilePath, format_of
from kinlink.formats.safe_write import replacing

_FORMATS = ("csv", "parquet", "vtk")


def gel_format(path: Path, format: str | None = None) -> str:
    """Return the name of the format to write, or refuse. Commands call this before the work."""
    if format is not None and format not in _FORMATS:
        raise InvalidOption(f"format is {format!r}. Give one of: {', '.join(_FORMATS)}.")
    format = format or ("vtk" if path.suffix.lower() == ".vtk" else format_of(path))
    if format is None or format not in _FORMATS:
        raise OutputRefused(
            f"Displacements cannot be saved as {path.name}. Use .csv, .tsv, .parquet or .vtk."
        )
    return format


def save_matches(matches: Matches, path: FilePath, format: str | None = None) -> None:
    fields = {"displacement": matches.displacements, "confidence": matches.confidence}
    if matches.channels is not None:
        named = matches.channels.dtype.kind == "U"
        numbers = np.unique(matches.channels, return_inverse=True)[1] if named else matches.channels
        fields["channel"] = numbers.astype(float)
    write_vtk = partial(vtk.write_points, matches.positions, fields)
    save_measured(matches, matches.columns, write_vtk, path, format, matches.sources)


def save_measured(
    matches: Matches,
    columns: Callable[[], Columns],
    write_vtk: Callable[[Path], None],
    path: FilePath,
    format: str | None,
    sources: tuple[Path, ...],
) -> None:
    """Write something that follows from ``matches``, whole or not at all, and never over its ``sources``."""
    place = Path(path).expanduser()
    format = gel_format(place, format)
    record = {
        "version": __version__,
        "settings": matches.settings,
        "unit": matches.unit,
        "drift": matches.drift,
    }
    with replacing(place, sources) as draft:
        if format == "vtk":
            write_vtk(draft)
        else:
            write_table = import_module(FORMATS[format].module).write_table
            write_table(new_table(columns()), draft, record)
