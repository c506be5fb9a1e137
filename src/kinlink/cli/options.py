"""Flags that commands share, and flags made from the options that methods declare."""

import argparse
from collections.abc import Mapping
from typing import Any

from kinlink.core.errors import InvalidOption
from kinlink.core.method import Options


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--spacing",
        nargs="+",
        type=float,
        metavar="SIZE",
        help="the size of a pixel, or of the input's unit, in µm: (Z) Y X",
    )
    parser.add_argument("--workers", type=int, metavar="N", help="number of threads (default: one a core)")


def add_option_flags(
    parser: argparse.ArgumentParser, title: str, owners: Mapping[str, type[Options]]
) -> None:
    """Add one flag for each option of the named classes. Those that share an option share its flag."""
    uses: dict[str, dict[str, list[str]]] = {}
    many = set()
    for owner, options in owners.items():
        for declared in options.typable():
            default = "" if declared.default is None else f" Default: {declared.default}."
            uses.setdefault(declared.name, {}).setdefault(declared.metadata["help"] + default, []).append(
                owner
            )
            if declared.metadata["rule"].many:
                many.add(declared.name)
    group = parser.add_argument_group(title)
    for name, texts in uses.items():
        prefixed = (
            f"[{', '.join(users)}] {text}" if len(owners) > 1 else text for text, users in texts.items()
        )
        group.add_argument(
            flag(name),
            nargs="+" if name in many else None,
            metavar="VALUE",
            help=" ".join(prefixed).replace("%", "%%"),
        )


def given_options(
    arguments: argparse.Namespace, chosen: str, owners: Mapping[str, type[Options]]
) -> dict[str, Any]:
    """Return the options that were typed for ``chosen``, and refuse those that belong to another."""
    rules = {declared.name: declared.metadata["rule"] for declared in owners[chosen].typable()}
    given = {}
    for owner, options in owners.items():
        for name in (declared.name for declared in options.typable()):
            if (words := getattr(arguments, name)) is None:
                continue
            if name not in rules:
                raise InvalidOption(
                    f"{flag(name)} is not an option of {chosen}. Drop it, or use --method {owner}."
                )
            given[name] = rules[name].read(flag(name), words if rules[name].many else [words])
    return given
