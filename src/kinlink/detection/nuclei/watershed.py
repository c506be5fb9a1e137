"""Parts touching nuclei where their common outline has a neck."""

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.detection.spots.filters import Volume

Labels = NDArray[np.int32]

_NECK = 0.9  # of the lower of two tops: a pass above this does not part them
_THIN = 0.5  # of the usual radius: a part with a lower top is a lobe of its neighbour


def parted(relief: Volume) -> tuple[Labels, Floats]:
    """Return a label for each hill of ``relief``, from 1, and the top of each. Voxels at 0 get label 0.

    The relief is about the depth below the outline, in usual radii.
    """
    padded = np.pad(relief, [(int(n > 1),) * 2 for n in relief.shape])
    around = np.indices([3 if n > 1 else 1 for n in relief.shape]).reshape(3, -1).T - (
        np.array(relief.shape) > 1
    )
    around = around[around.any(axis=1)]
    steps, flat = around @ (np.array(padded.strides) // padded.itemsize), padded.ravel()
    inside = np.flatnonzero(flat > 0)
    basins, summits = _climb(flat, inside, steps, 1 / np.linalg.norm(around, axis=1))
    one = np.concatenate([inside[:0], *(inside for _ in np.flatnonzero(np.array(relief.shape) > 1))])
    other = one + steps[(abs(around).sum(axis=1) == 1) & (steps > 0)].repeat(len(inside))
    meet = (basins[other] != basins[one]) & (basins[other] > 0)
    one, other = one[meet], other[meet]
    tops = np.append(0.0, flat[summits])
    owners = _merge(basins[one], basins[other], np.minimum(flat[one], flat[other]), tops)
    kept, numbers = np.unique(owners, return_inverse=True)
    middle = tuple(slice(1, -1) if n > 1 else slice(None) for n in relief.shape)
    return numbers.astype(np.int32)[basins.reshape(padded.shape)[middle]], tops[kept]


def _merge(one: Labels, other: Labels, heights: Volume, tops: Floats) -> Ints:
    """Join basins across their passes, highest first, and return the highest basin of each one's group."""
    order = np.argsort(-heights, kind="stable")
    pairs = np.minimum(one, other).astype(np.int64) * len(tops) + np.maximum(one, other)
    passes = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    owners, top = list(range(len(tops))), tops.tolist()

    def owner(basin: int) -> int:
        while owners[basin] != basin:
            owners[basin] = owners[owners[basin]]
            basin = owners[basin]
        return basin

    for a, b, height in zip(
        one[passes].tolist(), other[passes].tolist(), heights[passes].tolist(), strict=True
    ):
        low, high = sorted((owner(a), owner(b)), key=top.__getitem__)
        if height > _NECK * top[low] or top[low] < _THIN:
            owners[low] = high
    return np.array([owner(basin) for basin in range(len(tops))])


@kernel
def _climb(relief: Volume, inside: Ints, steps: Ints, nearness: Floats) -> tuple[Labels, Ints]:
    """Label each voxel by the summit that steepest ascent reaches, and return those summits too."""
    basins, path = np.zeros(len(relief), np.int32), np.empty(len(inside), np.int64)
    summits, count = np.empty(len(inside), np.int64), 0
    for start in inside:
        at, length = start, 0
        while basins[at] == 0:
            path[length], length = at, length + 1
            best, steepest = at, 0.0
            for k in range(len(steps)):
                slope = (relief[at + steps[k]] - relief[at]) * nearness[k]
                if slope > steepest or (slope == steepest == 0 and at + steps[k] > best):
                    best, steepest = at + steps[k], slope
            if best == at:
                summits[count], count = at, count + 1
                basins[at] = count
            at = best
        for k in range(length):
            basins[path[k]] = basins[at]
    return basins, summits[:count]
