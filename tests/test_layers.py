"""Imports point towards the core, and form no circle, as docs/architecture.md says."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import kinlink

ROOT = Path(kinlink.__file__).parent
LAYERS = [
    *("core", "formats", "detection", "matching", "mechanics", "tracking", "streaming", "api", "trackpy"),
    *("analysis", "simulation", "view", "cli", "__main__"),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports(node):
    """Yield every module of kinlink that is imported, for types or in a function too, but not to save."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            package, _, name = (prefix + alias.name).partition(".")
            if package == "kinlink":
                yield from [each for each in (name, name.rpartition(".")[0]) if each in MODULES][:1]
    for child in ast.iter_child_nodes(node):
        if not (isinstance(node, ast.ClassDef) and getattr(child, "name", None) == "save"):
            yield from imports(child)


IMPORTS = {name: set(imports(ast.parse(path.read_text(encoding="utf-8")))) for name, path in MODULES.items()}


def test_no_module_imports_from_a_higher_layer():
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    assert [(name, each) for name in IMPORTS for each in IMPORTS[name] if layer(each) > layer(name)] == []


def test_imports_form_no_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


def test_the_help_loads_neither_numba_nor_a_data_frame_library():
    command = [sys.executable, "-X", "importtime", "-m", "kinlink", "--help"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "track" in done.stdout and "argparse" in loaded
    assert not loaded & {"numba", "numpy", "polars", "pandas", "pyarrow"}
