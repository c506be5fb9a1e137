import pickle

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import kinlink as kl
from kinlink.matching.pixels import filters
from kinlink.matching.pixels.warp import warp
from kinlink.simulation.bead_images import rendered, warped
from kinlink.simulation.images import spots

SHAPE = (160, 192)
PLACES = np.mgrid[24:136:4, 24:168:4].reshape(2, -1).T.astype(float)


def pinch(size, width=14.0):
    """Two patches that pull towards each other along x, in a gel that rests far from them."""

    def field(places):
        bumps = [np.exp(-np.square(places[:, -2:] - (80, x)).sum(axis=1) / (2 * width**2)) for x in (60, 130)]
        return np.outer(size * (bumps[0] - bumps[1]), np.eye(places.shape[1])[-1])

    return field


def error(matches, field, places=PLACES):
    found = kl.deformation(matches, places).displacements + matches.drift_at(places)
    return np.sqrt(np.square(found - field(places)).sum(axis=1).mean())


@pytest.fixture(scope="module")
def pair():
    return rendered(pinch(3), SHAPE)


@pytest.mark.parametrize(
    ("field", "beads", "most"),
    [
        (pinch(3), {"density": 0.005}, 0.18),  # tuned OpenPIV has 0.24
        (pinch(3), {"density": 0.02, "bleaching": 0.6}, 0.08),
        (pinch(8), {"density": 0.25, "size": 1.6, "height": 60}, 0.14),  # tuned DIS has 0.18
        (lambda at: pinch(2)(at) + np.array([-19.3, 16.6]), {"density": 0.1}, 0.05),
        (lambda at: (at - 80) @ [[0.03, 0.05], [-0.05, 0.02]], {}, 0.03),
    ],
    ids=["sparse", "bleached", "speckle", "drift", "turn and stretch"],
)
def test_the_displacement_is_found_to_a_small_part_of_a_pixel(field, beads, most):
    assert error(kl.match(*rendered(field, SHAPE, **beads)), field) < most


def test_a_texture_without_beads_is_followed():
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 2)
    assert error(kl.match(*warped(1000 + 1500 * texture, pinch(5))), pinch(5)) < 0.1


def test_beads_that_are_in_one_image_only_make_no_spikes():
    beads, field = np.random.default_rng(0).uniform(0, 192, (600, 2)), pinch(3)
    before, after = (
        spots(SHAPE, beads[:570], size=1.6),
        spots(SHAPE, (beads + field(beads))[30:], size=1.6, seed=1),
    )
    matches = kl.match(before, after)
    assert np.abs(kl.deformation(matches, PLACES).displacements + matches.drift - field(PLACES)).max() < 0.7


@pytest.mark.parametrize(("lost", "new", "most"), [(300, 0, 0.16), (200, 200, 0.24)])
def test_a_third_of_the_beads_may_be_in_one_image_only(lost, new, most):
    beads, field = np.random.default_rng(1).uniform(0, 192, (900, 2)), pinch(3)
    before, after = spots(SHAPE, beads[: 900 - new]), spots(SHAPE, (beads + field(beads))[lost:], seed=1)
    assert error(kl.match(before, after), field) < most


def camera_pattern(kind):
    random = np.random.default_rng(2)
    if kind == "dirt":
        return spots(SHAPE, random.uniform(0, 192, (12, 2)), size=2.5, height=400, background=0)
    return random.normal(0, 15, SHAPE if kind == "pixels" else SHAPE[1])


@pytest.mark.parametrize(("kind", "drift"), [("pixels", 0.0), ("columns", 0.0), ("dirt", 2.0)])
def test_what_stays_with_the_camera_does_not_hold_the_field_back(kind, drift):
    def field(places):
        return pinch(2, width=25)(places) + drift

    images = rendered(field, SHAPE, density=0.006)
    assert error(kl.match(*(each + camera_pattern(kind) for each in images)), field) < 0.13


def test_dirt_that_outshines_the_beads_is_not_matched_in_their_place():
    shape, drift = (256, 256), np.array([3.3, -5.6])
    places = np.random.default_rng(0).uniform(0, 256, (40, 2))
    dust = np.exp(-spots(shape, places, size=3, height=0.7, background=0, photon_noise=False, read_noise=0))
    images = rendered(lambda at: drift + 0 * at, shape, density=0.03, height=30, background=200)
    assert kl.match(*(each * dust for each in images)).drift == pytest.approx(drift, abs=0.1)


def test_a_margin_of_zeros_is_missing_and_not_dark(pair):
    after = pair[1] + 1000
    after[:12], after[:, -15:] = 0, 0
    assert error(kl.match(pair[0] + 1000, after), pinch(3)) < 0.06


def test_beads_give_the_start_for_a_large_rotation():
    turn = np.array([[np.cos(1.0), -np.sin(1.0)], [np.sin(1.0), np.cos(1.0)]])

    def field(places):
        return (places + pinch(2)(places) - (80, 96)) @ turn.T + (80, 96) - places

    matches = kl.match(*rendered(field, SHAPE, density=0.008))
    middle = PLACES[np.linalg.norm(PLACES - (80, 96), axis=1) < 65]
    assert error(matches, field, middle) < 0.1
    assert matches.rotation_angle == pytest.approx(np.degrees(1.0), abs=0.2)
    still = kl.deformation(matches.without_rotation(), middle).displacements
    assert np.abs(still - pinch(2)(middle)).max() < 0.5


def test_strain_and_each_pair_follow_the_pixels(pair):
    matches, field = kl.match(*pair), pinch(3)
    assert matches.matched_share > 0.85
    assert np.abs(matches.displacements + matches.drift - field(matches.positions)).max() < 0.4
    truth = (field(PLACES + np.array([0, 0.01])) - field(PLACES))[:, 1] / 0.01
    assert np.std(kl.deformation(matches, PLACES).small_strain[:, 1, 1] - truth) < 0.25 * np.std(truth)
    assert np.nanmax(np.abs(kl.deformation_grid(matches).displacements)) == pytest.approx(3, rel=0.06)


def test_both_frames_share_one_spot_size(pair):
    matches = kl.match(pair[0], ndimage.gaussian_filter(pair[1], 1.0))
    sizes = [
        next(note for note in each.notes if "size" in note and "spots" in note)
        for each in (matches.before, matches.after)
    ]
    assert sizes[0].split("threshold")[0] == sizes[1].split("threshold")[0]


@pytest.mark.parametrize("blur", [0, 0.8], ids=["white noise", "correlated noise"])
def test_the_stated_noise_is_the_real_noise(blur):
    images = [ndimage.gaussian_filter(each, blur) for each in rendered(np.zeros_like, (256, 256), height=60)]
    dense = kl.match(*images, kl.Field(correct_drift=False)).dense
    pulls = dense.right_side.reshape(16, 4, 16, 4, 2).sum(axis=(1, 3))
    assert 0.6 < np.square(pulls).sum() / np.trace(dense.information.sum(axis=(0, 1))) < 1.7
    assert 0.4 < np.sqrt(np.square(dense.displacements).mean()) / dense.noise_floor.mean() < 2.5


@pytest.mark.parametrize("other", [False, True], ids=["blank", "other beads"])
def test_what_the_images_do_not_support_is_blank(pair, other):
    after = pair[1].copy()
    after[:, 140:] = rendered(np.zeros_like, SHAPE, density=0.02 * other, seed=9)[0][:, 140:]
    matches = kl.match(pair[0], after)
    assert matches.dense.supported[:, 41:].mean() < 0.1
    assert error(matches, pinch(3), PLACES[PLACES[:, 1] < 110]) < 0.08
    assert kl.deformation(matches, [[80, -9], [80, 1e30]]).supported.tolist() == [False, False]


@pytest.mark.parametrize("beads", [{}, {"density": 0.003}, {"density": 0.2, "size": 2}, {"density": 0}])
def test_unrelated_images_fail_with_a_warning(beads):
    with pytest.warns(kl.KinlinkWarning, match="failed"):
        assert kl.match(*(rendered(np.zeros_like, (96, 96), seed=seed, **beads)[0] for seed in (1, 2))).failed


def test_results_depend_on_neither_units_grey_levels_nor_workers(pair):
    plain = kl.match(*pair, workers=1).dense
    scaled = kl.match(*(1e4 - 8 * each for each in pair), spacing=0.25, workers=3).dense
    np.testing.assert_allclose(scaled.displacements, plain.displacements / 4, atol=0.04)
    tall = [np.tile(each, (2, 1)) for each in pair]
    np.testing.assert_array_equal(*(kl.match(*tall, workers=n).dense.displacements for n in (1, 3)))


def test_a_mask_in_a_plane_changes_nothing(pair):
    mask = np.linalg.norm(np.indices(SHAPE) - np.reshape((80, 60), (2, 1, 1)), axis=0) < 30
    masked = kl.deformation(kl.match(*pair, mask=mask), PLACES, mask=mask)
    np.testing.assert_array_equal(masked.displacements, kl.deformation(kl.match(*pair), PLACES).displacements)


def test_a_stack_is_followed_through_drift_by_depth():
    spacing = np.array([0.6, 0.25, 0.25])

    def cell(places):
        away = places - (12, 14, 14)
        return -0.25 * away * np.exp(-np.square(away).sum(axis=1, keepdims=True) / 18)

    def field(places):
        return cell(places) + np.outer(np.sin(places[:, 0] / 5), [0.8, 0, 0.2])

    stacks = rendered(
        lambda at: field(at * spacing) / spacing, (40, 112, 112), density=0.002, size=(1.3, 1.4, 1.4)
    )
    matches = kl.match(*stacks, spacing=spacing, axes="ZYX")
    places = np.random.default_rng(0).uniform(4, 20, (500, 3))
    assert error(matches, field, places) < 0.1 * spacing[0]
    assert np.abs(kl.deformation(matches, places).displacements - cell(places)).mean() < 0.03


def test_a_reference_is_matched_with_each_frame_of_a_movie_in_the_channel_of_the_beads(tmp_path):
    frames = np.array([rendered(pinch(size), SHAPE)[1] for size in (0, 1, 3)])
    both = np.stack((np.random.default_rng(0).poisson(500, frames.shape), frames), axis=1).astype(np.float32)
    for name, data, axes in (("relaxed.tif", both[0], "CYX"), ("movie.tif", both[1:], "TCYX")):
        metadata = {"axes": axes, "unit": "um", "finterval": 30}
        tifffile.imwrite(tmp_path / name, data, imagej=True, resolution=(2, 2), metadata=metadata)
    movie = kl.match(tmp_path / "relaxed.tif", tmp_path / "movie.tif")
    assert [(each.frame, each.time, each.dense.after.channel) for each in movie] == [(0, 0, 1), (1, 30, 1)]
    assert [each.dense.displacements.max() for each in movie] == pytest.approx([0.5, 1.5], rel=0.1)
    np.testing.assert_array_equal(movie[1].dense.after.read(0), both[2, 0])
    for path in tmp_path.iterdir():
        path.unlink()
    assert set(pickle.loads(pickle.dumps(movie[1])).columns()["frame"]) == {1}


def test_two_pages_of_one_file_are_two_frames(pair, tmp_path):
    tifffile.imwrite(tmp_path / "pages.tif", np.array(pair), imagej=True, metadata={"axes": "ZYX"})
    assert error(kl.match(tmp_path / "pages.tif"), pinch(3)) < 0.06
    assert len(kl.match(pair[0], np.array(pair), axes="YX")) == 2
    with pytest.raises(kl.InvalidInput, match="Give a second"):
        kl.match(pair[0])


def test_channels_add_their_evidence():
    red, green = (rendered(pinch(3), SHAPE, density=0.004, seed=seed) for seed in (1, 2))
    matches = kl.match(*({"red": one, "green": other} for one, other in zip(red, green, strict=True)))
    assert error(matches, pinch(3)) < 0.9 * min(error(kl.match(*each), pinch(3)) for each in (red, green))
    assert set(matches.channels) == {"red", "green"}


def test_the_pixels_can_be_left_out(pair):
    assert kl.match(*pair, kl.Field(use_pixels=False)).dense is None


@pytest.mark.parametrize("shape", [(30, 41), (14, 17, 19)])
def test_a_warp_equals_that_of_scipy(shape):
    random = np.random.default_rng(0)
    image, steps = (
        random.random(shape, np.float32),
        random.normal(size=(len(shape), *shape)).astype(np.float32),
    )
    affine = np.eye(len(shape) + 1) + 0.02
    places = np.tensordot(affine[:-1, :-1], np.indices(shape) + steps, 1) + 0.02
    values, inside = warp(filters.spline_coefficients(image), steps, affine)
    compared = (inside > 0) & (places[0] >= 1) & (places[0] < shape[0] - 2)
    assert compared.mean() > 0.3
    np.testing.assert_allclose(
        values[compared], ndimage.map_coordinates(image, places, mode="reflect")[compared], atol=2e-3
    )


def test_a_real_fibroblast_is_found_in_speckle(public_data):
    folder = public_data / "gels"
    first = next(kl.match_frames(folder / "fibroblast_relaxed.tif", folder / "fibroblast_movie.tif"))
    assert first.dense.agreement > 0.9
    assert 2 < np.linalg.norm(first.dense.displacements, axis=-1).max() < 3.5
