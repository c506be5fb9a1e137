import json
import shutil

import numpy as np
import pytest
from graphs import random_tracks

import kinlink as kl

geff = pytest.importorskip("geff")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("seed", range(4))
def test_geff_validates_a_result_and_reads_the_same_graph(tmp_path, seed):
    from geff.validate.data import ValidationConfig

    tracks = random_tracks(seed, spacing=0.5 if seed else None)
    tracks.save(path := tmp_path / "a.geff")
    geff.validate_structure(path)
    graph, metadata = geff.read(
        path, data_validation=ValidationConfig(graph=True, tracklet=True, lineage=True)
    )
    assert set(graph.edges) == set(map(tuple, tracks.edges.tolist()))
    for name in ("frame", *tracks.points.axes, "count", "barcode"):
        assert [graph.nodes[row].get(name) for row in range(60)] == tracks.points.table[name].to_list()
    assert metadata.extra["kinlink"]["version"] == kl.__version__
    assert metadata.axes[-1].scale == (0.5 if seed else None)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_another_tools_geff_is_read_by_its_axes(tmp_path, zarr_format):
    import networkx

    graph = networkx.DiGraph([(70, 30), (70, 50)])
    for node, t in [(70, 2), (30, 3), (50, 4)]:
        graph.add_node(node, t=t, pos_x=float(node), pos_y=1.0, kind=f"k{node}", colour=[1, 2, 3])
    axes = {"axis_names": ["t", "pos_x", "pos_y"], "axis_types": ["time", "space", "space"]}
    geff.write(graph, tmp_path / "a.zarr", zarr_format=zarr_format, **axes)
    tracks = kl.load(tmp_path / "a.zarr")
    assert tracks.points.table.select("id", "frame", "y", "x", "kind").rows() == [
        (70, 2, 1, 70, "k70"),
        (30, 3, 1, 30, "k30"),
        (50, 4, 1, 50, "k50"),
    ]
    assert tracks.parents.tolist() == [-1, 0, 0]
    assert "colour" in tracks.points.notes[0]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


DAMAGE = {
    "cannot be read as GEFF": lambda path: (path / "nodes/props/x/values/0").write_bytes(b"\x02\x01"),
    "Check that it is whole": lambda path: shutil.rmtree(path / "edges"),
    "the right ending": lambda path: (path / ".zattrs").write_text("{"),
    "lacks a part": lambda path: (path / "nodes/props/x/values/0").unlink(),
    "past the limit": lambda path: edit(path / "nodes/props/x/values/.zarray", chunks=[10**10]),
    "pickled|GEFF": lambda path: edit(
        path / "nodes/props/x/values/.zarray", filters=[{"id": "pickle", "protocol": 4}]
    ),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_geff_is_refused_in_one_line(tmp_path, cause):
    random_tracks(0).save(path := tmp_path / "a.geff")
    DAMAGE[cause](path)
    with pytest.raises(kl.InvalidInput, match=cause) as refusal:
        kl.load(path)
    assert "\n" not in str(refusal.value)


def test_columns_of_zeros_come_back_although_zarr_stores_no_chunk_for_them(tmp_path):
    kl.track([np.zeros((1, 2))] * 2, kl.Assignment()).save(tmp_path / "a.geff")
    assert kl.load(tmp_path / "a.geff").points.positions.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("make", [lambda path: path.mkdir(), lambda path: path.write_text("frame,x")])
def test_something_else_of_that_name_is_refused(tmp_path, make):
    make(tmp_path / "a.geff")
    with pytest.raises(kl.InvalidInput, match="GEFF"):
        kl.load(tmp_path / "a.geff")
