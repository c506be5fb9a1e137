import json

import pytest
from graphs import placed, random_tracks

import kinlink as kl
from kinlink.cli import main

TRUTH = "id,frame,y,x,parent_id\n5,0,4,4,-1\n6,1,4,5,5\n7,2,3,5,6\n8,2,9,5,6\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truth.csv").write_text(TRUTH)
    (tmp_path / "mothers.csv").write_text(TRUTH.replace("parent_id", "mother"))
    kl.track("truth.csv", kl.Assignment()).save("out.csv")


def test_convert_goes_from_format_to_format():
    tracks = random_tracks(0, divisions=False, merges=False)
    tracks.save("a.parquet")
    for words in [
        "a.parquet -o b.geff",
        "b.geff c.xml",
        "c.xml -o d --format ctc",
        "d e.xml --format isbi",
        "e.xml f.csv",
    ]:
        assert main(["convert", *words.split()]) == 0
    assert placed(kl.load("f.csv")) == placed(tracks)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("convert truth.csv a.xml --format isbi", "would lose 1 division"),
        ("convert truth.csv truth.csv", "never overwritten"),
        ("convert truth.csv a.doc", "is not known"),
        ("convert truth.csv a.xml --radius 2", "radius"),
        ("convert absent.csv a.xml", "does not exist"),
        ("score out.csv mothers.csv", "--parent-column"),
        ("score truth.csv truth.csv", "Track the table first"),
        ("score out.csv truth.csv --match-distance 0", "match_distance"),
    ],
)
def test_a_refusal_is_one_line(capsys, words, cause):
    assert main(words.split()) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("truth", ["truth.csv", "mothers.csv --parent-column mother", ""])
def test_score_finds_or_is_told_the_true_parents(capsys, truth):
    assert main(["score", "out.csv", *truth.split()]) == 0
    assert "wrong links 1 (0 false, 1 missed)" in capsys.readouterr().out
    assert main(["score", "out.csv", *truth.split(), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["recall"], figures["division_f1"]) == (2 / 3, 0)
    assert figures["ctc"]["lnk"] == 1 - 2.5 / 4.5
