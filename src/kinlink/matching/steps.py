"""Matches the frames of a series in turn, stepping over those that are unrelated to the rest."""

import warnings
from functools import partial

import numpy as np

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.matches import Matches
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.matching.frames import Frame, read_channels
from kinlink.matching.matcher import Matcher
from kinlink.matching.series import Series, Step


def match_series(points: Points, matcher: Matcher) -> Series:
    order, starts = sort_into_runs(points.frames)
    rows = np.split(order, starts[1:-1]) if len(points) else []
    matcher.check_hints(points.axes, len(rows))
    if matcher.reference_frame is not None:  # refuse a wrong one before the work
        Series(points, np.empty((0, 2), np.int64)).relative_to(matcher.reference_frame)
    positions, labels = points.physical, read_channels(points, matcher.channel_column)

    def prepare(members: Ints) -> Frame:
        return Frame.of(Points.from_frames([positions[members]]), None if labels is None else labels[members])

    frames = parallel_map(prepare, rows)
    found = _match_in_turn(matcher, frames)
    steps = tuple(
        Step(earlier, later, each.matched_share, each.drift, each.at_rest, each.failed)
        for (earlier, later), each in found.items()
    )
    edges, confidence = [np.empty((0, 2), np.int64)], [np.empty(0)]
    for (earlier, later), each in found.items():
        if not each.failed:
            edges.append(np.column_stack((rows[earlier][each.pairs[:, 0]], rows[later][each.pairs[:, 1]])))
            confidence.append(each.confidence)
    series = Series(
        points, np.concatenate(edges), np.concatenate(confidence), matcher.settings(), steps=steps
    )
    if doubts := series.doubts():
        warnings.warn(f"Matching failed: {'; '.join(doubts)}.", KinlinkWarning, stacklevel=4)
    if doubt := next((each.doubt for each in found.values() if each.doubt and not each.failed), None):
        warnings.warn(doubt, KinlinkWarning, stacklevel=4)
    return series


def _match_in_turn(matcher: Matcher, frames: list[Frame]) -> dict[tuple[int, int], Matches]:
    """Return the matches of each frame with the next, and across each run of frames that match neither."""
    refusals: list[InvalidInput] = []
    compare = partial(_compare, matcher, frames, refusals)
    spans = [(later - 1, later) for later in range(1, len(frames))]
    found = dict(zip(spans, parallel_map(compare, spans, "Matching frames"), strict=True))
    last_linked = 0
    for earlier, later in spans:
        if found[earlier, later].failed and last_linked < earlier:
            across = compare((last_linked, later))
            if not across.failed:
                found[last_linked, later], last_linked = across, later
        elif not found[earlier, later].failed:
            last_linked = later
    if refusals and all(each.failed for each in found.values()):
        raise refusals[0]
    return dict(sorted(found.items()))


def _compare(
    matcher: Matcher, frames: list[Frame], refusals: list[InvalidInput], span: tuple[int, int]
) -> Matches:
    before, after = frames[span[0]], frames[span[1]]
    ndim = before.positions.shape[1]
    try:
        return matcher.compare(before, after, matcher.told_drift(ndim, *span))
    except InvalidInput as refusal:  # one nearly empty frame must not cost the whole series
        refusals.append(refusal)
        return Matches(
            before.points, after.points, np.empty(0, np.int64), np.empty(0), np.zeros(ndim), failed=True
        )
