"""The settings of TrackMate's LAP tracker as the options of ``Lap``, and back."""

from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement

_FACTORS = {
    "alternative_cost_factor": "ALTERNATIVE_LINKING_COST_FACTOR",
    "cutoff_percentile": "CUTOFF_PERCENTILE",
}
_EVENTS = (
    ("Linking", "LINKING_MAX_DISTANCE", "", "max_distance", "penalties"),
    ("GapClosing", "GAP_CLOSING_MAX_DISTANCE", "ALLOW_GAP_CLOSING", "gap_distance", "gap_penalties"),
    (
        "TrackSplitting",
        "SPLITTING_MAX_DISTANCE",
        "ALLOW_TRACK_SPLITTING",
        "split_distance",
        "split_penalties",
    ),
    ("TrackMerging", "MERGING_MAX_DISTANCE", "ALLOW_TRACK_MERGING", "merge_distance", "merge_penalties"),
)


def lap_options(root: Element, columns: Mapping[str, str]) -> dict[str, Any] | None:
    """Return the options, if the tracker was a LAP tracker. ``columns`` renames the penalised features."""
    tracker = root.find("Settings/TrackerSettings")
    if tracker is None or "LAP_TRACKER" not in tracker.get("TRACKER_NAME", ""):
        return None
    options: dict[str, Any] = {
        name: float(tracker.attrib[key]) for name, key in _FACTORS.items() if tracker.get(key)
    }
    for tag, limit, switch, distance, penalties in _EVENTS:
        if (event := tracker.find(tag)) is None:
            continue
        allowed = event.get(switch, "true").lower() == "true"
        options[distance] = float(event.attrib[limit]) if allowed else None
        weights = {columns.get(key, key): float(weight) for each in event for key, weight in each.items()}
        options[penalties] = weights or None
        if "MAX_FRAME_GAP" in event.attrib:
            options["max_frame_gap"] = int(event.attrib["MAX_FRAME_GAP"])
    return options


def tracker_element(settings: Mapping[str, Any], features: Mapping[str, str]) -> Element:
    """Return ``TrackerSettings``. Links that TrackMate could not have made count as made by hand."""
    if settings.get("method") != "lap" or settings.get("max_time_gap") is not None:
        return Element("TrackerSettings", TRACKER_NAME="MANUAL_TRACKER")
    factors = {key: str(float(settings[name])) for name, key in _FACTORS.items() if name in settings}
    tracker = Element(
        "TrackerSettings", {"TRACKER_NAME": "SPARSE_LAP_TRACKER", "BLOCKING_VALUE": "Infinity"} | factors
    )
    for tag, limit, switch, distance, penalties in _EVENTS:
        event = SubElement(tracker, tag, {limit: str(float(settings.get(distance) or 15))})
        if switch:
            event.set(switch, str(settings.get(distance) is not None).lower())
        if tag == "GapClosing":
            event.set("MAX_FRAME_GAP", str(settings.get("max_frame_gap", 2)))
        weights = (settings.get(penalties) or {}).items()
        SubElement(
            event,
            "FeaturePenalties",
            {features[name]: str(float(w)) for name, w in weights if name in features},
        )
    return tracker
