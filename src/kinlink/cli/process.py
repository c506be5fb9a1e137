"""Runs a command as a process of its own. On small inputs, starting and ending are most of the time."""

import gc
import os
import sys
from importlib import import_module
from typing import NoReturn

from kinlink.cli import COMMANDS, main


def run() -> NoReturn:
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        gc.disable()  # imports make many objects and no garbage
        import_module(f"kinlink.cli.{sys.argv[1]}")
        gc.freeze()
        gc.enable()
    sys.unraisablehook = _unless_interrupted
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # every file is closed by now, and taking Numba apart is slow


def _unless_interrupted(error: "sys.UnraisableHookArgs") -> None:
    """polars passes one Ctrl-C on twice, and the second may arrive while a generator is closed."""
    if error.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(error)
