"""Objects that come and go. None of these scenes is trained on: their likelihood is fitted to each movie."""

import numpy as np
import pytest

import kinlink as kl


def molecules(a_frame, life, steps, missed=0.0, *, side=200.0, homes=None, n=4000, seed=0):
    random = np.random.default_rng(seed)
    lives = random.geometric(1 / life, int(n / life))
    who, firsts = np.repeat(np.arange(len(lives)), lives), np.cumsum(lives) - lives
    paths = np.cumsum(random.normal(size=(len(who), 2)) * random.choice(steps, (len(lives), 1))[who], axis=0)
    starts = random.uniform(0, side, (len(lives), 2))
    if homes:
        starts = random.choice(starts[:homes], len(lives)) + random.normal(0, [2, 5], starts.shape)
    places = starts[who] + paths - paths[firsts][who] + random.normal(0, 0.1, paths.shape)
    frames = random.integers(n / a_frame, size=len(lives))[who] + np.arange(len(who)) - firsts[who]
    seen = (random.random(len(who)) >= missed) & (frames < n / a_frame)
    earlier = np.flatnonzero(np.diff(who[seen]) == 0)
    return kl.Tracks(kl.Points(places[seen], frames[seen]), np.column_stack((earlier, earlier + 1)))


def mean_squared_step(tracks):
    edges = tracks.edges[np.diff(tracks.points.frames[tracks.edges]).ravel() == 1]
    return np.mean(np.diff(tracks.points.positions[edges], axis=1) ** 2)


@pytest.mark.parametrize("a_frame", [0.3, 3, 40])
@pytest.mark.parametrize(
    ("life", "steps", "missed"),
    [(1.5, [1], 0), (2, [0.3, 1.5], 0.1), (6, [1.5], 0.15), (25, [0.1, 1.5], 0.2)],
)
def test_steps_and_confidence_are_those_of_the_true_links(a_frame, life, steps, missed):
    truth = molecules(a_frame, life, steps, missed, side=300)
    tracks = kl.track(truth.points)
    n_false = np.count_nonzero(truth.parents[tracks.edges[:, 1]] != tracks.edges[:, 0])
    assert mean_squared_step(tracks) == pytest.approx(mean_squared_step(truth), rel=0.05)
    assert n_false + 10 <= 1.5 * ((1 - tracks.confidence).sum() + 10)
    assert len(tracks.divisions) == 0


def test_molecules_in_one_small_cell_are_not_taken_for_one_another():
    truth = molecules(1, 3, [0.3, 1.2], 0.1, homes=30)
    tracks = kl.track(truth.points)
    assert kl.score(tracks, truth).wrong_links < 0.02 * len(truth.edges)


@pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning")
@pytest.mark.parametrize("a_frame", [0.2, 1, 10, 150])
def test_unrelated_points_get_next_to_no_links(a_frame):
    assert len(kl.track(molecules(a_frame, 1, [1], n=1500).points).edges) <= 10


def test_empty_frames_count_as_misses():
    tracks = kl.track(molecules(0.05, 4, [0.05], n=600, side=20).points)
    assert np.diff(tracks.points.frames[tracks.edges]).max() <= 11


def test_one_trapped_bead_is_one_track():
    places = np.random.default_rng(0).normal(size=(400, 1, 2))
    assert kl.track(list(places)).track_ids.max() == 0


def test_stated_localisation_errors_help():
    """They save about an eighth of the wrong links, which is less than one movie's count scatters."""
    told = untold = 0
    for seed in range(4):
        truth = molecules(60, 20, [0.05], side=30, n=6000, seed=seed)
        random = np.random.default_rng(1)
        errors = random.choice([0.03, 0.4], len(truth.points), p=[0.8, 0.2])
        table = truth.points.table.to_pandas()
        table[["y", "x"]] += random.normal(size=(len(table), 2)) * errors[:, None]
        told += np.mean(kl.track(table.assign(uncertainty=errors)).parents != truth.parents)
        untold += np.mean(kl.track(table).parents != truth.parents)
    assert told < untold < 4 * 0.02


@pytest.mark.filterwarnings("ignore::kinlink.KinlinkWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_fast_population_that_lives_two_frames_counts_in_the_coefficient(seed):
    truth = kl.simulation.molecules(4000, 400, coefficients=[0.5, 3], lifetime=2, missed=0.1, seed=seed)
    tracks = kl.track(truth.table["frame", "y", "x"])
    assert kl.diffusion(tracks).coefficient == pytest.approx(kl.diffusion(truth).coefficient, rel=0.05)


# Five standard deviations of the fastest protein there, in nm and in pixels.
@pytest.mark.parametrize(("name", "longest"), [("cas12a_thunderstorm", 1500), ("saspt", 20)])
def test_real_molecules_get_no_long_links(public_data, name, longest):
    tracks = kl.track(public_data / "molecules" / f"{name}.csv.gz")
    frames = np.diff(tracks.points.frames[tracks.edges])
    lengths = np.linalg.norm(np.diff(tracks.points.positions[tracks.edges], axis=1), axis=2)
    assert (
        frames.max() <= 12 and (lengths / np.sqrt(frames)).max() < longest
    )  # diffusion reaches as the root of time
    assert len(tracks.edges) > 0.3 * len(tracks.points)
