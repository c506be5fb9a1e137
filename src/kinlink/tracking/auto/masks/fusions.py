"""Where the cells lie inside a merged mask, judged by how they lay before and after."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.masks.events import FUSION, MERGED, PARTING, STAYS_MERGED
from kinlink.tracking.auto.masks.mistakes import Mistakes
from kinlink.tracking.auto.masks.student import Student

# How much two unrelated cells in one place differ: on each axis, in radii of their mask, and in share.
_UNRELATED_APART, _UNRELATED_SHARE = 0.5, 0.24
_LEAST_ODDS = 0.3  # a division or a push during a merge also changes how its cells lie
_ROUNDS = 30


class Fusions(NamedTuple):
    """The cells that may lie in merged masks. Those of a mask follow one another."""

    objects: Ints
    offsets: Floats
    """From the centre of the mask."""
    shares: Floats
    """Of its size."""
    chances: Floats
    """That the mask is merged."""

    @classmethod
    def of(cls, mistakes: Mistakes) -> Self:
        """The cells pass evenly from how they lay before they merged to how they lie when they part."""
        shapes, chances = mistakes.groups.shapes, mistakes.chances(MERGED)
        objects, layouts, lengths, odds = [], [np.empty((0, shapes.ndim + 1))], [], []
        for run, known in _runs(mistakes, chances):
            start, end, returns = known[0], known[0], 0.0
            if len(known) == 2 and len(start) == len(known[1]):
                end, returns = _returned(mistakes, run, *known)
            odds.append(np.exp([returns, mistakes.looks_merged[run].mean()]))
            objects += np.repeat(run, len(start)).tolist()
            lengths.append(len(run) * len(start))
            layouts += list(np.linspace(start, end, len(run) + 2)[1:-1])
        joined, merged = np.concatenate(layouts), np.array(objects, np.int64)
        real = np.repeat(_chances_of_return(*np.reshape(odds, (-1, 2)).T), np.array(lengths, np.int64))
        return cls(merged, joined[:, :-1], joined[:, -1], chances[merged] * real)


def _returned(mistakes: Mistakes, run: list[int], start: Floats, end: Floats) -> tuple[Floats, float]:
    """Return the cells of ``end`` in the order of ``start``, and the log odds that they are the same."""
    shapes = mistakes.groups.shapes
    unrelated = np.append([_UNRELATED_APART * shapes.radii[run[0]]] * shapes.ndim, _UNRELATED_SHARE)
    # Two cells add their noise in each frame, and a share changes by its own part of the growth.
    scales = mistakes.usual.scales[: shapes.ndim + 1] * np.sqrt(2 * (len(run) + 1))
    same = Student(np.zeros(len(scales)), scales / np.append([1] * shapes.ndim, len(start)))
    end = min(map(np.array, permutations(end)), key=lambda each: (((each - start) / unrelated) ** 2).sum())
    changes = (end - start)[1:] - (end - start)[0]
    return end, float(same.log_odds(same.widened(unrelated), changes).sum())


def _runs(mistakes: Mistakes, chances: Floats) -> Iterator[tuple[list[int], list[Floats]]]:
    """Yield the objects of each merge, with the layout of its cells before it, after it, or both."""
    groups, shapes = mistakes.groups, mistakes.groups.shapes

    def layout(group: int) -> Floats:
        cells = groups.parts[group - groups.n_objects, : groups.counts[group]]
        return np.column_stack(
            (shapes.centres[cells] - shapes.centres[group], shapes.sizes[cells] / shapes.sizes[group])
        )

    before = {merged: pair for pair, merged in mistakes.likely(FUSION).tolist()}
    after = dict(mistakes.likely(PARTING).tolist())
    lasting = mistakes.likely(STAYS_MERGED)
    earlier = {later: first for first, later in lasting[(chances[lasting] > 0.5).all(axis=1)].tolist()}
    following = {first: later for later, first in earlier.items()}
    for first in np.setdiff1d(np.flatnonzero(chances > 0.5), list(following.values())).tolist():
        run = [first]
        while run[-1] in following:
            run.append(following[run[-1]])
        if known := [layout(pair) for pair in (before.get(first), after.get(run[-1])) if pair is not None]:
            yield run, known


def _chances_of_return(odds: Floats, look_odds: Floats) -> Floats:
    """Return the probability that the cells that part are those that merged, given the likelihood ratios.

    In a tissue, a cell often takes the place of a lost neighbour and then divides. That looks like a merge,
    but for how the cells lie afterwards. How common either is, the movie shows. The look of a merged
    mask then helps to tell which are which.
    """
    share = 0.5
    for _ in range(_ROUNDS):
        chances = share * odds / (share * odds + 1 - share)
        share = (chances.sum() + 1.9) / (len(odds) + 2)  # a few merges are given the benefit of the doubt
    odds = (odds * look_odds).clip(min=_LEAST_ODDS)
    return np.asarray(share * odds / (share * odds + 1 - share))
