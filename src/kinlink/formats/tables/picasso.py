"""Picasso's localisations: the data set ``locs`` of an HDF5 file."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from kinlink.core.errors import InvalidInput
from kinlink.core.extras import needs_extra
from kinlink.core.points import PIXELS, Points
from kinlink.formats.limits import check_size, opening
from kinlink.formats.reading import Reading, Sheet
from kinlink.formats.tables.columns import points_from_table
from kinlink.formats.tables.npy import sheet_from_array
from kinlink.formats.tables.own_columns import LENGTH_UNIT

with needs_extra("hdf5"):
    import h5py

_UNITS = {"x": PIXELS, "y": PIXELS, "z": "nm"}
_PIXEL_SIZE = re.compile(rb"^Pixelsize: *(\d+(?:\.\d*)?)\s*$", re.MULTILINE)


def read_points(path: Path, **reading: Any) -> Points:
    return points_from_table(read_sheet(path, Reading.of(reading)), **reading)


def read_sheet(path: Path, reading: Reading) -> Sheet:
    with opening(path, "Picasso's HDF5"), h5py.File(path, "r") as file:
        # HDF5 can also stand for the content of other files, which is never followed.
        locs = file["locs"] if isinstance(file.get("locs", getlink=True), h5py.HardLink) else None
        if not isinstance(locs, h5py.Dataset) or not locs.dtype.names or locs.is_virtual or locs.external:
            raise InvalidInput(f"{path} holds no table named locs, as Picasso's files do. Export it as CSV.")
        check_size(path, locs.nbytes)
        sheet = replace(sheet_from_array(locs[()], reading), units=_UNITS, first_frame=0)
        description = path.with_suffix(".yaml")
        if "z" not in sheet.table.columns or reading.spacing is not None or not description.is_file():
            return sheet
        if not (sizes := _PIXEL_SIZE.findall(description.read_bytes())):
            return sheet
    size = float(sizes[-1])
    table = sheet.table.with_columns(
        spacing_z=1.0, spacing_y=size, spacing_x=size, **{LENGTH_UNIT: pl.lit("nm")}
    )
    return replace(sheet, table=table, notes=(f"a pixel is {size:g} nm, as {description.name} says",))
