"""Chooses what to draw of a movie that is too large to draw whole."""

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.core.tracks import Tracks

MOST_DRAWN = 100_000
_FRAMES_A_STRETCH = 500
_FEWEST_GROUPS = 4  # that must fit in a sample


def sample_of(tracks: Tracks) -> tuple[Bools, str]:
    """Return the rows of a seeded random choice of whole lineages, and the name of what was chosen.

    Where a few lineages would fill the sample, tracks are chosen, and where a few tracks would, stretches.
    """
    groups, name = tracks.lineage_ids, "whole lineages" if len(tracks.divisions) else "whole tracks"
    if _too_coarse(groups):
        groups, name = tracks.track_ids, "whole tracks"
    if _too_coarse(groups):
        stretches = np.unique(tracks.points.frames, return_inverse=True)[1] // _FRAMES_A_STRETCH
        groups = np.unique(groups * (stretches.max() + 1) + stretches, return_inverse=True)[1]
        name = f"stretches of {_FRAMES_A_STRETCH} frames"
    sizes = np.bincount(groups)
    order = np.random.default_rng(0).permutation(len(sizes))
    chosen = np.empty(len(sizes), bool)
    chosen[order] = np.cumsum(sizes[order]) <= MOST_DRAWN
    return chosen[groups], name


def note(drawn: Bools, chosen: str) -> str:
    return (
        f"Drawing a sample, {drawn.sum():,} of {len(drawn):,} detections: {chosen} picked at random, and the "
        "surroundings of what is listed. The figures, lists and charts use every detection."
    )


def _too_coarse(groups: Ints) -> bool:
    return bool(np.bincount(groups).max() > MOST_DRAWN / _FEWEST_GROUPS)
