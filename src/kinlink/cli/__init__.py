"""The ``kinlink`` command. Each command is a module with ``configure(parser)`` and ``run(arguments)``."""

import argparse
import codecs
import io
import re
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from kinlink import __version__
from kinlink.core.errors import InvalidOption, KinlinkError

# Only the chosen command is imported, so that the help needs neither Numba nor a data frame library.
COMMANDS = {
    "track": "Link the points of a movie into tracks and lineages.",
    "correct": "Apply the corrections saved from a report or from napari.",
    "match": "Measure how the beads in a gel moved, and the forces of the cell.",
    "detect": "Find points in images.",
    "convert": "Write tracks in another format.",
    "score": "Compare tracks with a truth.",
    "measure": "Measure speed, diffusion, drift and cell cycles.",
    "report": "Make an HTML page that shows a result.",
    "demo": "Simulate samples, and take them to forces, a lineage and diffusion.",
}

OUT_OF_MEMORY = (
    "kinlink: out of memory. Use fewer threads (--workers 1), track a block at a time (--stream), or crop "
    "the movie."
)
_NO_MEMORY = re.compile("can't start new thread|failed to map segment|[Cc]annot allocate memory|bad_alloc")
_PLAIN = str.maketrans(
    {
        "\N{GREEK SMALL LETTER MU}": "u",
        "\N{MULTIPLICATION SIGN}": "x",
        "\N{MINUS SIGN}": "-",
        "±": "+/-",
        "°": " deg",
    }
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidOption(f"{message}. See {self.prog} --help.")


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A refusal is one line on standard error."""
    _print_in_any_encoding()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _dispatch(list(sys.argv[1:] if words is None else words) or ["--help"])
    except BrokenPipeError:  # the reader, such as head, has seen enough
        return 1
    except Exception as error:
        if is_out_of_memory(error):
            print(OUT_OF_MEMORY, file=sys.stderr)
        elif isinstance(error, KinlinkError | OSError):
            print("kinlink:", *str(error).splitlines(), file=sys.stderr)
        else:
            raise
        return 2 if isinstance(error, InvalidOption) else 1
    return 0


def is_out_of_memory(error: BaseException | None) -> bool:
    """A lack of memory also shows as a thread that cannot start, or a library that cannot be loaded."""
    if error is None:
        return False
    return (
        isinstance(error, MemoryError)
        or bool(_NO_MEMORY.search(str(error)))
        or is_out_of_memory(error.__cause__)
    )


def _print_in_any_encoding() -> None:
    codecs.register_error("kinlink", _plain_letters)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="kinlink")


def _plain_letters(error: UnicodeError) -> tuple[str, int]:
    """Write µm² as um2 where the terminal lacks those letters."""
    assert isinstance(error, UnicodeEncodeError)
    letters = unicodedata.normalize("NFKD", error.object[error.start : error.end]).translate(_PLAIN)
    return "".join(
        each if each.isascii() else "?" for each in letters if not unicodedata.combining(each)
    ), error.end


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"kinlink: warning: {message}", file=sys.stderr, flush=True)


def _dispatch(words: list[str]) -> None:
    parser = _Parser(prog="kinlink", description="Find which point is which between microscope frames.")
    parser.add_argument("--version", action="version", version=f"kinlink {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == words[0]:
            module = import_module(f"kinlink.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    arguments.run(arguments)
