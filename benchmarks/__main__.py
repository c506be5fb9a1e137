"""Runs the races of every module here, or of the named ones, and prints them as Markdown."""

import sys
from importlib import import_module
from pathlib import Path

for path in sorted(Path(__file__).parent.glob("speed_*.py")):
    if sys.argv[1:] and path.stem.removeprefix("speed_") not in sys.argv[1:]:
        continue
    module = import_module(f"benchmarks.{path.stem}")
    print(
        f"\n### {module.__doc__}\n\n| job | peer | kinlink | peer's time | ratio |\n| --- | --- | --: | --: | --: |"
    )
    for race in module.races():
        ours, peer = race.run()
        print(
            f"| {race.job} | {race.peer_name} | {ours:.3g} s | {peer:.3g} s | {peer / ours:.1f}x |",
            flush=True,
        )
