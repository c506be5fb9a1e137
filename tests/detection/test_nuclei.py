import pickle
from functools import partial

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import kinlink as kl
from benchmarks import accuracy_nuclei
from benchmarks.accuracy_nuclei import f1
from kinlink.detection.detector import Plan
from kinlink.detection.nuclei.morphology import binned, depths, eroded
from kinlink.simulation.images import masks, nuclei, scatter, spots

PLANE = (256, 256)
scene = partial(accuracy_nuclei.scene, shape=PLANE, n=25, radius=10, apart=2.7)


def photographed(light):
    return spots(PLANE, np.empty((0, 2)), background=20 + ndimage.gaussian_filter(light, 1))


def phase_contrast(seed=0):
    random = np.random.default_rng(seed)
    cells = ndimage.gaussian_filter(random.normal(size=PLANE), 9) > 0.02
    phase = ndimage.gaussian_filter(
        cells * (1 + 1.5 * ndimage.gaussian_filter(random.normal(size=PLANE), 1.5)), 1
    )
    return random.poisson(600 - 250 * (phase - ndimage.gaussian_filter(phase, 4)))


SCENES = {
    "plain": {"texture": 0},
    "textured": {"texture": 0.4, "radius": 14, "n": 20},
    "dim": {"height": 12, "background": 100},
    "small": {"radius": 5, "n": 80},
    "large": {"shape": (500, 500), "radius": 45, "n": 8, "texture": 0.3},
    "touching": {"apart": 1.8, "n": 70},
    "from dim to bright": {"height": np.geomspace(60, 600, 25)},
    "few and dim": {"shape": (1024, 1024), "n": 4, "height": 25, "background": 100},
    "on a slope": {"height": 40, "background": np.linspace(50, 250, 256)},
    "in a stack": {"shape": (24, 96, 96), "radius": (4, 9, 9), "n": 12},
    "dim in a stack": {"shape": (24, 96, 96), "radius": (4, 9, 9), "n": 12, "height": 9, "background": 100},
    "touching in a stack": {"shape": (32, 80, 80), "radius": 7, "apart": 1.8, "n": 30},
}


@pytest.mark.parametrize("name", SCENES)
def test_nuclei_are_segmented_with_no_option(name):
    image, truth = scene(**SCENES[name])
    points = kl.detect(image, axes="ZYX"[-image.ndim :])
    assert f1(points.masks.read(0), truth) >= 0.97


def test_real_nuclei_agree_with_their_published_masks(public_data):
    raw, labels = (tifffile.imread(public_data / f"masks/nuclei/{name}.tif") for name in ("raw", "masks"))
    found = kl.detect(raw, axes="TYX").masks
    assert np.mean([f1(found.read(frame), labels[frame]) for frame in range(len(raw))]) > 0.94


def test_a_nucleolus_is_part_of_its_nucleus():
    middles = scatter(PLANE, 15, apart=42, margin=20)
    light = 200.0 * (masks(PLANE, middles, radius=16) > 0) * (masks(PLANE, middles + 3, radius=4) == 0)
    points = kl.detect(photographed(light))
    assert points.column("area") == pytest.approx([np.pi * 16**2] * 15, rel=0.12)


@pytest.mark.parametrize("texture", [0, 0.2, 0.4])
def test_texture_leaves_the_area_true(texture):
    image, truth = scene(texture=texture, radius=14, n=20)
    assert kl.detect(image).column("area").sum() == pytest.approx(np.count_nonzero(truth), rel=0.06)


def test_a_lone_nucleus_is_not_parted_by_its_large_nucleoli():
    truth = masks(PLANE, np.array([[120.0, 130]]), radius=(50, 58))
    nucleoli = masks(PLANE, np.array([[118.0, 108], [112, 130], [128, 148]]), radius=15)
    assert f1(kl.detect(photographed(200.0 * (truth > 0) - 150 * (nucleoli > 0))).masks.read(0), truth) == 1


def test_hot_pixels_hide_no_dim_nuclei():
    image, truth = scene(height=30, background=100)
    image[np.random.default_rng(0).random(PLANE) < 0.001] = 3000
    assert f1(kl.detect(image).masks.read(0), truth) == 1


def test_small_overexposed_nuclei_are_no_beads():
    image, truth = scene(radius=8, n=50)
    assert f1(kl.detect(image.clip(max=190)).masks.read(0), truth) == 1


def test_nuclei_that_the_lens_blurs_into_columns_are_parted():
    _, truth = scene(shape=(32, 80, 80), n=100, radius=(4, 8, 8), apart=2.1)
    light = ndimage.gaussian_filter(100.0 * (truth > 0), (2.2, 1, 1))
    image = np.random.default_rng(0).poisson(50 + light)
    assert f1(kl.detect(image, axes="ZYX").masks.read(0), truth) >= 0.95


def test_a_row_of_nucleoli_does_not_part_a_nucleus():
    middles = scatter(PLANE, 12, apart=55, margin=25)
    truth = masks(PLANE, middles, radius=(16, 22))
    nucleoli = masks(PLANE, np.vstack([middles + np.array([dy, 0]) for dy in (-6, 6)]), radius=4)
    assert f1(kl.detect(photographed(200.0 * (truth > 0) - 150 * (nucleoli > 0))).masks.read(0), truth) == 1


def test_nuclei_that_lie_side_by_side_are_parted():
    middles = scatter(PLANE, 14, apart=52, margin=28)
    middles = np.vstack((middles, middles[:4] + np.array([17, 0])))
    each = [masks(PLANE, middle[None], radius=(10, 16)) for middle in middles]
    domes = np.array([np.sqrt(ndimage.distance_transform_edt(one)) for one in each])
    truth = (domes.argmax(axis=0) + 1) * domes.any(axis=0)
    light = (truth > 0) * (130 + 25 * domes.max(axis=0))
    assert f1(kl.detect(photographed(light)).masks.read(0), truth) == 1


def test_tracked_nuclei_go_the_way_of_masks(tmp_path):
    start = scatter(PLANE, 15, apart=36, margin=25)
    movie = np.stack([nuclei(PLANE, start + 2 * frame)[0] for frame in range(4)])
    tracks = kl.track(movie, axes="TYX")
    painted = kl.relabel(tracks)
    at_middles = [painted[frame][tuple(np.rint(start + 2 * frame).astype(int).T)] for frame in range(4)]
    assert len(set(at_middles[0])) == 15 and (at_middles == at_middles[0]).all()
    as_masks = kl.detect(painted, labels=True, axes="TYX", intensity=movie)
    assert sorted(as_masks.column("intensity_sum")) == sorted(tracks.points.column("intensity_sum"))
    tracks.save(tmp_path / "01_RES")
    assert np.array_equal(tifffile.imread(tmp_path / "01_RES/mask002.tif") > 0, painted[2] > 0)


def test_a_task_of_nuclei_can_be_sent_to_a_worker():
    image, _ = scene()
    assert len(pickle.loads(pickle.dumps(Plan.each(image)[0].task(0)))()["x"]) == 25


def test_a_blank_or_blurred_frame_spoils_no_other():
    movie = np.stack([scene(seed=seed)[0] for seed in range(7)])
    movie[3] = spots(PLANE, np.empty((0, 2)))
    movie[1] = ndimage.gaussian_filter(movie[1], 8)
    counts = np.bincount(kl.detect(movie, axes="TYX").frames)
    assert np.delete(counts, 1).tolist() == [25, 25, 0, 25, 25, 25]


@pytest.mark.parametrize(("size", "n"), [(4, 30), (3, 700), (1.5, 5000)])
def test_wide_or_crowded_spots_are_no_nuclei(size, n):
    image = spots(PLANE, np.random.default_rng(0).uniform(0, 255, (n, 2)), size=size)
    assert kl.detect(image).notes[-1].startswith("spots")


@pytest.mark.parametrize("seed", range(8))
def test_wide_spots_in_noise_are_no_nuclei(seed):
    places = np.random.default_rng(seed).uniform(0, 255, (50, 2))
    assert (
        kl.detect(spots(PLANE, places, size=3, height=80, background=40, seed=seed))
        .notes[-1]
        .startswith("spots")
    )


def test_bright_foci_are_spots_unless_nuclei_are_asked_for():
    middles = scatter(PLANE, 8, apart=60, margin=30)
    foci = (middles[:, None] + [[8, 0], [-6, 7], [-4, -9], [0, 0]]).reshape(-1, 2)
    ground = 20 + ndimage.gaussian_filter(60.0 * (masks(PLANE, middles, radius=22) > 0), 2)
    image = spots(PLANE, foci, size=1.3, height=400, background=ground)
    assert len(kl.detect(image)) == 32
    assert len(kl.detect(image, nuclei=True)) == 8


@pytest.mark.parametrize("width", [4, 10])
def test_clouds_are_no_nuclei(width):
    random = np.random.default_rng(0)
    clouds = ndimage.gaussian_filter(random.normal(size=PLANE), width)
    assert len(kl.detect(random.poisson(200 + 20 * clouds / clouds.std()))) == 0


def test_phase_contrast_needs_a_segmenter_unless_spots_are_asked_for():
    with pytest.raises(kl.InvalidInput, match="needs a segmenter"):
        kl.detect(phase_contrast())
    assert kl.detect(phase_contrast(), nuclei=False).notes[-1].startswith("spots")


def test_the_frames_of_a_match_are_always_spots():
    for image in (phase_contrast(), scene()[0]):
        assert Plan.each(image, timed=False)[0].describe()[-1].startswith("spots")


@pytest.mark.parametrize("options", [{"size": 2}, {"labels": True}])
def test_nuclei_exclude_the_options_of_spots_and_labels(options):
    with pytest.raises(kl.InvalidOption, match="nuclei"):
        kl.detect(np.zeros((40, 40)), nuclei=True, **options)


@pytest.mark.parametrize("shape", [(1, 70, 90), (9, 14, 5)])
def test_the_morphology_is_that_of_scipy(shape):
    image = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2).astype(np.float32)
    radii = np.array([2.0 * (shape[0] > 1), 3, 5])
    assert np.array_equal(eroded(image, radii), ndimage.minimum_filter(image, 2 * radii.astype(int) + 1))
    inside = image > np.median(image)
    exact = ndimage.distance_transform_edt(inside, 1 / np.maximum(radii, 1))
    assert depths(inside, radii, 1.5) == pytest.approx(np.minimum(exact, 1.5), abs=1e-5)
    assert binned(image, np.array([1, 2, 2]))[0, 1, 1] == pytest.approx(image[0, 2:4, 2:4].mean())
