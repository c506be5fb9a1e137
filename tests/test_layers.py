"""Imports point towards the core, as docs/architecture.md says."""

import ast
import subprocess
import sys
from pathlib import Path

import kinlink

LAYERS = [
    *("core", "formats", "detection", "matching", "tracking", "streaming", "tracker", "trackpy"),
    *("analysis", "simulation", "view", "cli", "__main__"),
]
SAVING = {("core/tracks.py", "formats"), ("core/matches.py", "formats")}


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "kinlink" and name[1:] != ["__version__"])


def test_no_module_imports_from_a_higher_layer():
    root = Path(kinlink.__file__).parent
    upward = {
        (path.relative_to(root).as_posix(), layer)
        for path in root.rglob("*.py")
        for layer in imported_layers(path)
        if LAYERS.index(layer) > LAYERS.index(path.relative_to(root).parts[0].removesuffix(".py"))
    }
    assert upward == SAVING


def test_the_help_loads_neither_numba_nor_a_data_frame_library():
    command = [sys.executable, "-X", "importtime", "-m", "kinlink", "--help"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "track" in done.stdout and "argparse" in loaded
    assert not loaded & {"numba", "numpy", "polars", "pandas", "pyarrow"}
