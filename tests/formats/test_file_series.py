from datetime import datetime, timedelta

import numpy as np
import pytest

import kinlink as kl
from kinlink.formats.file_series import files_of, frames_in_names


@pytest.mark.parametrize(
    "form",
    [
        "img_%H%M%S.tif",
        "cam2_%H-%M-%S.png",
        "%Y%m%d_%H%M%S.jpg",
        "%Y%m%d%H%M%S.jpg",
        "well3 %Y-%m-%d %H.%M.%S.tif",
        "%y%m%d_%H%M%S_ch1.tif",
        "A1_1_%Yy%mm%dd_%Hh%Mm.tif",
        "%Y-%m-%dT%H_%M_%S.%f.tif",
        "2024-12-31_run_%Hh%Mm%Ss.tif",
    ],
)
@pytest.mark.parametrize("start", [datetime(2024, 3, 5, 9, 52, 10), datetime(2024, 12, 31, 23, 52, 10)])
def test_names_that_hold_the_time_of_day_are_frames_in_turn(form, start):
    step = 150 if "%S" in form else 120
    frames = [5, 0, 1, 2, 3, 7, 8, 4]
    timing = frames_in_names([(start + timedelta(seconds=step * n)).strftime(form) for n in frames])
    assert (timing.frames.tolist(), timing.interval) == (frames, step)


@pytest.mark.parametrize(
    ("names", "frames"),
    [
        (["1150", "1155", "1200", "1205"], [0, 1, 2, 3]),
        (["115900", "115931", "115959", "120030", "120101"], [0, 1, 2, 3, 4]),
        (["1_115900", "2_115930", "3_120010", "4_120030"], [0, 1, 2, 3]),
        (["090001", "091733", "091750", "140502"], [0, 1, 2, 3]),
        (["00d23h00m", "00d23h30m", "01d00h00m"], [0, 1, 2]),
        (["1700000000123", "1700000000224", "1700000000322", "1700000000423"], [0, 1, 2, 3]),
        (["t0.5s", "t1.0s", "t1.5s", "t2.5s"], [0, 1, 2, 4]),
        (["t0.25", "t0.5", "t0.75"], [0, 1, 2]),
        (["000058", "000059", "000060", "000062"], [0, 1, 2, 4]),
        (["t10", "t20", "t40"], [0, 1, 3]),
    ],
)
def test_other_clocks_and_counters(names, frames):
    assert frames_in_names([f"{name}.tif" for name in names]).frames.tolist() == frames


@pytest.mark.parametrize("width", [1, 4, 6, 9])
@pytest.mark.parametrize("first", [0, 40, 95, 120000])
def test_a_counter_is_no_clock(width, first):
    for count in (3, 15, 200):
        timing = frames_in_names([f"t{first + n:0{width}}.tif" for n in range(count)])
        assert np.array_equal(timing.frames, np.arange(count)) and timing.interval is None


@pytest.mark.parametrize("names", [["gfp1", "rfp2"], ["a1_t1", "a1_t2", "a2_t1"], ["a1_t1", "a2_t0"]])
def test_names_of_several_series_have_no_frames(names):
    assert frames_in_names(names) is None


def test_patterns_are_expanded_and_brackets_may_be_names(tmp_path):
    (folder := tmp_path / "run [1]").mkdir()
    for name in ("t0.png", "t1.png", "._t0.png", "x[0].png"):
        (folder / name).touch()
    assert files_of(folder / "*t?.png") == [folder / "t0.png", folder / "t1.png"]
    assert files_of(folder / "x[0].png") is None
    with pytest.raises(kl.InvalidInput, match="no file matches"):
        files_of(folder / "*.tif")
