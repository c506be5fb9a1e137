"""The three published methods, against plain transcriptions of Feng et al. (2014) and against its results."""

import math

import numpy as np
import pytest

import kinlink as kl
from kinlink.simulation import gels

pytestmark = pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning")
PUBLISHED = [kl.Fvrm, kl.Relaxation, kl.FeatureVectors]
A, B, OMEGA = 0.3, 3, 0.001


def nearest(points, place, k):
    return np.argsort(np.linalg.norm(points - place, axis=1))[:k].tolist()


def neighbours(points, k):
    return [nearest(points, place, k + 1)[1:] for place in points]


def c(u, v):
    """Equation 6."""
    long_u, long_v = math.hypot(*u), math.hypot(*v)
    cos = u @ v / (long_u * long_v)
    return (long_u / long_v + long_v / long_u - 2) * (1 - cos) / cos if cos > 0 else math.inf


def normalised(pseudo, none):
    """Equation 8."""
    total = sum(pseudo.values()) + none
    assert sum(each / total for each in pseudo.values()) + none / total == pytest.approx(1)  # equation 1
    return {q: each / total for q, each in pseudo.items()}, none / total


def favourite(probabilities):
    """Of equals, the first, which is the nearest."""
    return max(probabilities.items(), key=lambda item: round(item[1], 12), default=(-1, 0))


def plain_fvrm(one, other, method):
    v_one, v_other = neighbours(one, method.n_features), neighbours(other, method.n_features)
    choices = []
    for p in range(len(one)):
        costs = {}
        for size in range(3, len(other), 3):
            domain = nearest(other, one[p], size)
            for q in domain[-3:]:
                costs[q] = [[c(one[r] - one[p], other[s] - other[q]) for s in v_other[q]] for r in v_one[p]]
            likely, none = dict.fromkeys(domain, 1 / (size + 1)), 1 / (size + 1)  # equation 2
            for _ in range(method.iterations):
                pseudo = {}
                for q in domain:
                    total = sum(
                        likely[q] * (1 / cost) / sum(1 / each for each in row)  # equation 5
                        for row in costs[q]
                        for cost in row
                        if cost < OMEGA  # equation 7
                    )
                    pseudo[q] = likely[q] * (A + B * total)  # equation 4
                likely, none = normalised(pseudo, none)
            if none <= 0.5 or math.dist(one[p], other[domain[-1]]) >= method.max_displacement:
                break
        choices.append(favourite(likely))
    return choices


def within_reach(one, other, method):
    reach = method.max_displacement
    return [[q for q in nearest(other, place, 63) if math.dist(place, other[q]) <= reach] for place in one]


def plain_relaxation(one, other, method):
    v_one, domains = neighbours(one, method.n_features), within_reach(one, other, method)
    rigid = {
        (p, q): [
            (r, s)
            for r in v_one[p]
            for s in domains[r]
            if s != q and c(one[r] - one[p], other[s] - other[q]) < OMEGA
        ]
        for p, domain in enumerate(domains)
        for q in domain
    }
    state = [(dict.fromkeys(domain, 1 / (len(domain) + 1)), 1 / (len(domain) + 1)) for domain in domains]
    for _ in range(method.iterations):
        state = [
            normalised(
                {
                    q: each * (A + B * sum(state[r][0][s] for r, s in rigid[p, q]))
                    for q, each in likely.items()
                },
                none,
            )  # equation 3
            for p, (likely, none) in enumerate(state)
        ]
    return [favourite(likely) for likely, _ in state]


def plain_feature_vectors(one, other, method):
    v_one, v_other = neighbours(one, method.n_features), neighbours(other, method.n_features)

    def cost(p, q):
        return sum(min(math.dist(one[r] - one[p], other[s] - other[q]) for s in v_other[q]) for r in v_one[p])

    domains = within_reach(one, other, method)
    return [(favourite({q: -cost(p, q) for q in domain})[0], 1) for p, domain in enumerate(domains)]


PLAIN = {kl.Fvrm: plain_fvrm, kl.Relaxation: plain_relaxation, kl.FeatureVectors: plain_feature_vectors}


@pytest.mark.parametrize(("ndim", "n_features", "seed"), [(3, 3, 0), (2, 3, 1), (3, 5, 2), (2, 2, 3)])
@pytest.mark.parametrize("kind", PUBLISHED)
def test_a_method_equals_its_plain_transcription(kind, ndim, n_features, seed):
    gel = gels.vortex(150, step=1.5, ndim=ndim, seed=seed).observed(noise=0.06, lost=0.1, seed=seed)
    method = kind(max_displacement=2.3 * gel.spacing, n_features=n_features)
    forward, backward = PLAIN[kind](gel.before, gel.after, method), PLAIN[kind](gel.after, gel.before, method)
    expected = {}
    for p, (q, there) in enumerate(forward):
        if (
            q >= 0
            and backward[q][0] == p
            and math.dist(gel.before[p], gel.after[q]) < method.max_displacement
        ):
            back = backward[q][1]
            if max(there, back) > 0.99 or min(there, back) > 0.5:
                expected[p, q] = (there + back) / 2
    matches = kl.match(gel.before, gel.after, method)
    assert len(expected) > 50
    assert list(map(tuple, matches.pairs.tolist())) == list(expected)
    if kind is not kl.FeatureVectors:
        np.testing.assert_allclose(matches.confidence, list(expected.values()), rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "noise", "recovery", "mismatch"),
    [
        (kl.Fvrm, 0, 0.98, 0.002),
        (kl.Fvrm, 0.04, 0.95, 0.003),
        (kl.Relaxation, 0, 0.98, 0.002),
        (kl.FeatureVectors, 0, 0.98, 0.002),
    ],
)
def test_the_dipole_of_the_paper_is_recovered(kind, noise, recovery, mismatch):
    scenes = [gels.dipole(5000, seed=seed).observed(noise=noise, seed=seed) for seed in range(6)]
    method = kind(max_displacement=0.2)
    scores = [kl.score_matches(kl.match(gel.before, gel.after, method), gel.pairs) for gel in scenes]
    assert np.mean([score.recovery for score in scores]) > recovery
    assert np.mean([score.mismatch for score in scores]) < mismatch


def test_more_feature_vectors_recover_more_where_beads_are_lost():
    gel = gels.dipole(5000).observed(noise=0.04, lost=0.1)
    usual, more = (
        kl.match(gel.before, gel.after, kl.Fvrm(max_displacement=0.2, n_features=n)) for n in (3, 5)
    )
    assert kl.score_matches(more, gel.pairs).recovery > kl.score_matches(usual, gel.pairs).recovery + 0.01


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("kind", PUBLISHED)
def test_equal_frames_pair_fully_in_any_unit_although_their_cost_is_zero(kind, unit):
    gel = gels.still(300)
    assert kl.match(gel.before * unit, gel.after * unit, kind()).pairs.tolist() == gel.pairs.tolist()
