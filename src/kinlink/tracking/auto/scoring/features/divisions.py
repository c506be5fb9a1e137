"""Describes each possible division by how the daughters lie and look."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.appearance import KINDS
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.scoring.features.limits import (
    COARSE,
    HALF_A_FRAME,
    LONG_TRACK,
    TOUCHING,
)
from kinlink.tracking.auto.scoring.features.points import describe_sources
from kinlink.tracking.auto.scoring.links import Links
from kinlink.tracking.auto.vectors import Array, Features, cosine, dot, length, log, log1p, pick


def describe_divisions(statistics: MovieStatistics, links: Links, pairs: Ints) -> Features:
    scene, motion, future, sisters = (
        statistics.scene,
        statistics.motion,
        statistics.future,
        statistics.sisters,
    )
    mothers, daughters = links.sources[pairs[0]], links.targets[pairs]
    noise, spacing = motion.noise[mothers], scene.spacing[mothers]
    one, other = pick(links.residuals, pairs[0]), pick(links.residuals, pairs[1])
    middle, axis = (one + other) / 2, scene.steps(daughters[1], daughters[0])
    apart, reaches = length(axis), np.stack((length(one), length(other)))
    onward = pick(future.velocity, daughters[0]), pick(future.velocity, daughters[1])
    off_centre = log(length(middle) / (apart + TOUCHING))
    nearest, outward = scene.close[mothers, 0], scene.surroundings.outward

    def both(name: str, values: Array) -> Features:
        return {f"least {name}": np.minimum(*values), f"most {name}": np.maximum(*values)}

    features: Features = {
        "off centre": log(length(middle) / noise, COARSE),
        "off centre, of the separation": off_centre,
        "off centre, against others": sisters.off_centre.surprise(off_centre),
        "off centre, from the heading": log(
            length(middle - pick(statistics.past.heading, mothers)) / noise, COARSE
        ),
        "off centre along the axis": np.abs(cosine(middle, one - other)),
        "apart": log(apart / noise, COARSE),
        "apart in spacings": log(apart / spacing),
        "apart, against others": sisters.apart.surprise(log(apart)),
        "apart in spacings, against others": sisters.apart_in_spacings.surprise(log(apart / spacing)),
        "angle": cosine(one, other),
        "parting further": np.arcsinh(dot(onward[0] - onward[1], axis) / (apart * noise + 1e-9)),
        "moving together": log(length(onward[0] + onward[1] - 2 * middle) / noise, COARSE),
        "along the birth axis": np.abs(cosine(one - other, pick(statistics.birth_axis, mothers))),
        "along the heading": np.abs(cosine(one - other, pick(statistics.past.heading, mothers))),
        "towards the nearest": np.abs(
            cosine(axis, scene.steps(mothers, np.where(nearest >= 0, nearest, mothers)))
        ),
        "towards the rim": np.abs(cosine(axis, pick(outward, mothers))),
        **both("reach", log(reaches / noise, COARSE)),
        **both("frames", np.log(links.frames[pairs])),
        **both("closeness", log(apart / (scene.nearest[daughters] + TOUCHING))),
        **both("extent", log1p(future.extent[daughters].clip(max=LONG_TRACK))),
        **both("span", statistics.cycle.surprise(np.log(future.span[daughters] + HALF_A_FRAME))),
        **both("divides again", future.reaches_division[daughters]),
        "unequal spans": np.abs(np.subtract(*log1p(future.span[daughters]))),
    }
    for kind in KINDS:
        features |= _appearance_features(statistics, kind, mothers, daughters)
    return features | describe_sources(statistics, mothers)


def _appearance_features(statistics: MovieStatistics, kind: str, mothers: Ints, daughters: Ints) -> Features:
    names = [
        f"{kind}: {name}" for name in ("steadiness", "kept", "kept, against others", "unequal", "mother")
    ]
    if kind not in statistics.scene.appearance:
        return dict.fromkeys(names, 0.0)
    logs, usual = statistics.scene.appearance[kind].logs, statistics.usual_appearance[kind]
    one, other = logs[daughters]
    kept = np.logaddexp(one, other) - logs[mothers]
    values = (
        -np.log(usual.change.spread),
        kept,
        np.abs(usual.kept.surprise(kept)),
        np.abs(one - other),
        usual.of_mother.surprise(logs[mothers]),
    )
    return dict(zip(names, values, strict=True))
