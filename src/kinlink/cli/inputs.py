"""The flags that say how to read a table, for every command that reads one."""

import argparse
from typing import Any

from kinlink.cli.options import add_option_flags, given_options
from kinlink.formats.reading import Reading

_OWNERS = {"reading": Reading}


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    add_option_flags(parser, "reading tables (seldom needed)", _OWNERS)


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the typed flags, and ``--spacing`` if the command has it, as keywords of ``read_points``."""
    spacing = getattr(arguments, "spacing", None)
    return given_options(arguments, "reading", _OWNERS) | ({} if spacing is None else {"spacing": spacing})
