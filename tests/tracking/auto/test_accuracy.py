"""Guards the fitted model: a change to a feature, a rule or the weights that costs accuracy fails here.

The scenes come from simulators that training does not use.
"""

import numpy as np
import pytest
from scenes import thinned

import kinlink as kl


def crawling(seed, *, parting=0.0, turnover=0.0, n=60, n_frames=40):
    """Cells that crawl, 30 apart. Daughters land ``parting`` to either side; a ``turnover`` is replaced."""
    random, side = np.random.default_rng(seed), 30 * np.sqrt(n)
    places, headings = random.uniform(0, side, (n, 2)), random.normal(0, 1, (n, 2))
    timers = random.uniform(1, 45, n) if parting else np.full(n, np.inf)
    frames, edges, first = [places], [], 0
    for _ in range(n_frames):
        mothers = np.flatnonzero(timers < 1)
        parents = np.append(np.arange(len(places)), mothers)
        headings = 0.7 * headings[parents] + random.standard_t(4, (len(parents), 2))
        turns = random.uniform(0, np.pi, len(mothers))
        apart = (
            parting
            * random.lognormal(0, 0.4, (len(mothers), 1))
            * np.column_stack((np.cos(turns), np.sin(turns)))
        )
        n_before, places, timers = len(places), places[parents] + headings, timers[parents] - 1
        places[mothers] += apart
        places[n_before:] -= apart
        timers[timers < 0] = random.normal(45, 8, 2 * len(mothers))
        new = random.random(len(places)) < turnover
        places[new] = random.uniform(0, side, (new.sum(), 2))
        edges.append(first + np.column_stack((parents, n_before + np.arange(len(parents))))[~new])
        frames.append(places)
        first += n_before
    return kl.Tracks(kl.Points.from_frames(frames), np.concatenate(edges))


def results(scenes):
    tracked = [(kl.track(truth.points), truth) for truth in scenes]
    n_false = sum(
        np.count_nonzero(truth.parents[each.edges[:, 1]] != each.edges[:, 0]) for each, truth in tracked
    )
    assert n_false + 10 <= 1.5 * (sum((1 - each.confidence).sum() for each, _ in tracked) + 10)
    return {
        "wrong": sum(kl.score(*pair).wrong_links for pair in tracked),
        "missed divisions": sum(
            len(np.setdiff1d(truth.divisions, each.divisions)) for each, truth in tracked
        ),
        "false divisions": sum(len(np.setdiff1d(each.divisions, truth.divisions)) for each, truth in tracked),
    }


def test_a_colony_seen_every_fifth_frame():
    """Swapping the values of two division features gives 35 to 96 wrong links."""
    assert results(thinned(kl.simulation.colony(90, seed=seed), 5) for seed in range(2))["wrong"] <= 31


def test_daughters_that_part_widely_among_cells_that_come_and_go():
    """Without the rule that favours symmetric divisions, 21 are missed."""
    found = results(crawling(seed, parting=12, turnover=0.03) for seed in range(3))
    assert found["missed divisions"] <= 16 and found["false divisions"] <= 9 and found["wrong"] <= 280


@pytest.mark.parametrize("seed", range(3))
def test_objects_that_are_seen_twice_for_a_while_do_not_divide_where_many_come_and_go(seed):
    """Without the rule that drops chance divisions, there are up to 21."""
    truth, random = crawling(seed, turnover=0.08, n=80, n_frames=25), np.random.default_rng(seed)
    points, successors = truth.points, np.full(len(truth.points), -1)
    successors[truth.edges[:, 0]] = truth.edges[:, 1]
    doubled = np.flatnonzero(random.random(len(points)) < 0.03)
    offsets, places, frames = random.normal(0, 3, (len(doubled), 2)), [points.positions], [points.frames]
    for _ in range(3):
        places.append(points.positions[doubled] + offsets)
        frames.append(points.frames[doubled])
        lasts = successors[doubled] >= 0
        doubled, offsets = (
            successors[doubled[lasts]],
            offsets[lasts] + random.normal(0, 1.5, (lasts.sum(), 2)),
        )
    assert len(kl.track(kl.Points(np.vstack(places), np.concatenate(frames))).divisions) == 0
