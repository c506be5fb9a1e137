"""Runs the tracker on a scene and records what it had to decide, with the right answers."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from kinlink.core.parallel import running
from kinlink.tracking.auto.constraints import Limits
from kinlink.tracking.auto.first_guess import first_guess
from kinlink.tracking.auto.rounds import Round
from kinlink.tracking.auto.scene import Scene
from training.chance import Chance

_LINKS_A_LESSON = 500
_TELLING = 0.1  # the error from which a knot is always kept
_MOST_LESSONS = 6  # from one round, so that a few hard scenes cannot fill the memory


class Lesson(NamedTuple):
    """A run of frames from one round. Points and links are numbered within it."""

    sources: np.ndarray
    targets: np.ndarray
    pairs: np.ndarray
    link_evidence: np.ndarray
    division_evidence: np.ndarray
    true_moves: np.ndarray
    true_divisions: np.ndarray
    weight: np.ndarray


def lessons_of(lineage, model, seed):
    """Record two rounds. The tracker follows its own beliefs, and so learns to recover from mistakes."""
    chance = Chance([seed, 1])
    recorded = {1} if model is None else {chance.integers(1, 3), chance.integers(2, 6)}
    with running(workers=1):
        scene = Scene(lineage.truth().points)
        parents = np.append(np.argsort(scene.movie.rows), -1)[lineage.parents[scene.movie.rows]]
        limits = Limits(scene)
        beliefs, lessons = first_guess(limits), []
        for number in range(1, max(recorded) + 1):
            current = Round.after(beliefs, limits, first=number == 1)
            guesses = np.full(len(current.links.sources), 0.5)
            if model is not None:
                beliefs = current.believe(*current.scores(model), limits)
                guesses = beliefs.probabilities[current.scored(beliefs)]
            if number in recorded and len(guesses):
                lessons += _cut_into_lessons(current, parents, guesses, chance)
    return lessons


def _sample_knots(sources, targets, errors, chance):
    """Return each link's weight: knots of rivals are kept by their error, and count for those left out."""
    n = max(sources.max(), targets.max()) + 1
    graph = coo_array((np.ones(len(sources)), (sources, targets + n)), shape=(2 * n, 2 * n))
    knots = connected_components(graph, directed=False)[1][sources]
    shares = (np.bincount(knots, errors) / _TELLING).clip(0.05, 1)
    return ((chance.random(len(shares)) < shares) / shares)[knots]


def _cut_into_lessons(current, parents, guesses, chance):
    scene, (sources, targets, pairs) = current.census.scene, current.hypotheses
    link_evidence, division_evidence = (
        each.T.astype(np.float16, order="C")
        for each in (current.link_evidence(), current.division_evidence())
    )
    is_true = parents[targets] == sources
    true_pairs = np.flatnonzero(is_true[pairs].all(axis=0))
    true_pairs = true_pairs[np.unique(sources[pairs[0, true_pairs]], return_index=True)[1]]
    true_divisions = np.isin(np.arange(pairs.shape[1]), true_pairs)
    true_moves = is_true & (np.bincount(sources[is_true], minlength=scene.n)[sources] == 1)
    # A mother whose true pair was not proposed has no right answer, and is left out.
    answered = ~np.isin(sources, np.setdiff1d(sources[is_true & ~true_moves], sources[pairs[0, true_pairs]]))
    # A mistake counts for more in an easy scene, since users compare trackers by ratios.
    weights = _sample_knots(sources, targets, np.abs(guesses - is_true), chance)
    weights /= (2 + guesses @ (1 - guesses)) ** 0.6
    answered &= weights > 0

    first_links = np.searchsorted(sources[answered], scene.movie.starts[:-1])
    runs = (first_links // _LINKS_A_LESSON)[scene.frame_index[sources]]
    chosen = chance.permutation(np.unique(runs))
    weights *= np.sqrt(max(1, len(chosen) / _MOST_LESSONS))
    for run in chosen[:_MOST_LESSONS]:
        inside = (runs == run) & answered
        # Given the truth outside the run, a target with a parent there is not on offer.
        inside &= ~np.isin(targets, targets[is_true & ~inside])
        if not inside.any():
            continue
        links, kept_pairs = np.flatnonzero(inside), np.flatnonzero(inside[pairs].all(axis=0))
        yield Lesson(
            sources[links] - sources[links[0]],
            targets[links] - targets[links].min(),
            np.searchsorted(links, pairs[:, kept_pairs]),
            link_evidence[links],
            division_evidence[kept_pairs],
            true_moves[links],
            true_divisions[kept_pairs],
            weights[links].astype(np.float32),
        )


def join(lessons):
    """Return several lessons as one."""
    counts = [len(each.sources) for each in lessons]
    link_offsets = np.cumsum([0, *counts])
    point_offsets = np.cumsum([0] + [max(each.sources.max(), each.targets.max()) + 1 for each in lessons])
    columns = Lesson(*zip(*lessons, strict=True))
    shifts = np.repeat(point_offsets[:-1], counts)
    return Lesson(
        np.concatenate(columns.sources) + shifts,
        np.concatenate(columns.targets) + shifts,
        np.ascontiguousarray(
            np.hstack([pairs + offset for pairs, offset in zip(columns.pairs, link_offsets, strict=False)])
        ),
        *(np.concatenate(column) for column in columns[3:]),
    )
