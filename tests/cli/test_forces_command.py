from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile

from kinlink.cli import main
from kinlink.simulation.adhesions import Patches
from kinlink.simulation.bead_images import rendered

CELL = Patches.cell(40, 3, 0.8, 4)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relaxed, pulled = rendered(lambda places: CELL.displacement(places / 4) * 4, (160, 160), density=0.03)
    for name, pixels, axes in (("relaxed", relaxed, "YX"), ("movie", [relaxed, pulled], "TYX")):
        metadata = {"axes": axes, "unit": "um", "finterval": 60}
        tifffile.imwrite(f"{name}.tif", np.float32(pixels), imagej=True, resolution=(4, 4), metadata=metadata)
    tifffile.imwrite("pages.tif", np.float32([relaxed, pulled]))


def run(line):
    return main(f"match {line}".split())


def test_a_reference_and_a_movie_give_the_numbers_the_map_and_the_figure(capsys):
    assert run("relaxed.tif movie.tif --young-modulus 10000 --grid grid.vtk --report") == 0
    totals = pl.read_csv("relaxed_forces.csv")
    assert totals["time_s"].to_list() == [0, 60]
    assert totals["strain_energy_J"].to_numpy() / CELL.strain_energy == pytest.approx([0, 1], abs=0.05)
    assert pl.read_csv("relaxed_pairs.csv")["frame"].unique().to_list() == [0, 1]
    assert tifffile.imread("relaxed_tractions.tif").shape == (2, 5, 40, 40)
    assert Path("grid_0001.vtk").exists()
    assert "data:image/png;base64,iVBOR" in Path("relaxed_report.html").read_text(encoding="utf-8")
    assert "frame 1: strain energy" in capsys.readouterr().out


def test_an_unknown_pixel_size_is_refused_before_any_pixels_are_compared(capsys, monkeypatch):
    monkeypatch.delattr("kinlink.matching.pixels.fit.register")
    assert run("pages.tif --young-modulus 10000") != 0
    assert "pixel size" in capsys.readouterr().err


def test_two_pages_need_a_pixel_size_and_results_may_be_written_again(capsys):
    assert run("pages.tif --young-modulus 10000") != 0
    assert "pixel size" in capsys.readouterr().err and not Path("pages_pairs.csv").exists()
    for _ in range(2):
        assert run("pages.tif --young-modulus 10000 --spacing 0.25 --figure map.svg") == 0
    assert "10 µm" in Path("map.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--thickness 50", "needs --young-modulus"),
        ("--young-modulus -3", "stiffness in Pa"),
        ("--young-modulus 1 --tractions map.png", "cannot be saved as map.png"),
        ("--young-modulus 1 --tractions movie.tif", "never overwritten"),
        ("--young-modulus 1 --forces totals.vtk", "cannot be saved as totals.vtk"),
    ],
)
def test_a_mistake_is_refused_before_the_work(flags, message, capsys):
    assert run(f"relaxed.tif movie.tif {flags}") != 0
    printed = capsys.readouterr()
    assert message in printed.err and "Matched" not in printed.out


@pytest.mark.parametrize("shape", [(160, 160), (2, 160, 160)], ids=["one mask", "a mask a frame"])
def test_a_mask_gives_each_cell_a_row_in_each_frame(shape):
    mask = np.zeros(shape, np.uint8)
    mask[..., 15:145, 15:145] = 3
    tifffile.imwrite("cells.tif", mask)
    assert run("relaxed.tif movie.tif --young-modulus 10000 --mask cells.tif --figure map.png") == 0
    totals = pl.read_csv("relaxed_forces.csv")
    assert totals["frame", "cell"].rows() == [(0, 0), (0, 3), (1, 0), (1, 3)]
    assert totals["strain_energy_J"][3] == pytest.approx(CELL.strain_energy, rel=0.05, abs=0)
