"""Matches the frames of a series in turn, stepping over those that are unrelated to the rest."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Ints, sort_into_runs
from kinlink.core.errors import InvalidInput, KinlinkWarning
from kinlink.core.matches import Matches
from kinlink.core.parallel import parallel_map
from kinlink.core.points import Points
from kinlink.matching.frames import Frame
from kinlink.matching.series import Series, Step

type Compare = Callable[[Frame, Frame, tuple[int, int]], Matches]
"""Pairs two frames, given with their places in the series."""


def match_series(
    points: Points, channels: NDArray[Any] | None, compare: Compare, settings: dict[str, Any]
) -> Series:
    order, starts = sort_into_runs(points.frames)
    rows = np.split(order, starts[1:-1]) if len(points) else []
    positions = points.physical

    def prepare(members: Ints) -> Frame:
        return Frame.of(
            Points.from_frames([positions[members]]), None if channels is None else channels[members]
        )

    frames = parallel_map(prepare, rows)
    found = _match_in_turn(compare, frames)
    steps = tuple(
        Step(earlier, later, each.matched_share, each.drift, each.at_rest, each.failed, each.depth_drift)
        for (earlier, later), each in found.items()
    )
    edges, confidence = [np.empty((0, 2), np.int64)], [np.empty(0)]
    for (earlier, later), each in found.items():
        if not each.failed:
            edges.append(np.column_stack((rows[earlier][each.pairs[:, 0]], rows[later][each.pairs[:, 1]])))
            confidence.append(each.confidence)
    series = Series(points, np.concatenate(edges), np.concatenate(confidence), settings, steps=steps)
    if doubts := series.doubts():
        warnings.warn(f"Matching failed: {'; '.join(doubts)}.", KinlinkWarning, stacklevel=4)
    if doubt := next((each.doubt for each in found.values() if each.doubt and not each.failed), None):
        warnings.warn(doubt, KinlinkWarning, stacklevel=4)
    return series


def _match_in_turn(match: Compare, frames: list[Frame]) -> dict[tuple[int, int], Matches]:
    """Return the matches of each frame with the next, and across each run of frames that match neither."""
    refusals: list[InvalidInput] = []
    compare = partial(_compare, match, frames, refusals)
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
    match: Compare, frames: list[Frame], refusals: list[InvalidInput], span: tuple[int, int]
) -> Matches:
    before, after = frames[span[0]], frames[span[1]]
    ndim = before.positions.shape[1]
    try:
        return match(before, after, span)
    except InvalidInput as refusal:  # one nearly empty frame must not cost the whole series
        refusals.append(refusal)
        return Matches(
            before.points, after.points, np.empty(0, np.int64), np.empty(0), np.zeros(ndim), failed=True
        )
