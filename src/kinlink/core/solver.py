"""The exact solver: a sparse matching of greatest total gain, in which any point may stay unmatched.

Rows join one at a time along shortest augmenting paths (Jonker and Volgenant 1987). Every column has a price,
and every matched row holds the column that is worth most to it at those prices, which proves the optimum.
A row may also give up its column for nothing, so no dummy columns are needed and a search stays local.
"""

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import checkpoint

_STEPS_A_CALL = 10_000_000  # a few hundredths of a second, so that Ctrl-C is heard
_UNSEEN, _SETTLED = -1, -2


def best_matching(rows: Ints, columns: Ints, gains: Floats) -> Ints:
    """Return which candidates to take so that no row or column is used twice and their gains sum highest.

    Candidate ``i`` joins ``rows[i]`` to ``columns[i]``. One that gains nothing is never taken. Ties go by the
    order of the arguments alone. Memory follows the candidates and the range of their numbers.

    >>> best_matching(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([5.0, 4.0, 3.0])).tolist()
    [1, 2]
    """
    if len(rows) == 0:
        return np.empty(0, np.int64)
    starts, order, columns, gains = _gather_by_row(as_ints(rows), as_ints(columns), as_floats(gains))
    n_rows, n_columns = len(starts) - 1, int(columns.max(initial=-1)) + 1
    taken, owners, prices = np.full(n_rows, -1), np.full(n_columns, -1), np.zeros(n_columns)
    waiting = np.empty(n_rows, np.int64)
    waiting = waiting[: _take_favourites(starts, columns, gains, taken, owners, waiting)]
    losses, places = np.empty(n_columns), np.full(n_columns, _UNSEEN)
    scratch = np.empty((4, n_columns), np.int64)
    while len(waiting):
        checkpoint()
        waiting = waiting[
            _augment(waiting, starts, columns, gains, taken, owners, prices, losses, places, scratch) :
        ]
    return order.take(taken[taken >= 0])


@kernel
def _gather_by_row(rows: Ints, columns: Ints, gains: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Group the candidates that gain something by row, and number rows and columns from 0."""
    first_row, last_row, first_column = rows[0], rows[0], columns[0]
    for candidate in range(len(rows)):
        first_row, last_row = min(first_row, rows[candidate]), max(last_row, rows[candidate])
        first_column = min(first_column, columns[candidate])
    starts = np.zeros(last_row - first_row + 3, np.int64)
    for candidate in range(len(rows)):
        starts[np.uint64(rows[candidate] - first_row + 2)] += gains[candidate] > 0
    for row in range(2, len(starts)):
        starts[row] += starts[row - 1]
    order, kept_columns, kept_gains = (
        np.empty(starts[-1], np.int64),
        np.empty(starts[-1], np.int64),
        np.empty(starts[-1]),
    )
    for candidate in range(len(rows)):
        if gains[candidate] > 0:
            cursor = np.uint64(rows[candidate] - first_row + 1)
            place = np.uint64(starts[cursor])
            starts[cursor] += 1
            order[place], kept_gains[place] = candidate, gains[candidate]
            kept_columns[place] = columns[candidate] - first_column
    return starts[:-1], order, kept_columns, kept_gains


@lean_kernel
def _take_favourites(
    starts: Ints, columns: Ints, gains: Floats, taken: Ints, owners: Ints, waiting: Ints
) -> int:
    """Give each row its best column if that is free. List the rows that must wait, and return their count."""
    n_waiting = 0
    for row in range(len(taken)):
        favourite, most = -1, 0.0
        for candidate in range(starts[row], starts[row + 1]):
            gain = gains[candidate]
            if gain > most or (gain == most and owners[columns[favourite]] >= 0):
                favourite, most = candidate, gain
        if favourite >= 0 and owners[columns[favourite]] < 0:
            taken[row], owners[columns[favourite]] = favourite, row
        elif favourite >= 0:
            waiting[n_waiting] = row
            n_waiting += 1
    return n_waiting


@lean_kernel
def _augment(
    waiting: Ints,
    starts: Ints,
    columns: Ints,
    gains: Floats,
    taken: Ints,
    owners: Ints,
    prices: Floats,
    losses: Floats,
    places: Ints,
    scratch: Ints,
) -> int:
    """Add waiting rows by Dijkstra's search until the budget is spent, and return how many were added.

    ``losses[c]`` is the least that is lost along a chain of rows whose last takes column ``c``. A chain ends
    at a free column, or with a row that gives up.
    """
    heap, seen, via_row, via_candidate = scratch[0], scratch[1], scratch[2], scratch[3]
    steps = 0
    for n_added in range(len(waiting)):
        if steps > _STEPS_A_CALL:
            return n_added
        row = last_row = waiting[n_added]
        last_candidate = -1
        so_far = least = 0.0
        n_heap = n_seen = 0
        while True:
            steps += starts[row + 1] - starts[row] + 16
            for candidate in range(starts[row], starts[row + 1]):
                column = columns[candidate]
                loss = so_far + prices[column] - gains[candidate]
                if loss >= least:
                    continue
                if owners[column] < 0:
                    least, last_row, last_candidate = loss, row, candidate
                    continue
                if places[column] == _UNSEEN:
                    seen[n_seen], places[column] = column, n_heap
                    n_seen += 1
                    n_heap += 1
                elif places[column] == _SETTLED or loss >= losses[column]:
                    continue
                losses[column], via_row[column], via_candidate[column] = loss, row, candidate
                _sift_up(heap, places, losses, column)
            if n_heap == 0 or losses[heap[0]] >= least:
                break
            column = heap[0]
            n_heap -= 1
            _sift_down(heap, places, losses, n_heap)
            places[column] = _SETTLED
            row = owners[column]
            so_far = losses[column] + gains[taken[row]] - prices[column]
            if so_far < least:
                least, last_row, last_candidate = so_far, row, -1

        for each in range(n_seen):
            column = seen[each]
            if places[column] == _SETTLED:
                prices[column] += least - losses[column]
            places[column] = _UNSEEN
        row, candidate = last_row, last_candidate
        while True:
            released, taken[row] = taken[row], candidate
            if candidate >= 0:
                owners[columns[candidate]] = row
            if released < 0:
                break
            row, candidate = via_row[columns[released]], via_candidate[columns[released]]
    return len(waiting)


@lean_kernel
def _sift_up(heap: Ints, places: Ints, losses: Floats, column: int) -> None:
    place = places[column]
    while place and losses[heap[(place - 1) >> 1]] > losses[column]:
        heap[place] = heap[(place - 1) >> 1]
        places[heap[place]] = place
        place = (place - 1) >> 1
    heap[place], places[column] = column, place


@lean_kernel
def _sift_down(heap: Ints, places: Ints, losses: Floats, size: int) -> None:
    """Fill the top of the heap with the column just past its end."""
    column, place, child = heap[size], 0, 1
    while child < size:
        child += child + 1 < size and losses[heap[child + 1]] < losses[heap[child]]
        if losses[heap[child]] >= losses[column]:
            break
        heap[place], places[heap[child]] = heap[child], place
        place, child = child, 2 * child + 1
    heap[place], places[column] = column, place
