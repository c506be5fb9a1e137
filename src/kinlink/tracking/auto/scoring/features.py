"""Describes links and divisions by numbers without units, for the network to score.

The weights know each feature by name. After any change, fit them again with ``python -m training``.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, group_by
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.appearance import KINDS
from kinlink.tracking.auto.estimates.history import TrackHistory
from kinlink.tracking.auto.estimates.statistics import MovieStatistics
from kinlink.tracking.auto.layout import CLOSE
from kinlink.tracking.auto.vectors import Array, Features, cosine, dot, length, log, log1p, pick

_NO_MATCH = 100.0  # noise lengths: stands in where there is nothing to compare with
_BELIEVED = 0.2  # the weight from which a neighbour's step is compared with


class Links(NamedTuple):
    """Proposed links, sorted by source."""

    sources: Ints
    targets: Ints
    frames: Array
    steps: Array
    residuals: Array
    smoothest: Array
    """(2, m): the least change of velocity from any proposed link before, and to any after."""

    @classmethod
    def of(cls, statistics: MovieStatistics, sources: Ints, targets: Ints, scored: Ints) -> Links:
        """Return the ``scored`` ones of the proposed links. The rest still tell how smoothly they go on."""
        scene = statistics.scene
        frames = (scene.frames[targets] - scene.frames[sources]).astype(np.float32)
        steps = scene.moves(sources, targets)
        residuals = statistics.motion.residuals(sources, targets, steps)
        smoothest = np.full((2, len(sources)), np.inf, np.float32)
        _least_turns(residuals / frames, targets, group_by(sources, scene.n)[1], smoothest)
        return cls(sources, targets, frames, steps, residuals, np.sqrt(smoothest)).part(scored)

    def part(self, which: slice | Ints) -> Links:
        return Links._make(np.ascontiguousarray(field[..., which]) for field in self)


def describe_links(statistics: MovieStatistics, links: Links) -> Features:
    scene, motion, past, future = statistics.scene, statistics.motion, statistics.past, statistics.future
    sources, targets, frames, steps, residuals, smoothest = links
    noise, spacing = motion.noise[sources], scene.spacing[sources]
    velocity, before, after = residuals / frames, pick(past.velocity, sources), pick(future.velocity, targets)

    likest, stretch, kept = _against_neighbours(statistics, sources, targets, steps / frames)

    def size(vectors: Array) -> Array:
        return np.asarray(log(length(vectors) / noise, 0.04))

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
        "residual, linear": (length(residuals) / noise).clip(max=10),
        "residual, squared": dot(residuals, residuals) / (2 * frames * motion.movie_noise**2),
        "step, squared": dot(steps, steps) / (2 * frames * motion.movie_noise**2),
        "step": size(steps),
        "step in spacings": log(length(steps) / spacing),
        "from the drift": misfit(motion.drift),
        "from the nearby steps": misfit(motion.nearby),
        "from the smooth field": misfit(motion.smooth),
        "from the likest neighbour": log(likest / noise, 0.04),
        "stretch of the neighbourhood": log(stretch / noise, 0.04),
        "neighbours kept": kept,
        "from between": size(velocity - (before + after) / 2),
        "before to after": size(before - after),
        "raw, from between": size(
            steps * motion.axis_scales / frames
            - (pick(past.raw_velocity, sources) + pick(future.raw_velocity, targets)) / 2
        ),
        "outward step": dot(steps, pick(scene.surroundings.outward, sources)) / spacing,
        "change of outwardness": length(
            pick(scene.surroundings.outward, targets) - pick(scene.surroundings.outward, sources)
        ),
        "change of spacing": np.log(scene.spacing[targets] / spacing),
        "target's nearest": log(scene.nearest[targets] / spacing),
        "target at the rim": length(pick(scene.surroundings.outward, targets)),
        "target at the border": log(scene.to_border[targets] / noise, 0.3),
        "target in the last frame": scene.has_after[targets],
        "target's noise": np.log(motion.noise[targets] / noise),
        "target's frame has parents": log(
            1 - statistics.in_frame.have_parents[scene.frame_index[targets]], 0.01
        ),
        "target's neighbours have parents": statistics.in_neighbourhood.have_parents[targets],
        "rest of the cycle": statistics.cycle.surprise(np.log(future.span[targets] + 0.5)),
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
            f"least turn {side}": log(np.minimum(least / noise, _NO_MATCH), 0.04),
        }
    for kind in KINDS:
        features |= _appearance_features(statistics, kind, sources, targets)
    return (
        features | _history_features(future, targets, noise, "after") | _source_features(statistics, sources)
    )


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
    off_centre = log(length(middle) / (apart + 0.01))
    nearest = scene.close[mothers, 0]

    def both(name: str, values: Array) -> Features:
        return {f"least {name}": np.minimum(*values), f"most {name}": np.maximum(*values)}

    features: Features = {
        "off centre": log(length(middle) / noise, 0.1),
        "off centre, of the separation": off_centre,
        "off centre, against others": sisters.off_centre.surprise(off_centre),
        "off centre, from the heading": log(
            length(middle - pick(statistics.past.heading, mothers)) / noise, 0.1
        ),
        "off centre along the axis": np.abs(cosine(middle, one - other)),
        "apart": log(apart / noise, 0.1),
        "apart in spacings": log(apart / spacing),
        "apart, against others": sisters.apart.surprise(log(apart)),
        "apart in spacings, against others": sisters.apart_in_spacings.surprise(log(apart / spacing)),
        "angle": cosine(one, other),
        "parting further": np.arcsinh(dot(onward[0] - onward[1], axis) / (apart * noise + 1e-9)),
        "moving together": log(length(onward[0] + onward[1] - 2 * middle) / noise, 0.1),
        "along the birth axis": np.abs(cosine(one - other, pick(statistics.birth_axis, mothers))),
        "along the heading": np.abs(cosine(one - other, pick(statistics.past.heading, mothers))),
        "towards the nearest": np.abs(
            cosine(axis, scene.steps(mothers, np.where(nearest >= 0, nearest, mothers)))
        ),
        "towards the rim": np.abs(cosine(axis, pick(scene.surroundings.outward, mothers))),
        **both("reach", log(reaches / noise, 0.1)),
        **both("frames", np.log(links.frames[pairs])),
        **both("closeness", log(apart / (scene.nearest[daughters] + 0.01))),
        **both("extent", log1p(future.extent[daughters].clip(max=20))),
        **both("span", statistics.cycle.surprise(np.log(future.span[daughters] + 0.5))),
        **both("divides again", future.reaches_division[daughters]),
        "unequal spans": np.abs(np.subtract(*log1p(future.span[daughters]))),
    }
    for kind in KINDS:
        features |= _shared_appearance_features(statistics, kind, mothers, daughters)
    return features | _source_features(statistics, mothers)


def _source_features(statistics: MovieStatistics, sources: Ints) -> Features:
    scene, motion, past = statistics.scene, statistics.motion, statistics.past
    frame_index, noise, spacing = scene.frame_index[sources], motion.noise[sources], scene.spacing[sources]
    counts = scene.counts.astype(np.float32)
    count, next_count = counts[frame_index], counts[frame_index + 1]
    age = past.span[sources] + 1
    return {
        "noise in spacings": np.log(noise / spacing),
        "noise here": np.log(noise / motion.frame_noise[sources]),
        "noise now": np.log(motion.frame_noise[sources] / motion.movie_noise),
        "flow": log(length(pick(motion.flow, sources)) / noise, 0.1),
        "guesses differ": log(
            length(pick(motion.nearby, sources) - pick(motion.smooth, sources)) / noise, 0.1
        ),
        "spacing": np.log(spacing),
        "nearest": log(scene.nearest[sources] / spacing),
        "farthest": log(scene.surroundings.farthest[sources] / spacing),
        "at the rim": length(pick(scene.surroundings.outward, sources)),
        "at the border": log(scene.to_border[sources] / noise, 0.3),
        "in the first frame": scene.has_before[sources],
        "points in the frame": np.log(count.clip(max=200)),
        "points gained": np.arcsinh((next_count - count) / np.sqrt(count) * 5),
        "stride of the frame": scene.frame_strides[frame_index],
        "stride of the frame, against others": scene.frame_strides[frame_index]
        - np.median(scene.frame_strides[:-1]),
        "frame leads on": log(1 - statistics.in_frame.lead_on[frame_index], 0.01),
        "frame is sure": log(1 - statistics.in_frame.are_sure[frame_index], 0.01),
        "frame is skipped": log(statistics.skip_frame[frame_index], 0.01),
        "frame divides": log(statistics.in_frame.divide[frame_index], 0.003),
        "neighbours lead on": statistics.in_neighbourhood.lead_on[sources],
        "neighbours are sure": statistics.in_neighbourhood.are_sure[sources],
        "neighbours divide": statistics.in_neighbourhood.divide[sources],
        "age in the cycle": statistics.cycle.surprise(np.log(age)),
        "age against the mother's": log(age / (statistics.mother_span[sources] + 0.5))
        * past.reaches_division[sources],
        "mother was born": statistics.mother_was_born[sources],
        **_history_features(past, sources, noise, "before"),
    }


def _history_features(history: TrackHistory, points: Ints, noise: Array, side: str) -> Features:
    return {
        f"linked {side}": history.linked[points],
        f"sure {side}": history.sure[points],
        f"division just {side}": history.divides[points],
        f"division {side}": history.reaches_division[points],
        f"span {side}": log1p(history.span[points]),
        f"extent {side}": log1p(history.extent[points].clip(max=20)),
        f"gap just {side}": np.log(history.frames[points]) * history.sure[points],
        f"gaps {side}": history.missing[points],
        f"speed {side}": log(length(pick(history.velocity, points)) / noise, 0.04),
        f"heading {side}": log(length(pick(history.heading, points)) / noise, 0.04),
        f"pace {side}": log(history.pace[points] / noise),
        f"swerve {side}": log(history.swerve[points] / noise),
    }


def _appearance_features(statistics: MovieStatistics, kind: str, sources: Ints, targets: Ints) -> Features:
    names = [f"{kind}: {name}" for name in ("known", "steadiness", "change", "surprise", "halving", "least")]
    if kind not in statistics.scene.appearance:
        return dict.fromkeys(names, 0.0)
    logs, usual = statistics.scene.appearance[kind].logs, statistics.usual_appearance[kind]
    change = logs[targets] - logs[sources]
    halving = np.abs(change + np.log(2) - usual.kept.centre) / (usual.change.spread + 0.1)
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


def _shared_appearance_features(
    statistics: MovieStatistics, kind: str, mothers: Ints, daughters: Ints
) -> Features:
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


def _against_neighbours(statistics: MovieStatistics, sources: Ints, targets: Ints, steps: Array) -> Array:
    """Return how near each step is to a close neighbour's, which tells even at the edge of a flow; how much
    it stretches the distances to them, which tells under rotation; and the share that stay neighbours."""
    scene, motion = statistics.scene, statistics.motion
    found = np.empty((3, len(sources)), np.float32)
    points = (
        scene.movie.positions,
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
            for place in range(CLOSE + 2):
                kept += weights[other] * (neighbours[target, place] == successors[other])
        found[0, link], found[1, link], found[2, link] = np.sqrt(least), stretch / total, kept / total


@lean_kernel
def _least_turns(velocities: Array, targets: Ints, starts: Ints, least: Array) -> None:
    for link in range(len(targets)):
        for following in range(starts[targets[link]], starts[targets[link] + 1]):
            turn = np.float32(0)
            for axis in range(len(velocities)):
                turn += (velocities[axis, link] - velocities[axis, following]) ** 2
            least[0, following], least[1, link] = min(least[0, following], turn), min(least[1, link], turn)
