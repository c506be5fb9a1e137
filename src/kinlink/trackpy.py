"""``link`` and ``link_iter`` as trackpy has them (Crocker and Grier 1996), on kinlink's engine.

trackpy minimises the squared steps, and charges the squared range for each track that is not continued. That
is a matching in which a link gains the squared range less its own square, so no subnetwork is too large.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Floats, Ints, as_floats, sort_into_runs
from kinlink.core.errors import InvalidGate, InvalidInput, InvalidOption, MissingColumn
from kinlink.core.kernel import kernel
from kinlink.core.method import GATE, whole_number
from kinlink.core.points import Points
from kinlink.core.search import Candidates, Forest
from kinlink.core.solver import best_matching
from kinlink.core.tracks import Tracks
from kinlink.tracking.frame_pairs import as_edges, map_frame_pairs

type Range = float | Sequence[float]
_Known = tuple[Floats, Ints, Ints]

_MAX_NEIGHBOURS = 10  # a point may continue only the ten tracks nearest to it, as in trackpy
_FEW_PAIRS = 50_000
_INCLUSIVE = 1 + 1e-9  # a step of exactly the range is still a link
_WAYS_TO_SOLVE = ("adaptive_stop", "adaptive_step", "neighbor_strategy", "link_strategy")


def link(
    f: Any,
    search_range: Range,
    pos_columns: Sequence[str] | None = None,
    t_column: str = "frame",
    *,
    memory: int = 0,
    **solving: Any,
) -> Any:
    """Return a copy of the pandas table ``f``, sorted by frame, with a column ``particle``.

    ``search_range`` is the longest step, or one for each of ``pos_columns``: by default (z,) y and x.
    A particle may be missed for ``memory`` frames. Particles are numbered from 0 as they appear. trackpy's
    options for how to solve, such as ``adaptive_stop``, are taken and not needed.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"frame": [0, 0, 2], "y": 0, "x": [1, 9, 8]})
    >>> link(table, 3, memory=1)["particle"].tolist()
    [0, 1, 1]
    """
    _check(memory, solving)
    if not hasattr(f, "iloc"):
        raise InvalidInput(f"A {type(f).__name__} is no pandas table. Give one, or use kinlink.track.")
    axes = list(pos_columns if pos_columns is not None else "zyx" if "z" in f else "yx")
    if lacking := [name for name in (t_column, *axes) if name not in f]:
        raise MissingColumn(
            f"The table has no column {lacking[0]!r}. Name the columns in pos_columns and t_column."
        )
    times = _numbers(f[t_column])
    if not (np.abs(times) < 2**53).all():
        raise InvalidInput(
            f"Row {np.argmin(np.abs(times) < 2**53)} has no {t_column}. Give it one or remove it."
        )
    frames = f[t_column].to_numpy() if f[t_column].dtype.kind in "iu" else times.astype(np.int64)
    scales, radius = _scales(search_range)
    positions = _scaled(_numbers(f[axes]), frames, scales)
    order = np.argsort(frames)  # the sort that pandas does for trackpy, so that the rows agree
    linked = f.take(order).assign(**{t_column: frames[order]})
    if linked.index.name == t_column:
        linked.index = linked.index.rename(f"{t_column}_index")
    points = Points(positions[order], frames[order].astype(np.int64))
    return linked.assign(
        particle=_link_in_turn(points, radius, memory) if memory else _link_at_once(points, radius)
    )


def link_iter(
    coords_iter: Iterable[Any], search_range: Range, *, memory: int = 0, **solving: Any
) -> Iterator[tuple[Any, list[int]]]:
    """Yield each frame's number and particle ids as it arrives: an (n, ndim) array, or (number, array).

    Only the last ``memory + 1`` frames are kept. As in trackpy, each item is one frame, whatever its number.

    >>> list(link_iter([np.array([[0, 0], [0, 9]]), np.array([[1, 9]])], 3))
    [(0, [0, 1]), (1, [1])]
    """
    _check(memory, solving)
    linker, (scales, radius) = _Linker(memory), _scales(search_range)
    for count, item in enumerate(coords_iter):
        number, coordinates = (count, item) if isinstance(item, np.ndarray) else item
        if len(values := _numbers(coordinates)) == 0:
            yield number, []
        else:
            yield number, linker.add(count, _scaled(values, count, scales), radius).tolist()


def _check(memory: int, solving: dict[str, Any]) -> None:
    whole_number(0).check("memory", memory)
    for name, value in solving.items():
        if value is not None and (name not in _WAYS_TO_SOLVE or value == "drop" or callable(value)):
            raise InvalidOption(
                f"trackpy's {name}={value!r} has no equal here. Leave it out, or use kinlink.track."
            )


def _numbers(values: ArrayLike) -> Floats:
    try:
        return as_floats(values)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"A position or frame is not a number ({error}). Correct or remove it.") from None


def _scales(search_range: Range) -> tuple[list[float], float]:
    """Return what to divide each axis by, so that the range is the same on all of them, and that range."""
    ranges = np.ravel(search_range).tolist()
    for each in ranges or [search_range]:
        GATE.check("search_range", each)
    return ([], ranges[0] * _INCLUSIVE) if len(ranges) == 1 else (ranges, _INCLUSIVE)


def _scaled(positions: Floats, frames: Ints | int, scales: list[float]) -> Floats:
    """Return finite (n, 2|3) positions."""
    if positions.shape[1:] not in ((1,), (2,), (3,)):
        raise InvalidInput(
            f"The positions have shape {positions.shape}. Give one row a point, on 1 to 3 axes."
        )
    if scales and len(scales) != positions.shape[1]:
        raise InvalidGate(f"search_range is {scales}. Give one distance, or {positions.shape[1]}.")
    if positions.shape[1] == 1:
        positions = np.column_stack((np.zeros(len(positions)), positions))
    if not np.isfinite(positions).all():
        Points(positions, np.full(len(positions), frames))  # raises, and names the row
    return positions / scales if scales else positions


def _choose(pairs: Candidates, radius: float) -> Ints:
    # Past the sum of all squares a wider range changes nothing, and would drown them in rounding.
    unlinked = min(radius * radius, 2 * float(pairs.squared.sum()) or 1.0)
    return best_matching(pairs.sources, pairs.targets, unlinked - pairs.squared)


def _link_at_once(points: Points, radius: float) -> Ints:
    """Without memory, no pair of frames depends on another. ``points`` are in frame order."""
    movie = Forest.of(points.positions, points.frames)
    backward = map_frame_pairs(
        lambda pairs: pairs.take(_choose(pairs, radius)),
        movie,
        radius,
        k=_MAX_NEIGHBOURS,
        next_frames=movie.groups - 1,
    )
    tracks = Tracks(points, as_edges(movie, backward)[:, ::-1])
    return np.argsort(tracks.track_ids[tracks.parents < 0])[tracks.track_ids]


def _link_in_turn(points: Points, radius: float, memory: int) -> Ints:
    linker, particles = _Linker(memory), np.empty(len(points), np.int64)
    for start, stop in pairwise(sort_into_runs(points.frames)[1].tolist()):
        particles[start:stop] = linker.add(int(points.frames[start]), points.positions[start:stop], radius)
    return particles


class _Linker:
    """The last position, frame and id of each particle that the next frame may continue."""

    def __init__(self, memory: int) -> None:
        self.memory, self.n_particles, self.frame = int(min(memory, 2**53)), 0, 0
        self.known = np.empty((0, 3)), np.empty(0, np.int64), np.empty(0, np.int64)

    def add(self, frame: int, positions: Floats, radius: float) -> Ints:
        """Return the particle of each position in a later frame."""
        if self.n_particles and positions.shape[1] != self.known[0].shape[1]:
            raise InvalidInput(
                f"Frame {frame} has other axes than those before it. Give all of them the same."
            )
        if frame > self.frame + 1 and len(positions):
            self.add(frame - 1, positions[:0], radius)  # forgets what the empty frames have outlasted
        pairs = _candidates(positions, self.known[0], radius)
        ids, self.known, self.n_particles = _advance(
            self.known, positions, *pairs[:2], _choose(pairs, radius), frame, self.memory, self.n_particles
        )
        self.frame = frame
        return ids


def _candidates(positions: Floats, known: Floats, radius: float) -> Candidates:
    """In a small frame, trying every pair is quicker than growing a tree."""
    if len(positions) * len(known) <= _FEW_PAIRS:
        sources, targets, squared, crowded = _all_pairs(positions, known, radius * radius, _MAX_NEIGHBOURS)
        if not crowded:
            return Candidates(sources, targets, squared)
    forest = Forest.of(known)
    found = forest.within(positions, radius, k=_MAX_NEIGHBOURS)
    return found._replace(targets=forest.rows.take(found.targets))


@kernel
def _all_pairs(positions: Floats, known: Floats, limit: float, most: int) -> tuple[Ints, Ints, Floats, bool]:
    """Return the pairs within the squared ``limit``, and whether a point has more than ``most`` of them."""
    sources, targets = np.empty(len(positions) * most, np.int64), np.empty(len(positions) * most, np.int64)
    distances, count = np.empty(len(sources)), 0
    for source in range(len(positions)):
        full = count + most
        for target in range(len(known)):
            squared = 0.0
            for axis in range(known.shape[1]):
                squared += (positions[source, axis] - known[target, axis]) ** 2
            if squared <= limit:
                if count == full:
                    return sources, targets, distances, True
                sources[count], targets[count], distances[count] = source, target, squared
                count += 1
    return sources[:count], targets[:count], distances[:count], False


@kernel
def _advance(
    known: _Known,
    positions: Floats,
    sources: Ints,
    targets: Ints,
    chosen: Ints,
    frame: int,
    memory: int,
    count: int,
) -> tuple[Ints, _Known, int]:
    """Return the ids of a frame's points, the particles known after it, and how many there have been."""
    places, frames, ids = known
    new_ids, waiting = np.full(len(positions), -1), frames >= frame - memory
    for pair in chosen:
        new_ids[sources[pair]], waiting[targets[pair]] = ids[targets[pair]], False
    size = len(positions) + waiting.sum()
    after = np.empty((size, positions.shape[1])), np.full(size, frame), np.empty(size, np.int64)
    for row in range(len(positions)):
        if new_ids[row] < 0:
            new_ids[row] = count
            count += 1
        after[2][row] = new_ids[row]
        for axis in range(positions.shape[1]):
            after[0][row, axis] = positions[row, axis]
    for row in range(len(ids)):
        if waiting[row]:
            size -= 1
            after[1][size], after[2][size] = frames[row], ids[row]
            for axis in range(positions.shape[1]):
                after[0][size, axis] = places[row, axis]
    return new_ids, after, count
