"""The ``kinlink`` command. Each command is a module with ``configure(parser)`` and ``run(arguments)``."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from kinlink import __version__
from kinlink.core.errors import InvalidOption, KinlinkError

# Only the chosen command is imported, so that the help needs neither Numba nor a data frame library.
COMMANDS = {
    "track": "Link the points of a movie into tracks and lineages.",
    "match": "Pair the beads of two frames and measure their displacement.",
    "detect": "Find points in images.",
    "convert": "Write tracks in another format.",
    "score": "Compare tracks with a truth.",
    "measure": "Measure speed, diffusion, drift and cell cycles.",
    "report": "Make an HTML page that shows a result.",
    "demo": "Simulate, track and score a movie and a gel.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidOption(f"{message}. See {self.prog} --help.")


def main(words: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A refusal is one line on standard error."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _dispatch(list(sys.argv[1:] if words is None else words) or ["--help"])
    except (KinlinkError, OSError) as error:
        print("kinlink:", *str(error).splitlines(), file=sys.stderr)
        return 2 if isinstance(error, InvalidOption) else 1
    except KeyboardInterrupt:
        sys.stdout.flush()
        print("kinlink: interrupted.", file=sys.stderr, flush=True)
        os._exit(130)  # drafts are already removed, and a normal exit would wait for a compiling thread
    return 0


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
