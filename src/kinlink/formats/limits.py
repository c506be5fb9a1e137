"""What every reader of tables refuses: a file that is empty, damaged, or too large once unpacked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kinlink.core.errors import InvalidInput, KinlinkError

MOST_BYTES = 16 << 30
MOST_COLUMNS = 20_000
# Tables of measurements pack to between a half and a thirtieth. Deflate can reach a thousandth.
FREE_BYTES = 128 << 20
MOST_EXPANSION = 200


def check_size(path: Path, unpacked: int, packed: int | None = None) -> None:
    """Refuse a file of which ``packed`` bytes, by default all, would become ``unpacked`` bytes."""
    if unpacked > MOST_BYTES:
        raise InvalidInput(
            f"{path} holds more than the limit of {MOST_BYTES >> 30} GiB. Split it by movie or time."
        )
    if unpacked > FREE_BYTES + MOST_EXPANSION * (path.stat().st_size if packed is None else packed):
        raise InvalidInput(
            f"{path} unpacks to more than the limit of {MOST_EXPANSION} times its size. "
            "If you trust it, save it as plain CSV."
        )


def check_width(n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise InvalidInput(
            f"The table has more than the limit of {MOST_COLUMNS:,} columns. Give one row a point."
        )


@contextmanager
def opening(path: Path, kind: str) -> Iterator[None]:
    """Parse, in the block, a file that is read whole."""
    with parsing(path, kind):
        check_size(path, path.stat().st_size)
        yield


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises in the block into one line. A damaged file can raise anything."""
    if not path.is_file():
        raise InvalidInput(f"{path} is not a file. Give {kind} as one file.")
    if path.stat().st_size == 0:
        raise InvalidInput(f"{path} is empty. Export it again.")
    try:
        yield
    except (KinlinkError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120]
        raise InvalidInput(
            f"{path} cannot be read as {kind} ({cause}). Check that it is whole and has the right ending."
        ) from error
