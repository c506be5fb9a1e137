import subprocess
import sys

import pytest
from graphs import placed, random_tracks

import kinlink as kl
from kinlink.formats import safe_write
from kinlink.formats.safe_write import replacing

NAMES = ["a.xml", "a.geff", "01_RES"]
KILLED = """
import os, sys
from pathlib import Path
from kinlink.formats.safe_write import replacing
with replacing(Path(sys.argv[1])) as draft:
    draft.mkdir() if Path(sys.argv[1]).is_dir() else draft.write_text("half")
    os._exit(9)
"""


@pytest.mark.parametrize("name", NAMES)
def test_a_failed_or_killed_write_leaves_the_old_output_whole(tmp_path, name):
    old = random_tracks(0, merges=False)
    old.save(path := tmp_path / name)
    with pytest.raises(kl.OutputRefused, match="No space"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path]
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == 9
    assert placed(kl.load(path)) == placed(old)


@pytest.mark.parametrize("can_exchange", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_our_own_output_is_replaced_and_nothing_is_left_over(tmp_path, monkeypatch, name, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(safe_write, "_exchanged", lambda *_: False)
    random_tracks(0, merges=False).save(path := tmp_path / name)
    new = kl.track([[[1, 1]], [[2, 2]]], kl.Assignment())
    new.save(path)
    assert placed(kl.load(path)) == placed(new)
    assert list(tmp_path.iterdir()) == [path]
    assert not (path / "mask005.tif").exists()


@pytest.mark.parametrize("ours_before", [True, False])
@pytest.mark.parametrize("name", NAMES[1:])
def test_a_folder_with_anything_of_the_users_is_never_replaced(tmp_path, name, ours_before):
    tracks, path = random_tracks(0, merges=False), tmp_path / name
    tracks.save(path) if ours_before else path.mkdir()
    (path / "notes.txt").write_text("mine")
    with pytest.raises(kl.OutputRefused, match=r"notes\.txt"):
        tracks.save(path)
    assert (path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", NAMES)
def test_the_input_is_never_overwritten_by_any_name(tmp_path, name):
    random_tracks(0, merges=False).save(path := tmp_path / name)
    (alias := tmp_path / f"alias{name}").symlink_to(path)
    for place in [path, alias, *[path / "inside.csv"] * path.is_dir()]:
        with pytest.raises(kl.OutputRefused, match="the input"):
            kl.load(path).save(place)
