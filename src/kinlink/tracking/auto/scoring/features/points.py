"""Describes a point and its track. Both networks get this with every item."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.estimates.history import TrackHistory
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.scoring.features.limits import (
    BORDER,
    COARSE,
    FINE,
    HALF_A_FRAME,
    LONG_TRACK,
    RARE,
    VERY_RARE,
)
from kinlink.tracking.auto.vectors import Array, Features, length, log, log1p, pick

_FULL_FRAME = 200  # points, from which more say nothing new
_GAIN = 5  # brings a usual change of the count near 1


def describe_sources(statistics: MovieStatistics, sources: Ints) -> Features:
    scene, motion, past = statistics.scene, statistics.motion, statistics.past
    frame_index, noise, spacing = scene.frame_index[sources], motion.noise[sources], scene.spacing[sources]
    counts = scene.counts.astype(np.float32)
    count, next_count = counts[frame_index], counts[frame_index + 1]
    age = past.span[sources] + 1
    return {
        "noise in spacings": np.log(noise / spacing),
        "noise here": np.log(noise / motion.frame_noise[sources]),
        "noise now": np.log(motion.frame_noise[sources] / motion.movie_noise),
        "flow": log(length(pick(motion.flow, sources)) / noise, COARSE),
        "guesses differ": log(
            length(pick(motion.nearby, sources) - pick(motion.smooth, sources)) / noise, COARSE
        ),
        "spacing": np.log(spacing),
        "nearest": log(scene.nearest[sources] / spacing),
        "farthest": log(scene.surroundings.farthest[sources] / spacing),
        "at the rim": length(pick(scene.surroundings.outward, sources)),
        "at the border": log(scene.to_border[sources] / noise, BORDER),
        "in the first frame": scene.has_before[sources],
        "points in the frame": np.log(count.clip(max=_FULL_FRAME)),
        "points gained": np.arcsinh((next_count - count) / np.sqrt(count) * _GAIN),
        "stride of the frame": scene.frame_strides[frame_index],
        "stride of the frame, against others": scene.frame_strides[frame_index]
        - np.median(scene.frame_strides[:-1]),
        "frame leads on": log(1 - statistics.in_frame.lead_on[frame_index], RARE),
        "frame is sure": log(1 - statistics.in_frame.are_sure[frame_index], RARE),
        "frame is skipped": log(statistics.skip_frame[frame_index], RARE),
        "frame divides": log(statistics.in_frame.divide[frame_index], VERY_RARE),
        "neighbours lead on": statistics.in_neighbourhood.lead_on[sources],
        "neighbours are sure": statistics.in_neighbourhood.are_sure[sources],
        "neighbours divide": statistics.in_neighbourhood.divide[sources],
        "age in the cycle": statistics.cycle.surprise(np.log(age)),
        "age against the mother's": log(age / (statistics.mother_span[sources] + HALF_A_FRAME))
        * past.reaches_division[sources],
        "mother was born": statistics.mother_was_born[sources],
        **describe_history(past, sources, noise, "before"),
    }


def describe_history(history: TrackHistory, points: Ints, noise: Array, side: str) -> Features:
    return {
        f"linked {side}": history.linked[points],
        f"sure {side}": history.sure[points],
        f"division just {side}": history.divides[points],
        f"division {side}": history.reaches_division[points],
        f"span {side}": log1p(history.span[points]),
        f"extent {side}": log1p(history.extent[points].clip(max=LONG_TRACK)),
        f"gap just {side}": np.log(history.frames[points]) * history.sure[points],
        f"gaps {side}": history.missing[points],
        f"speed {side}": log(length(pick(history.velocity, points)) / noise, FINE),
        f"heading {side}": log(length(pick(history.heading, points)) / noise, FINE),
        f"pace {side}": log(history.pace[points] / noise),
        f"swerve {side}": log(history.swerve[points] / noise),
    }
