"""The one decorator for compiled loops.

A cached kernel does not notice edits to other files, so a kernel calls only kernels of its own file and
takes settings as arguments.
"""

import logging
import os
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

_CACHE = not os.environ.get("KINLINK_NO_CACHE")


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile ``function`` on first use, without the GIL, and keep the result on disk where possible."""
    return _compile(function)


def lean_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that makes and returns no array, and so need not count references to those it is given.

    The atomic counting on each call to a helper would otherwise cost as much as a small helper itself.
    """
    return _compile(function, _nrt=False, forceinline=True)


def fused_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A lean kernel that may multiply and add in one instruction."""
    return _compile(function, _nrt=False, forceinline=True, fastmath={"contract"})


def _compile[**P, R](function: Callable[P, R], **options: Any) -> Callable[P, R]:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = numba.njit(cache=_CACHE, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        compiled = numba.njit(**options)(function)
    return cast(Callable[P, R], compiled)


class _CompileNotice(event.Listener):
    """Explains, once, the seconds that a first run spends in the compiler."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("kinlink."):
            self.given = True
            logging.getLogger("kinlink").warning(
                "kinlink is compiling a step for this machine. That happens once for each step."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())  # type: ignore[no-untyped-call]
