"""The name of an output that the user did not name."""

from pathlib import Path

from kinlink.core.errors import OutputRefused


def beside(source: Path, ending: str, mark: bytes) -> Path:
    """Return a name next to ``source``. A file that is there without our ``mark`` is another program's."""
    source = source.absolute()
    path = source.with_name(Path(source.name.removesuffix(".gz")).stem + ending)
    if path.is_file():
        with path.open("rb") as stream:
            if mark not in stream.read(1 << 16):
                raise OutputRefused(f"{path} exists, and kinlink did not write it. Give a name with -o.")
    return path
