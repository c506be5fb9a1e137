"""The table of file formats, and the calls that choose from it by ending."""

from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinlink.core.errors import InvalidInput, KinlinkError, OutputRefused
from kinlink.formats.safe_write import replacing

if TYPE_CHECKING:
    from kinlink.core.tracks import Tracks

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class Format:
    """A module that defines some of ``read_points(path, **reading)``, ``load(path)`` and ``save(tracks, path)``."""

    module: str
    endings: tuple[str, ...]


FORMATS = {
    "csv": Format("kinlink.formats.text", (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".txt.gz")),
    "excel": Format("kinlink.formats.excel", (".xlsx", ".xls")),
    "numpy": Format("kinlink.formats.npy", (".npy",)),
    "matlab": Format("kinlink.formats.matlab", (".mat",)),
    "parquet": Format("kinlink.formats.parquet", (".parquet",)),
    "trackmate": Format("kinlink.formats.trackmate", (".xml", ".xml.gz")),
}


def handler(path: Path, job: str, format: str | None = None) -> Any:
    """Return the function that does ``job`` for the named format, or for the one that ``path`` ends in."""
    error: type[KinlinkError] = OutputRefused if job == "save" else InvalidInput
    if job != "save" and not path.exists():
        raise InvalidInput(f"{path} does not exist. Check the path.")
    by_ending = (name for name, each in FORMATS.items() if path.name.lower().endswith(each.endings))
    format = format or next(by_ending, None)
    if format not in FORMATS:
        endings = ", ".join(ending for each in FORMATS.values() for ending in each.endings)
        raise error(f"The format of {path} is not known. Use one of these endings: {endings}.")
    if not hasattr(module := import_module(FORMATS[format].module), job):
        raise error(f"kinlink cannot {job.replace('_', ' ')} in the {format} format. Use .csv or .parquet.")
    return getattr(module, job)


def load(path: FilePath, format: str | None = None) -> "Tracks":
    """Read tracks that were saved, in the format that the ending or ``format`` names."""
    tracks: Tracks = handler(Path(path), "load", format)(Path(path))
    return tracks


def save(tracks: "Tracks", path: FilePath, format: str | None = None) -> None:
    """Write tracks, whole or not at all, and never over what they were read from."""
    write = handler(Path(path), "save", format)
    with replacing(Path(path), tracks.points.sources) as draft:
        write(tracks, draft)
