"""The examples in the docs run, the reference is current, and no link is broken."""

import re
import runpy
import shlex
from pathlib import Path

import matplotlib
import pytest

from kinlink.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The commands on other pages, and the Python on the rest, name files of the reader's.
WITH_COMMANDS = ["README.md", "docs/walkthroughs.md"]
WITH_PYTHON = ["architecture", "beads", "diffusion", "measures", "pictures", "scale"]
WITH_PYTHON += [f"methods/{name}" for name in ("auto", "field", "flow", "lap")]


@pytest.mark.parametrize("page", WITH_COMMANDS + [f"docs/{name}.md" for name in WITH_PYTHON])
def test_the_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    names = {"__name__": "__main__"}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif page in WITH_COMMANDS:
            for program, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
                assert program != "kinlink" or main(words) == 0


def test_the_reference_of_options_is_current():
    writer = runpy.run_path(ROOT / "docs" / "options.py")
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
