"""The dark places within nuclei, which belong to them."""

import numpy as np
from scipy import ndimage

from kinlink.core.arrays import Bools
from kinlink.detection.nuclei.morphology import Labels

_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
_LARGE_HOLE = 0.3  # squared radii


def nucleoli(inside: Bools, lit: Bools, radius: float) -> Bools:
    """Return the large holes that are ``lit`` throughout, which would part a nucleus.

    A gap between nuclei is lit only if it is small.
    """
    gaps, count = ndimage.label(~inside, _IN_PLANE)
    chosen = np.bincount(gaps[lit > inside], minlength=count + 1) > _LARGE_HOLE * radius**2
    chosen[gaps[~lit]] = False
    return np.asarray(chosen.take(gaps) if chosen.any() else np.zeros_like(inside))


def without_holes(labels: Labels) -> Labels:
    """Fill what one nucleus surrounds in a plane, however dark."""
    gaps, count = ndimage.label(outside := labels == 0, _IN_PLANE)
    least, most = np.full(count + 1, np.iinfo(np.int32).max, np.int32), np.zeros(count + 1, np.int32)
    for near, far in ((np.s_[..., 1:], np.s_[..., :-1]), (np.s_[..., :-1], np.s_[..., 1:])):
        shore = np.nonzero(outside[near] > outside[far])
        np.minimum.at(least, gaps[near][shore], labels[far][shore])
        np.maximum.at(most, gaps[near][shore], labels[far][shore])
    most[least != most] = 0
    most[gaps[:, [0, -1]]] = most[gaps[:, :, [0, -1]]] = 0
    return np.asarray(labels + most.take(gaps)) if most.any() else labels
