"""VTK's legacy binary format, which ParaView and most force solvers read.

VTK always has three axes, as x, y, z, so vectors and tensors are turned round and padded with zeros.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Floats

type Fields = Mapping[str, Floats]
"""Scalars (n,), vectors (n, 2|3) and tensors (n, 2|3, 2|3), in (z,) y, x order. Names have no spaces."""

_HEADER = b"# vtk DataFile Version 3.0\nkinlink\nBINARY\n"
_VERTEX = 1
_DECLARATIONS = {
    1: "SCALARS {} double 1\nLOOKUP_TABLE default",
    2: "VECTORS {} double",
    3: "TENSORS {} double",
}


def write_points(positions: Floats, fields: Fields, path: Path) -> None:
    """Write scattered points, each as a cell of its own so that it is drawn."""
    n = len(positions)
    with path.open("wb") as stream:
        stream.write(_HEADER)
        _write_block(stream, f"DATASET UNSTRUCTURED_GRID\nPOINTS {n} double", _as_xyz(positions))
        _write_block(stream, f"CELLS {n} {2 * n}", np.column_stack((np.ones(n), np.arange(n))), ">i4")
        _write_block(stream, f"CELL_TYPES {n}", np.full(n, _VERTEX), ">i4")
        _write_fields(stream, n, fields)


def write_grid(
    shape: Sequence[int], origin: Floats, step: float | Floats, fields: Fields, path: Path
) -> None:
    """Write a regular grid, whose values run with x fastest. ``step`` is one number, or one an axis."""
    steps = np.resize(np.flip(step), 3).tolist()
    counts, corner = (*shape[::-1], 1)[:3], _as_xyz(origin[None])[0].tolist()
    lines = ["DATASET STRUCTURED_POINTS"] + [
        " ".join(map(str, (name, *numbers)))
        for name, numbers in (("DIMENSIONS", counts), ("ORIGIN", corner), ("SPACING", steps))
    ]
    with path.open("wb") as stream:
        stream.write(_HEADER + "\n".join([*lines, ""]).encode())
        _write_fields(stream, int(np.prod(shape)), fields)


def _write_fields(stream: BinaryIO, n: int, fields: Fields) -> None:
    """Readers take only the first attribute of each kind by default, so later ones go in a FIELD."""
    stream.write(f"POINT_DATA {n}\n".encode())
    firsts = {values.ndim: name for name, values in reversed(list(fields.items()))}
    for rank, name in firsts.items():
        _write_block(stream, _DECLARATIONS[rank].format(name), _as_xyz(fields[name]))
    if others := [name for name in fields if name not in firsts.values()]:
        stream.write(f"FIELD others {len(others)}\n".encode())
    for name in others:
        _write_block(stream, f"{name} {3 ** (fields[name].ndim - 1)} {n} double", _as_xyz(fields[name]))


def _write_block(stream: BinaryIO, declaration: str, values: ArrayLike, kind: str = ">f8") -> None:
    stream.write(f"{declaration}\n".encode())
    np.ascontiguousarray(values, kind).tofile(stream)
    stream.write(b"\n")


def _as_xyz(values: Floats) -> Floats:
    flipped = np.flip(values, tuple(range(1, values.ndim)))
    return np.pad(flipped, [(0, 0), *((0, 3 - size) for size in values.shape[1:])])
