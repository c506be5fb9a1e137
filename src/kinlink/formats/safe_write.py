"""Output that appears whole or not at all, and never in place of the input or of someone else's folder."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kinlink.core.errors import OutputRefused

MANIFEST = ".kinlink"
"""Lists the files of a folder that kinlink wrote. Only a folder that holds nothing else is ever replaced."""

_LEFT_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db")


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a place that cannot be written, or must not be. Commands call this before the work."""
    place = Path(os.path.realpath(path))
    if not place.parent.is_dir():
        raise OutputRefused(f"The folder of {path} does not exist. Create it, or choose another.")
    for source in (source.resolve() for source in inputs if source.exists()):
        if _is_within(place, source) or _is_within(source, place):
            how = "is" if place.exists() and place.samefile(source) else f"overlaps {source},"
            raise OutputRefused(f"{path} {how} the input, which is never overwritten. Choose another name.")
    if place.is_dir():
        if (stranger := next(_strangers(place), None)) is not None:
            raise OutputRefused(
                f"{path} is a folder that holds {stranger}, which kinlink did not write with it. "
                "Choose another name, or remove the folder yourself."
            )
    elif place.exists() and not place.is_file():
        raise OutputRefused(f"{path} is a device or a pipe. Give the name of a file.")


@contextmanager
def replacing(path: Path, inputs: Iterable[Path] = (), scratch: Path | None = None) -> Iterator[Path]:
    """Yield a draft path of the same name, which takes the place of ``path`` if the block succeeds.

    The block makes the draft, as a file or as a folder. It lies beside ``path``, or in ``scratch``.
    """
    try:
        check_destination(path, inputs)
        place = Path(os.path.realpath(path))
        with TemporaryDirectory(prefix=".kinlink-", dir=scratch or place.parent) as folder:
            draft = Path(folder, path.name or place.name)
            yield draft
            if draft.is_dir():
                (draft / MANIFEST).write_bytes(b"\n".join(map(os.fsencode, sorted(_files(draft)))))
            if place.exists() and place.is_dir() == draft.is_dir():
                shutil.copymode(place, draft)  # a private result stays private
            if draft.is_dir() and place.is_dir():
                check_destination(path)  # again, since something may have been put there meanwhile
                _swap(draft, place)
            else:
                draft.replace(place)
    except OSError as error:
        raise OutputRefused(
            f"{path} could not be written ({error.strerror or error}). Choose another place."
        ) from error


def files_written(folder: Path) -> set[str]:
    """Return the names of the files that kinlink put in a folder: none, if it did not write it."""
    if not (folder / MANIFEST).is_file():
        return set()
    return {MANIFEST, *os.fsdecode((folder / MANIFEST).read_bytes()).split("\n")}


def _is_within(inner: Path, outer: Path) -> bool:
    """Compare files and not names, for the sake of hard links and of disks that ignore letter case."""
    return outer.exists() and any(each.exists() and each.samefile(outer) for each in (inner, *inner.parents))


def _files(folder: Path) -> Iterator[str]:
    entries = (entry for entry in folder.rglob("*") if entry.is_symlink() or not entry.is_dir())
    return (entry.relative_to(folder).as_posix() for entry in entries)


def _strangers(folder: Path) -> Iterator[str]:
    if not (ours := files_written(folder)):
        return (entry.name for entry in folder.iterdir())
    return (name for name in _files(folder) if name not in ours and not name.endswith(_LEFT_BY_FILE_BROWSERS))


def _swap(draft: Path, place: Path) -> None:
    """Put a folder in the place of another, in one step where the system can, so that a kill leaves one."""
    if _exchanged(os.fsencode(draft), os.fsencode(place)):
        return
    old = place.rename(draft.parent.with_name(f"{place.name}{draft.parent.name}"))
    try:
        draft.rename(place)
    except BaseException:
        old.rename(place)
        raise
    shutil.rmtree(old)


def _exchanged(one: bytes, other: bytes) -> bool:
    library = None if sys.platform == "win32" else ctypes.CDLL(None)
    here, exchange = -100, 2  # AT_FDCWD, and RENAME_EXCHANGE on Linux or RENAME_SWAP on macOS
    if on_linux := getattr(library, "renameat2", None):
        return bool(on_linux(here, one, here, other, exchange) == 0)
    if on_macos := getattr(library, "renamex_np", None):
        return bool(on_macos(one, other, exchange) == 0)
    return False
