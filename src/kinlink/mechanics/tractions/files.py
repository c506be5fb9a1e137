"""Saves forces as tables, VTK and calibrated TIFF. The columns are described in docs/forces.md."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from kinlink.core.arrays import as_floats
from kinlink.core.errors import OutputRefused
from kinlink.core.matches import Matches
from kinlink.core.tables import Columns
from kinlink.formats.exchange import vtk
from kinlink.formats.files import FilePath, format_of
from kinlink.formats.safe_write import replacing
from kinlink.formats.tables.frame_series import numbered, save_joined
from kinlink.mechanics.tractions.elasticity import Gel
from kinlink.mechanics.tractions.loads import Solution

_TIFF = (".tif", ".tiff")
_TABLES = ("csv", "parquet")


class Result(Protocol):
    """What is saved of :class:`Forces`."""

    @property
    def matches(self) -> Matches: ...
    @property
    def gel(self) -> Gel: ...
    @property
    def solution(self) -> Solution: ...
    @property
    def sources(self) -> tuple[Path, ...]: ...
    def fields(self) -> Columns: ...
    def columns(self) -> Columns: ...
    def totals_columns(self) -> Columns: ...


def check_map_name(path: Path) -> None:
    if path.suffix.lower() not in (".vtk", *_TIFF) and format_of(path) not in _TABLES:
        raise OutputRefused(
            f"Tractions cannot be saved as {path.name}. Use .csv, .tsv, .parquet, .vtk or .tif."
        )


def check_totals_name(path: Path) -> None:
    if format_of(path) not in _TABLES:
        raise OutputRefused(f"The totals cannot be saved as {path.name}. Use .csv, .tsv or .parquet.")


def save_maps(results: Sequence[Result], path: FilePath) -> list[Path]:
    check_map_name(place := Path(path).expanduser())
    if place.suffix.lower() in _TIFF:
        with replacing(place, _sources(results)) as draft:
            _write_tiff(results, draft)
    elif place.suffix.lower() == ".vtk":
        paths = [numbered(place, each.matches.frame if len(results) > 1 else None) for each in results]
        for each, own in zip(results, paths, strict=True):
            with replacing(own, each.sources) as draft:
                _write_vtk(each, draft)
        return paths
    else:
        save_joined([each.columns() for each in results], place, _sources(results), asdict(results[0].gel))
    return [place]


def save_totals(results: Sequence[Result], path: FilePath) -> None:
    check_totals_name(place := Path(path).expanduser())
    save_joined([each.totals_columns() for each in results], place, _sources(results), asdict(results[0].gel))


def _sources(results: Sequence[Result]) -> list[Path]:
    return list(dict.fromkeys(path for each in results for path in each.sources))


def _write_vtk(result: Result, path: Path) -> None:
    positions, shape = result.solution.loads.positions, result.solution.shape
    fields = {name: as_floats(values) for name, values in result.fields().items()}
    if shape:
        vtk.write_grid(shape, positions[0], result.solution.steps, fields, path)
    else:
        vtk.write_points(positions, fields, path)


def _write_tiff(results: Sequence[Result], path: Path) -> None:
    """An ImageJ hyperstack with a channel for each column in Pa, the magnitude first."""
    import tifffile

    first = results[0].solution
    if first.shape is None:
        raise OutputRefused("The forces of a cell inside a gel are no image. Use .vtk, .csv or .parquet.")
    if any(
        not np.array_equal(each.solution.loads.positions[:, -2:], first.loads.positions[:, -2:])
        for each in results
    ):
        raise OutputRefused(
            "The frames have different grids, so they are no movie. Use .vtk, .csv or .parquet."
        )
    names = sorted(
        (name for name in results[0].columns() if name.endswith("_Pa")),
        key=lambda name: name != "magnitude_Pa",
    )
    stack = np.array([np.array([*map(each.columns().get, names)], np.float32) for each in results])
    top, left = -first.loads.positions[0, -2:] / first.steps  # ImageJ's origin is in pixels
    metadata: dict[str, Any] = {"axes": "TCYX", "unit": "um", "yorigin": top, "xorigin": left, "vunit": "Pa"}
    metadata |= {"Labels": names * len(results), "mode": "grayscale", "software": "kinlink"}
    times = np.array([each.matches.time for each in results], float)
    if len(times) > 1 and np.isfinite(times).all():
        metadata["finterval"] = np.median(np.diff(times))
    resolution = tuple(1 / first.steps[::-1])
    tifffile.imwrite(
        path,
        stack.reshape(*stack.shape[:2], *first.shape),
        imagej=True,
        resolution=resolution,
        metadata=metadata,
    )
