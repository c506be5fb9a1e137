"""MATLAB's .mat up to version 7: a matrix, a struct of columns, or a cell array with one matrix a frame."""

import struct
import zlib
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version

from kinlink.core.errors import InvalidInput
from kinlink.core.points import Points
from kinlink.core.tables import new_table
from kinlink.formats.limits import check_size, opening
from kinlink.formats.reading import Reading, Sheet, spelled
from kinlink.formats.tables.column_names import listed, names_positions
from kinlink.formats.tables.columns import named, points_from_table
from kinlink.formats.tables.frames import points_from_tables
from kinlink.formats.tables.npy import sheet_from_array

_HEADER_BYTES = 128
_COMPRESSED = 15  # the type of a data element


def read_points(path: Path, **options: Any) -> Points:
    reading = Reading.of(options)
    array = _read_variable(path, reading)
    if array.dtype != object:
        return points_from_table(_as_sheet(array, reading), **options)
    one_frame = replace(reading, single_frame=True)
    sheets = [_as_sheet(np.asarray(cell), one_frame) for cell in array.ravel(order="F")]
    return points_from_tables(sheets, {"frame": range(len(sheets))}, options)


def read_sheet(path: Path, reading: Reading) -> Sheet:
    return _as_sheet(_read_variable(path, reading), reading)


def _as_sheet(array: NDArray[Any], reading: Reading) -> Sheet:
    if not array.dtype.names:
        return sheet_from_array(array if array.size else np.empty(0), reading)
    fields = {
        name: np.concatenate([np.ravel(each) for each in array[name].flat]) for name in array.dtype.names
    }
    length = max(map(len, fields.values()))
    columns = {
        name: each for name, each in fields.items() if len(each) == length and each.dtype.kind in "iufbU"
    }
    others = [name for name in fields if name not in columns]
    notes = (f"left out, as they are no columns: {listed(others)}",) if others else ()
    return named(Sheet(new_table(columns), notes=notes), reading)


def _read_variable(path: Path, reading: Reading) -> NDArray[Any]:
    """Return the variable that was asked for, or the only one that could hold points, or all as a struct."""
    with opening(path, "a MATLAB file"), path.open("rb") as stream:
        if (version := matfile_version(stream)[0]) == 2:
            raise InvalidInput(f"{path} is a MATLAB 7.3 file, which is HDF5. Save it with -v7, or as CSV.")
        if version == 1:
            check_size(path, _unpacked_size(path))
        variables = {name: (shape, kind) for name, shape, kind in whosmat(stream)}
        check_size(path, sum(prod(shape) for shape, _ in variables.values()))
        if reading.sheet is None and names_positions(list(variables), reading):
            content = loadmat(stream)
            return np.array(
                [tuple(content[name] for name in variables)], [(name, object) for name in variables]
            )
        found = [name for name, each in variables.items() if _may_hold_points(*each)]
        found = found if reading.sheet is None else [name for name in variables if name == reading.sheet]
        if len(found) != 1:
            raise InvalidInput(
                f"{path} has the variables {listed(list(variables))}. Name the matrix, struct or cell array "
                f"of points with {spelled('sheet')}. A MATLAB table must be saved with writetable."
            )
        return np.asarray(loadmat(stream, variable_names=found)[found[0]])


def _may_hold_points(shape: tuple[int, ...], kind: str) -> bool:
    if kind in ("cell", "struct"):
        return prod(shape) > 0
    return min(shape) > 1 and kind.startswith(("double", "single", "int", "uint"))


def _unpacked_size(path: Path) -> int:
    """Add up the sizes that the variables state. A compressed one states it in its first eight bytes."""
    total = 0
    with path.open("rb") as stream:
        tag = struct.Struct("<II" if stream.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        while opening_tag := stream.read(tag.size):
            kind, size = tag.unpack(opening_tag)
            end = stream.tell() + size
            if kind == _COMPRESSED:
                size = tag.unpack(zlib.decompressobj().decompress(stream.read(4096), tag.size))[1]
            total += size
            stream.seek(end)
    return total
