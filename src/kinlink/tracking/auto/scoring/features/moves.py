"""Describes each link by its step, and by how it suits the tracks at its ends."""

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.appearance import KINDS
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.layout import CLOSE
from kinlink.tracking.auto.scoring.features.limits import (
    BORDER,
    FINE,
    HALF_A_FRAME,
    RARE,
)
from kinlink.tracking.auto.scoring.features.points import describe_history, describe_sources
from kinlink.tracking.auto.scoring.links import Links
from kinlink.tracking.auto.scoring.network import LARGEST_FEATURE
from kinlink.tracking.auto.vectors import Array, Features, cosine, dot, length, log, log1p, pick

_NO_MATCH = 100.0  # noise lengths: stands in where there is nothing to compare with
_BELIEVED = 0.2  # the weight from which a neighbour's step is compared with
_STILL_NEIGHBOURS = CLOSE + 2  # the ranks within which a close neighbour counts as kept
_UNEVEN_HALVES = 0.1  # what a division adds to the usual change of a logarithm


def describe_links(statistics: MovieStatistics, links: Links) -> Features:
    scene, motion, past, future = statistics.scene, statistics.motion, statistics.past, statistics.future
    sources, targets, frames, steps, residuals, smoothest = links
    noise, spacing = motion.noise[sources], scene.spacing[sources]
    outward = scene.surroundings.outward
    velocity, before, after = residuals / frames, pick(past.velocity, sources), pick(future.velocity, targets)

    likest, stretch, kept = _against_neighbours(statistics, sources, targets, steps / frames)

    def size(vectors: Array) -> Array:
        return np.asarray(log(length(vectors) / noise, FINE))

    def misfit(guesses: Array) -> Array:
        return size((steps - pick(guesses, sources) * frames) * motion.axis_scales)

    features: Features = {
        "is a gap": frames > 1,
        "frames": np.log(frames),
        "empty frames": frames > scene.frame_index[targets] - scene.frame_index[sources],
        "misses": log1p(scene.misses(sources, targets).astype(np.float32)),
        "room for chance": -statistics.crowding[targets] / len(scene.axes) - np.log(noise),
        "residual in strides": log(length(residuals) / spacing)
        - scene.frame_strides[scene.frame_index[sources]],
        "residual": size(residuals),
        "residual, linear": (length(residuals) / noise).clip(max=LARGEST_FEATURE),
        "residual, squared": dot(residuals, residuals) / (2 * frames * motion.movie_noise**2),
        "step, squared": dot(steps, steps) / (2 * frames * motion.movie_noise**2),
        "step": size(steps),
        "step in spacings": log(length(steps) / spacing),
        "from the drift": misfit(motion.drift),
        "from the nearby steps": misfit(motion.nearby),
        "from the smooth field": misfit(motion.smooth),
        "from the likest neighbour": log(likest / noise, FINE),
        "stretch of the neighbourhood": log(stretch / noise, FINE),
        "neighbours kept": kept,
        "from between": size(velocity - (before + after) / 2),
        "before to after": size(before - after),
        "raw, from between": size(
            steps * motion.axis_scales / frames
            - (pick(past.raw_velocity, sources) + pick(future.raw_velocity, targets)) / 2
        ),
        "outward step": dot(steps, pick(outward, sources)) / spacing,
        "change of outwardness": length(pick(outward, targets) - pick(outward, sources)),
        "change of spacing": np.log(scene.spacing[targets] / spacing),
        "target's nearest": log(scene.nearest[targets] / spacing),
        "target at the rim": length(pick(outward, targets)),
        "target at the border": log(scene.to_border[targets] / noise, BORDER),
        "target in the last frame": scene.has_after[targets],
        "target's noise": np.log(motion.noise[targets] / noise),
        "target's frame has parents": log(
            1 - statistics.in_frame.have_parents[scene.frame_index[targets]], RARE
        ),
        "target's neighbours have parents": statistics.in_neighbourhood.have_parents[targets],
        "rest of the cycle": statistics.cycle.surprise(np.log(future.span[targets] + HALF_A_FRAME)),
        "cycle through the link": statistics.cycle.surprise(
            np.log(past.span[sources] + future.span[targets] + frames)
        ),
    }
    turns = np.minimum(length(velocity - before), length(velocity - after))
    room = len(scene.axes) * np.log(spacing / motion.movie_noise)
    for name, sizes, lengths in (
        ("step", statistics.step_sizes, length(residuals)),
        ("turn", statistics.turn_sizes, np.minimum(length(residuals), turns * frames)),
    ):
        rarity, density = sizes.at(lengths / (np.sqrt(frames) * motion.movie_noise))
        features |= {f"{name}'s rarity": rarity, f"{name} against a stranger's": (density + room) / 2}
    sides = (("before", past, sources, before), ("after", future, targets, after))
    for (side, history, points, own), least in zip(sides, smoothest, strict=True):
        features |= {
            f"turn {side}": size(velocity - own),
            f"angle {side}": cosine(velocity, own),
            f"raw turn {side}": size(
                steps * motion.axis_scales / frames - pick(history.raw_velocity, points)
            ),
            f"from the heading {side}": size(velocity - pick(history.heading, points)),
            f"least turn {side}": log(np.minimum(least / noise, _NO_MATCH), FINE),
        }
    for kind in KINDS:
        features |= _appearance_features(statistics, kind, sources, targets)
    return (
        features | describe_history(future, targets, noise, "after") | describe_sources(statistics, sources)
    )


def _appearance_features(statistics: MovieStatistics, kind: str, sources: Ints, targets: Ints) -> Features:
    names = [f"{kind}: {name}" for name in ("known", "steadiness", "change", "surprise", "halving", "least")]
    if kind not in statistics.scene.appearance:
        return dict.fromkeys(names, 0.0)
    logs, usual = statistics.scene.appearance[kind].logs, statistics.usual_appearance[kind]
    change = logs[targets] - logs[sources]
    halving = np.abs(change + np.log(2) - usual.kept.centre) / (usual.change.spread + _UNEVEN_HALVES)
    least = np.minimum(logs[sources], logs[targets])
    values = (
        1.0,
        -np.log(usual.change.spread),
        change,
        np.abs(usual.change.surprise(change)),
        log1p(halving),
        least,
    )
    return dict(zip(names, values, strict=True))


def _against_neighbours(statistics: MovieStatistics, sources: Ints, targets: Ints, steps: Array) -> Array:
    """Return how near each step is to a close neighbour's, which tells even at the edge of a flow; how much
    it stretches the distances to them, which tells under rotation; and the share that stay neighbours."""
    scene, motion = statistics.scene, statistics.motion
    found = np.empty((3, len(sources)), np.float32)
    points = (
        scene.positions,
        scene.surroundings.neighbours,
        statistics.future.other,
        motion.steps,
        motion.weights,
    )
    _compare_with_neighbours(*points, scene.unit, sources, targets, steps, found)
    found[:2] = np.minimum(found[:2], _NO_MATCH * motion.noise[sources])
    return found


@lean_kernel
def _compare_with_neighbours(
    positions: Floats,
    neighbours: NDArray[np.int32],
    successors: Ints,
    their_steps: Array,
    weights: Array,
    unit: float,
    sources: Ints,
    targets: Ints,
    steps: Array,
    found: Array,
) -> None:
    for link in range(len(sources)):
        source, target = sources[link], targets[link]
        least, stretch, kept, total = np.inf, 1e-9, 0.0, 1e-12
        for rank in range(CLOSE):
            other = neighbours[source, rank]
            if other < 0 or weights[other] < _BELIEVED:
                continue
            difference = before = after = 0.0
            for axis in range(len(steps)):
                difference += (steps[axis, link] - their_steps[axis, other]) ** 2
            for axis in range(3):
                before += (positions[source, axis] - positions[other, axis]) ** 2
                after += (positions[target, axis] - positions[successors[other], axis]) ** 2
            least, total = min(least, difference), total + weights[other]
            stretch += weights[other] * abs(np.sqrt(after) - np.sqrt(before)) / unit
            for place in range(_STILL_NEIGHBOURS):
                kept += weights[other] * (neighbours[target, place] == successors[other])
        found[0, link], found[1, link], found[2, link] = np.sqrt(least), stretch / total, kept / total
