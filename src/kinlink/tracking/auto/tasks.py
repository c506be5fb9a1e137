"""Two ways to keep every worker busy with array arithmetic: one job in parts, or several jobs at once."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from kinlink.core.parallel import COPIES_A_TASK, parallel_map, slices

_ITEMS_A_TASK = 40_000  # few enough to stay in the cache
_WORTH_THREADS = 80_000  # items; with fewer, threads mostly wait for one another


def parts_of(n: int) -> list[slice]:
    """Cut ``range(n)`` into an even number of like parts, if it is long."""
    n_parts = 2 * (n // (2 * _ITEMS_A_TASK) + 1) if n > _WORTH_THREADS else 1
    return slices(n, n // n_parts + 1)


def joined_map[T, R: tuple[NDArray[Any], ...]](function: Callable[[T], R], items: Sequence[T]) -> R:
    """Return the arrays that ``function`` gives for each item, joined along their last axis."""
    pieces = parallel_map(function, items)
    if len(pieces) == 1:
        return pieces[0]
    fields = list(zip(*pieces, strict=True))
    spread = parallel_map if sum(each.size for each in fields[0]) > COPIES_A_TASK else map
    return cast(R, tuple(spread(lambda field: np.concatenate(field, axis=-1), fields)))


def in_parts[R: tuple[NDArray[Any], ...]](function: Callable[[slice], R], n: int) -> R:
    return joined_map(function, parts_of(n))


def at_once(n_items: int, *jobs: Callable[[], Any]) -> list[Any]:
    """Return the result of each job. ``n_items`` is the length of the arrays that they work on."""
    return parallel_map(lambda job: job(), jobs) if n_items > _WORTH_THREADS else [job() for job in jobs]
