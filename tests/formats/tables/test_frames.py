import numpy as np
import pytest

import kinlink as kl


def folder(path, files):
    for name, text in files.items():
        (path / name).write_text(text)
    return path


def test_files_are_frames_in_the_order_of_their_numbers(tmp_path):
    files = {"run2_t10.csv": "x,y\n1.5,2\n", "run2_t8.csv": "x,y\n3,4\n5,6\n", "run2_t9.csv": "x,y\n"}
    points = kl.read_points(folder(tmp_path, files | {"notes.txt": "hello", "._run2_t8.csv": "?"}))
    assert (points.frames.tolist(), points.positions[:, 1].tolist()) == ([8, 8, 10], [3, 5, 1.5])
    assert "notes.txt" in " ".join(points.notes)


def test_a_folder_of_arrays(tmp_path):
    for frame in range(3):
        np.save(tmp_path / f"{frame:03}.npy", np.full((frame, 3), frame))
    assert kl.read_points(tmp_path).frames.tolist() == [1, 2, 2]


def test_columns_are_joined_by_name(tmp_path):
    points = kl.read_points(folder(tmp_path, {"0.csv": "x,y,tag\n1,2,7\n", "1.csv": "y;x\n2;1\n"}))
    assert points.positions.tolist() == [[2, 1], [2, 1]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no numbered tables"),
        ({"a1.csv": "x,y\n1,2\n", "b2.csv": "x,y\n1,2\n"}, "not one numbered series"),
        ({f"w{w}_t{t}.csv": "x,y\n1,2\n" for w in (1, 2) for t in (1, 2)}, "not one numbered series"),
        ({"1.csv": "frame,x,y\n0,1,2\n1,1,2\n", "2.csv": "frame,x,y\n0,1,2\n"}, "should be one frame"),
        ({"1.csv": "x,y\n1,2\n", "2.csv": ""}, "2.csv is empty"),
    ],
)
def test_a_folder_that_is_not_one_movie_is_refused(tmp_path, files, cause):
    with pytest.raises(kl.InvalidInput, match=cause):
        kl.read_points(folder(tmp_path, files))


def test_a_pattern_and_a_list_of_paths_are_one_movie(tmp_path):
    folder(tmp_path, {f"{name}_t{t}.csv": f"x,y\n{t},2\n" for name in "ab" for t in (8, 9, 10)})
    for source in (str(tmp_path / "a_*.csv"), sorted(tmp_path.glob("a_*"))):
        points = kl.read_points(source)
        assert points.frames.tolist() == points.positions[:, 1].tolist() == [8, 9, 10]
        assert len(points.sources) == 3


def test_a_list_of_files_without_numbers_is_taken_in_its_order(tmp_path):
    folder(tmp_path, {"before.csv": "x,y\n1,2\n", "after.csv": "x,y\n3,4\n"})
    points = kl.read_points([tmp_path / "before.csv", tmp_path / "after.csv"])
    assert (points.frames.tolist(), points.positions[:, 1].tolist()) == ([0, 1], [1, 3])


def test_files_may_each_hold_a_stretch_of_the_movie(tmp_path):
    files = {"part1.csv": "frame,x,y\n0,1,2\n1,1,2\n", "part2.csv": "frame,x,y\n2,1,2\n4,1,2\n"}
    assert kl.read_points(folder(tmp_path, files)).frames.tolist() == [0, 1, 2, 4]


def test_files_named_by_the_time_of_day_gain_no_empty_frames(tmp_path):
    names = ["11-59-00", "11-59-30", "12-00-00", "12-00-30"]
    points = kl.read_points(folder(tmp_path, {f"{name}.csv": "x,y\n1,2\n" for name in names}))
    assert (points.frames.tolist(), points.times.tolist(), points.time_unit) == (
        [0, 1, 2, 3],
        [0, 30, 60, 90],
        "s",
    )


@pytest.mark.parametrize("name", ["high_res", "HIGH_RES", "01_RES"])
def test_a_folder_of_tables_is_no_result_of_the_challenge_by_its_name(tmp_path, name):
    (tmp_path / name).mkdir()
    assert len(kl.read_points(folder(tmp_path / name, {"t0.csv": "x,y\n1,2\n", "t1.csv": "x,y\n1,2\n"}))) == 2
