"""Picks the links whose checking would remove the most errors."""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints, group_by

_SETTLED_WITH_IT = 0.3  # a rival this doubtful, against the link that is asked about, is in its tangle
_SUSPICION, _FEW = 0.3, 20  # the chance that a track's start is a mistake, while there are so few


class Candidates(NamedTuple):
    """Every link that was in the running, made or not."""

    edges: Ints
    """(m, 2) input rows, earlier first."""
    probabilities: Floats


def most_doubtful(candidates: Candidates, made: Bools, n: int) -> Ints:
    """Return up to ``n`` of the candidates, with one from each tangle of rivals before a second from any."""
    edges, probabilities = candidates
    errors = np.where(made, 1 - probabilities, probabilities)
    errors += _loose_ends(candidates, made)
    # A point takes part in one tangle as a source, and in another as a target.
    ends = 2 * edges + np.arange(2)
    order, starts = group_by(ends.ravel(), int(ends.max(initial=0)) + 1)
    waiting, picked = np.argsort(-errors, kind="stable").tolist(), list[int]()
    while waiting and len(picked) < n:
        covered, passed_over = set[int](), []
        for link in waiting:
            if len(picked) == n:
                break
            if not covered.isdisjoint(ends[link].tolist()):
                passed_over.append(link)
                continue
            picked.append(link)
            rivals = np.concatenate([order[starts[end] : starts[end + 1]] for end in ends[link]]) // 2
            covered.update(ends[rivals[errors[rivals] >= _SETTLED_WITH_IT * errors[link]]].ravel().tolist())
        waiting = passed_over
    return edges[picked]


def _loose_ends(candidates: Candidates, made: Bools) -> Floats:
    """Where few tracks start or end, each that does is suspect, however unlikely its best link seems."""
    suspicion = np.zeros(len(made))
    for points in candidates.edges.T:
        loose = np.bincount(points, made)[points] == 0
        shares = candidates.probabilities / np.bincount(points, candidates.probabilities)[points]
        suspicion += loose * shares * _SUSPICION / (1 + shares[loose].sum() / _FEW)
    return suspicion
