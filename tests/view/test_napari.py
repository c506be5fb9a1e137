"""The plugin in a real viewer. It has a process of its own, because Qt aborts without a display."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from kinlink.view.napari.files import reader_for

SESSION = Path(__file__).with_name("napari_session.py")


def test_the_plugin_works_in_a_real_viewer(tmp_path):
    if find_spec("napari") is None:
        pytest.skip("napari is not installed")
    headless = sys.platform == "linux" and not os.environ.get("DISPLAY") and shutil.which("xvfb-run")
    command = [*(["xvfb-run", "--auto-servernum"] if headless else []), sys.executable, SESSION]
    environment = os.environ | {"NAPARI_CONFIG": str(tmp_path / "settings.yaml")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    output = done.stdout + done.stderr
    if "The viewer is open." not in output:
        pytest.skip(f"no napari viewer can be opened here: {output.strip()[-200:]}")
    assert done.returncode == 0, output
    assert "Error" not in output


@pytest.mark.parametrize("name", ["images", "movie.ome.zarr"])
def test_folders_of_images_are_left_to_other_readers(tmp_path, name):
    (tmp_path / name).mkdir()
    assert reader_for(str(tmp_path / name)) is None
