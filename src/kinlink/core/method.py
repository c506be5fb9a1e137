"""What a method is, and how it declares an option: once, with its default, its help and its check."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

from kinlink.core.errors import InvalidGate, InvalidNeighbours, InvalidOption
from kinlink.core.numbers import is_finite, is_positive

if TYPE_CHECKING:
    from kinlink.core.arrays import Ints
    from kinlink.core.points import Points
    from kinlink.core.tracks import Tracks


@dataclass(frozen=True)
class Rule:
    """The values that an option takes, and how to read one from the command line."""

    wanted: str
    accepts: Callable[[Any], bool]
    parse: Callable[[str], Any] | None = float
    """Reads one word of the command line; ``None`` for an option that only Python can give."""
    error: type[InvalidOption] = InvalidOption
    many: bool = False
    """Whether the command line gives several words, which arrive as a tuple."""

    def check(self, name: str, value: object) -> None:
        if not self.accepts(value):
            raise self.error(f"{name} is {value!r}. Give {self.wanted}.")

    def read(self, name: str, words: Sequence[str]) -> Any:
        """Return the value that a user typed: one word, or several if the rule takes ``many``."""
        assert self.parse is not None
        try:
            return tuple(map(self.parse, words)) if self.many else self.parse(" ".join(words))
        except ValueError:
            raise self.error(f"{name} is {' '.join(words)!r}. Give {self.wanted}.") from None

    def or_none(self) -> "Rule":
        """Return the rule that also takes ``None``, spelled ``none`` on the command line."""
        parse = self.parse
        return Rule(
            f"{self.wanted}, or none",
            lambda value: value is None or self.accepts(value),
            parse and (lambda word: None if word.lower() == "none" else parse(word)),
            self.error,
            self.many,
        )


def whole_number(least: int, error: type[InvalidOption] = InvalidOption) -> Rule:
    def accepts(value: Any) -> bool:
        return is_finite(value) and isinstance(value, Integral) and int(value) >= least

    return Rule(f"a whole number, {least} or more", accepts, int, error)


def _parse_switch(word: str) -> bool | str:
    return {"yes": True, "true": True, "no": False, "false": False}.get(word.lower(), word)


GATE = Rule("a finite distance above 0", is_positive, error=InvalidGate)
POSITIVE = Rule("a finite number above 0", is_positive)
FRACTION = Rule("a number from 0 to 1", lambda value: is_finite(value) and 0 <= value <= 1)
NEIGHBOURS = whole_number(1, InvalidNeighbours)
SWITCH = Rule("True or False (yes or no)", lambda value: isinstance(value, bool), _parse_switch)


def option(default: Any, rule: Rule, help: str) -> Any:
    """Declare a field of a method. Validation, the command line and the reference page follow from it."""
    return field(default=default, metadata={"rule": rule, "help": help})


@dataclass(frozen=True, kw_only=True)
class Options:
    """A frozen set of fields declared with :func:`option`, checked on construction."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            declared.metadata["rule"].check(declared.name, getattr(self, declared.name))

    @classmethod
    def typable(cls) -> list[Field[Any]]:
        """Return the options that can be given as words."""
        return [declared for declared in fields(cls) if declared.metadata["rule"].parse]


@dataclass(frozen=True, kw_only=True)
class Method(Options, ABC):
    """A way to link the points of a movie."""

    name: ClassVar[str]

    def settings(self) -> dict[str, Any]:
        """Return the method's name and options, as results record them."""
        return {"method": self.name} | {each.name: getattr(self, each.name) for each in fields(self)}

    def for_rows(self, rows: "Ints") -> Self:
        """Return the method for one movie of a table, given its rising rows, if any option names rows."""
        return self

    def margins(self, shortest_interval: float) -> tuple[int, int] | None:
        """Return how many frames before and after a link's start decide it, or ``None`` if all do.

        A method with margins can be streamed. ``shortest_interval`` is the least time between two frames.
        """
        return None

    @property
    def may_merge(self) -> bool:
        return False

    @abstractmethod
    def track(self, points: "Points") -> "Tracks":
        """Link ``points``. Users call :func:`kinlink.track`, which also reads them."""
