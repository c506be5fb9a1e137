import numpy as np
import pytest

import kinlink as kl
from kinlink.cli import main


@pytest.mark.parametrize("name", ["cells.csv", "cells.csv.gz", "cells.parquet", "cells.xml"])
def test_saved_tracks_get_a_page_beside_them(tmp_path, name, capsys):
    kl.simulation.movie(10, 5).save(tmp_path / name)
    assert main(["report", str(tmp_path / name), "--title", "Day two"]) == 0
    assert "40 links" in capsys.readouterr().out
    assert '"title": "Day two"' in (tmp_path / "cells_report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["gel.csv", "gel.parquet"])
def test_saved_matches_get_one_too(tmp_path, name, capsys):
    gel = kl.simulation.gels.dipole(200)
    frames = (kl.Points.from_frames([each]) for each in (gel.before, gel.after))
    kl.Matches(*frames, gel.pairs, np.ones(200), np.zeros(3)).save(tmp_path / name)
    assert main(["report", str(tmp_path / name), "-o", str(tmp_path / "a.html")]) == 0
    assert "200 pairs" in capsys.readouterr().out
    assert "largest strain" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("table", "output", "cause"),
    [
        ("frame,y,x\n0,0,0\n", "a.html", "Track the table first"),
        ("frame,y,x\n0,0,0\n", "in.csv", "End it in .html"),
        ("Before Row,after_row,Y,X,DY,DX,confidence\n0,0,1,1,,1,1\n", "a.html", "no number for dy"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, capsys, table, output, cause):
    (tmp_path / "in.csv").write_text(table)
    assert main(["report", str(tmp_path / "in.csv"), "-o", str(tmp_path / output)]) == 1
    assert cause.lower() in capsys.readouterr().err.lower()
    assert [each.read_text() for each in tmp_path.iterdir()] == [table]
