"""Writes options.md from the declarations in the source."""

from dataclasses import fields
from pathlib import Path

from kinlink.detection.options import Detection
from kinlink.formats.reading import Reading
from kinlink.matching.methods import MATCHERS, matcher_named
from kinlink.tracking.methods import TRACKERS, tracker_named

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Options

Each option is a keyword in Python and a flag of the command: `max_distance=8` is `--max-distance 8`.
Distances are physical: positions times `spacing`. `python docs/options.py` writes this page from the source.
"""


def table(title, declared):
    yield f"\n## {title}\n\n| option | default | takes | meaning |\n| --- | --- | --- | --- |\n"
    for each in declared:
        cells = f"`{each.name}`", f"`{each.default}`", each.metadata["rule"].wanted, each.metadata["help"]
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def page():
    matchers = [*map(matcher_named, MATCHERS)]
    shared = [each for each in fields(matchers[0]) if all(each in fields(other) for other in matchers)]
    sections = {each.__name__: fields(each) for each in map(tracker_named, TRACKERS) if each not in matchers}
    sections["Field, and every bead matcher"] = shared
    sections |= {each.__name__: [own for own in fields(each) if own not in shared] for each in matchers}
    sections |= {"Reading tables": fields(Reading), "Images": fields(Detection)}
    return HEAD + "".join(line for section in sections.items() if section[1] for line in table(*section))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
