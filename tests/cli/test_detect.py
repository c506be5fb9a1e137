import numpy as np
import polars as pl
import pytest
import tifffile

import kinlink as kl
from kinlink.cli import main
from kinlink.simulation.images import masks, scatter, spots

SCALE = {"unit": "um", "finterval": 2, "spacing": 1.5}
PLACES = scatter((128, 128), 20, apart=16, margin=10)


def write(path, pixels, axes):
    pixels = np.array(pixels).clip(0).astype(np.uint16)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"axes": axes} | SCALE)
    return str(path)


def test_scale_and_time_last_from_the_image_through_tables_to_speeds(tmp_path, capsys):
    path = write(
        tmp_path / "a.tif",
        [spots((128, 128), PLACES + t * np.array([0, 1]), seed=t) for t in range(5)],
        "TYX",
    )
    assert main(["detect", path]) == 0
    printed = capsys.readouterr().out
    assert all(fact in printed for fact in ("TYX", "0.5 x 0.5 µm", "interval: 2 s", "100 points in 5 frames"))
    for source in (path, str(tmp_path / "a_points.csv")):
        assert main(["track", source, "--method", "assignment", "--max-distance", "2"]) == 0
    for tracks in (
        kl.track(path, kl.Assignment(max_distance=2)),
        kl.load(tmp_path / "a_tracks.csv"),
        kl.load(tmp_path / "a_points_tracks.csv"),
    ):
        assert kl.measure_tracks(tracks)["speed"].to_numpy() == pytest.approx([0.25] * 20, rel=0.1)


def test_masks_are_tracked_into_masks(tmp_path):
    path = write(tmp_path / "a.tif", [masks((128, 128), np.roll(PLACES, t, 0) + t) for t in range(5)], "TYX")
    assert main(["track", path, "--labels", "--method", "flow", "-o", str(tmp_path / "b.tif")]) == 0
    tracked = kl.detect(tmp_path / "b.tif", labels=True)
    assert (tracked.spacing, tracked.times.max()) == ((0.5, 0.5), 8)
    assert np.diff(tracked.positions.reshape(5, 20, 2), axis=0) == pytest.approx(1)


def test_a_stack_is_not_tracked_as_a_movie(tmp_path, capsys):
    assert main(["track", write(tmp_path / "a.tif", np.zeros((5, 20, 20)), "ZYX")]) == 1
    assert "--axes" in capsys.readouterr().err


def test_real_stacks_are_matched_with_no_option(public_data, tmp_path):
    paths = [str(public_data / f"images/fmtrack_cell_{name}.tif") for name in ("cytod", "normal")]
    assert main(["match", *paths, "-o", str(tmp_path / "pairs.csv")]) == 0
    matches = kl.match(*paths)
    assert len(pl.read_csv(tmp_path / "pairs.csv")) >= len(matches.pairs) > 0.9 * len(kl.detect(paths[0]))
