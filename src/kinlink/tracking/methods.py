"""The table of tracking methods, by the name that the command line and saved settings use."""

from pkgutil import resolve_name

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
