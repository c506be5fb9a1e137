import numpy as np
import pytest

import kinlink as kl


@pytest.fixture
def path(tmp_path):
    return tmp_path / "points.npy"


def test_a_stack_is_frames_of_y_and_x(path):
    np.save(path, np.arange(8, dtype=">f4").reshape(2, 2, 2))
    points = kl.read_points(path)
    assert (points.frames.tolist(), points.table["x"].to_list()) == ([0, 0, 1, 1], [1, 3, 5, 7])


def test_a_matrix_needs_its_columns_named(path):
    np.save(path, [[0, 1, 2], [1, 3, 4]])
    with pytest.raises(kl.InvalidInput, match="--column-names"):
        kl.read_points(path)
    assert kl.read_points(path, column_names=["frame", "x", "y"]).positions.tolist() == [[2, 1], [4, 3]]
    assert kl.read_points(path, single_frame=True).positions.tolist() == [[0, 1, 2], [1, 3, 4]]


def test_objects_are_not_unpickled(path):
    np.save(path, np.array([np.zeros((1, 2)), np.zeros((2, 2))], object), allow_pickle=True)
    with pytest.raises(kl.InvalidInput, match="Python objects"):
        kl.read_points(path)


def test_a_shape_larger_than_the_file_takes_no_memory(path):
    with path.open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6, 2)}
        np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(kl.InvalidInput, match="cannot be read"):
        kl.read_points(path)
