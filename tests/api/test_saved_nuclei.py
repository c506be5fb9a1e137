"""A table holds no outlines, so those of saved nuclei are found again in their image."""

import numpy as np
import pytest
import tifffile

import kinlink as kl
from kinlink.cli import main
from kinlink.simulation.images import nuclei, scatter

PLANE = (192, 192)


@pytest.fixture
def tracks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start = scatter(PLANE, 9, apart=36, margin=25)
    movie = np.stack([nuclei(PLANE, start + 2 * frame)[0] for frame in range(4)])
    tifffile.imwrite("nuclei.tif", movie.astype(np.uint16), imagej=True, metadata={"axes": "TYX"})
    return kl.track("nuclei.tif")


@pytest.mark.parametrize("name", ["tracks.csv", "tracks.parquet", "tracks.xml"])
def test_loaded_nuclei_have_the_masks_that_were_tracked(tracks, name):
    tracks.save(name)
    assert np.array_equal(kl.relabel(kl.load(name)), kl.relabel(tracks))


def test_the_commands_write_saved_nuclei_back_to_their_masks(tracks):
    tracks.save("tracks.csv")
    kl.save_corrections(corrected := tracks.solve_again(drop=[0]), "corrections.csv")
    assert main(["correct", "tracks.csv", "corrections.csv", "-o", "corrected.tif"]) == 0
    assert np.array_equal(tifffile.imread("corrected.tif"), kl.relabel(corrected))
    assert main(["convert", "tracks.csv", "01_RES"]) == 0
    assert np.array_equal(tifffile.imread("01_RES/mask002.tif") > 0, kl.relabel(tracks)[2] > 0)
    assert main(["detect", "nuclei.tif", "-o", "points.csv"]) == 0
    assert main(["track", "points.csv", "-o", "again.tif"]) == 0
    assert np.array_equal(tifffile.imread("again.tif"), kl.relabel(tracks))


def test_nuclei_that_have_changed_are_refused(tracks):
    tracks.save("tracks.csv")
    turned = tifffile.imread("nuclei.tif")[:, ::-1]
    tifffile.imwrite("nuclei.tif", turned, imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(kl.InvalidInput, match="not those that were tracked"):
        kl.relabel(kl.load("tracks.csv"))
