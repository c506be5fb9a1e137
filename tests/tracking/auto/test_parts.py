from itertools import product

import numpy as np
import pytest

from kinlink.tracking.auto.scoring.network import load_model
from kinlink.tracking.auto.scoring.propagation import Hypotheses, Propagation


def exact_probabilities(sources, targets, pairs, move_scores, division_scores):
    """Sum over every consistent choice of fates."""
    fates = [[((), 0.0)] for _ in range(sources.max() + 1)]
    for link, score in enumerate(move_scores):
        fates[sources[link]].append(((link,), score))
    for pair, score in zip(pairs.T, division_scores, strict=True):
        fates[sources[pair[0]]].append((tuple(pair), score))
    shares, total = np.zeros(len(sources)), 0
    for choice in product(*fates):
        links = [link for own, _ in choice for link in own]
        if len(set(targets[links])) == len(links):
            odds = np.exp(sum(score for _, score in choice))
            shares[links] += odds
            total += odds
    return shares / total


def errors_of_beliefs(sources, targets, pairs, spread=3):
    """Return the error of each link's probability, for 40 draws of the scores."""
    hypotheses = Hypotheses(*map(np.array, (sources, targets)), np.array(pairs, np.int64).reshape(2, -1))
    errors = []
    for random in map(np.random.default_rng, range(40)):
        moves = random.normal(2, spread, len(sources)).astype(np.float32)
        divisions = random.normal(4, spread, hypotheses.pairs.shape[1]).astype(np.float32)
        found = Propagation(hypotheses).infer(moves, divisions, 200).probabilities
        errors.append(found - exact_probabilities(*hypotheses, moves, divisions))
    return np.abs(errors)


@pytest.mark.parametrize(
    ("sources", "targets", "pairs"),
    [([0], [0], []), ([0, 1, 2], [0, 0, 0], []), ([0, 0, 0], [0, 1, 2], [[0, 0, 1], [1, 2, 2]])],
    ids=["a lone link", "three suitors", "a mother"],
)
def test_beliefs_are_exact_where_rivals_meet_at_one_point(sources, targets, pairs):
    assert errors_of_beliefs(sources, targets, pairs).max() < 1e-5


@pytest.mark.parametrize("lead", [0, 1, 3, 6])
def test_a_swap_of_lasting_objects_gets_its_exact_odds(lead):
    hypotheses = Hypotheses(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), np.empty((2, 0), np.int64))
    beliefs = Propagation(hypotheses).infer(np.float32([12 + lead, 12, 12, 12]), np.float32([]), 200)
    assert beliefs.moves[[0, 3]] == pytest.approx(1 / (1 + np.exp(-lead)), abs=0.01)


def test_beliefs_are_near_the_exact_probabilities_in_the_worst_tangle():
    """Exact probabilities are permanents, which no quick method gives, so only closeness can be claimed here.

    Every source may take every target and may divide, which makes the shortest loops. Single links can then
    be far off, and the bounds say how often. What users rely on is the sum, which test_accuracy.py checks.
    """
    errors = errors_of_beliefs(*np.indices((3, 4)).reshape(2, -1), [[0, 1, 5, 8], [1, 3, 6, 11]])
    assert errors.mean() < 0.06 and np.quantile(errors, 0.9) < 0.16 and errors.max() < 0.46


def test_the_network_equals_plain_matrix_products_for_features_in_any_order():
    random = np.random.default_rng(0)
    for network in load_model()[:2]:
        values = random.normal(size=(len(network.features), 700)).astype(np.float32)
        values[::3] = values[::3, :1]
        features = {
            name: row if np.ptp(row) else row[0] for name, row in zip(network.features, values, strict=True)
        }
        for layer in network.layers:
            values = layer[:, :-1].astype(float) @ (
                values if layer is network.layers[0] else values.clip(min=0)
            )
            values += layer[:, -1:]
        assert network.evaluate(dict(sorted(features.items())), 700) == pytest.approx(values, abs=1e-2)


def test_weights_refuse_features_that_they_were_not_fitted_to():
    network = load_model().links
    with pytest.raises(LookupError, match="colour"):
        network.evaluate(dict.fromkeys([*network.features, "colour"], 0.0), 1)
