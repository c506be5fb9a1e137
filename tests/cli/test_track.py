import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

import kinlink as kl
from kinlink.cli import main

MOVIE = "frame,x,y\n0,0,0\n0,20,0\n1,21,0\n1,1,0\n"
LINKS = [[0, 3], [1, 2]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "dose0.5.csv"):
        Path(name).write_text(MOVIE)


def track(words):
    return main(["track", "--method", "assignment", *words.split()])


def links(path):
    return sorted(kl.load(path).edges.tolist())


def test_it_says_what_it_read_found_and_wrote(capsys):
    assert track("a.csv") == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("frame, y, x", "4 points in 2 frames", "2 links", "a_tracks.csv"))
    assert links("a_tracks.csv") == LINKS


def test_flags_name_the_columns_of_a_bare_table():
    Path("bare.txt").write_text("0 0 0\n0 20 0\n5 21 0\n5 1 0\n")
    assert track("bare.txt -o out.parquet --column-names t x y --frame-step 5 --spacing 1 2") == 0
    assert (links("out.parquet"), kl.load("out.parquet").points.spacing) == (LINKS, (1, 2))


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [("", "{}_tracks.csv"), ("-o out", "out/{}_tracks.csv"), ("-o {name}.xml", "{}.xml")],
)
def test_each_of_several_inputs_gets_its_own_output(flags, pattern):
    assert track(f"a.csv dose0.5.csv {flags}") == 0
    assert links(pattern.format("a")) == links(pattern.format("dose0.5")) == LINKS


def test_one_bad_file_does_not_stop_the_others(capsys):
    Path("bad.csv").write_text("x,y\n1,2\n")
    assert track("bad.csv a.csv") == 1
    assert "bad.csv: The table has no frame" in capsys.readouterr().err
    assert links("a_tracks.csv") == LINKS


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.csv -o a.csv", "never overwritten"),
        ("a.csv dose0.5.csv -o {name}.csv", "never overwritten"),
        ("a.csv dose0.5.csv -o out.csv", "Two results"),
        ("a.csv -o out.docx", "not known"),
        ("a.csv --report dose0.5.csv", ".html"),
        ("absent.csv", "does not exist"),
        ("a.csv --max-distance -1", "max_distance"),
        ("a.csv --spacing 1 2 3", "spacing"),
        ("a.csv --labels", "for images"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(capsys, words, cause):
    assert track(words) != 0
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert [path.read_text() for path in Path().iterdir()] == [MOVIE, MOVIE]


def test_the_default_name_replaces_our_own_result_but_no_other_file():
    assert track("a.csv") == track("a.csv") == 0
    Path("a_tracks.csv").write_text("LABEL,TRACK_INDEX\n")
    assert track("a.csv") == 1
    assert Path("a_tracks.csv").read_text() == "LABEL,TRACK_INDEX\n"


def test_masks_are_tracked_and_reported():
    masks = np.zeros((3, 32, 32), np.uint16)
    for frame, mask in enumerate(masks):
        mask[4:9, 4 + frame : 9 + frame], mask[20:25, 20:25] = 1, 2
    tifffile.imwrite("masks.tif", masks, imagej=True, metadata={"axes": "TYX"})
    assert track("masks.tif --labels --report") == 0
    assert links("masks_tracks.csv") == [[0, 2], [1, 3], [2, 4], [3, 5]]
    assert "masks.tif" in Path("masks_tracks.html").read_text(encoding="utf-8")


def test_a_table_needs_no_heavy_library():
    script = (
        "import sys, kinlink.cli as c; c.main('track a.csv --method assignment'.split()); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert links("a_tracks.csv") == LINKS
    assert not {"pandas", "pyarrow", "scipy.spatial", "scipy.sparse", "tifffile", "rich"} & set(loaded)
