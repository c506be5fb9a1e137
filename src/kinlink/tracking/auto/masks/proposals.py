"""The events that are worth weighing."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.parallel import parallel_map, slices
from kinlink.core.search import Forest
from kinlink.tracking.auto.masks.changes import Baseline
from kinlink.tracking.auto.masks.events import (
    CELL,
    CUT,
    DIVISION,
    EXCHANGE,
    FUSION,
    HEALING,
    MERGED,
    MOVE,
    NOTHING,
    PARTING,
    SEVERAL,
    SPLIT,
    STAYS_MERGED,
    STAYS_SPLIT,
    TAKEOVER,
    Groups,
    Kind,
    Matches,
)
from kinlink.tracking.auto.masks.model import Model
from kinlink.tracking.auto.masks.parameters import Parameters

_CANDIDATES = 8
_LARGEST_GROWTH = 0.9  # as a logarithm; daughters that are each as large as their mother are within it
# How far an event's log density may be below that of a newcomer, and below that of an object's best move.
_HOPELESS, _OUTDONE = 6.0, 3.0
_MIDDLE_FRAMES = 2  # how far a mistake is followed from its first frame, and from its last
_SEAMS = (0.0, 0.08, 0.16, 0.25, 0.35)
_SEAM_ODDS = 2.0  # how much likelier a seam must be than none, as a logarithm
_GROUPS_A_TASK = 8_192


def propose(baseline: Baseline, model: Model) -> dict[Kind, Matches]:
    """Steady links far from any suspect stand, and the events explain all else."""
    groups, n = model.groups, model.groups.n_objects
    active = groups.suspects.copy()
    active[groups.parts[groups.parts >= 0]] = True
    standing = baseline.steady[~active[baseline.steady].any(axis=1)]
    leaving, entering = (np.flatnonzero(np.bincount(end, minlength=n) == 0) for end in standing.T)
    unions, suspects = np.arange(n, len(groups.shapes)), np.flatnonzero(groups.suspects)
    pairs = unions[: len(groups.pairs)]

    events = {MOVE: _matches(model, MOVE, leaving, entering)}
    best, fits = np.full((2, len(groups.shapes)), -np.inf), model.fit(MOVE, events[MOVE])
    np.maximum.at(best[0], events[MOVE].sources, fits)
    np.maximum.at(best[1], events[MOVE].targets, fits)
    for kind, sources, targets in (
        (DIVISION, leaving, pairs),
        (TAKEOVER, pairs, suspects),
        (CUT, suspects, unions),
        (PARTING, suspects, unions),
        (HEALING, unions, suspects),
        (FUSION, unions, suspects),
    ):
        matches = _matches(model, kind, sources, targets)
        rivals = np.maximum(best[0, matches.sources], best[1, matches.targets])
        events[kind] = matches.take(model.fit(kind, matches) > rivals - _OUTDONE)

    def followed(kind: Kind, among: Ints, *known: Ints) -> Ints:
        matches = _matches(model, kind, among, among)
        reached = np.bincount(np.concatenate(known), minlength=len(groups.shapes)) > 0
        for _ in range(_MIDDLE_FRAMES):
            onward = reached[matches.sources] | reached[matches.targets]
            reached[matches.sources[onward]] = reached[matches.targets[onward]] = True
        events[kind] = matches.take(reached[matches.sources] & reached[matches.targets])
        return np.flatnonzero(reached)

    split = followed(STAYS_SPLIT, unions, events[CUT].targets, events[HEALING].sources)
    merged = followed(STAYS_MERGED, suspects, events[FUSION].targets, events[PARTING].sources)
    events[SPLIT, SEVERAL] = _matches(model, (SPLIT, SEVERAL), split, np.unique(events[DIVISION].targets))
    events[CELL, MERGED] = _matches(model, (CELL, MERGED), leaving, merged)
    mixed = pairs[np.isin(groups.pairs[:, 0], merged)]
    exchanges = _matches(model, EXCHANGE, mixed, mixed)
    # Where both objects could as well move on, nothing passes between them.
    before, after = groups.pairs[exchanges.sources - n], groups.pairs[exchanges.targets - n]
    rivals = np.minimum(best[0, before], best[1, after]).min(axis=1)
    events[EXCHANGE] = exchanges.take(model.fit(EXCHANGE, exchanges) > rivals - _OUTDONE)
    for reading, starts, ends in ((CELL, entering, leaving), (MERGED, merged, merged), (SPLIT, split, split)):
        events[NOTHING, reading] = Matches(np.full(len(starts), -1), starts, _no_changes(starts))
        events[reading, NOTHING] = Matches(ends, np.full(len(ends), -1), _no_changes(ends))
    return events


def find_seam(baseline: Baseline, groups: Groups) -> float:
    """Return the loss of size with which most pieces become whole again."""
    guesses = (Parameters.first_guess(baseline, groups, seam) for seam in _SEAMS)
    models = [Model(groups, baseline.log_crowding, guess) for guess in guesses]
    is_loose = np.append(baseline.loose_ends(), True)[groups.parts].all(axis=1)
    unions = groups.n_objects + np.flatnonzero(is_loose)
    unions = unions[:: len(unions) // _GROUPS_A_TASK + 1]
    matches = _matches(models[0], HEALING, unions, np.flatnonzero(groups.suspects), np.inf)
    # Each object counts once, or two of its three pieces would pass for a wide seam.
    best = np.zeros((len(models), groups.n_objects))
    for own, model in zip(best, models, strict=True):
        odds = model.fit(HEALING, matches) - model.newcomer - _HOPELESS
        np.maximum.at(own, matches.targets, np.logaddexp(0, odds))
    support = best.sum(axis=1)
    return _SEAMS[int(np.argmax(support))] if max(support) > support[0] + _SEAM_ODDS else 0.0


def _no_changes(groups: Ints) -> Floats:
    return np.empty((len(groups), 0))


def _matches(model: Model, kind: Kind, sources: Ints, targets: Ints, slack: float = _HOPELESS) -> Matches:
    """Return, for each of the groups ``sources``, those nearest ``targets`` a frame on that it may become."""
    groups = model.groups
    centres, sizes = groups.shapes.centres, groups.shapes.sizes
    later = Forest.of(centres[targets], groups.frame_index[targets])

    def search(part: slice) -> Matches:
        own = sources[part]
        next_frame = later.index_of_group(groups.frame_index[own] + 1)
        found = later.nearest(centres[own] + groups.motion.steps[own], _CANDIDATES, np.inf, next_frame)[0]
        own, near = own[np.nonzero(found >= 0)[0]], targets[later.rows[found[found >= 0]]]
        alike = abs(np.log(sizes[near] / sizes[own])) < _LARGEST_GROWTH
        matches = groups.matched(own[alike], near[alike])
        return matches.take(model.fit(kind, matches) > model.newcomer - slack)

    parts = parallel_map(search, slices(len(sources), _GROUPS_A_TASK))
    return Matches._make(map(np.concatenate, zip(*parts, strict=True)))
