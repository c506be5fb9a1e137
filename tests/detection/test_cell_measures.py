import numpy as np
import pytest
import tifffile
from scipy import ndimage

import kinlink as kl
from kinlink.detection.labels import LabelFinder

regionprops_table = pytest.importorskip("skimage.measure").regionprops_table
SHAPE = ("equivalent_diameter_area", "axis_major_length", "axis_minor_length")


def blobs(shape, seed=0):
    """Ragged objects with holes, that touch each other and the border."""
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=shape), 1.5)
    return ndimage.label(field > field.std() * (len(shape) - 2))[0] * 3 + (field > 0.15)


@pytest.mark.parametrize(
    ("shape", "spacing", "more"),
    [
        ((70, 90), (0.3, 0.3), ("eccentricity", "perimeter")),
        ((70, 90), (0.5, 0.2), ("eccentricity",)),
        ((12, 30, 40), (2.0, 0.4, 0.5), ()),
    ],
)
def test_shapes_and_intensities_equal_those_of_regionprops(shape, spacing, more):
    labels, image = blobs(shape), np.random.default_rng(1).integers(0, 65536, shape, np.uint16)
    ours = LabelFinder(spacing=spacing, channels={"": lambda: image})(labels)
    if len(shape) == 3:  # regionprops can fail on the minor axis of a flat object
        labels = np.where(np.isin(labels, ours["label"][ours["axis_minor_length"] > 1e-3]), labels, 0)
    names = (*SHAPE, *more, "intensity_mean")
    theirs = regionprops_table(labels, image, ("label", "area", *names), spacing=spacing)
    rows = np.isin(ours["label"], theirs["label"])
    assert rows.sum() > 5
    for name in names:
        assert ours[name][rows] == pytest.approx(theirs[name], abs=1e-6), name
    assert ours["area_um2" if len(shape) == 2 else "volume_um3"][rows] == pytest.approx(theirs["area"])
    assert ours["intensity_sum"][rows].tolist() == [image[labels == each].sum() for each in theirs["label"]]


def test_the_orientation_is_that_of_regionprops():
    labels = blobs((70, 90))
    ours, theirs = LabelFinder()(labels), regionprops_table(labels, properties=["orientation"])
    long = ours["eccentricity"] > 0.01
    assert np.sin(ours["orientation"] - theirs["orientation"])[long] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i4", "f4"])
def test_the_background_is_the_median_outside_the_masks(dtype):
    labels, image = blobs((70, 90)), np.random.default_rng(2).integers(0, 256, (70, 90)).astype(dtype)
    found = LabelFinder(channels={"": lambda: image})(labels)
    assert set(found["background"]) == {np.median(image[labels == 0])}
    assert found["intensity_sum"].sum() == image[labels > 0].sum()


def test_a_blank_frame_has_the_same_columns_and_a_full_one_no_background():
    find = LabelFinder(channels={"": lambda: np.ones((8, 8))})
    blank, full = find(np.zeros((8, 8), int)), find(np.ones((8, 8), int))
    assert {name: each.dtype for name, each in blank.items()} == {n: each.dtype for n, each in full.items()}
    assert full["intensity_sum"] == 64 and np.isnan(full["net_intensity_sum"])


@pytest.fixture
def cells():
    """Two square cells in three frames, and two channels: a background of 10 and 20, plus 5 and 7 a label."""
    masks = np.zeros((3, 32, 40), np.uint8)
    for frame, mask in enumerate(masks):
        mask[4:8, 4 + frame : 8 + frame], mask[20:25, 20:26] = 1, 2
    return masks, np.stack([10 + 5 * masks, 20 + 7 * masks], axis=1).astype(np.uint16)


@pytest.mark.parametrize("channel_axis", [1, 3])
def test_every_channel_is_measured_and_stays_with_the_tracks(cells, channel_axis):
    masks, image = cells
    image = np.moveaxis(image, 1, channel_axis)
    table = kl.track(masks, labels=True, axes="TYX", intensity=image, spacing=0.5).table
    assert table["area"].to_list() == [16, 30] * 3 and table["area_um2"].to_list() == [4, 7.5] * 3
    assert table["intensity_mean_0"].to_list() == [15, 20] * 3
    assert table["net_intensity_sum_1"].to_list() == [7 * 16, 14 * 30] * 3
    assert table["track_id"].n_unique() == 2


def test_channels_take_their_names_from_the_file_or_from_several_files(cells, tmp_path):
    masks, image = cells
    names = {"axes": "TCYX", "Channel": {"Name": ["DNA", "GFP"]}}
    tifffile.imwrite(tmp_path / "raw.ome.tif", image, metadata=names, photometric="minisblack")
    for name, pixels in (("DNA", image[:, 0]), ("GFP", image[:, 1])):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels, photometric="minisblack")
    for intensity in (tmp_path / "raw.ome.tif", [tmp_path / "DNA.tif", tmp_path / "GFP.tif"]):
        table = kl.detect(masks, labels=True, axes="TYX", intensity=intensity).table
        assert table["net_intensity_mean_GFP"].to_list() == [7, 14] * 3


def test_an_image_of_another_shape_is_refused(cells):
    masks, image = cells
    with pytest.raises(kl.InvalidInput, match="the masks have 3 frames"):
        kl.detect(masks, labels=True, axes="TYX", intensity=image[:, 0, :30])
