"""The table of file formats, and the calls that choose from it."""

import re
from dataclasses import dataclass, replace
from importlib import import_module
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinlink.core.errors import InvalidInput, InvalidOption, KinlinkError, OutputRefused
from kinlink.core.forks import refuse_in_fork
from kinlink.formats.safe_write import check_destination, replacing

if TYPE_CHECKING:
    from kinlink.core.tracks import Tracks

type FilePath = str | PathLike[str]
_CTC_RESULT = re.compile(r".*_RES|\d+_res")  # and not high_res
_WRITING = ("save", "write_table")


@dataclass(frozen=True)
class Format:
    """A module with some of ``read_points(path, **reading)``, ``load(path)`` and ``save(tracks, path)``."""

    module: str
    endings: tuple[str, ...]
    signs: tuple[str, ...] = ()
    """Files by which a folder in this format is known, whatever its name."""
    holds_links: bool = False
    """Whether the format is made for tracks, and is no plain table."""
    read_only: bool = False


FORMATS = {
    "ctc": Format(
        "kinlink.formats.exchange.ctc",
        (".ctc", "res_track.txt", "man_track.txt"),
        ("res_track.txt", "man_track.txt", "TRA/man_track.txt"),
        holds_links=True,
    ),
    "csv": Format("kinlink.formats.tables.text", (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")),
    "excel": Format("kinlink.formats.tables.excel", (".xlsx", ".xls"), read_only=True),
    "numpy": Format("kinlink.formats.tables.npy", (".npy",), read_only=True),
    "matlab": Format("kinlink.formats.tables.matlab", (".mat",), read_only=True),
    "picasso": Format("kinlink.formats.tables.picasso", (".hdf5",), read_only=True),
    "mtrackj": Format("kinlink.formats.tables.mtrackj", (".mdf",), read_only=True),
    "parquet": Format("kinlink.formats.tables.parquet", (".parquet",)),
    "trackmate": Format("kinlink.formats.exchange.trackmate", (".xml", ".xml.gz"), holds_links=True),
    "isbi": Format("kinlink.formats.exchange.isbi", (), holds_links=True),
    "masks": Format("kinlink.formats.images.masks", (".tif", ".tiff")),
    "geff": Format("kinlink.formats.exchange.geff", (".geff", ".zarr"), ("nodes/ids",), holds_links=True),
}


def format_of(path: Path) -> str | None:
    """Return the name of the format that a folder's content or a path's ending stands for, if any."""
    by_sign = (name for name, each in FORMATS.items() if any((path / sign).exists() for sign in each.signs))
    by_ending = (name for name, each in FORMATS.items() if path.name.lower().endswith(each.endings))
    is_new = not (path.is_dir() and any(path.iterdir()))
    by_name = "ctc" if _CTC_RESULT.fullmatch(path.name) and is_new else None
    return next(by_sign, None) or next(by_ending, None) or by_name


def handler(path: Path, job: str, format: str | None = None) -> Any:
    """Return the function that does ``job`` for the named format, or for that of ``path``."""
    refuse_in_fork()
    error: type[KinlinkError] = OutputRefused if job in _WRITING else InvalidInput
    if format is not None and format not in FORMATS:
        raise InvalidOption(f"format is {format!r}. Give one of: {', '.join(FORMATS)}.")
    if job not in _WRITING and not path.exists():
        raise InvalidInput(f"{path} does not exist. Check the path.")
    if (format := format or format_of(path)) is None:
        if job in _WRITING and path.is_dir():
            check_destination(path)
        able = (each for each in FORMATS.values() if not (each.read_only and job in _WRITING))
        endings = ", ".join(end for each in able for end in each.endings if end.startswith("."))
        raise error(f"The format of {path} is not known. Name it, or use one of these endings: {endings}.")
    if not hasattr(module := import_module(FORMATS[format].module), job):
        raise error(f"kinlink cannot {job.replace('_', ' ')} in the {format} format. Use .csv or .parquet.")
    return getattr(module, job)


def load(path: FilePath, format: str | None = None) -> "Tracks":
    """Read tracks that kinlink or another tool saved, in the format that the ending or ``format`` names."""
    place = Path(path).expanduser()
    tracks: Tracks = handler(place, "load", format)(place)
    tracks.points = replace(tracks.points, sources=(*tracks.points.sources, place.resolve()))
    return tracks


def save(tracks: "Tracks", path: FilePath, format: str | None = None, **options: Any) -> None:
    """Write tracks, whole or not at all, and never over what they were read from.

    ``options`` are those of the format, such as ``radius`` for the Cell Tracking Challenge's markers.
    """
    place = Path(path).expanduser()
    write = handler(place, "save", format)
    if unknown := sorted(options.keys() - signature(write).parameters):
        raise InvalidOption(f"{unknown[0]} is no option of the format of {path}. Leave it out.")
    with replacing(place, tracks.points.sources) as draft:
        write(tracks, draft, **options)
