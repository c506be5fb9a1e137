"""Runs a command as a process of its own. On small inputs, starting and ending are most of the time."""

import gc
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from kinlink.cli import COMMANDS, OUT_OF_MEMORY, is_out_of_memory, main

_INTERRUPTED = 130


def run() -> NoReturn:
    hears_ctrl_c = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if hears_ctrl_c:
        signal.signal(signal.SIGINT, _end_interrupted)  # until the imports are done, there is nothing to undo
    from kinlink.core.parallel import EXITING

    def interrupt(*_: object) -> NoReturn:
        EXITING.set()
        raise KeyboardInterrupt

    try:
        if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
            gc.disable()  # imports make many objects and no garbage
            import_module(f"kinlink.cli.{sys.argv[1]}")
            gc.freeze()
            gc.enable()
        sys.unraisablehook = _unless_interrupted
        if hears_ctrl_c:
            signal.signal(signal.SIGINT, interrupt)
        _end(main())
    except BaseException as error:
        # A library that is being loaded may turn Ctrl-C into an error of its own.
        if EXITING.is_set() or isinstance(error, KeyboardInterrupt):
            _end_interrupted()
        if not is_out_of_memory(error):
            raise
        print(OUT_OF_MEMORY, file=sys.stderr)
        _end(1)


def _end_interrupted(*_: object) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("kinlink: interrupted.", file=sys.stderr)
    _end(_INTERRUPTED)


def _end(status: int) -> NoReturn:
    """Every file is closed by now. A normal exit would take Numba apart, and wait for a compiling thread."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _unless_interrupted(error: "sys.UnraisableHookArgs") -> None:
    """polars passes one Ctrl-C on twice, and the second may arrive while a generator is closed."""
    if error.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(error)
