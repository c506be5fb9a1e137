"""Where the two cells lie inside a merged mask, judged by how they lay before and after."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.tracking.auto.masks.events import FUSION, MERGED, PARTING, STAYS_MERGED
from kinlink.tracking.auto.masks.mistakes import Mistakes
from kinlink.tracking.auto.masks.student import Student

# How much two unrelated pairs in one place differ: on each axis, in radii of their union, and in share.
_UNRELATED_APART, _UNRELATED_SHARE = 0.5, 0.12
_LEAST_ODDS = 0.3  # a division or a push during a merge also changes how its cells lie
_ROUNDS = 30


class Fusions(NamedTuple):
    """The objects that may be two cells."""

    objects: Ints
    apart: Floats
    """The vector from the first cell to the second."""
    shares: Floats
    """The second cell's share of the size."""
    chances: Floats

    @classmethod
    def of(cls, mistakes: Mistakes) -> Self:
        """The cells pass evenly from how they lay before they merged to how they lie when they part."""
        shapes, chances = mistakes.groups.shapes, mistakes.chances(MERGED)
        objects, layouts, lengths, odds = [], [np.empty((0, shapes.ndim + 1))], [], []
        for run, known in _runs(mistakes, chances):
            start, end = known[0], known[-1]
            unrelated = np.append([_UNRELATED_APART * shapes.radii[run[0]]] * shapes.ndim, _UNRELATED_SHARE)
            end = end if start @ (end / unrelated**2) >= 0 else -end  # the cells may have swapped in size
            # Two cells add their noise in each frame, and a share changes by a quarter of a size ratio.
            scales = mistakes.usual.scales[: shapes.ndim + 1] * np.sqrt(2 * (len(run) + 1))
            same = Student(np.zeros(len(scales)), scales / np.append([1] * shapes.ndim, 4))
            densities = [
                each.log_density((end - start)[None], [slice(None)])
                for each in (same, same.widened(unrelated))
            ]
            returns = (densities[0] - densities[1])[0] if len(known) == 2 else 0.0
            odds.append(np.exp([returns, mistakes.looks_merged[run].mean()]))
            objects += run
            lengths.append(len(run))
            layouts.append(np.linspace(start, end, len(run) + 2)[1:-1])
        joined, merged = np.concatenate(layouts), np.array(objects, np.int64)
        real = np.repeat(_chances_of_return(*np.reshape(odds, (-1, 2)).T), np.array(lengths, np.int64))
        return cls(merged, joined[:, :-1], joined[:, -1] + 0.5, chances[merged] * real)


def _runs(mistakes: Mistakes, chances: Floats) -> Iterator[tuple[list[int], list[Floats]]]:
    """Yield the objects of each merge, with the layout of its cells before it, after it, or both."""
    groups, shapes = mistakes.groups, mistakes.groups.shapes

    def layout(pair: int) -> Floats:
        first, second = groups.pairs[pair - groups.n_objects]
        return np.append(
            shapes.centres[second] - shapes.centres[first], shapes.sizes[second] / shapes.sizes[pair] - 0.5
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
