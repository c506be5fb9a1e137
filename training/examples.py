"""Runs the tracker on a scene and records what it had to decide, with the right answers."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kinlink.core.parallel import running
from kinlink.tracking.auto.appearance import find_appearance
from kinlink.tracking.auto.constraints import Constraints
from kinlink.tracking.auto.first_guess import first_guess
from kinlink.tracking.auto.network_rounds import rounds
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.network import LARGEST_FEATURE
from training.chance import Chance

_LINKS_AN_EXAMPLE = 400
_TELLING, _LEAST_KEPT = 0.1, 0.05  # the error from which a tangle is always kept, and the chance of any
_MOST_EXAMPLES = 6  # from one round, so that a few hard scenes cannot fill the memory
_EVENING_OUT = 0.6  # how far scenes count alike, whatever their number of mistakes


class TrainingExample(NamedTuple):
    """A run of frames from one round. Points and links are numbered within it."""

    sources: np.ndarray
    targets: np.ndarray
    pairs: np.ndarray
    link_features: np.ndarray
    division_features: np.ndarray
    true_moves: np.ndarray
    true_divisions: np.ndarray
    weight: np.ndarray


def start(lineage):
    points = lineage.truth().points
    return first_guess(Constraints(Scene(points, find_appearance(points))))


def feature_names(lineage):
    current, _, _ = next(rounds(*start(lineage), None))
    return tuple(current.link_features()), tuple(current.division_features())


def examples_of(lineage, model, seed):
    """Record two rounds. The tracker follows its own beliefs, and so learns to recover from mistakes."""
    chance = Chance([seed, 1])
    recorded = {chance.integers(1, 3), chance.integers(2, 6)}
    with running(workers=1):
        constraints, guess = start(lineage)
        rows = constraints.scene.movie.rows
        parents = np.append(np.argsort(rows), -1)[lineage.parents[rows]]
        played = list(islice(rounds(constraints, guess, model), max(recorded)))
        return [
            example
            for current, scored, _ in (
                played[number - 1] for number in {min(n, len(played)) for n in recorded}
            )
            if len(current.links.sources)
            for example in _cut_into_examples(current, parents, scored, chance)
        ]


def _sample_tangles(sources, targets, errors, chance):
    """Return each link's weight: tangles of rivals are kept by their error, and count for those left out."""
    n = max(sources.max(), targets.max()) + 1
    graph = coo_array((np.ones(len(sources)), (sources, targets + n)), shape=(2 * n, 2 * n))
    tangles = connected_components(graph, directed=False)[1][sources]
    shares = (np.bincount(tangles, errors) / _TELLING).clip(_LEAST_KEPT, 1)
    return ((chance.random(len(shares)) < shares) / shares)[tangles]


def _table(features, n):
    rows = np.empty((len(features), n), np.float32)
    for row, values in zip(rows, features.values(), strict=True):
        row[:] = values
    return rows.clip(-LARGEST_FEATURE, LARGEST_FEATURE).T.astype(np.float16, order="C")


def _cut_into_examples(current, parents, scored, chance):
    scene, (sources, targets, pairs) = current.constraints.scene, current.hypotheses
    guesses = np.full(len(sources), 0.5) if scored is None else scored.probabilities
    is_true = parents[targets] == sources
    true_pairs = np.flatnonzero(is_true[pairs].all(axis=0))
    true_pairs = true_pairs[np.unique(sources[pairs[0, true_pairs]], return_index=True)[1]]
    true_divisions = np.isin(np.arange(pairs.shape[1]), true_pairs)
    true_moves = is_true & (np.bincount(sources[is_true], minlength=scene.n)[sources] == 1)
    # A mother whose true pair was not proposed has no right answer, and is left out.
    answered = ~np.isin(sources, np.setdiff1d(sources[is_true & ~true_moves], sources[pairs[0, true_pairs]]))
    # A mistake counts for more in an easy scene, since users compare trackers by ratios.
    weights = _sample_tangles(sources, targets, np.abs(guesses - is_true), chance)
    weights /= (2 + guesses @ (1 - guesses)) ** _EVENING_OUT
    answered &= weights > 0

    first_links = np.searchsorted(sources[answered], scene.movie.starts[:-1])
    runs = (first_links // _LINKS_AN_EXAMPLE)[scene.frame_index[sources]]
    chosen = chance.permutation(np.unique(runs))
    weights *= np.sqrt(max(1, len(chosen) / _MOST_EXAMPLES))
    parts = []
    for run in chosen[:_MOST_EXAMPLES]:
        inside = (runs == run) & answered
        # Given the truth outside the run, a target with a parent there is not on offer.
        inside &= ~np.isin(targets, targets[is_true & ~inside], kind="table")
        if inside.any():
            parts.append((np.flatnonzero(inside), np.flatnonzero(inside[pairs].all(axis=0))))
    if not parts:
        return
    all_links, all_pairs = map(np.concatenate, zip(*parts, strict=True))
    tables = (
        _table(current.link_features(all_links), len(all_links)),
        _table(current.division_features(all_pairs), len(all_pairs)),
    )
    pieces = (
        np.split(table, np.cumsum([len(part[kind]) for part in parts])) for kind, table in enumerate(tables)
    )
    for (links, kept_pairs), link_features, division_features in zip(parts, *pieces, strict=False):
        yield TrainingExample(
            sources[links] - sources[links[0]],
            np.unique(targets[links], return_inverse=True)[1],
            np.searchsorted(links, pairs[:, kept_pairs]),
            link_features,
            division_features,
            true_moves[links],
            true_divisions[kept_pairs],
            weights[links].astype(np.float32),
        )


def join(examples):
    """Return several examples as one."""
    counts = [len(each.sources) for each in examples]
    link_offsets = np.cumsum([0, *counts])
    point_offsets = np.cumsum([0] + [max(each.sources[-1], each.targets.max()) + 1 for each in examples])
    columns = TrainingExample(*zip(*examples, strict=True))
    shifts = np.repeat(point_offsets[:-1], counts)
    return TrainingExample(
        np.concatenate(columns.sources) + shifts,
        np.concatenate(columns.targets) + shifts,
        np.ascontiguousarray(
            np.hstack([pairs + offset for pairs, offset in zip(columns.pairs, link_offsets, strict=False)])
        ),
        *(np.concatenate(column) for column in columns[3:]),
    )
