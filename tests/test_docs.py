"""The examples in the docs run, the references are current, and no link is broken."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

from kinlink.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The commands on other pages, and the Python on the rest, name files of the reader's.
WITH_COMMANDS = ["README.md", "docs/walkthroughs.md"]
WITH_PYTHON = ["architecture", "beads", "corrections", "detection", "diffusion", "forces", "masks"]
WITH_PYTHON += ["measures", "pictures", "scale"]
WITH_PYTHON += [f"methods/{name}" for name in ("auto", "field", "flow", "lap")]


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    """What ``kinlink demo`` writes, made once for all pages."""
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "-o", str(folder)]) == 0
    return folder


@pytest.mark.parametrize("page", WITH_COMMANDS + [f"docs/{name}.md" for name in WITH_PYTHON])
def test_the_examples_run(page, tmp_path, monkeypatch, request):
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
                if [program, *words] == ["kinlink", "demo"]:
                    shutil.copytree(request.getfixturevalue("demo_folder"), "kinlink-demo")
                elif program == "kinlink":
                    assert main(words) == 0
    pyplot.close("all")


@pytest.mark.parametrize("script", ["options.py", "api.py"])
def test_the_references_are_current(script):
    writer = runpy.run_path(ROOT / "docs" / script)
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"]()


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
