import numpy as np
import pytest
from scipy.io import savemat

import kinlink as kl

COLUMNS = {"frame": [1, 2], "x": [1.5, 2.5], "y": [3.5, 4.5]}
MATRIX = np.transpose(list(COLUMNS.values()))
CELLS = np.array([[[3.5, 1.5]], np.empty((0, 0)), [[4.5, 2.5]], []], object)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "points.mat"


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("variables", "options", "frames"),
    [
        ({"rows": MATRIX, "dt": 0.5, "note": "text"}, {"column_names": list(COLUMNS)}, [1, 2]),
        ({"spots": COLUMNS | {"dt": 0.5}}, {}, [1, 2]),
        ({"spots": np.rec.fromarrays(MATRIX.T, names=list(COLUMNS))}, {}, [1, 2]),
        (COLUMNS | {"dt": 0.5}, {}, [1, 2]),
        ({"coordinates": CELLS}, {}, [0, 2]),
        ({"coordinates": CELLS, "other": MATRIX}, {"sheet": "coordinates"}, [0, 2]),
    ],
)
def test_each_layout_gives_the_same_points(path, compressed, variables, options, frames):
    savemat(path, variables, do_compression=compressed)
    points = kl.read_points(path, **options)
    assert (points.positions.tolist(), points.frames.tolist()) == ([[3.5, 1.5], [4.5, 2.5]], frames)


def test_two_matrices_need_a_choice(path):
    savemat(path, {"one": MATRIX, "two": MATRIX})
    with pytest.raises(kl.InvalidInput, match=r"'one', 'two'.*--sheet"):
        kl.read_points(path)


def test_version_7_3_is_refused_with_the_way_out(path):
    path.write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    with pytest.raises(kl.InvalidInput, match="-v7"):
        kl.read_points(path)


def test_a_truncated_file_is_refused(path):
    savemat(path, {"spots": COLUMNS})
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(kl.InvalidInput, match="cannot be read"):
        kl.read_points(path)
