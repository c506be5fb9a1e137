"""polars waits for ever in a fork of a process in which it has run, since its threads are not forked."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from kinlink.core.errors import ForkedProcess

_POLARS_WORKERS = ("polars-0", "tokio-", "async-executor")
_has_run = _is_stuck = False


def refuse_in_fork() -> None:
    """Call this before polars is used."""
    if _is_stuck:
        raise ForkedProcess(
            "Tables cannot be used in a forked process once polars has run in its parent. Make the pool with "
            'multiprocessing.get_context("spawn"), or use threads, in which kinlink runs in parallel.'
        )


def _before_fork() -> None:
    """Only Linux lists a process's threads. Elsewhere, polars is taken to have run once it is loaded."""
    global _has_run
    if "polars" in sys.modules:
        _has_run |= sys.platform != "linux"
        for name in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # the thread has just ended
                _has_run |= name.read_text(errors="replace").startswith(_POLARS_WORKERS)


def _in_child() -> None:
    global _is_stuck
    _is_stuck = _has_run


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
