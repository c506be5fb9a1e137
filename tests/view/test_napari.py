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


def test_the_plugin_works_in_a_real_viewer(tmp_path, lacks):
    if find_spec("napari") is None or not any(map(find_spec, ("PySide6", "PyQt6", "PyQt5"))):
        lacks("napari and a Qt binding")
    has_screen = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if not has_screen and shutil.which("xvfb-run") is None:
        lacks("a screen, or xvfb-run")
    virtual_screen = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1400x900x24"]
    command = [*([] if has_screen else virtual_screen), sys.executable, SESSION]
    environment = os.environ | {"NAPARI_CONFIG": str(tmp_path / "settings.yaml")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert done.returncode == 0, output
    assert "Every step passed." in output
    assert "Error" not in output


@pytest.mark.parametrize("name", ["images", "movie.ome.zarr"])
def test_folders_of_images_are_left_to_other_readers(tmp_path, name):
    (tmp_path / name).mkdir()
    assert reader_for(str(tmp_path / name)) is None
