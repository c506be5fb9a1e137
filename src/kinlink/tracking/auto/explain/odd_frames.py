"""Frames that differ from the rest of the movie, which a user should look at."""

import numpy as np

from kinlink.core.arrays import Bools, Ints
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.vectors import length, totals

_FEWEST = 5  # points that a frame needs before a share of them means anything
_SIGNIFICANT = 4  # standard errors
_FEWER_LINKS, _HARDLY_ANY = 0.3, 0.2  # linked shares: below the usual one, and where tracks last
_LONG, _FAR = 5, 0.3  # times the median step, and spacings
_SOME, _FAR_MORE, _RESTLESS = 0.01, 8, 0.1  # the share of long steps, and how it compares with other frames'


def find_odd_frames(scene: Scene, sources: Ints, targets: Ints) -> dict[int, str]:
    """Return what is odd about each odd frame, given the links that were made."""
    counts, frames = scene.counts, scene.movie.groups
    linked = np.bincount(scene.frame_index[targets], minlength=scene.n_frames) / counts
    usual = np.median(linked[1:])
    chance = _SIGNIFICANT * np.sqrt(usual * (1 - usual) / counts)
    beside = np.minimum(np.append(counts[1:], counts[-2]), np.append(counts[1], counts[:-1]))
    oddities = {
        "the points jump": _jumps(scene, sources, targets),
        "it has few points": (counts < beside / 2) & (beside >= 2 * _FEWEST),
        "it has few links": (
            linked
            < np.maximum(
                usual - np.maximum(chance, _FEWER_LINKS), _HARDLY_ANY * (len(counts) < _FEWEST or usual > 0.5)
            )
        )
        & (counts >= _FEWEST)
        & (frames > frames[0]),
        "it has far too many points": scene.in_a_burst[scene.movie.starts[:-1]],
    }
    odd = {frame: what for what, flags in oddities.items() for frame in frames[flags].tolist()}
    if counts.min() >= _FEWEST:
        odd |= dict.fromkeys((frames[:-1][np.diff(frames) > 1] + 1).tolist(), "it has no points")
    return dict(sorted(odd.items()))


def _jumps(scene: Scene, sources: Ints, targets: Ints) -> Bools:
    """Return the frames that far more points reach by a long step than is usual."""
    plain = (np.bincount(sources)[sources] == 1) & (scene.frames[targets] == scene.frames[sources] + 1)
    if not plain.any():
        return np.zeros(scene.n_frames, bool)
    steps, frame_index = (
        length(scene.steps(sources[plain], targets[plain])),
        scene.frame_index[targets[plain]],
    )
    n_long = totals(frame_index, steps > max(_LONG * float(np.median(steps)), _FAR), scene.n_frames)
    shares = n_long / scene.counts
    elsewhere = (shares.sum() - shares) / max(scene.n_frames - 2, 1)
    jumps: Bools = (n_long >= _FEWEST) & (shares > _SOME + _FAR_MORE * np.minimum(elsewhere, _RESTLESS))
    return jumps
