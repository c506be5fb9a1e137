"""Tells the user, in words, what was worked out from the movie."""

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.tracking.auto.rounds import Outcome
from kinlink.tracking.auto.vectors import cosine, length, mean, pick


def describe(outcome: Outcome, chosen: Ints) -> dict[str, str]:
    """``chosen`` are the positions of the links that were made among the beliefs."""
    census, scene = outcome.census, outcome.limits.scene
    sources, targets = outcome.beliefs.sources[chosen], outcome.beliefs.targets[chosen]
    missed = scene.frames[targets] - scene.frames[sources] - 1
    n_lone = np.count_nonzero(np.bincount(np.concatenate((sources, targets)), minlength=scene.n) == 0)
    decisions = {"spacing": f"{scene.unit:.3g} between neighbours"}
    if (direct := np.flatnonzero(missed == 0)).size:
        direct = direct[:: 1 + len(direct) // 20_000]
        steps = scene.moves(sources[direct], targets[direct])
        shared = pick(census.motion.flow, sources[direct])
        own = np.median(np.abs(steps - shared), axis=1) * scene.unit / 0.6745  # a robust standard deviation
        names = ("z", "y", "x")
        decisions["own steps"] = ", ".join(
            f"{names[a]} {size:.3g}" for a, size in zip(scene.axes, own, strict=True)
        )
        decisions["shared motion"] = (
            f"{np.median(length(shared + pick(scene.jumps, sources[direct]))) * scene.unit:.3g} a frame"
        )
        decisions["heading"] = _heading(outcome)
    decisions["divisions"] = _divisions(outcome, int((np.bincount(sources) > 1).sum()))
    decisions["missed detections"] = (
        f"{missed.sum():,}, at most {missed.max()} in a row" if missed.any() else "none"
    )
    decisions["false or lone detections"] = f"{n_lone:,}" if n_lone else "none"
    looks = [f"{look.column} as {kind}" for kind, look in scene.looks.items()]
    decisions["evidence"] = ", ".join(["positions", *looks])
    return decisions


def _heading(outcome: Outcome) -> str:
    past, future = outcome.census.past, outcome.census.future
    steady = past.sure * future.sure * (past.extent > 2) * (future.extent > 2)
    if steady.sum() < 5:
        return "too few long tracks to tell"
    # Diffusing tracks agree as often as they disagree, so the difference is the share that keep going.
    agreement = cosine(past.heading, future.heading)
    share = mean(agreement > 0.7, steady) - mean(agreement < -0.7, steady)
    return f"kept in about {share:.0%} of steps" if share > 0.1 else "not kept; tracks diffuse"


def _divisions(outcome: Outcome, count: int) -> str:
    census = outcome.census
    if count == 0:
        return "none"
    n_cycles = (census.past.reaches_division * census.future.divides).sum()
    return f"{count:,}" + (f", about {np.exp(census.cycle.centre):.0f} frames apart" if n_cycles >= 5 else "")
