"""The table of matching methods, by the name that the command line and saved settings use."""

from pkgutil import resolve_name

from kinlink.matching.matcher import Matcher

MATCHERS = {
    "field": "kinlink.matching.field:Field",
    "fvrm": "kinlink.matching.fvrm:Fvrm",
    "relaxation": "kinlink.matching.relaxation:Relaxation",
    "feature-vectors": "kinlink.matching.feature_vectors:FeatureVectors",
}
DEFAULT_MATCHER = "field"


def matcher_named(name: str) -> type[Matcher]:
    matcher: type[Matcher] = resolve_name(MATCHERS[name])
    return matcher
