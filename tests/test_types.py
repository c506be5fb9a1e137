"""The keywords that type checkers see are those that the calls take."""

from typing import get_type_hints

import pytest

import kinlink as kl
from kinlink.core import keywords
from kinlink.detection.options import Detection
from kinlink.formats.reading import Reading


@pytest.mark.parametrize(
    ("typed", "declared"), [(keywords.ReadKeywords, Reading), (keywords.ImageKeywords, Detection)]
)
def test_the_typed_keywords_are_the_declared_options(typed, declared):
    assert get_type_hints(typed) == get_type_hints(declared), "Bring core/keywords.py up to date."


@pytest.mark.parametrize(
    ("typed", "passed_on", "call", "others"),
    [
        (keywords.LinkKeywords, keywords.ReadKeywords, kl.read_tracks, set()),
        (keywords.TrackKeywords, keywords.InputKeywords, kl.track, {"executor"}),
    ],
)
def test_a_calls_own_keywords_are_typed_as_in_its_signature(typed, passed_on, call, others):
    hints = get_type_hints(call)
    own = {name: hints[name] for name in call.__kwdefaults__.keys() - others}
    assert get_type_hints(typed) == get_type_hints(passed_on) | own
