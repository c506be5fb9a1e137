"""The flag that sends a command's work to a Dask cluster."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kinlink.core.errors import InvalidOption
from kinlink.core.extras import needs_extra
from kinlink.core.parallel import Executor

_SECONDS_TO_CONNECT = 10


def add_scheduler_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers see the same files"
    )


@contextmanager
def connected(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    with needs_extra("dask"):
        import distributed
    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InvalidOption(
            f"No Dask scheduler answers at {address} ({error}). Give the address that dask scheduler prints."
        ) from error
    with client:
        yield client
