"""Checks the Python examples of the docs with mypy, as a user's own script would be checked."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from mypy import api

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = [
    "--config-file=",
    "--follow-imports=silent",
    "--ignore-missing-imports",
    "--allow-redefinition",
    "--warn-unused-ignores",
    # An example may go on from the reader's own `tracks`.
    *(f"--disable-error-code={code}" for code in ("name-defined", "used-before-def", "has-type")),
    f"--cache-dir={ROOT / '.mypy_cache' / 'docs'}",
]


def script_of(page):
    """Return a page's examples, each line at its own number."""
    lines = []
    for number, part in enumerate(re.split(r"```python(.*?)```", page.read_text("utf-8"), flags=re.DOTALL)):
        lines.append(part if number % 2 else "\n" * part.count("\n"))
    return "import kinlink as kl" + "".join(lines)


def main():
    with TemporaryDirectory() as folder:
        scripts = {Path(folder, f"page_{number}.py"): page for number, page in enumerate(PAGES)}
        for script, page in scripts.items():
            script.write_text(script_of(page), "utf-8")
        report, failure, status = api.run([*FLAGS, *map(str, scripts), str(ROOT / "tests" / "typed_use.py")])
    for script, page in scripts.items():
        report = re.sub(rf"(?m)^.*{re.escape(script.name)}", page.relative_to(ROOT).as_posix(), report)
    print(report + failure, end="")
    return status


if __name__ == "__main__":
    sys.exit(main())
