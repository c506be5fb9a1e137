from dataclasses import fields
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

import kinlink as kl
from kinlink.cli import main
from kinlink.matching.methods import MATCHERS, matcher_named
from kinlink.simulation import gels

GEL = gels.dipole(1000).moved(drift=(0, 3, -5))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, beads in (("a.csv", GEL.before), ("b.csv", GEL.after)):
        pl.DataFrame(beads + 2, schema=["z", "y", "x"]).write_csv(name)


def run(line):
    return main(f"match {line}".split())


@pytest.mark.parametrize("name", MATCHERS)
def test_the_command_gives_what_the_library_gives(name, capsys):
    assert (
        run(f"a.csv b.csv --method {name} --drift-guess 0 1.5 -2.5 --max-displacement 0.5 --spacing 2") == 0
    )
    expected = kl.match(
        "a.csv", "b.csv", matcher_named(name)(drift_guess=(0, 1.5, -2.5), max_displacement=0.5), spacing=2
    )
    assert kl.score_matches(expected, GEL.pairs).recovery > 0.97
    assert pl.read_csv("a_pairs.csv").equals(expected.table)
    assert "drift: z" in capsys.readouterr().out


def test_every_option_of_every_method_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        run("--help")
    flags = set(capsys.readouterr().out.split())
    assert {
        "--" + each.name.replace("_", "-") for name in MATCHERS for each in fields(matcher_named(name))
    } <= flags


def test_one_run_writes_every_result():
    pytest.importorskip("matplotlib")
    z, y, x = np.indices((40, 40, 40)) / 10 - 2
    tifffile.imwrite("cell.tif", (np.hypot(np.hypot(y, x), z / 3) < 0.4).astype(np.uint8))
    Path("places.csv").write_text("x,y,z\n2,2,2\n1,1,1\n")
    results = "-o pairs.vtk --strain strain.csv --at places.csv --grid grid.parquet"
    results += " --plot arrows.png --report page.html"
    assert run(f"a.csv b.csv {results} --grid-step 0.5 --mask cell.tif --mask-spacing 0.1") == 0
    assert pl.read_csv("strain.csv")["strain_xx"].is_null().to_list() == [True, False]
    assert len(pl.read_parquet("grid.parquet")) == 7**3
    assert Path("pairs.vtk").read_bytes().startswith(b"# vtk")
    assert Path("arrows.png").read_bytes().startswith(b"\x89PNG")
    assert "<html" in Path("page.html").read_text(encoding="utf-8")


def test_further_channels_come_from_further_files():
    assert run("a.csv b.csv --also a.csv b.csv -o pairs.csv") == 0
    assert pl.read_csv("pairs.csv")["channel"].to_list() == [0] * 1000 + [1] * 1000


def test_two_images_are_matched():
    beads = np.random.default_rng(0).uniform(10, 390, (300, 2))
    for name, places in (("a.tif", beads), ("b.tif", beads + np.array([4.5, -3.25]))):
        y, x = (np.exp(-((np.arange(400) - each[:, None]) ** 2) / 4) for each in places.T)
        tifffile.imwrite(name, np.random.default_rng(1).poisson(20 + 500 * y.T @ x).astype(np.uint16))
    assert run("a.tif b.tif -o pairs.csv --correct-drift no") == 0
    pairs = pl.read_csv("pairs.csv")
    assert len(pairs) > 250
    assert pairs["dy", "dx"].median().row(0) == pytest.approx((4.5, -3.25), abs=0.05)
    assert kl.match("a.tif", "b.tif").drift == pytest.approx((4.5, -3.25), abs=0.05)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o b.csv", "never overwritten"),
        ("--strain a_pairs.csv", "same file"),
        ("--grid grid.xml", ".vtk"),
        ("--plot arrows.gif", ".png"),
        ("--method fvrm --mask a.csv", "--mask needs --strain or --grid"),
        ("--grid g.vtk --mask cell.tif", "does not exist"),
        ("--grid g.vtk --grid-step -1", "above 0"),
        ("--strain s.csv --fit-neighbours 2", "from 12 to 500"),
        ("--n-features 4", "--method fvrm"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(flags, message, capsys):
    assert run(f"a.csv b.csv {flags}") != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "b.csv"]
