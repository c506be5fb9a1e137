import numpy as np
import pytest
import tifffile

import kinlink as kl
from kinlink.simulation.images import masks, scatter, spots


@pytest.mark.parametrize("shape", [(60, 70), (20, 30, 40)])
@pytest.mark.parametrize(
    ("dtype", "step"), [("u1", 1), (">u2", 300), ("i8", 2**55), ("u8", 2**55), ("f4", 7)]
)
def test_centroids_and_areas_are_the_means_and_counts_of_pixels(shape, dtype, step):
    small = masks(shape, scatter(shape, 40, apart=4), radius=4).astype(np.int64)
    points = kl.detect((small * step).astype(dtype), labels=True, axes="ZYX"[-len(shape) :])
    labels = np.unique(small)[1:]
    pixels = [np.argwhere(small == label) for label in labels]
    assert points.table["label"].to_list() == (labels * step).tolist()
    assert points.table["area"].to_list() == list(map(len, pixels))
    assert points.positions.tolist() == [each.mean(axis=0).tolist() for each in pixels]


@pytest.mark.parametrize("value", [True, np.uint8(255), np.uint8(1)])
def test_each_piece_of_a_binary_mask_is_an_object(value):
    truth = np.array([[5.0, 5], [5, 20], [20, 9]])
    assert (
        kl.detect((masks((30, 30), truth, radius=3) > 0) * value, labels=True).positions.tolist()
        == truth.tolist()
    )


def test_a_mask_of_ones_may_divide_be_blank_or_turn_into_labels():
    movie = np.zeros((5, 20, 20), np.uint8)
    movie[0, 8:12, 8:12] = movie[1, 8:12, 4:8] = movie[3:, 8:12, 2:6] = movie[3:, 8:12, 12:16] = 1
    movie[1, 8:12, 8:12] = 2
    assert kl.detect(movie, axes="TYX", labels=True).frames.tolist() == [0, 1, 1, 3, 3, 4, 4]


def test_a_label_array_with_time_last_is_questioned():
    movie = np.stack([masks((512, 512), np.array([[99.0, 99 + t]]), radius=9) for t in range(50)], axis=-1)
    with pytest.raises(kl.KinlinkError, match="axes"):
        kl.track(movie, labels=True)
    assert kl.track(movie, labels=True, axes="YXT").track_ids.tolist() == [0] * 50


def test_the_wrong_kind_of_image_is_questioned():
    truth = scatter((128, 128), 20, apart=20)
    with pytest.warns(kl.KinlinkWarning, match="looks like a segmentation"):
        kl.detect(masks((128, 128), truth, radius=8))
    with pytest.warns(kl.KinlinkWarning, match="looks like a photograph"):
        kl.detect(spots((128, 128), truth).astype(int), labels=True)
    with pytest.raises(kl.InvalidInput, match="whole numbers"):
        kl.detect(np.full((8, 8), 0.5), labels=True)


def test_masks_come_back_numbered_by_track_with_their_outlines(tmp_path):
    places = np.array([[8.0, 8], [8, 30], [30, 20]])
    movie = np.stack(
        [masks((40, 40), np.roll(places, t, axis=0) + t) for t in range(3)] + [np.zeros((40, 40), "u4")]
    )
    tracks = kl.track(movie, kl.Assignment(max_distance=3), labels=True, axes="TYX")
    expected = np.stack([masks((40, 40), places[[0, 2, 1]] + t) for t in range(3)] + [movie[3]])
    assert np.array_equal(kl.relabel(tracks), expected)
    tracks.save(tmp_path / "tracked.tif")
    assert np.array_equal(tifffile.imread(tmp_path / "tracked.tif"), expected)
    tracks.save(tmp_path / "01_RES")
    assert np.array_equal([tifffile.imread(tmp_path / f"01_RES/mask00{t}.tif") for t in range(4)], expected)


def test_tracks_of_points_have_no_masks(tmp_path):
    with pytest.raises(kl.OutputRefused, match="label image"):
        kl.track([[[0, 0]], [[0, 1]]], kl.Assignment(max_distance=3)).save(tmp_path / "tracked.tif")
