"""Units, the frame interval and the numbers of the frames, on their way into and out of files."""

from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import tifffile

import kinlink as kl
from kinlink.cli import main

LINK = kl.Assignment(max_distance=5)
FILES = [
    ("a.csv", None),
    ("a.parquet", None),
    ("a.xml", None),
    ("a.xml", "isbi"),
    ("a.geff", None),
    ("01_RES", None),
]


def movie(frames, name="frame"):
    """Six points that move one unit a frame."""
    rows = [(frame, 5.0 + place, 10.0 * k + 5) for place, frame in enumerate(frames) for k in range(6)]
    return pl.DataFrame(rows, [name, "x", "y"], orient="row")


@pytest.mark.parametrize(
    ("table", "options", "images"),
    [
        (movie([1, 2, 3]), {}, [0, 1, 2]),
        (movie([4, 5, 6], "Slice"), {}, [3, 4, 5]),
        (movie([1, 2, 3]).with_columns(raw_mass=1.0), {}, [1, 2, 3]),
        (movie([1, 2, 3]), {"first_frame": 0}, [1, 2, 3]),
        (movie([100, 110, 120]), {}, [100, 110, 120]),
        (movie([1, 10, 20, 30], "Frame"), {}, [0, 9, 19, 29]),
        (movie([1.7e9, 1.7e9 + 60, 1.7e9 + 120], "time"), {}, [0, 1, 2]),
    ],
)
def test_exports_lie_on_the_images_of_the_movie(tmp_path, table, options, images):
    geff = pytest.importorskip("geff")
    tracks = kl.track(table, LINK, **options)
    assert np.unique(kl.to_napari(tracks).data[:, 1]).tolist() == images
    for name, format in FILES:
        tracks.save(tmp_path / f"{format}{name}", format)
        loaded = kl.load(tmp_path / f"{format}{name}")
        assert np.unique(loaded.points.image_indices()).tolist() == images
        assert np.unique(loaded.points.frames).tolist() == np.unique(tracks.points.frames).tolist()
    spots = ElementTree.parse(tmp_path / "Nonea.xml").iter("Spot")
    assert sorted({int(spot.get("FRAME")) for spot in spots}) == images
    assert sorted({frame for _, frame in geff.read(tmp_path / "Nonea.geff")[0].nodes(data="frame")}) == images
    masks = sorted((tmp_path / "None01_RES").glob("*.tif"))
    assert [number for number, path in enumerate(masks) if tifffile.imread(path).any()] == images


def test_the_challenges_checker_accepts_every_tenth_frame(tmp_path):
    validate = pytest.importorskip("ctc_metrics.scripts.validate")
    kl.track(movie([0, 10, 20]), LINK).save(tmp_path / "01_RES")
    assert validate.validate_sequence(str(tmp_path / "01_RES"), threads=1) == {"Valid": 1}


@pytest.mark.parametrize(("name", "format"), FILES)
@pytest.mark.parametrize("options", [{}, {"time_column": "t [min]"}])
def test_our_own_files_keep_the_units_and_the_interval(tmp_path, name, format, options):
    table = movie([1, 2, 3]).with_columns(**{"t [min]": pl.col("frame") * 30.0})
    kl.track(table, LINK, spacing=0.5, **options).save(tmp_path / name, format)
    loaded = kl.load(tmp_path / name)
    assert (loaded.points.unit, loaded.points.time_unit) == ("um", "min")
    assert kl.measure_tracks(loaded)["speed"].to_list() == pytest.approx([0.5 / 30] * 6)


def test_other_programs_find_the_interval_in_our_files(tmp_path):
    geff = pytest.importorskip("geff")
    tracks = kl.track(movie([1, 2, 3]).with_columns(**{"t [s]": pl.col("frame") * 30.0}), LINK, spacing=0.5)
    for name in ("a.xml", "a.geff"):
        tracks.save(tmp_path / name)
    root = ElementTree.parse(tmp_path / "a.xml")
    assert root.find("Model").attrib == {"spatialunits": "micron", "timeunits": "sec"}
    assert root.find("Settings/ImageData").get("timeinterval") == "30.0"
    time, *_, x = geff.read(tmp_path / "a.geff")[1].axes
    assert (time.scale, time.offset, time.scaled_unit, x.scaled_unit) == (30, 30, "second", "micrometer")


def test_trackmates_export_of_tracks_keeps_its_interval(tmp_path):
    points = "".join(f'<detection t="{t}" x="{3 * t}" y="1" z="0"/>' for t in (4, 5, 7))
    header = 'spaceUnits="µm" frameInterval="30.0" timeUnits="sec"'
    (tmp_path / "a.xml").write_text(f"<Tracks {header}><particle>{points}</particle></Tracks>", "utf-8")
    kl.load(tmp_path / "a.xml").save(tmp_path / "a.csv")
    for tracks in map(kl.load, (tmp_path / "a.xml", tmp_path / "a.csv")):
        assert (tracks.points.frames.tolist(), tracks.points.times.tolist()) == ([4, 5, 7], [120, 150, 210])
        assert (tracks.points.unit, tracks.points.time_unit) == ("um", "s")


@pytest.mark.parametrize(
    ("stored", "axis"),
    [
        ([0, 1, 2], {"unit": "frame", "scale": 30, "offset": 60, "scaled_unit": "minute"}),
        ([60, 90, 120], {"unit": "minute"}),
    ],
)
def test_another_tools_geff_keeps_its_clock(tmp_path, stored, axis):
    geff, spec, networkx = map(pytest.importorskip, ("geff", "geff_spec", "networkx"))
    graph = networkx.DiGraph([(0, 1), (1, 2)])
    for node, t in enumerate(stored):
        graph.add_node(node, t=t, y=1.0, x=2.0)
    axes = [
        spec.Axis(name="t", type="time", **axis),
        *(spec.Axis(name=n, type="space", unit="nanometer") for n in "yx"),
    ]
    metadata = spec.GeffMetadata(directed=True, axes=axes, node_props_metadata={}, edge_props_metadata={})
    geff.write(graph, tmp_path / "a.geff", metadata)
    points = kl.load(tmp_path / "a.geff").points
    assert (np.diff(points.frames).tolist(), points.times.tolist()) == ([1, 1], [60, 90, 120])
    assert (points.unit, points.time_unit) == ("nm", "min")


def test_a_result_from_trackmates_spots_names_trackmates_image(public_data, tmp_path):
    kl.load(public_data / "trackmate/hand_edited_celegans_3d.xml.gz").save(tmp_path / "a.xml")
    root = ElementTree.parse(tmp_path / "a.xml")
    image = root.find("Settings/ImageData").attrib
    assert (image["filename"], image["width"], image["nslices"]) == (
        "Celegans-5pc-17timepoints.tif",
        "240",
        "41",
    )
    assert (image["pixelwidth"], image["timeinterval"]) == ("0.1984666072986889", "2.0")
    assert root.find("Model").get("timeunits") == "min"


def test_packed_xml_is_said_to_be_closed_to_fiji(tmp_path):
    with pytest.warns(kl.KinlinkWarning, match="Fiji opens only plain XML"):
        kl.track(movie([0, 1]), LINK).save(tmp_path / "a.xml.gz")


def test_masks_in_nanometres_are_not_painted_before_their_size_is_said(tmp_path, capsys):
    table = movie([0, 1]).select(
        "frame", particle=pl.col("y"), x_nm=pl.col("x") * 4000, y_nm=pl.col("y") * 400
    )
    table.write_csv(tmp_path / "a.csv")
    words = ["convert", str(tmp_path / "a.csv"), str(tmp_path / "01_RES")]
    assert main(words) != 0
    assert "2 masks of 22,002 x 24,002 pixels (2.1 GB" in capsys.readouterr().err
    assert main([*words, "--pixel-size", "100"]) == 0
    assert "2 masks of 222 x 242 pixels" in capsys.readouterr().out
    assert tifffile.imread(tmp_path / "01_RES/mask000.tif")[20, 200] > 0
