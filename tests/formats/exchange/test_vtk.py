"""What is saved of a gel. VTK files are read back by VTK itself, with the reader's default settings."""

import numpy as np
import polars as pl
import pytest

import kinlink as kl
from kinlink.simulation import gels


def sheared(ndim):
    before = gels.still(600, ndim=ndim).before * [1, 2, 3][-ndim:]
    after = before + np.outer(before[:, -2], np.eye(ndim)[-1]) / 50
    return kl.match({"red": before}, {"red": after}, kl.Fvrm())


def read(path):
    legacy = pytest.importorskip("vtkmodules.vtkIOLegacy")
    from vtkmodules.util.numpy_support import vtk_to_numpy

    reader = legacy.vtkDataSetReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput()
    arrays = map(data.GetPointData().GetArray, range(data.GetPointData().GetNumberOfArrays()))
    places = np.array([data.GetPoint(point) for point in range(data.GetNumberOfPoints())])
    return data, places, {array.GetName(): vtk_to_numpy(array) for array in arrays}


@pytest.mark.parametrize("ndim", [2, 3])
def test_vtk_reads_the_pairs_in_xyz_order(ndim, tmp_path):
    matches = sheared(ndim)
    matches.save(tmp_path / "pairs.VTK")
    data, places, arrays = read(tmp_path / "pairs.VTK")
    assert data.GetNumberOfCells() == len(matches)
    np.testing.assert_array_equal(places[:, :ndim], matches.positions[:, ::-1])
    np.testing.assert_array_equal(arrays["displacement"][:, :ndim], matches.displacements[:, ::-1])
    np.testing.assert_array_equal(arrays["confidence"], matches.confidence)
    assert not arrays["channel"].any()


@pytest.mark.parametrize("measure", [kl.deformation, kl.deformation_grid])
@pytest.mark.parametrize("ndim", [2, 3])
def test_vtk_reads_a_shear_of_x_along_y(ndim, measure, tmp_path):
    found = measure(sheared(ndim))
    found.save(tmp_path / "field.vtk")
    _, places, arrays = read(tmp_path / "field.vtk")
    np.testing.assert_allclose(places[:, :ndim], found.positions[:, ::-1], atol=1e-9)
    known = arrays["supported"] == 1
    assert known.mean() > 0.95
    assert np.isnan(arrays["strain"][~known, 0]).all()
    assert (
        np.median(np.abs(arrays["displacement"] - np.outer(places[:, 1], [0.02, 0, 0]))[known].max(axis=1))
        < 1e-6
    )
    np.testing.assert_allclose(
        np.median(arrays["deformation_gradient"][known], axis=0), [1, 0.02, 0, 0, 1, 0, 0, 0, 1], atol=1e-6
    )
    np.testing.assert_allclose(
        np.median(arrays["strain"][known], axis=0), [0, 0.01, 0, 0.01, 2e-4, 0, 0, 0, 0], atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "reader"), [("a.csv", pl.read_csv), ("a.csv.gz", pl.read_csv), ("a.parquet", pl.read_parquet)]
)
def test_tables_hold_every_digit(name, reader, tmp_path):
    for result in (sheared(3), kl.deformation(sheared(3), [[0, 0, 0], [99, 0, 0]])):
        result.save(tmp_path / name)
        assert reader(tmp_path / name).equals(result.table)


def test_no_input_is_overwritten_and_an_unknown_ending_is_refused(tmp_path):
    matches = sheared(2)
    matches.before.table.write_csv(path := tmp_path / "beads.csv")
    content = path.read_bytes()
    for result in (kl.match(path, matches.after, kl.Fvrm()), kl.deformation(matches, at=path)):
        with pytest.raises(kl.OutputRefused, match="never overwritten"):
            result.save(path)
        with pytest.raises(kl.OutputRefused, match=r"\.parquet or \.vtk"):
            result.save(tmp_path / "pairs.xml")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == content
