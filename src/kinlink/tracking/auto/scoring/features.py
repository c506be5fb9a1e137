"""Describes links and divisions by numbers without units, for the network to score.

The fitted weights depend on these features and their order: after any change, run ``python -m training``.
"""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Ints, group_by
from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.estimates.history import Trail
from kinlink.tracking.auto.estimates.statistics import Census
from kinlink.tracking.auto.geometry import CLOSE
from kinlink.tracking.auto.vectors import Array, Features, cosine, dot, length, log, pick

_LOOKS = ("size", "brightness")
_NO_MATCH = 100.0  # noise lengths: stands in where there is nothing to compare with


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
    def of(cls, census: Census, sources: Ints, targets: Ints) -> "Links":
        scene = census.scene
        frames = (scene.frames[targets] - scene.frames[sources]).astype(np.float32)
        steps = scene.moves(sources, targets)
        residuals = census.motion.residuals(sources, targets, steps)
        smoothest = np.full((2, len(sources)), np.inf, np.float32)
        _least_turns(residuals / frames, targets, group_by(sources, scene.n)[1], smoothest)
        return cls(sources, targets, frames, steps, residuals, np.sqrt(smoothest))

    def part(self, which: slice | Ints) -> "Links":
        return Links._make(np.ascontiguousarray(field[..., which]) for field in self)


def describe_links(census: Census, links: Links) -> Features:
    scene, motion, past, future = census.scene, census.motion, census.past, census.future
    sources, targets, frames, steps, residuals, smoothest = links
    noise, spacing = motion.noise[sources], scene.spacing[sources]
    velocity, before, after = residuals / frames, pick(past.velocity, sources), pick(future.velocity, targets)

    def size(vectors: Array) -> Array:
        return np.asarray(log(length(vectors) / noise, 0.04))

    def misfit(guesses: Array) -> Array:
        return size((steps - pick(guesses, sources) * frames) * motion.evening)

    features: Features = {
        "is a gap": frames > 1,
        "frames": np.log(frames),
        "empty frames": frames > scene.frame_index[targets] - scene.frame_index[sources],
        "residual": size(residuals),
        "residual, linear": (length(residuals) / noise).clip(max=10),
        "residual, squared": dot(residuals, residuals) / (2 * frames * motion.movie_noise**2),
        "step, squared": dot(steps, steps) / (2 * frames * motion.movie_noise**2),
        "step": size(steps),
        "step in spacings": log(length(steps) / spacing),
        "from the drift": misfit(motion.drift),
        "from the nearby steps": misfit(motion.nearby),
        "from the smooth field": misfit(motion.smooth),
        "from the likest neighbour": log(_likest_neighbour(census, sources, steps / frames) / noise, 0.04),
        "from between": size(velocity - (before + after) / 2),
        "before to after": size(before - after),
        "raw, from between": size(
            steps * motion.evening / frames
            - (pick(past.raw_velocity, sources) + pick(future.raw_velocity, targets)) / 2
        ),
        "outward step": dot(steps, pick(scene.outward, sources)) / spacing,
        "change of outwardness": length(pick(scene.outward, targets) - pick(scene.outward, sources)),
        "change of spacing": np.log(scene.spacing[targets] / spacing),
        "target's nearest": log(scene.nearest[targets] / spacing),
        "target at the rim": length(pick(scene.outward, targets)),
        "target at the border": log(scene.to_border[targets] / noise, 0.3),
        "target in the last frame": census.has_after[targets],
        "target's noise": np.log(motion.noise[targets] / noise),
        "target's frame has parents": log(1 - census.in_frame[3, scene.frame_index[targets]], 0.01),
        "target's neighbours have parents": census.in_neighbourhood[3, targets],
        "rest of the cycle": census.cycle.surprise(np.log(future.span[targets] + 0.5)),
        "cycle through the link": census.cycle.surprise(
            np.log(past.span[sources] + future.span[targets] + frames)
        ),
    }
    turns = np.minimum(length(velocity - before), length(velocity - after))
    room = len(scene.axes) * np.log(spacing / motion.movie_noise)
    for name, sizes, lengths in (
        ("step", census.step_sizes, length(residuals)),
        ("turn", census.turn_sizes, np.minimum(length(residuals), turns * frames)),
    ):
        rarity, density = sizes.at(lengths / (np.sqrt(frames) * motion.movie_noise))
        features |= {f"{name}'s rarity": rarity, f"{name} against a stranger's": (density + room) / 2}
    sides = (("before", past, sources, before), ("after", future, targets, after))
    for (side, trail, points, own), least in zip(sides, smoothest, strict=True):
        features |= {
            f"turn {side}": size(velocity - own),
            f"angle {side}": cosine(velocity, own),
            f"raw turn {side}": size(steps * motion.evening / frames - pick(trail.raw_velocity, points)),
            f"from the heading {side}": size(velocity - pick(trail.heading, points)),
            f"least turn {side}": log(np.minimum(least / noise, _NO_MATCH), 0.04),
        }
    for kind in _LOOKS:
        features |= _look_features(census, kind, sources, targets)
    return features | _trail_features(future, targets, noise, "after") | _source_features(census, sources)


def describe_divisions(census: Census, links: Links, pairs: Ints) -> Features:
    scene, motion, future, sisters = census.scene, census.motion, census.future, census.sisters
    mothers, daughters = links.sources[pairs[0]], links.targets[pairs]
    noise, spacing = motion.noise[mothers], scene.spacing[mothers]
    one, other = pick(links.residuals, pairs[0]), pick(links.residuals, pairs[1])
    middle, axis = (one + other) / 2, scene.steps(daughters[1], daughters[0])
    apart, reaches = length(axis), np.stack((length(one), length(other)))
    onward = pick(future.velocity, daughters[0]), pick(future.velocity, daughters[1])
    off_centre = log(length(middle) / (apart + 0.01))
    nearest = scene.neighbours[mothers, 0]

    def both(name: str, values: Array) -> Features:
        return {f"least {name}": np.minimum(*values), f"most {name}": np.maximum(*values)}

    features: Features = {
        "off centre": log(length(middle) / noise, 0.1),
        "off centre, of the separation": off_centre,
        "off centre, against others": sisters["off centre"].surprise(off_centre),
        "off centre, from the heading": log(length(middle - pick(census.past.heading, mothers)) / noise, 0.1),
        "off centre along the axis": np.abs(cosine(middle, one - other)),
        "apart": log(apart / noise, 0.1),
        "apart in spacings": log(apart / spacing),
        "apart, against others": sisters["apart"].surprise(log(apart)),
        "apart in spacings, against others": sisters["apart in spacings"].surprise(log(apart / spacing)),
        "angle": cosine(one, other),
        "parting further": np.arcsinh(dot(onward[0] - onward[1], axis) / (apart * noise + 1e-9)),
        "moving together": log(length(onward[0] + onward[1] - 2 * middle) / noise, 0.1),
        "along the birth axis": np.abs(cosine(one - other, pick(census.birth_axis, mothers))),
        "along the heading": np.abs(cosine(one - other, pick(census.past.heading, mothers))),
        "towards the nearest": np.abs(
            cosine(axis, scene.steps(mothers, np.where(nearest >= 0, nearest, mothers)))
        ),
        "towards the rim": np.abs(cosine(axis, pick(scene.outward, mothers))),
        **both("reach", log(reaches / noise, 0.1)),
        **both("frames", np.log(links.frames[pairs])),
        **both("closeness", log(apart / (scene.nearest[daughters] + 0.01))),
        **both("extent", np.log1p(future.extent[daughters].clip(max=20))),
        **both("span", census.cycle.surprise(np.log(future.span[daughters] + 0.5))),
        **both("divides again", future.reaches_division[daughters]),
        "unequal spans": np.abs(np.subtract(*np.log1p(future.span[daughters]))),
    }
    for kind in _LOOKS:
        features |= _shared_look_features(census, kind, mothers, daughters)
    return features | _source_features(census, mothers)


def _source_features(census: Census, sources: Ints) -> Features:
    scene, motion, past = census.scene, census.motion, census.past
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
        "farthest": log(scene.farthest[sources] / spacing),
        "at the rim": length(pick(scene.outward, sources)),
        "at the border": log(scene.to_border[sources] / noise, 0.3),
        "in the first frame": census.has_before[sources],
        "points in the frame": np.log(count.clip(max=200)),
        "points gained": np.arcsinh((next_count - count) / np.sqrt(count) * 5),
        "frame leads on": log(1 - census.in_frame[0, frame_index], 0.01),
        "frame is sure": log(1 - census.in_frame[1, frame_index], 0.01),
        "frame is skipped": log(census.in_frame[4, frame_index], 0.01),
        "frame divides": log(census.in_frame[2, frame_index], 0.003),
        "neighbours lead on": census.in_neighbourhood[0, sources],
        "neighbours are sure": census.in_neighbourhood[1, sources],
        "neighbours divide": census.in_neighbourhood[2, sources],
        "age in the cycle": census.cycle.surprise(np.log(age)),
        "age against the mother's": log(age / (census.mother_span[sources] + 0.5))
        * past.reaches_division[sources],
        "mother was born": census.mother_was_born[sources],
        **_trail_features(past, sources, noise, "before"),
        **census.features,
    }


def _trail_features(trail: Trail, points: Ints, noise: Array, side: str) -> Features:
    return {
        f"linked {side}": trail.linked[points],
        f"sure {side}": trail.sure[points],
        f"division just {side}": trail.divides[points],
        f"division {side}": trail.reaches_division[points],
        f"span {side}": np.log1p(trail.span[points]),
        f"extent {side}": np.log1p(trail.extent[points].clip(max=20)),
        f"gap just {side}": np.log(trail.frames[points]) * trail.sure[points],
        f"gaps {side}": trail.missing[points],
        f"speed {side}": log(length(pick(trail.velocity, points)) / noise, 0.04),
        f"heading {side}": log(length(pick(trail.heading, points)) / noise, 0.04),
        f"pace {side}": log(trail.pace[points] / noise),
        f"swerve {side}": log(trail.swerve[points] / noise),
    }


def _look_features(census: Census, kind: str, sources: Ints, targets: Ints) -> Features:
    names = [f"{kind}: {name}" for name in ("known", "steadiness", "change", "surprise", "halving", "least")]
    if kind not in census.scene.looks:
        return dict.fromkeys(names, 0.0)
    logs, usual = census.scene.looks[kind].logs, census.look_changes[kind]
    change = logs[targets] - logs[sources]
    halving = np.abs(change + np.log(2) - census.sisters[f"{kind} kept"].centre) / (usual.spread + 0.1)
    least = np.minimum(logs[sources], logs[targets])
    values = 1.0, -np.log(usual.spread), change, np.abs(usual.surprise(change)), np.log1p(halving), least
    return dict(zip(names, values, strict=True))


def _shared_look_features(census: Census, kind: str, mothers: Ints, daughters: Ints) -> Features:
    names = [
        f"{kind}: {name}" for name in ("steadiness", "kept", "kept, against others", "unequal", "mother")
    ]
    if kind not in census.scene.looks:
        return dict.fromkeys(names, 0.0)
    logs = census.scene.looks[kind].logs
    one, other = logs[daughters]
    kept = np.logaddexp(one, other) - logs[mothers]
    values = (
        -np.log(census.look_changes[kind].spread),
        kept,
        np.abs(census.sisters[f"{kind} kept"].surprise(kept)),
        np.abs(one - other),
        census.sisters[f"{kind} of mother"].surprise(logs[mothers]),
    )
    return dict(zip(names, values, strict=True))


def _likest_neighbour(census: Census, sources: Ints, steps: Array) -> Array:
    """Return how near each step is to a close neighbour's, which tells even at the edge of a flow."""
    least = _NO_MATCH * census.motion.noise[sources]
    for others in census.scene.neighbours[sources, :CLOSE].T:
        differences = length(steps - pick(census.motion.steps, others))
        known = (others >= 0) & (census.motion.weights[others] > 0.2)
        least = np.where(known, np.minimum(least, differences), least)
    return least


@lean_kernel
def _least_turns(velocities: Array, targets: Ints, starts: Ints, least: Array) -> None:
    for link in range(len(targets)):
        for following in range(starts[targets[link]], starts[targets[link] + 1]):
            turn = np.float32(0)
            for axis in range(len(velocities)):
                turn += (velocities[axis, link] - velocities[axis, following]) ** 2
            least[0, following], least[1, link] = min(least[0, following], turn), min(least[1, link], turn)
