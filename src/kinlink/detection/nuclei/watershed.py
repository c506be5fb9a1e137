"""Divides an image into the hills of a relief."""

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.detection.compact import compact
from kinlink.detection.nuclei.morphology import Labels
from kinlink.detection.spots.filters import Volume


def hills(relief: Volume) -> Labels:
    """Return a label for each hill of ``relief``, from 1. Voxels at 0 or below get label 0."""
    rim = np.array(relief.shape) > 1
    middle = tuple(slice(1, -1) if each else slice(None) for each in rim)
    padded = np.zeros(relief.shape + 2 * rim, np.float32)
    padded[middle] = relief
    around = np.indices((1 + 2 * rim).tolist()).reshape(3, -1).T - rim
    around, strides = around[around.any(axis=1)], np.array(padded.strides) // padded.itemsize
    flat = padded.ravel()
    basins, path = np.zeros(len(flat), np.int32), np.empty(len(inside := np.flatnonzero(flat > 0)), np.int64)
    _climb(flat, inside, around @ strides, 1 / np.linalg.norm(around, axis=1), path, basins)
    return np.ascontiguousarray(basins.reshape(padded.shape)[middle])


@lean_kernel
def _climb(relief: Volume, inside: Ints, steps: Ints, nearness: Floats, path: Ints, basins: Labels) -> None:
    """Label each voxel by the summit that steepest ascent reaches."""
    compact()
    count = 0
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
                basins[at] = count = count + 1
            at = best
        for k in range(length):
            basins[path[k]] = basins[at]
