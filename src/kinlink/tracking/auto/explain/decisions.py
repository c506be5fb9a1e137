"""Tells the user, in words, what was worked out from the movie."""

from typing import Any

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.neighbours import neighbour_distance
from kinlink.tracking.auto.estimates.alignment import Alignment
from kinlink.tracking.auto.random_walk.model import RandomWalk
from kinlink.tracking.auto.solution import Solution
from kinlink.tracking.auto.vectors import carry, length, sample_of

_MEDIAN_DEVIATION = 0.6745  # of a normal law, in standard deviations
_UNITS = {"um": "µm", "px": "pixels"}
_DIRECTED = 0.05  # a mean cosine between steps
_FEWEST_STEPS, _FEWEST_CYCLES = 20, 5


def describe(solution: Solution, unit: str | None, frame_step: float) -> dict[str, str]:
    """``frame_step`` is how many of the input's own frames one step takes."""
    scene, (sources, targets) = solution.scene, solution.links
    unit = f" {_UNITS.get(unit, unit)}" if unit else ""
    a_step = f"{unit} a frame" if frame_step == 1 else f"{unit} in {frame_step:g} frames"
    missed = scene.frames[targets] - scene.frames[sources] - 1
    decisions = {}
    if distance := neighbour_distance(scene.movie.positions, scene.frames):
        decisions["distance between neighbours"] = f"{_rounded(distance)}{unit}"
    if (direct := sample_of(np.flatnonzero(missed == 0))).size:
        links = sources[direct], targets[direct]
        random = scene.moves(*links) - solution.flow(links[0])
        sizes = np.median(np.abs(random), axis=1) * scene.unit / _MEDIAN_DEVIATION
        by_axis = (
            f"{_rounded(size)}{a_step} in {'zyx'[axis]}" for axis, size in zip(scene.axes, sizes, strict=True)
        )
        decisions["random motion"] = ", ".join(by_axis)
        if isinstance(walk := solution.motion, RandomWalk) and len(walk.variances) > 1:
            kinds = zip(walk.step_shares, np.sqrt(walk.variances) * scene.unit, strict=True)
            decisions["slow and fast objects"] = ", ".join(
                f"{share:.0%} step by {_rounded(size)}{unit}" for share, size in kinds
            )
        shared = np.median(length(scene.steps(*links) - random)) * scene.unit
        decisions["motion shared with neighbours"] = f"{_rounded(shared)}{a_step}" if shared else "none"
        decisions["directed motion"] = _directed(solution)
    decisions["divisions"] = _divisions(solution, sources, targets, frame_step)
    decisions["times that a tracked object was not seen"] = (
        f"{missed.sum():,}, at most {missed.max()} in a row" if missed.any() else "none"
    )
    n_lone = np.count_nonzero(np.bincount(np.concatenate((sources, targets)), minlength=scene.n) == 0)
    decisions["points without any link"] = f"{n_lone:,}" if n_lone else "none"
    columns = (
        [] if isinstance(solution.motion, RandomWalk) else [each.column for each in scene.appearance.values()]
    )
    decisions["evidence"] = "links are judged by " + ", ".join(["position", *map(str, columns)])
    return decisions


def _directed(solution: Solution) -> str:
    if len(solution.chosen) < _FEWEST_STEPS:
        return "too few steps to tell"
    alignment = Alignment.of(solution.scene, *solution.links).step_after_next
    return "yes, tracks tend to keep their direction" if alignment > _DIRECTED else "none"


def _divisions(solution: Solution, sources: Ints, targets: Ints, frame_step: float) -> str:
    scene = solution.scene
    divides = np.bincount(sources, minlength=scene.n) > 1
    if not divides.any():
        return "none"
    parents = np.arange(scene.n)
    parents[targets] = sources
    has_parent = parents < np.arange(scene.n)
    is_born, elapsed = has_parent & divides[parents], scene.frames - scene.frames[parents]
    seen_born, ages = carry(np.stack((is_born, elapsed)), has_parent & ~is_born, parents, past=True)
    cycles = ages[divides & (seen_born > 0)] * frame_step
    return (
        f"a cell cycle takes about {np.median(cycles):.0f} frames" if len(cycles) >= _FEWEST_CYCLES else "yes"
    )


def _rounded(length: float | np.floating[Any]) -> str:
    return np.format_float_positional(length, 3, fractional=False, trim="-")
