from kinlink.cli import main


def test_the_demo_runs_again_beside_the_users_files_but_not_in_their_folder(tmp_path, capsys):
    folder = tmp_path / "demo"
    assert main(["demo", "-o", str(folder)]) == 0
    (folder / "notes.txt").write_text("mine")
    assert main(["demo", "-o", str(folder)]) == 0
    assert "recovery 100" in capsys.readouterr().out
    assert (folder / "notes.txt").read_text() == "mine"
    assert main(["demo", "-o", str(tmp_path)]) == 1
