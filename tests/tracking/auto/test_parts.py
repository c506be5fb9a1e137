from itertools import product

import numpy as np
import pytest

from kinlink.tracking.auto.scoring.network import evaluate, load_model
from kinlink.tracking.auto.scoring.propagation import Hypotheses, infer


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


def test_beliefs_are_near_the_exact_probabilities():
    """Every source may take every target, which makes the shortest loops and is propagation's worst case."""
    sources, targets = np.indices((3, 4)).reshape(2, -1)
    pairs, errors = np.array([[0, 1, 5, 8], [1, 3, 6, 11]]), []
    for random in map(np.random.default_rng, range(40)):
        scores = random.normal(2, 3, 12).astype(np.float32), random.normal(4, 3, 4).astype(np.float32)
        beliefs = infer(Hypotheses(sources, targets, pairs), *scores)
        errors.append(beliefs.probabilities - exact_probabilities(sources, targets, pairs, *scores))
    assert np.abs(errors).mean() < 0.08


def test_the_network_equals_plain_matrix_products():
    for network in load_model():
        expected = features = (
            np.random.default_rng(0).normal(size=(network[0].shape[1] - 1, 700)).astype(np.float32)
        )
        for layer in network:
            expected = (
                layer[:, :-1].astype(float) @ (expected if layer is network[0] else expected.clip(min=0))
                + layer[:, -1:]
            )
        assert evaluate(network, features) == pytest.approx(expected, abs=1e-2)
