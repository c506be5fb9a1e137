"""The names of outputs that the user did not name."""

import os
import re
from itertools import takewhile
from pathlib import Path

from kinlink.core.errors import OutputRefused
from kinlink.formats.file_series import files_of

type Input = Path | list[Path]
"""A file, a folder or a pattern, or the files of one movie."""

type Mark = bytes | tuple[bytes, ...]
"""What our own files hold, or several things of which they hold one."""

_SEARCHED_BYTES = 1 << 20


def beside(source: Input, ending: str, mark: Mark, flag: str = "-o") -> Path:
    """Return a name next to ``source``, checked as by :func:`unless_foreign`."""
    if files := files_of(source):
        folder = Path(os.path.commonpath([path.absolute().parent for path in files]))
    else:
        assert isinstance(source, Path)
        folder = (source if source.name not in ("", "..") else source.resolve()).parent
    return unless_foreign(folder / f"{stem(source)}{ending}", mark, flag)


def unless_foreign(path: Path, mark: Mark, flag: str = "-o") -> Path:
    """A file that is there without our ``mark`` is another program's, such as an export of tracks."""
    if path.is_file():
        with path.open("rb") as stream:
            head = stream.read(_SEARCHED_BYTES)
            stream.seek(max(0, path.stat().st_size - _SEARCHED_BYTES))
            ends = head + stream.read()
            if not any(each in ends for each in ([mark] if isinstance(mark, bytes) else mark)):
                raise OutputRefused(f"{path} exists, and kinlink did not write it. Give a name with {flag}.")
    return path


def stem(source: Input) -> str:
    """Return a name without its endings, but with other dots, as in dose0.5.csv.gz.

    Of several files, it is the start and the end that their names share.
    """
    if files := files_of(source):
        stems = [_stem(path) for path in files]
        start = _shared_start(stems)
        end = _shared_start([each[len(start) :][::-1] for each in stems])[::-1]
        shared = (
            re.sub(r"[-_. ]*\d*$", "", start) + re.sub(r"^\d+", "", end) if len(set(stems)) > 1 else start
        )
        return shared.strip("-_. ") or files[0].resolve().parent.name
    assert isinstance(source, Path)
    return _stem(source)


def _shared_start(texts: list[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in alike)


def _stem(path: Path) -> str:
    name = path.name if path.name not in ("", "..") else path.resolve().name
    if path.is_dir() and not name.lower().endswith((".zarr", ".geff")):
        return name
    return Path(name.removesuffix(".gz")).stem.removesuffix(".ome").removesuffix(".companion")
