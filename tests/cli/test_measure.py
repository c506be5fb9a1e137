from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kinlink as kl
from kinlink.cli import main


@pytest.fixture
def tracks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tracks = kl.simulation.movie(40, 20, ndim=2, division_rate=0.05, death_rate=0.05)
    tracks.save("cells.csv")
    return tracks


@pytest.mark.parametrize(
    ("table", "measure"),
    [
        ("tracks", lambda tracks: kl.measure_tracks(tracks, frame_interval=2, remove_drift=True)),
        ("msd", lambda tracks: kl.msd(tracks, frame_interval=2, remove_drift=True)),
        ("track-msd", lambda tracks: kl.msd(tracks, per_track=True, frame_interval=2, remove_drift=True)),
        ("cycles", lambda tracks: kl.measure_cycles(tracks, frame_interval=2)),
        ("lineages", lambda tracks: kl.measure_lineages(tracks, frame_interval=2)),
        ("drift", kl.measure_drift),
    ],
)
def test_each_table_is_the_librarys(tracks, table, measure):
    assert (
        main(f"measure cells.csv -o a.parquet --table {table} --frame-interval 2 --remove-drift".split()) == 0
    )
    assert_frame_equal(pl.read_parquet("a.parquet"), measure(tracks))


def test_the_findings_are_printed_in_physical_units(tracks, capsys):
    assert main(["measure", "cells.csv", "--spacing", "2"]) == 0
    expected = f"diffusion coefficient {4 * kl.diffusion(tracks).coefficient:.3g} µm²/frame (95% interval"
    assert expected in capsys.readouterr().out
    assert pl.read_csv("cells_measures.csv")["n_points"].sum() == len(tracks.points)


def test_filtered_rows_keep_the_ids_of_the_input(tracks):
    assert main(["measure", "cells.csv", "--table", "cycles", "--min-points", "25"]) == 0
    long = kl.measure_lineages(tracks).filter(pl.col("n_points") >= 25)
    assert 0 < len(long) < 40
    expected = kl.measure_cycles(tracks).join(long, on="lineage_id", how="semi", maintain_order="left")
    assert_frame_equal(pl.read_csv("cells_cycles.csv"), expected)


def test_another_tools_table_is_measured_and_can_be_joined(tracks):
    theirs = pl.DataFrame({"frame": [0, 0, 1, 1], "y": 0, "x": [9, 0, 12, 1], "particle": [70, 80, 70, 80]})
    theirs.write_csv("linked.csv")
    assert main(["measure", "linked.csv"]) == 0
    found = pl.read_csv("linked_measures.csv")
    assert dict(zip(theirs["particle"][found["first_spot"]], found["speed"], strict=True)) == {70: 3, 80: 1}


def test_a_name_that_was_not_typed_replaces_only_our_own_file(tracks):
    assert main(["measure", "cells.csv"]) == main(["measure", "cells.csv"]) == 0
    Path("cells_measures.csv").write_text("mine")
    assert main(["measure", "cells.csv"]) == 1
    assert Path("cells_measures.csv").read_text() == "mine"


@pytest.mark.parametrize(("output", "cause"), [("cells.csv", "never overwritten"), ("a.xml", ".parquet")])
def test_a_wrong_output_is_refused(tracks, capsys, output, cause):
    assert main(["measure", "cells.csv", "-o", output]) == 1
    assert cause in capsys.readouterr().err


@pytest.fixture
def molecules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tracks = kl.simulation.molecules(300, coefficients=[0.05, 3], exposure=0.01)
    tracks.save("molecules.parquet")
    return tracks


@pytest.mark.parametrize(
    ("table", "name"),
    [("populations", "table"), ("track-populations", "track_table"), ("jumps", "jump_table")],
)
def test_the_tables_of_populations_are_the_librarys(molecules, table, name):
    command = (
        f"measure molecules.parquet --table {table} --frame-interval 0.01 --exposure 0.01 --focal-depth 2"
    )
    assert main(command.split()) == main(command.split()) == 0
    fit = kl.diffusion_populations(molecules, frame_interval=0.01, exposure=0.01, focal_depth=2)
    assert_frame_equal(pl.read_csv(f"molecules_{table}.csv"), getattr(fit, name))


def test_populations_are_printed_unasked_where_one_coefficient_does_not_fit(molecules, capsys):
    assert main(["measure", "molecules.parquet", "--frame-interval", "10", "--time-unit", "ms"]) == 0
    printed = capsys.readouterr().out
    assert "only an average" in printed
    assert "population 1: 0.00" in printed
    assert "µm²/ms" in printed
    assert "ms (learnt from the steps" in printed


@pytest.mark.parametrize(
    ("table", "label"),
    [("jumps", "jump length"), ("msd", "lag time"), ("cycles", "lineage"), ("tracks", "x (µm)")],
)
def test_the_plot_suits_the_table(molecules, table, label):
    assert main(f"measure molecules.parquet --table {table} --plot a.svg".split()) == 0
    assert label in Path("a.svg").read_text(encoding="utf-8")


def test_populations_that_do_not_last_are_listed_only_on_request(tmp_path, capsys):
    random = np.random.default_rng(0)
    stalls = random.choice([0.1, 1], (60, 50, 1))  # as a video's compression holds objects still
    y, x = (random.normal(size=(60, 50, 2)) * stalls).cumsum(axis=1).reshape(-1, 2).T
    track, frame = np.indices((60, 50)).reshape(2, -1)
    pl.DataFrame({"frame": frame, "y": y, "x": x, "particle": track}).write_csv(path := tmp_path / "a.csv")
    assert main(["measure", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "no lasting populations" in printed and "population 0" not in printed
    assert main(["measure", str(path), "--table", "populations"]) == 0
    assert "population 1" in capsys.readouterr().out
