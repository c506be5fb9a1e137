"""A result that came from masks finds them again."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.measure import grid_points_in_poly

import kinlink as kl
from kinlink.cli import main
from kinlink.formats.exchange.outlines import trace_outlines

MASKS = np.zeros((4, 30, 40), np.uint16)
for frame in range(1, 4):
    MASKS[frame, 4:10, 3 + frame : 11 + frame], MASKS[frame, 18:23, 20 + frame : 25 + frame] = frame, 9


@pytest.fixture
def tracks(tmp_path):
    (tmp_path / "day").mkdir()
    metadata = {"axes": "TYX", "unit": "um", "finterval": 30}
    tifffile.imwrite(tmp_path / "day/cells.tif", MASKS, imagej=True, resolution=(2, 2), metadata=metadata)
    return kl.track(tmp_path / "day/cells.tif", kl.Auto(max_gap=0), labels=True)


def painted(folder):
    return tifffile.imread(sorted(folder.glob("*.tif"))) > 0


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xml", "a.geff", "02_RES"])
def test_a_saved_result_is_written_back_to_its_masks_after_both_have_moved(tmp_path, tracks, name):
    tracks.save(tmp_path / "day" / name)
    shutil.move(tmp_path / "day", tmp_path / "moved")
    loaded = kl.load(tmp_path / "moved" / name)
    assert (loaded.points.unit, loaded.points.time_unit, loaded.settings["max_gap"]) == ("um", "s", 0)
    assert main(["convert", str(tmp_path / "moved" / name), str(tmp_path / "01_RES")]) == 0
    assert np.array_equal(painted(tmp_path / "01_RES"), MASKS > 0)


def test_masks_that_are_gone_or_changed_are_not_replaced_by_markers(tmp_path, tracks):
    tracks.save(tmp_path / "a.csv")
    shutil.move(tmp_path / "day/cells.tif", tmp_path / "renamed.tif")
    with pytest.raises(kl.OutputRefused, match=r"cells.tif.* is gone.*--masks"):
        kl.load(tmp_path / "a.csv").save(tmp_path / "01_RES")
    kl.load(tmp_path / "a.csv").save(tmp_path / "01_RES", masks=tmp_path / "renamed.tif")
    assert np.array_equal(painted(tmp_path / "01_RES"), MASKS > 0)
    tifffile.imwrite(tmp_path / "day/cells.tif", MASKS[:, ::-1], imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(kl.OutputRefused, match="not those that were tracked"):
        kl.load(tmp_path / "a.csv").save(tmp_path / "02_RES")


def test_a_table_that_does_not_name_its_masks_can_be_given_them(tmp_path, tracks):
    bare = kl.read_tracks(tracks.table)
    with pytest.warns(kl.KinlinkWarning, match="one pixel.*--masks"):
        bare.save(tmp_path / "01_RES")
    bare.save(tmp_path / "01_RES", masks=tmp_path / "day/cells.tif")
    assert np.array_equal(painted(tmp_path / "01_RES"), MASKS > 0)


def test_an_object_that_was_dropped_is_left_out(tmp_path, tracks):
    false = np.flatnonzero(tracks.points.column("label") == 9)
    edges = tracks.edges[~np.isin(tracks.edges[:, 0], false)]
    kl.Tracks(tracks.points, edges, settings={"dropped": false}).save(tmp_path / "01_RES")
    assert np.array_equal(painted(tmp_path / "01_RES"), (MASKS > 0) & (MASKS < 9))
    assert (tmp_path / "01_RES/res_track.txt").read_text().split()[1:] == ["1", "3", "0"]


def test_trackmate_gets_the_image_the_radii_and_the_outlines(tmp_path, tracks):
    tracks.save(tmp_path / "a.xml")
    root = ElementTree.parse(tmp_path / "a.xml")
    image = root.find("Settings/ImageData").attrib
    assert image["folder"] + image["filename"] == str(tmp_path / "day/cells.tif")
    assert [image[key] for key in ("nframes", "height", "width", "pixelwidth")] == ["4", "30", "40", "0.5"]
    spot = root.find(".//Spot[@ID='0']")
    assert float(spot.get("RADIUS")) == pytest.approx(np.sqrt(4 * 3 / np.pi))
    assert (spot.get("ROI_N_POINTS"), spot.text) == ("4", "-2.0 -1.5 2.0 -1.5 2.0 1.5 -2.0 1.5")


@pytest.mark.parametrize("seed", range(10))
def test_an_outline_encloses_just_its_object(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(40, 50)), seed / 4)
    mask = ndimage.label(noise > 0, np.ones((3, 3)))[0]
    labels, corners = trace_outlines(mask)
    for label in range(1, mask.max() + 1):
        inside = grid_points_in_poly(mask.shape, corners[labels == label])
        assert np.array_equal(inside, ndimage.binary_fill_holes(mask == label))
