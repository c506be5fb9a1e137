"""Optional dependencies, which load on use."""

from collections.abc import Iterator
from contextlib import contextmanager

from kinlink.core.errors import MissingExtra


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into the command that installs ``extra``."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'This needs {error.name}, which is not installed. Run: pip install "kinlink[{extra}]"'
        ) from error
