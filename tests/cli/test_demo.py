import re
from pathlib import Path

import pytest

from kinlink.cli import demo, main


def test_the_demo_finds_the_truth_of_each_job_and_writes_what_it_names(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "demo")]) == 0
    printed = capsys.readouterr().out

    def numbers(pattern):
        return [float(each) for each in re.findall(pattern, printed)]

    found, true = numbers(r"strain energy(?::| is) ([\d.]+)[^a-z]* fJ")
    assert found == pytest.approx(true, rel=0.1)
    assert "recovery 100" in printed
    assert numbers(r"wrong links: \d+ before, (\d+) after") == [0]
    assert numbers(r"population \d: ([\d.]+)") == pytest.approx([0.05, 2], rel=0.15)
    named = re.findall(r"(?m)^  (.*\.(?:png|html))$", printed)
    assert len(named) == 6 and all(Path(each).stat().st_size for each in named)


def test_the_demo_runs_again_beside_the_users_files_but_not_in_their_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_JOBS", ())
    folder = tmp_path / "demo"
    assert main(["demo", "-o", str(folder)]) == 0
    (folder / "notes.txt").write_text("mine")
    assert main(["demo", "-o", str(folder)]) == 0
    assert (folder / "notes.txt").read_text() == "mine"
    assert main(["demo", "-o", str(tmp_path)]) == 1
