"""Tables as other programs export them."""

import numpy as np
import pytest

import kinlink as kl

POINTS = [(frame, 10.5 + frame + 30 * k, 7.25 + k) for k in range(2) for frame in range(3)]
"""Frame, x and y of two tracks."""
LINKS = [[0, 1], [1, 2], [3, 4], [4, 5]]


def rows(pattern):
    return "".join(
        pattern.format(n=n, k=n // 3 + 1, t=t, t1=t + 1, x=x, y=y) + "\n"
        for n, (t, x, y) in enumerate(POINTS)
    )


EXPORTS = {
    "mastodon.csv": "Label,ID,Spot frame,Spot position,Spot position,Spot position,\n"
    ",, ,X,Y,Z,\n,,,(um),(um),(um),\n" + rows("{n},{n},{t},{x},{y},0.0,"),
    "ilastik.csv": "frame,trackId"
    + ",Center_of_the_object_0,Center_of_the_object_1" * 2
    + "\n"
    + rows("{t:e},{k:e},{x:e},{y:e},{x:e},{y:e}"),
    "elyra.txt": "Index\tFirst Frame\tNumber Frames\tPosition X [nm]\tPosition Y [nm]\tZ Slice\n"
    + rows("{n}\t{t1}\t1\t{x}\t{y}\t1")
    + "\0\r\r\nVoxelSizeX : 0.1 µm\r\r\n",
    "mtrackj.xls": "Nr\tTID\tPID\tx [pixel]\ty [pixel]\tt [sec]\tD2P [pixel]\n"
    + rows("{n}\t{k}\t{t1}\t{x}\t{y}\t{t}\tNA"),
    "mtrackj.mdf": "MTrackJ 1.5.1 Data File\nCluster 1 FF0000\nTrack 1 FF0000 true\n"
    + rows("Point {t1} {x} {y} 1.0 {t1}.0 1.0").replace("Point 1 40", "Cluster 2\nTrack 1\nPoint 1 40")
    + "End of MTrackJ Data File\n",
    "napari.csv": "index,axis-0,axis-1,axis-2\n" + rows("{n},{t}.0,{y},{x}"),
    "napari_4d.csv": "index,axis-0,axis-1,axis-2,axis-3\n" + rows("{n},{t}.0,0.0,{y},{x}"),
    "icy.csv": rows(",,{t},{x},{y},-1")
    .replace(",,0,10", "track #,0\n,,t,x,y,z\n,,0,10")
    .replace(",,0,40", "\ntrack #,1\n,,t,x,y,z\n,,0,40"),
}


def assert_are_the_points(points):
    assert np.column_stack((points.image_indices(), points.positions[:, ::-1])).tolist() == list(
        map(list, POINTS)
    )


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_needs_no_option(tmp_path, name):
    (tmp_path / name).write_text(EXPORTS[name], "latin-1")
    assert_are_the_points(kl.read_points(tmp_path / name))
    if name.startswith(("ilastik", "mtrackj", "icy")):
        assert kl.read_tracks(tmp_path / name).edges.tolist() == LINKS


def test_icys_workbook_gives_its_tracks(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for line in EXPORTS["icy.csv"].splitlines():
        book.active.append([float(c) if c[-1:].isdigit() else c or None for c in line.split(",")])
    book.save(tmp_path / "a.xlsx")
    assert_are_the_points((tracks := kl.read_tracks(tmp_path / "a.xlsx")).points)
    assert tracks.edges.tolist() == LINKS


def test_naparis_points_of_one_stack_are_3d(tmp_path):
    (tmp_path / "a.csv").write_text(EXPORTS["napari.csv"])
    assert kl.read_points(tmp_path / "a.csv", single_frame=True).positions[1].tolist() == [1, 7.25, 11.5]


def test_picassos_depth_is_in_nanometres_and_the_rest_in_pixels(tmp_path):
    h5py = pytest.importorskip("h5py")
    flat = np.array(POINTS, [("frame", "u4"), ("x", "f4"), ("y", "f4")])
    deep = np.array([(*each, 50.0 * each[0]) for each in POINTS], [*flat.dtype.descr, ("z", "f4")])
    for name, locs in {"flat": flat, "deep": deep}.items():
        with h5py.File(tmp_path / f"{name}.hdf5", "w") as file:
            file["locs"] = locs
    assert_are_the_points(kl.read_points(tmp_path / "flat.hdf5"))
    with pytest.raises(kl.InvalidInput, match="z is in nm, y is in px"):
        kl.read_points(tmp_path / "deep.hdf5")
    (tmp_path / "deep.yaml").write_text("Frames: 3\n---\nPixelsize: 130\n")
    points = kl.read_points(tmp_path / "deep.hdf5")
    assert (points.physical[1].tolist(), points.unit) == ([50, 7.25 * 130, 11.5 * 130], "nm")


@pytest.mark.parametrize(
    ("name", "n_points", "first", "unit", "tracks"),
    [
        ("elyra.txt", 15, [23502.1, 15850.6], "nm", None),
        ("mastodon_spot.csv", 233, [19.568070465374316, 320.0247966612898], "um", None),
        ("picasso_locs.hdf5", None, [5.3064218, 5.618027], "px", None),
        ("mosaic.csv", 181, [4.413, 64.504], None, "Trajectory"),
        ("mtrackj.mdf", None, [43, 782], "px", "track_id"),
    ],
)
def test_real_exports_need_no_option(public_data, name, n_points, first, unit, tracks):
    points = kl.read_points(path := public_data / "exports" / name)
    assert (points.positions[0].tolist(), points.unit) == (pytest.approx(first), unit)
    assert n_points in (None, len(points))
    assert points.group_by == ()
    if tracks:
        assert len(kl.read_tracks(path).edges) == len(points) - points.table[tracks].n_unique()
