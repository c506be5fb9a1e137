"""Measures every part, or the named ones, and writes their tables into docs/performance.md."""

import os
import platform
import re
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import race_table

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
LIBRARIES = ("numba", "numpy", "scipy", "polars", "trackpy", "laptrack", "ortools", "scikit-image")


def machine():
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = re.findall(r"model name\s*: (.*)", described) or [platform.processor()]
    yield f"Measured on {os.cpu_count()} cores ({names[0]}), {platform.system()}, with"
    yield f"Python {platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in LIBRARIES)}."


def measure(part):
    module = import_module(f"benchmarks.speed_{part}")
    return race_table(module.races()) if hasattr(module, "races") else module.lines()


def fill_in(part, lines):
    start, end, kept = f"<!-- {part} -->", f"<!-- /{part} -->", []
    for line in lines:
        print(line, flush=True)
        kept.append(line)
    head, rest = PAGE.read_text().split(start)
    PAGE.write_text("\n".join([head + start, *kept, end + rest.split(end)[1]]))


if __name__ == "__main__":
    fill_in("machine", machine())
    for part in sys.argv[1:] or re.findall(r"<!-- (\w+) -->", PAGE.read_text())[1:]:
        fill_in(part, measure(part))
