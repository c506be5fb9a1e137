"""Ways to keep every worker busy with array arithmetic: one job in parts, or several jobs at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from kinlink.core.parallel import parallel_map, slices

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
    # Memory that a worker takes is not given to other threads later, so this thread takes it.
    joined = tuple(
        np.empty((*each[0].shape[:-1], sum(piece.shape[-1] for piece in each)), each[0].dtype)
        for each in fields
    )
    at_once(
        joined[0].size,
        *(partial(np.concatenate, each, -1, out) for each, out in zip(fields, joined, strict=True)),
    )
    return cast(R, joined)


def in_parts[R: tuple[NDArray[Any], ...]](function: Callable[[slice], R], n: int) -> R:
    """Return the arrays that ``function`` gives for the parts of ``range(n)``, joined."""
    return joined_map(function, parts_of(n))


def item_by_item[R: tuple[NDArray[Any], ...]](function: Callable[[slice], R], n: int) -> R:
    """The same for arrays with one entry an item, which need no memory twice."""
    if len(parts := parts_of(n)) == 1:
        return function(parts[0])
    whole = tuple(np.empty((*each.shape[:-1], n), each.dtype) for each in function(slice(0, 0)))

    def fill(part: slice) -> None:
        for array, piece in zip(whole, function(part), strict=True):
            array[..., part] = piece

    parallel_map(fill, parts)
    return cast(R, whole)


def at_once(n_items: int, *jobs: Callable[[], Any]) -> list[Any]:
    """Return the result of each job. ``n_items`` is the length of the arrays that they work on."""
    return parallel_map(lambda job: job(), jobs) if n_items > _WORTH_THREADS else [job() for job in jobs]
