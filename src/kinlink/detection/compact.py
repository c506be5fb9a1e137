"""Halves the time that a kernel of short loops takes to compile."""

from collections.abc import Callable
from typing import Any

from numba import config, types
from numba.extending import intrinsic


def _typed(typing_context: Any) -> Any:
    def mark(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), mark


compact: Callable[[], None] = (lambda: None) if config.DISABLE_JIT else intrinsic(_typed)  # type: ignore[attr-defined, assignment]
"""Called in a kernel, it keeps the compiler from unrolling and vectorising that kernel's loops.

Each loop would otherwise become several long ones, which only pays along whole rows of an image.
"""
