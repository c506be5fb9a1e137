"""What every reader refuses: a file that is empty, damaged, or too large once unpacked."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinlink.core.errors import InvalidInput, KinlinkError
from kinlink.core.parallel import checkpoint

MOST_BYTES = 16 << 30
MOST_COLUMNS = 20_000
# Tables of measurements pack to between a half and a thirtieth. Deflate can reach a thousandth.
FREE_BYTES = 128 << 20
MOST_EXPANSION = 200
BLOCK_BYTES = 1 << 22

_LONGEST_CAUSE = 160  # characters of a library's own message


def check_size(path: Path, unpacked: int, packed: int | None = None) -> None:
    """Refuse a file of which ``packed`` bytes, by default all, would become ``unpacked`` bytes."""
    if unpacked > MOST_BYTES:
        raise InvalidInput(
            f"{path} holds more than the limit of {MOST_BYTES >> 30} GiB. Split it by movie or time."
        )
    if unpacked > FREE_BYTES + MOST_EXPANSION * (path.stat().st_size if packed is None else packed):
        raise InvalidInput(
            f"{path} unpacks to more than the limit of {MOST_EXPANSION} times its size. "
            "If you trust it, save it without compression."
        )


def check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise InvalidInput(
            f"The table has more than the limit of {MOST_COLUMNS:,} columns. Give one row a point."
        )


def read_blocks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes a block at a time, unpacked if its name ends in ``.gz``."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
        while block := stream.read(BLOCK_BYTES):
            checkpoint()
            check_size(path, stream.tell(), file.tell())
            yield block


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """Parse, in the block, one file that is read whole."""
    if not path.is_file():
        raise InvalidInput(f"{path} is not a file. Give {kind} as one file.")
    with parsing(path, kind):
        check_size(path, path.stat().st_size)
        yield


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises in the block into one line. A damaged file can raise anything."""
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise InvalidInput(f"{path} is empty. Export it again.")
        yield
    except KinlinkError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        cause = f"it lacks {cause_of(error)}" if isinstance(error, KeyError) else cause_of(error)
        raise InvalidInput(
            f"{path} cannot be read as {kind} ({cause}). Check that it is whole and has the right ending."
        ) from error


def cause_of(error: BaseException) -> str:
    """Return the start of a library's message, to be quoted within one line."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:_LONGEST_CAUSE]
