"""Folders, patterns and lists of files; stage positions; and the ways in which masks are stored."""

import pickle
from pathlib import Path

import numpy as np
import PIL.Image
import polars as pl
import pytest
import tifffile

import kinlink as kl
from kinlink.cli import main
from kinlink.formats.images.movie import open_movie, open_movies

NEAREST = kl.Assignment(max_distance=5)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cells(shift=0):
    """Four frames of nine squares, which move right by a pixel a frame."""
    movie = np.zeros((4, 64, 64), np.uint16)
    for t, row, column in np.ndindex(4, 3, 3):
        y, x = 5 + 20 * row + shift, 5 + 20 * column + t
        movie[t, y : y + 6, x : x + 6] = 1 + 3 * row + column
    return movie


def track(words):
    return main(["track", "--method", "assignment", "--max-distance", "5", *words.split()])


INSIDE = cells() > 0
COLOURS = np.array([[0, 0, 0], *np.ndindex(3, 2, 2)], np.uint8)[1:] * 100


@pytest.mark.parametrize(
    "masks",
    [
        np.where(INSIDE, 2, 1),
        np.where(INSIDE, 1, 2).astype("u1"),
        np.where(INSIDE, 0, 255).astype("u1"),
        np.where(INSIDE, 0.0, 1.0),
        ~INSIDE,
        cells() + 1,
        cells().astype("i4") - 1,
        255 - cells().astype("u1"),
        np.where(INSIDE, cells() - 1, 65535),
        np.where(INSIDE, cells() + 32763, 0).astype("i2"),
        np.where(INSIDE, cells() + 32763, 0).astype("i2").astype("f4"),
        np.where(INSIDE, cells() + 125, 0).astype("i1"),
        np.where(INSIDE, cells().astype("i8") + 2**31 - 4, 0).astype("i4"),
        COLOURS[cells()],
        255 - COLOURS[cells()],
    ],
)
def test_masks_give_the_same_objects_however_they_are_stored(masks):
    tracks = kl.track(masks, NEAREST, labels=True, axes="TYXC"[: masks.ndim])
    assert sorted(tracks.points.positions.tolist()) == sorted(
        kl.detect(list(cells()), labels=True).positions.tolist()
    )
    assert np.array_equal(kl.relabel(tracks) > 0, INSIDE) and len(tracks.edges) == 27


def test_cells_that_fill_the_frame_are_no_background():
    tissue = np.arange(1, 17).reshape(4, 4).repeat(8, 0).repeat(8, 1)
    outlined = np.ones((32, 32), np.uint8)
    outlined[7:-1:8] = outlined[:, 7:-1:8] = 0
    for masks in (tissue, outlined, 1 - outlined, outlined + 1):
        assert len(kl.detect(masks, labels=True)) == 16


def test_objects_that_have_grown_together_are_no_background():
    colony = np.hypot(*np.indices((64, 64)) - 31.5) < 36
    assert np.array_equal(open_movie(colony, labels=True).read(0), colony)
    growing = np.stack([INSIDE[0], ~INSIDE[0], ~INSIDE[0]])
    assert np.array_equal(open_movie(list(growing), labels=True).read(2), growing[2])


def test_pixels_marked_as_ignored_are_no_object():
    masks = cells()[0].astype("i2")
    masks[:2, :30] = -1
    assert len(kl.detect(masks, labels=True)) == 9


@pytest.mark.parametrize(
    "given", [".", "*_cp_masks.png", "*", [f"t{t}_cp_masks.png" for t in (10, 11, 8, 9)]]
)
def test_cellposes_masks_are_found_among_its_other_files(given):
    for t, masks in enumerate(cells(), 8):
        PIL.Image.fromarray(masks).save(f"t{t}_cp_masks.png")
        tifffile.imwrite(f"t{t}.tif", masks + 7)
        tifffile.imwrite(f"t{t}_flows.tif", masks)
        np.save(f"t{t}_seg.npy", {})
        Path(f"t{t}_cp_outlines.txt").write_text("1,2")
    assert np.array_equal(kl.relabel(kl.track(given, NEAREST)) > 0, INSIDE)
    assert np.array_equal(open_movie(".", timed=True).read(3), cells()[3] + 7)


@pytest.mark.parametrize("given", ["cells_t*.png", "cells_t0.png cells_t1.png cells_t2.png cells_t3.png"])
def test_the_command_takes_frames_whether_or_not_the_shell_expands_them(given):
    for t, masks in enumerate(cells()):
        PIL.Image.fromarray(masks).save(f"cells_t{t}.png")
    assert track(f"{given} --labels") == track(f"{given} --labels") == 0
    assert len(kl.load("cells_t_tracks.csv").edges) == 27
    assert track(f"{given} --labels -o cells_t2.png") == 1


def test_a_pattern_of_whole_movies_tracks_each():
    for name in "ab":
        tifffile.imwrite(f"{name}.tif", cells(), photometric="minisblack")
    assert track("*.tif --labels") == 0
    assert len(kl.load("a_tracks.csv").edges) == len(kl.load("b_tracks.csv").edges) == 27


@pytest.mark.parametrize("names", [("A1", "B1"), ("well_A1", "well_A2"), ("Pos0", "Pos1")])
def test_stacks_that_are_named_as_wells_are_no_time_points(names):
    for name in names:
        tifffile.imwrite(f"{name}.tif", cells(), photometric="minisblack")
    assert [(each.pixels.name, each.axes) for each in open_movies(".", timed=True)] == [
        (n, "TYX") for n in names
    ]


def test_files_named_by_the_time_of_day_have_no_empty_frames():
    for name, masks in zip(("11h59m00s", "11h59m30s", "12h00m00s", "12h00m30s"), cells(), strict=True):
        PIL.Image.fromarray(masks.astype("u1")).save(f"{name}.png")
        PIL.Image.fromarray(masks.astype("u1")).save(f"{name}.jpg")
    assert np.unique(kl.detect("*.png", labels=True).times).tolist() == [0, 30, 60, 90]
    with pytest.raises(kl.InvalidInput, match="PNG or TIFF"):
        kl.detect("*.jpg", labels=True)


def test_a_list_of_any_names_is_in_the_order_given():
    for name, masks in zip(("before.tif", "after.tif"), cells(), strict=False):
        tifffile.imwrite(name, masks)
    assert np.array_equal(open_movie(["before.tif", "after.tif"], timed=True).read(1), cells()[1])
    with pytest.raises(kl.InvalidInput, match="not one numbered series"):
        open_movie(".", timed=True)


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("exp_w1GFP_s{p}_t{t}.TIF", ["s1", "s2"]),
        ("t{t:03}xy{p}c1.tif", ["xy1", "xy2"]),
        ("plate_{well}_T{t:04}.tif", ["A1", "B12"]),
        ("VID1_B2_{p}_00d0{t}h00m.tif", ["B2_1", "B2_2"]),
        ("{well}_2024y03m0{day}d_12h00m.tif", ["A1", "B12"]),
        ("dish {p}/{t}.tif", ["dish 1", "dish 2"]),
        ("t{t}/{well}.tif", ["A1", "B12"]),
    ],
)
def test_positions_in_the_names_of_files_are_separate_movies(form, names):
    for p, t in np.ndindex(2, 4):
        (path := Path(form.format(p=p + 1, t=t, day=t + 1, well=("A1", "B12")[p]))).parent.mkdir(
            exist_ok=True
        )
        tifffile.imwrite(path, cells(p)[t])
    movies = open_movies(".", timed=True)
    assert [each.pixels.name for each in movies] == names
    assert np.array_equal([[each.read(t) for t in range(4)] for each in movies], [cells(0), cells(1)])


@pytest.mark.parametrize("form", ["t{t}_ch{c:02}.tif", "C{c}-t{t}.tif", "a_w{c}GFP_t{t}.tif"])
def test_channels_in_the_names_of_files_are_asked_for(form):
    for c, t in np.ndindex(2, 4):
        tifffile.imwrite(form.format(c=c + 1, t=t), cells(c)[t])
    assert np.array_equal(open_movie(".", timed=True, channel=1).read(2), cells(1)[2])
    with pytest.raises(kl.InvalidOption, match="2 channels"):
        open_movie(".", timed=True)


def write_wells(sizes=(0.5, 0.5)):
    with tifffile.TiffWriter("plate.ome.tif") as file:
        for shift, (name, size) in enumerate(zip(("A1", "../B 2"), sizes, strict=True)):
            scale = {"PhysicalSizeX": size, "PhysicalSizeY": size}
            file.write(cells(shift), photometric="minisblack", metadata={"axes": "TYX", "Name": name} | scale)


def test_positions_share_a_table_and_no_link():
    write_wells()
    assert track("plate.ome.tif --labels") == main(["detect", "plate.ome.tif", "--labels"]) == 0
    in_python = pickle.loads(pickle.dumps(kl.track("plate.ome.tif", labels=True)))
    for tracks in (kl.load("plate_tracks.csv"), kl.track("plate_points.csv", NEAREST), in_python):
        wells = tracks.points.table["movie"].to_numpy()[tracks.edges]
        assert len(wells) == 54 and (wells[:, 0] == wells[:, 1]).all()
        assert (tracks.points.spacing, tracks.points.unit) == ((0.5, 0.5), "um")


@pytest.mark.parametrize(
    ("flags", "form"),
    [
        ("-o out.xml", "out_{}.xml"),
        ("-o {name}.parquet", "plate_{}.parquet"),
        ("--stream", "plate_{}_tracks.csv"),
    ],
)
def test_positions_get_a_file_each_where_one_cannot_hold_them(flags, form):
    write_wells()
    assert track(f"plate.ome.tif --labels {flags}") == track(f"plate.ome.tif --labels {flags}") == 0
    assert [len(kl.load(form.format(well)).edges) for well in ("A1", ".._B_2")] == [27, 27]


def test_positions_of_different_scale_never_share_a_table():
    write_wells((0.5, 0.25))
    with pytest.raises(kl.InvalidOption, match="series"):
        kl.track("plate.ome.tif", labels=True)
    Path("plate_A1_tracks.csv").write_text("mine")
    assert track("plate.ome.tif --labels") == 1 and Path("plate_A1_tracks.csv").read_text() == "mine"
    assert track("plate.ome.tif --labels -o out.csv") == 0
    assert pl.read_csv("out_.._B_2.csv")["spacing_x"][0] == 0.25
