"""Finds the first pairs: patches of beads that are far too alike in the two frames to be chance."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_ints
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest
from kinlink.matching.field.cloud import Cloud, evenly
from kinlink.matching.field.patches import compare, describe

type Search = Callable[[Cloud, Cloud, Ints, Ints], Ints]
"""Given the frames and the beads of each that are still open, returns (k, 2) pairs."""

_MARGIN = 6.0  # the log of the odds against one false patch in a search
_NEARLY = 0.7  # of the best score
_NEARBY_PROBES, _MOST_DISTANT_PROBES = (12, 2000), 256
_ALIKE_TRIANGLES = 16, 256  # the fewest and most that a probe tries
_BEADS_A_TRIANGLE = 100
_GUESSES_A_TASK = 1 << 13


def _nearby(before: Cloud, after: Cloud, starts: Ints, ends: Ints, *, share: float, reach: int) -> Ints:
    """Try a share of the beads against the few that lie nearest."""
    probes = evenly(starts, int(np.clip(share * len(starts), *_NEARBY_PROBES)))
    found, _ = after.forest.nearest(before.forest.positions[probes], min(reach, len(after)))
    return _seeds(before, after, probes, found, turned=False)


def _anywhere(before: Cloud, after: Cloud, starts: Ints, ends: Ints, *, guesses: int, fewest: int) -> Ints:
    """Try a few beads against all, which finds a shift of any size under much strain."""
    probes = evenly(starts, min(max(guesses // len(ends), fewest), _MOST_DISTANT_PROBES))
    return _seeds(before, after, probes, np.tile(ends, (len(probes), 1)), turned=False)


def _turned(before: Cloud, after: Cloud, starts: Ints, ends: Ints, *, n_probes: int) -> Ints:
    """Try the beads that make a like triangle with their two nearest, as after any rigid motion."""
    probes, shapes = evenly(starts, n_probes), Forest.of(_triangles(after, ends))
    count = int(np.clip(len(ends) // _BEADS_A_TRIANGLE, *_ALIKE_TRIANGLES))
    found, _ = shapes.nearest(_triangles(before, probes), min(count, len(ends)))
    return _seeds(before, after, probes, ends[shapes.rows[found]], turned=True)


SEARCHES: tuple[Search, ...] = (
    partial(_nearby, share=0.005, reach=6),
    partial(_anywhere, guesses=10_000, fewest=1),
    partial(_turned, n_probes=64),
    partial(_nearby, share=0.5, reach=20),
    partial(_turned, n_probes=512),
    partial(_anywhere, guesses=200_000, fewest=4),
)
"""Cheap and likely ones first."""


def _triangles(cloud: Cloud, beads: Ints) -> Floats:
    first, second = cloud.offsets(beads, 2).transpose(1, 0, 2)
    return np.column_stack([np.linalg.norm(side, axis=1) for side in (first, second, first - second)])


def _seeds(before: Cloud, after: Cloud, probes: Ints, candidates: Ints, *, turned: bool) -> Ints:
    """Return the pairs of the patches that convince, given a row of candidates for each probe."""
    patches = describe(before.offsets(probes), before.spacings(probes), before.ndim)
    which, beads = np.repeat(np.arange(len(probes)), candidates.shape[1]), as_ints(candidates.ravel())
    few = len(beads) < len(after) / 2
    table, rows = (after.neighbours_of(beads), np.arange(len(beads))) if few else (after.neighbours, beads)

    def score(part: slice | Ints, partners: Ints) -> Floats:
        guesses = which[part], beads[part], rows[part]
        return compare(patches, before.ndim, after.forest.positions, guesses, table, turned, partners)

    unwanted = np.empty((0, 0), np.int64)
    scores = np.concatenate(
        parallel_map(partial(score, partners=unwanted), slices(len(beads), _GUESSES_A_TASK))
    )
    chosen = _choose(scores.reshape(candidates.shape), before.positions[probes], after.positions, candidates)
    partners = np.empty((len(chosen), patches.offsets.shape[1]), np.int64)
    score(chosen, partners)
    centres = probes[which[chosen]]
    members = np.column_stack((centres, before.neighbours[centres, : partners.shape[1]]))
    pairs = as_ints(np.column_stack((members.ravel(), np.column_stack((beads[chosen], partners)).ravel())))
    return pairs[pairs[:, 1] >= 0]


def _choose(scores: Floats, starts: Floats, ends: Floats, candidates: Ints) -> Ints:
    """Return the guesses that convince, the best first, as places in the flattened table of scores.

    In a regular pattern many shifts fit. Only the shortest of all is taken, so that the seeds agree.
    """
    best, needed = scores.max(axis=1), np.log(scores.size) + _MARGIN
    probes, places = np.nonzero(scores > np.maximum(_NEARLY * best, needed)[:, None])
    guesses = probes * scores.shape[1] + places
    alone = np.bincount(probes)[probes] == 1
    if 2 * np.count_nonzero(alone) >= np.count_nonzero(best > needed):
        return as_ints(guesses[alone][np.argsort(-best[probes[alone]], kind="stable")])
    steps = np.linalg.norm(ends[candidates[probes, places]] - starts[probes], axis=1)
    return as_ints(guesses[[steps.argmin()]])
