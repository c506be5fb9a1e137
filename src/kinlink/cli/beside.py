"""The names of outputs that the user did not name."""

from pathlib import Path

from kinlink.core.errors import OutputRefused


def beside(source: Path, ending: str, mark: bytes, flag: str = "-o") -> Path:
    """Return a name next to ``source``, checked as by :func:`unless_foreign`."""
    folder = (source if source.name not in ("", "..") else source.resolve()).parent
    return unless_foreign(folder / f"{stem(source)}{ending}", mark, flag)


def unless_foreign(path: Path, mark: bytes, flag: str = "-o") -> Path:
    """A file that is there without our ``mark`` is another program's, such as an export of tracks."""
    if path.is_file():
        with path.open("rb") as stream:
            if mark not in stream.read(1 << 20):
                raise OutputRefused(f"{path} exists, and kinlink did not write it. Give a name with {flag}.")
    return path


def stem(path: Path) -> str:
    """Return a name without its endings, but with other dots, as in dose0.5.csv.gz."""
    name = path.name if path.name not in ("", "..") else path.resolve().name
    if path.is_dir() and not name.lower().endswith((".zarr", ".geff")):
        return name
    return Path(name.removesuffix(".gz")).stem.removesuffix(".ome")
