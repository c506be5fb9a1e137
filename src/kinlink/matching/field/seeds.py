"""Finds the first pairs: patches of beads that are far too alike in the two frames to be chance."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_ints
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest
from kinlink.matching.field.cloud import Cloud, evenly
from kinlink.matching.field.patches import compare, describe

Search = Callable[[Cloud, Cloud, Ints, Ints], Ints]
"""Given the frames and the beads of each that are still open, returns (k, 2) pairs."""

_MARGIN = 6.0  # the log of the odds against one false patch in a search
_NEARLY = 0.7
_GUESSES_A_TASK = 1 << 16


def _nearby(
    before: Cloud, after: Cloud, starts: Ints, ends: Ints, *, share: float, most: int, reach: int
) -> Ints:
    """Try a share of the beads against the few that lie nearest."""
    probes = evenly(starts, int(np.clip(share * len(starts), 12, most)))
    found, _ = after.forest.nearest(before.forest.positions[probes], min(reach, len(after)))
    return _seeds(before, after, probes, found, turned=False)


def _anywhere(before: Cloud, after: Cloud, starts: Ints, ends: Ints, *, n_probes: int) -> Ints:
    """Try a few beads against all, which finds a shift of any size."""
    probes = evenly(starts, n_probes)
    return _seeds(before, after, probes, np.tile(ends, (len(probes), 1)), turned=False)


def _turned(before: Cloud, after: Cloud, starts: Ints, ends: Ints, *, n_probes: int) -> Ints:
    """Try the beads that make a like triangle with their two nearest neighbours, which no rotation changes."""
    probes, shapes = evenly(starts, n_probes), Forest.of(_triangles(after, ends))
    found, _ = shapes.nearest(
        _triangles(before, probes), min(len(ends), int(np.clip(len(ends) / 100, 16, 256)))
    )
    return _seeds(before, after, probes, ends[shapes.rows[found]], turned=True)


SEARCHES: tuple[Search, ...] = (
    partial(_nearby, share=0.005, most=2000, reach=6),
    partial(_anywhere, n_probes=4),
    partial(_turned, n_probes=64),
    partial(_nearby, share=1.0, most=1000, reach=24),
    partial(_anywhere, n_probes=24),
    partial(_turned, n_probes=512),
)
"""Cheap and likely ones first."""


def _offsets(cloud: Cloud, beads: Ints, count: int | None = None) -> Floats:
    return cloud.forest.positions[cloud.neighbours_of(beads)[:, :count]] - cloud.forest.positions[beads, None]


def _triangles(cloud: Cloud, beads: Ints) -> Floats:
    first, second = _offsets(cloud, beads, 2).transpose(1, 0, 2)
    return np.column_stack([np.linalg.norm(side, axis=1) for side in (first, second, first - second)])


def _seeds(before: Cloud, after: Cloud, probes: Ints, candidates: Ints, *, turned: bool) -> Ints:
    """Return the pairs of the patches that convince, given a row of candidates for each probe."""
    patches = describe(_offsets(before, probes), before.spacings(probes), before.ndim)
    which, beads = np.repeat(np.arange(len(probes)), candidates.shape[1]), as_ints(candidates.ravel())
    few = len(beads) < len(after) / 2
    table, rows = (after.neighbours_of(beads), np.arange(len(beads))) if few else (after.neighbours, beads)

    def score(part: slice | Ints, partners: Ints) -> Floats:
        guesses = which[part], beads[part], rows[part]
        return compare(patches, before.ndim, after.forest.positions, guesses, table, turned, partners)

    parts = parallel_map(
        partial(score, partners=np.empty((0, 0), np.int64)), slices(len(beads), _GUESSES_A_TASK)
    )
    scores = np.concatenate(parts).reshape(candidates.shape)
    best, needed = scores.max(axis=1), np.log(scores.size) + _MARGIN
    sure = np.flatnonzero(best > needed)
    sure = sure[np.argsort(-best[sure], kind="stable")]
    # In a regular pattern many candidates fit, and the shortest step is the one to believe.
    steps = np.linalg.norm(after.positions[candidates[sure]] - before.positions[probes[sure], None], axis=2)
    fitting = scores[sure] > np.maximum(_NEARLY * best[sure, None], needed)
    chosen = sure * candidates.shape[1] + np.where(fitting, steps, np.inf).argmin(axis=1)
    partners = np.empty((len(sure), patches.offsets.shape[1]), np.int64)
    score(chosen, partners)
    members = np.column_stack((probes[sure], before.neighbours[probes[sure], : partners.shape[1]]))
    pairs = np.column_stack((members.ravel(), np.column_stack((beads[chosen], partners)).ravel()))
    return as_ints(pairs[pairs[:, 1] >= 0])
