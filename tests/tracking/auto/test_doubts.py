import numpy as np
import pytest
from scenes import thinned

import kinlink as kl


@pytest.fixture(scope="module", params=["cells", "diffusers"])
def scene(request):
    is_cells = request.param == "cells"
    truth = (
        thinned(kl.simulation.colony(100), 7) if is_cells else kl.simulation.movie(150, 12, ndim=2, step=1.5)
    )
    return kl.track(truth.points), truth


def answer(tracks, truth, n):
    links = tracks.doubtful_links(n)
    right = truth.parents[links[:, 1]] == links[:, 0]
    return links, tracks.solve_again(force=links[right], forbid=links[~right])


def test_answers_to_the_doubtful_links_remove_most_errors_and_are_not_asked_again(scene):
    tracks, truth = scene
    n_wrong, asked = kl.score(tracks, truth).wrong_links, []
    assert n_wrong > 20
    for _ in range(4):
        links, tracks = answer(tracks, truth, n_wrong // 2)
        assert links.shape == (n_wrong // 2, 2) and (np.diff(truth.points.frames[links]) > 0).all()
        asked += map(tuple, links.tolist())
    assert len(set(asked)) == len(asked)
    assert kl.score(tracks, truth).wrong_links <= 0.4 * n_wrong


def test_solving_again_equals_tracking_with_the_same_corrections(scene):
    tracks, truth = scene
    twice = answer(answer(tracks, truth, 10)[1], truth, 10)[1].solve_again(drop=[5])
    options = {name: twice.settings[name] for name in ("forced", "forbidden", "dropped")}
    assert np.array_equal(kl.track(truth.points, kl.Auto(**options)).edges, twice.edges)
    assert 5 not in twice.edges and 5 in tracks.edges


def test_a_swap_is_one_question():
    frames = [[[0, 0], [0, 1], [50, 0], [50, 30]], [[0.5, 0.45], [-0.5, 0.55], [50, 0.7], [50.7, 30]]]
    first, second = kl.track(frames).doubtful_links(2)
    assert first[0] in (0, 1) and second[0] in (2, 3)


def test_a_missed_daughter_can_be_added_without_losing_her_sister():
    truth = kl.simulation.colony(40)
    mother = truth.divisions[3]
    daughters = np.flatnonzero(truth.parents == mother)
    forced = kl.track(truth.points).solve_again(force=[(mother, daughters[0])])
    assert forced.parents[daughters].tolist() == [mother, mother]
    assert forced.confidence[forced.edges[:, 1] == daughters[0]] == pytest.approx(1)
