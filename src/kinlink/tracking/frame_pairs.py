"""What the trackers share: candidate links from each frame to the next, in batches spread over threads."""

from collections.abc import Callable

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.parallel import COPIES_A_TASK, parallel_map
from kinlink.core.search import Candidates, Forest
from kinlink.core.trees import batches


def map_frame_pairs[R](
    function: Callable[[Candidates], R],
    movie: Forest,
    radius: float,
    *,
    k: int | None = None,
    next_frames: Ints | None = None,
) -> list[R]:
    """Call ``function`` on the candidates of each batch of whole frame pairs.

    Both ends of a candidate are numbered as in ``movie``. Batches do not depend on the number of workers.
    """
    next_index = movie.index_of_group(movie.groups + 1 if next_frames is None else next_frames)

    def run(batch: slice) -> R:
        span = movie.span(batch)
        found = movie.within(movie.positions[span], radius, movie.per_point(next_index, batch), k)
        np.add(found.sources, span.start, out=found.sources)
        return function(found)

    return parallel_map(run, batches(movie.starts), "Linking")


def as_edges(movie: Forest, parts: list[Candidates]) -> Ints:
    """Return batches of links as (k, 2) rows of the input."""
    starts = np.cumsum([0, *(len(part.sources) for part in parts)])
    edges = np.empty((starts[-1], 2), np.int64)

    def fill(run: slice) -> None:
        for part, start in zip(parts[run], starts[run], strict=True):
            block = edges[start : start + len(part.sources)]
            block[:, 0], block[:, 1] = movie.rows.take(part.sources), movie.rows.take(part.targets)

    parallel_map(fill, batches(starts, COPIES_A_TASK))
    return edges
