"""Output that appears whole or not at all, and never in place of the input."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kinlink.core.errors import OutputRefused


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a place that cannot be written, or must not be. Commands call this before the work."""
    if not path.resolve().parent.is_dir():
        raise OutputRefused(f"The folder of {path} does not exist. Create it, or choose another.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise OutputRefused(f"{path} is the input, which is never overwritten. Choose another name.")


@contextmanager
def replacing(path: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft path of the same name, which takes the place of ``path`` if the block succeeds."""
    check_destination(path, inputs)
    try:
        with TemporaryDirectory(prefix=".kinlink-", dir=path.resolve().parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            draft.replace(path.resolve())
    except OSError as error:
        raise OutputRefused(
            f"{path} could not be written ({error.strerror or error}). Choose another place."
        ) from error
