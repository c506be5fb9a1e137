"""Writes api.md from the signatures and docstrings of the public names."""

import ast
import inspect
import re
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import kinlink as kl

PAGE = Path(__file__).with_suffix(".md")
HEAD = """# Python reference

These are the names of `import kinlink as kl`. [Options](options.md) lists the keywords of the methods and the
readers, and the [walk-throughs](walkthroughs.md) show the names in use. Shapes are in brackets: (n, 2|3) is n
rows of two or three numbers. `python docs/api.py` writes this page from the docstrings.
"""
SECTIONS = {
    "Tracking": ("api.track", "api.stream", "api.saved", "api.corrections", "detection", "streaming"),
    "Points and tracks": ("core.points", "core.tracks", "tracking.auto.explain"),
    "Beads and forces": ("api.match", "core.matches", "core.dense_field", "matching.series", "mechanics"),
    "Measures and scores": ("analysis",),
    "Pictures": ("view",),
    "Reading and exchanging": ("formats",),
    "Methods": ("core.method", "tracking", "matching"),
    "Simulation": ("simulation",),
    "Errors and warnings": ("core.errors",),
}
"""The modules whose names each section holds. A name stands in the first that fits."""
PLUMBING = {
    *("columns", "displacement_columns", "fields", "frames_of_images", "in_sight", "link_columns", "mapped"),
    *("method_columns", "minus", "numbering", "of_movies", "per_row", "retracked", "right_side", "sources"),
    *("with_frame", "without_solver"),
}
"""Members that serve kinlink's own modules, and would only lengthen the page."""


def public_names():
    names = {f"kl.{name}": getattr(kl, name) for name in kl.__all__}
    names |= {f"kl.simulation.{name}": getattr(kl.simulation, name) for name in kl.simulation.__all__}
    return {name: each for name, each in names.items() if callable(each)}


def prose(docstring):
    """Return the paragraphs that are not examples, on one line, as Markdown."""
    words = " ".join(each for each in docstring.split("\n\n") if ">>>" not in each).split()
    return re.sub(r":\w+:`", "`", " ".join(words)).replace("``", "`")


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name not in ("self", "cls")]
    # A function as a default prints its address, which differs in every run.
    return re.sub(r"<function .*? at 0x\w+>", "...", f"{name}{inspect.Signature(bare)}")


def members(kind):
    """Yield the documented fields, properties and methods that a class itself declares."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    for field, after in pairwise(body):
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
            yield field.target.id, after.value.value
    for name, member in vars(kind).items():
        if isinstance(member, property | cached_property):
            yield name, member.__doc__
        elif inspect.isfunction(member) or isinstance(member, classmethod):
            yield call(name, getattr(kind, name)), inspect.getdoc(getattr(kind, name))


def entry(name, thing):
    is_class = inspect.isclass(thing)
    yield f"- **`{name if is_class else call(name, thing)}`**: {prose(thing.__doc__)}\n"
    if is_class and not issubclass(thing, kl.Method):  # a method's fields are its options
        for member, docstring in members(thing):
            if docstring and not member.startswith("_") and member.partition("(")[0] not in PLUMBING:
                yield f"  - `{member}`: {prose(docstring.splitlines()[0])}\n"


def page():
    left, lines = public_names(), [HEAD]
    for title, modules in SECTIONS.items():
        lines.append(f"\n## {title}\n\n")
        for module in modules:
            own = [name for name, each in left.items() if each.__module__.startswith(f"kinlink.{module}")]
            for name in sorted(own, key=lambda name: (inspect.isclass(left[name]), name)):
                lines += entry(name, left.pop(name))
    assert not left, f"Give {', '.join(left)} a place in SECTIONS."
    return "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
