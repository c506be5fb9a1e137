"""The table of tracking methods, by the name that the command line and saved settings use."""

from pkgutil import resolve_name

from kinlink.core.errors import InvalidOption
from kinlink.core.method import Method

TRACKERS = {
    "auto": "kinlink.tracking.auto.method:Auto",
    "assignment": "kinlink.tracking.assignment:Assignment",
    "flow": "kinlink.tracking.flow:Flow",
    "lap": "kinlink.tracking.lap:Lap",
    "field": "kinlink.matching.field:Field",
    "fvrm": "kinlink.matching.fvrm:Fvrm",
}
DEFAULT_TRACKER = "auto"


def tracker_named(name: str) -> type[Method]:
    tracker: type[Method] = resolve_name(TRACKERS[name])
    return tracker


def as_tracker(method: Method | None) -> Method:
    method = tracker_named(DEFAULT_TRACKER)() if method is None else method
    if not isinstance(method, Method):
        raise InvalidOption(f"method is {method!r}. Give a method with its brackets, such as kinlink.Flow().")
    return method
