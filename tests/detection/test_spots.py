import pickle

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial import KDTree

import kinlink as kl
from kinlink.detection.detector import Plan
from kinlink.detection.spots.band_pass import BandPass
from kinlink.simulation.images import masks, scatter, spots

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
