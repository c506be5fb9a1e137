"""Parts touching nuclei where their common outline has a neck."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import kernel
from kinlink.detection.compact import compact
from kinlink.detection.nuclei.morphology import Labels
from kinlink.detection.spots.filters import Volume

# A pass parts two hills if it is below a share of the lower top. The larger they are together, the likelier
# they are two nuclei, and the wider the neck may be.
_NECK = 0.9  # for two of the usual size
_NECK_A_SIZE, _WIDEST_NECK = 0.2, 0.98
_THIN = 0.5  # of the usual radius: a part with a lower top is a lobe of its neighbour


def parted(relief: Volume, usual_size: float) -> tuple[Labels, Floats]:
    """Return a label for each hill of ``relief``, from 1, and the top of each. Voxels at 0 get label 0.

    The relief is about the depth below the outline, in usual radii. ``usual_size`` is in voxels.
    """
    rim = np.array(relief.shape) > 1
    middle = tuple(slice(1, -1) if each else slice(None) for each in rim)
    padded = np.zeros(relief.shape + 2 * rim, np.float32)
    padded[middle] = relief
    around = np.indices((1 + 2 * rim).tolist()).reshape(3, -1).T - rim
    around, strides = around[around.any(axis=1)], np.array(padded.strides) // padded.itemsize
    flat = padded.ravel()
    inside = np.flatnonzero(flat > 0)
    basins, summits = _climb(flat, inside, around @ strides, 1 / np.linalg.norm(around, axis=1))
    own, nexts = basins[inside], basins[inside + strides[rim, None]]
    axes, meeting = np.nonzero((nexts != own) & (nexts > 0))
    one, other = inside[meeting], inside[meeting] + strides[rim][axes]
    tops = np.append(0.0, flat[summits])
    sizes = np.bincount(own, minlength=len(tops)) / usual_size
    owners = _merge(basins[one], basins[other], np.minimum(flat[one], flat[other]), tops, sizes)
    kept, numbers = np.unique(owners, return_inverse=True)
    return numbers.astype(np.int32).take(basins).reshape(padded.shape)[middle], tops[kept]


def _merge(one: Labels, other: Labels, heights: Volume, tops: Floats, sizes: Floats) -> Ints:
    """Join basins across their passes, highest first, and return the highest basin of each one's group."""
    order = np.argsort(-heights, kind="stable")
    pairs = np.minimum(one, other).astype(np.int64) * len(tops) + np.maximum(one, other)
    passes = order[np.sort(np.unique(pairs[order], return_index=True)[1])]
    owners, top, size = list(range(len(tops))), tops.tolist(), sizes.tolist()

    def owner(basin: int) -> int:
        while owners[basin] != basin:
            owners[basin] = owners[owners[basin]]
            basin = owners[basin]
        return basin

    for a, b, height in zip(
        one[passes].tolist(), other[passes].tolist(), heights[passes].tolist(), strict=True
    ):
        low, high = sorted((owner(a), owner(b)), key=top.__getitem__)
        neck = min(_NECK + _NECK_A_SIZE * (size[low] + size[high] - 2), _WIDEST_NECK)
        if low != high and (height > neck * top[low] or top[low] < _THIN):
            owners[low], size[high] = high, size[high] + size[low]
    return np.array([owner(basin) for basin in range(len(tops))])


@kernel
def _climb(relief: Volume, inside: Ints, steps: Ints, nearness: Floats) -> tuple[Labels, Ints]:
    """Label each voxel by the summit that steepest ascent reaches, and return those summits too."""
    compact()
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
