import pickle
from functools import partial

import numpy as np
import pytest
import tifffile
from scipy import ndimage, stats
from scipy.spatial import KDTree

import kinlink as kl
from kinlink.detection.detector import Plan
from kinlink.detection.spots.band_pass import BandPass
from kinlink.detection.spots.false_spots import quality_for, significance_of
from kinlink.detection.spots.noise import noise_shape, pixel_noise
from kinlink.simulation.images import emccd, masks, scatter, spots

STACK = (32, 96, 96)
SLOPE = np.linspace(50, 600, 96)


def errors(points, truth):
    """The distance from each true spot to its detection, which must pair off one to one."""
    distances, nearest = KDTree(points.positions).query(truth)
    assert len(points) == len(truth) == len(set(nearest))
    return distances


def scene(n=60, size=1.5, apart=6, shape=STACK, seed=0, **looks):
    truth = scatter(shape, n, apart=apart * np.array(size), margin=2 * np.array(size), seed=seed)
    return spots(shape, truth, size=size, seed=seed, **looks), truth


@pytest.mark.parametrize(
    "looks",
    [
        {},
        {"size": 0.65},
        {"size": 4, "n": 8},
        {"size": (3, 1.2, 1.2)},
        {"height": -150, "background": 300},
        {"height": 60, "background": 100, "photon_noise": False, "read_noise": 10},
        {"height": 10, "background": 0.02, "read_noise": 0, "n": 6},
        {"background": SLOPE, "n": 5},
        {"apart": 3.5, "n": 600},
        {"shape": (200, 300)},
    ],
    ids=lambda looks: " ".join(looks) or "plain",
)
def test_every_spot_is_found_with_no_option(looks):
    image, truth = scene(**looks)
    points = kl.detect(image.round().astype(np.int16), axes="ZYX"[-image.ndim :])
    assert np.sqrt(np.mean(errors(points, truth) ** 2)) < 0.2


def test_position_brightness_and_size_are_those_drawn():
    image, truth = scene(size=(2, 1.2, 1.2), photon_noise=False, read_noise=0)
    points = kl.detect(image, axes="ZYX")
    assert errors(points, truth).max() < 0.01
    assert points.column("size") == pytest.approx((2 * 1.2 * 1.2) ** (1 / 3), rel=0.01)
    assert points.column("brightness") == pytest.approx((image - 20).sum() / len(truth), rel=0.01)


def test_spots_that_fade_twentyfold_with_depth_are_all_found():
    truth = scatter(STACK, 60, apart=9, margin=3)
    image = spots(STACK, truth, height=1000 * 0.05 ** (truth[:, 0] / STACK[0]))
    assert errors(kl.detect(image, axes="ZYX"), truth).max() < 0.4


def test_two_spots_under_one_peak_are_parted():
    lone = scatter(STACK, 40, apart=12, margin=6)
    truth = np.vstack((lone, lone[:3] + np.array([[2.8, 0, 0], [0, 2, 2], [1.6, 1.6, 1.6]])))
    assert errors(kl.detect(spots(STACK, truth), axes="ZYX"), truth).max() < 0.3


def test_a_flat_disc_is_one_spot():
    truth = scatter((400, 400), 14, apart=50, margin=24)
    discs = ndimage.gaussian_filter(1000.0 * (masks((400, 400), truth, radius=16) > 0), 1)
    assert errors(kl.detect(spots((400, 400), truth[:0], background=discs + 20)), truth).max() < 0.5


def test_hot_pixels_and_nans_are_no_spots():
    image, truth = scene()
    image.flat[::4001], image.flat[7::5003] = 60_000, np.nan
    assert errors(kl.detect(image, axes="ZYX"), truth).max() < 0.5


def test_noise_alone_has_no_spots():
    random = np.random.default_rng(0)
    grainy = ndimage.gaussian_filter(random.normal(size=STACK), 0.7)
    for image in (np.zeros(STACK), random.normal(size=STACK), random.poisson(0.3, STACK), grainy):
        assert len(kl.detect(image, axes="ZYX")) == 0


def test_given_options_are_kept():
    image, _ = scene()
    usual = float(np.median(kl.detect(image, axes="ZYX").column("quality")))
    assert usual <= kl.detect(image, axes="ZYX", threshold=usual).column("quality").min() < 1.1 * usual
    assert "dark, size 2 x 1 x 1" in kl.detect(image, axes="ZYX", size=(2, 1, 1), dark=True).notes[-1]


@pytest.mark.parametrize("shape", [(1, 700, 40), (5, 9, 7), (20, 30, 40)])
def test_the_filter_is_a_difference_of_gaussians(shape):
    image = np.random.default_rng(0).random(shape, np.float32)
    widths = np.array([2.0 * (shape[0] > 1), 1, 1.5])
    expected = ndimage.gaussian_filter(image, 0.8 * widths) - ndimage.gaussian_filter(image, 1.6 * widths)
    assert BandPass(widths).apply(image) == pytest.approx(expected, abs=2e-3)


def test_a_pickled_task_gives_its_frame_and_holds_no_pixels(tmp_path):
    movie = np.stack([scene(shape=(128, 128), n=30, seed=seed)[0] for seed in range(5)])
    tifffile.imwrite(tmp_path / "movie.tif", movie, metadata={"axes": "TYX"}, compression="zlib")
    packed = pickle.dumps(Plan.each(tmp_path / "movie.tif")[0].task(3))
    whole = kl.detect(movie, axes="TYX", workers=2).table.filter(frame=3)
    assert len(packed) < 2000
    assert pickle.loads(packed)()["x"].tolist() == whole["x"].to_list()


@pytest.mark.parametrize("options", [{"size": 0}, {"size": 500}, {"axes": "XX"}, {"diameter": 5}])
def test_a_bad_option_is_named(options):
    with pytest.raises(kl.InvalidOption, match=next(iter(options))):
        kl.detect(np.zeros((40, 40)), **options)


def found_and_false(points, truths, reach=2.0):
    """Count the true spots that have a detection, and the other detections."""
    found = 0
    for frame, truth in enumerate(truths):
        distances, nearest = KDTree(points.positions[points.frames == frame]).query(truth)
        found += len(set(nearest[distances < reach]))
    return found, len(points) - found


def movie_of(draw, n=30, frames=6, shape=(128, 128), apart=9, margin=5):
    truths = [scatter(shape, n, apart=apart, margin=margin, seed=seed) for seed in range(frames)]
    return np.stack([draw(shape, truth, seed) for seed, truth in enumerate(truths)]), truths


def light(shape, truth, **looks):
    return spots(shape, truth, photon_noise=False, read_noise=0, **looks)


def on_emccd(shape, truth, seed):
    return emccd(light(shape, truth, size=1.3, height=120 / (2 * np.pi * 1.3**2), background=1), seed=seed)


@pytest.mark.parametrize("photons", [0.2, 1, 5])
def test_fifty_frames_of_emccd_noise_have_next_to_no_spots(photons):
    assert len(kl.detect(emccd(np.full((50, 96, 96), photons), seed=1), axes="TYX")) <= 10


@pytest.mark.parametrize("height", [20, 60, 300])
def test_hot_pixels_are_no_spots_and_hide_none(height):
    random = np.random.default_rng(0)
    hot = (random.random((128, 128)) < 0.002) * random.exponential(height, (128, 128))
    empty = np.stack([spots((128, 128), np.empty((0, 2)), seed=seed) for seed in range(50)])
    assert len(kl.detect(empty + hot, axes="TYX")) <= 10
    movie, truths = movie_of(
        lambda shape, truth, seed: spots(shape, truth, height=22, seed=seed), n=5, frames=12
    )
    found, false = found_and_false(kl.detect(movie + hot, axes="TYX"), truths)
    assert found >= 57 and false <= 3


@pytest.mark.parametrize("width", [35, 45, 55])
def test_an_empty_beam_of_light_has_no_points(width):
    beam = light((192, 192), np.array([[96.0, 96]]), size=width, height=3, background=0)
    assert len(kl.detect(emccd(np.stack([beam] * 50)), axes="TYX")) <= 10


@pytest.mark.parametrize("seed", range(3))
def test_stacks_of_noise_teach_no_odd_widths(seed):
    stacks = emccd(np.ones((6, 16, 64, 64)), seed=seed)
    assert max(Plan.each(stacks, axes="TZYX")[0].find.widths) < 9


def registered(movie, order):
    """The frames, each moved by a part of a pixel, and the moves."""
    moves = np.random.default_rng(0).uniform(-1, 1, (len(movie), 2))
    shift = partial(ndimage.shift, order=order, mode="reflect")
    return np.stack(list(map(shift, movie, moves, strict=True))), moves


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("photons", [0.2, 1, 5])
def test_registered_emccd_noise_has_next_to_no_spots(photons, order):
    movie, _ = registered(emccd(np.full((50, 96, 96), photons), seed=1), order)
    assert len(kl.detect(movie, axes="TYX")) <= 10


@pytest.mark.parametrize("order", [1, 3])
def test_faint_spots_are_found_in_a_registered_movie(order):
    movie, truths = movie_of(on_emccd, frames=10)
    movie, moves = registered(movie, order)
    found, false = found_and_false(
        kl.detect(movie, axes="TYX"), list(map(np.add, truths, moves, strict=True))
    )
    assert found >= 294 and false <= 3


@pytest.mark.parametrize("still", [False, True])
def test_a_crowd_of_narrow_beads_is_not_taken_for_registered_photons(still):
    places = np.random.default_rng(0).uniform(0, 127, (10, 600, 2))
    movie = np.stack(
        [spots((128, 128), places[0 if still else n], size=0.6, height=1500, seed=n) for n in range(10)]
    )
    assert len(kl.detect(registered(movie, 1)[0] if still else movie, axes="TYX")) > 0.65 * 6000


def test_the_skew_of_the_noise_is_that_of_the_camera():
    flat = np.full((256, 256), 2.0)
    random = np.random.default_rng(0)
    # Third moment over variance: the counts of a photon, and three times those after multiplication.
    for image, skew in ((7 * random.poisson(flat), 7), (emccd(flat, gain=50, read_noise=0), 150)):
        volume = image[None].astype(np.float32)
        assert noise_shape(volume, pixel_noise(volume, 0))[0] == pytest.approx(skew, rel=0.15)


def test_a_quality_has_the_tail_of_a_gamma_distribution():
    gamma = stats.gamma(16)  # whose skewness is 0.5
    exact = (gamma.isf(stats.norm.sf(4.5)) - gamma.mean()) / gamma.std()
    assert quality_for(4.5, 0.5) == pytest.approx(exact, rel=0.01)
    assert significance_of(quality_for(4.5, 0.5), 0.5) == pytest.approx(4.5)


def test_spots_of_a_hundred_photons_are_found_on_an_emccd():
    movie, truths = movie_of(on_emccd)
    found, false = found_and_false(kl.detect(movie, axes="TYX"), truths)
    assert found >= 178 and false <= 2


def test_spots_twice_as_high_as_the_noise_are_mostly_found():
    movie, truths = movie_of(partial(by_photons, height=20, background=100))
    found, false = found_and_false(kl.detect(movie, axes="TYX"), truths)
    assert found >= 155 and false <= 12


def by_photons(shape, truth, seed, **looks):
    return spots(shape, truth, read_noise=0, seed=seed, **looks)


@pytest.mark.parametrize(
    ("draw", "shape"),
    [
        (on_emccd, (128, 128)),
        (partial(by_photons, height=500, background=5), (128, 128)),
        (partial(by_photons, height=50, background=100), (128, 128)),
        (partial(by_photons, size=(2.5, 1.2, 1.2)), (32, 64, 64)),
    ],
    ids=["emccd", "bright", "faint", "stack"],
)
def test_the_uncertainty_is_the_spread_of_the_errors(draw, shape):
    movie, truths = movie_of(draw, shape=shape, margin=6)
    points = kl.detect(movie, axes="T" + "ZYX"[-len(shape) :])
    truth = np.vstack([np.insert(each, 0, 100 * frame, axis=1) for frame, each in enumerate(truths)])
    distances, nearest = KDTree(truth).query(np.insert(points.positions, 0, 100 * points.frames, axis=1))
    names = ["uncertainty_z", "uncertainty", "uncertainty"][-len(shape) :]
    scaled = (points.positions - truth[nearest, 1:]) / np.column_stack([*map(points.column, names)])
    assert scaled[distances < 2].std(axis=0) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("odd", [partial(by_photons, size=5, height=30), partial(by_photons, height=0)])
def test_an_odd_middle_frame_spoils_no_other(odd):
    movie, truths = movie_of(by_photons, frames=7)
    movie[3] = odd(movie.shape[1:], truths[3], 0)
    points = kl.detect(movie, axes="TYX")
    assert found_and_false(points.take(np.flatnonzero(points.frames != 3)), truths, 0.3) == (180, 0)


@pytest.mark.parametrize("nothing", [0, np.nan])
def test_the_edge_of_padding_gives_no_spots(nothing):
    movie, truths = movie_of(partial(by_photons, height=150, background=500), n=15, margin=30)
    y, x = np.indices(movie.shape[1:])
    movie[:, (y < 8 + x / 9) | (x > 115)] = nothing
    assert found_and_false(kl.detect(movie, axes="TYX"), truths) == (90, 0)


def test_molecules_in_a_cell_are_spots_and_its_outline_gives_none():
    cell = ndimage.gaussian_filter(150.0 * masks((200, 200), np.array([[100.0, 100]]), radius=85), 2)
    truth = scatter((200, 200), 20, margin=50)
    points = kl.detect(spots((200, 200), truth, size=1.3, height=120, background=20 + cell))
    assert errors(points, truth).max() < 0.6


@pytest.mark.parametrize("core", [50, 10, 0])
def test_a_colloid_in_bright_field_is_one_point(core):
    def draw(shape, truth, seed):
        r = np.linalg.norm(np.indices(shape).T[:, :, None] - truth, axis=3).T
        rings = core * np.exp(-(r**2) / 14) - 60 * np.exp(-((r - 7) ** 2) / 4)
        return np.random.default_rng(seed).normal(130 + rings.sum(axis=0), 3)

    movie, truths = movie_of(draw, n=7, frames=3, shape=(160, 160), apart=28, margin=14)
    assert found_and_false(kl.detect(movie, axes="TYX"), truths, 0.4) == (21, 0)


def test_a_comet_is_one_point():
    def draw(shape, truth, seed):
        behind = np.arange(0, 40, 0.5)
        turns = np.exp(1j * np.random.default_rng(seed).uniform(0, 7, (len(truth), 1))) * behind
        tails = (truth[:, None] + np.dstack((turns.real, turns.imag))).reshape(-1, 2)
        glow = light(shape, tails, height=np.tile(20 * np.exp(-behind / 12), len(truth)))
        return spots(shape, truth, height=300, background=glow, seed=seed)

    movie, truths = movie_of(draw, n=6, frames=3, shape=(220, 220), apart=60, margin=15)
    assert found_and_false(kl.detect(movie, axes="TYX"), truths) == (18, 0)


@pytest.mark.parametrize(("small", "large"), [(300, 300), (400, 60), (100, 600)])
def test_spots_of_two_sizes_are_all_found(small, large):
    def draw(shape, truth, seed):
        others = light(shape, truth[:10], size=4.5, height=large, background=100)
        return spots(shape, truth[10:], size=1.3, height=small, background=others, seed=seed)

    movie, truths = movie_of(draw, frames=3, shape=(220, 220), apart=20, margin=10)
    points = kl.detect(movie, axes="TYX")
    assert found_and_false(points, truths, 1.0) == (90, 0)
    assert np.count_nonzero(abs(points.column("size") - 4.5) < 0.7) == 30
