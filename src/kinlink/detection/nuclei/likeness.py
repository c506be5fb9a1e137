"""Measures how much the objects of a segmentation look like nuclei: oval, with an edge, on a dark ground."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kinlink.core.arrays import Floats
from kinlink.core.search import UNIT_BALL
from kinlink.detection.nuclei.segmenter import Segmentation

_CORE = 0.5  # of the way from the middle to the outline


class Likeness(NamedTuple):
    """Each figure is that of the usual object, in binned voxels."""

    n_objects: int
    radii: Floats
    height: float
    middle: Floats
    """Of one such object."""
    steepness: float
    """The slope at the outline, times the radius at half height, over the height. A Gaussian has 0.8."""
    ovalness: float
    """Its volume over that of the ellipsoid with its moments. Arcs, stars and networks have little."""
    elongation: float
    """Its length over its width, within the planes."""
    clarity: float
    """Its height over the spread of the background."""


def likeness(found: Segmentation) -> Likeness:
    labels, light = found.labels, found.light
    places = np.flatnonzero(labels)
    owners, values = labels.ravel()[places] - 1, light.ravel()[places]
    ndim, sizes = 2 + (len(labels) > 1), np.bincount(owners)
    voxels = np.unravel_index(places, labels.shape)[-ndim:]

    def means(each: ArrayLike) -> Floats:
        return np.asarray(np.bincount(owners, each) / sizes)

    heights = means(values)
    # By weight, specks do not count, nor does one large clump or one very bright cell.
    weights = sizes * np.sqrt(heights)
    weights = np.minimum(weights, 3 * np.sort(weights)[len(weights) * 4 // 5])

    def usual(each: Floats) -> float:
        order = np.argsort(each)
        return float(each[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]])

    middles = np.array([means(at) for at in voxels])
    offsets = [at - middle[owners] for at, middle in zip(voxels, middles, strict=True)]
    moments = np.array([[means(one * other) for one in offsets] for other in offsets]).T + np.eye(ndim) / 12
    moments *= ndim + 2  # which makes them an ellipsoid's squared radii
    short, long = np.sqrt(np.linalg.eigvalsh(moments[:, -2:, -2:])).T
    across = np.sqrt(short * long)
    core = sum(offsets[axis] ** 2 / moments[owners, axis, axis] for axis in range(ndim)) < _CORE**2
    tops = np.maximum(means(values * core) / np.maximum(means(core), 1e-9), heights)
    half_radii = across * means(values > tops[owners] / 2) ** (1 / ndim)
    low, middle = np.quantile(np.append(light[labels == 0][:: light.size // 3000 | 1], 0), [0.1, 0.5])
    return Likeness(
        int(np.count_nonzero(weights > 0.2 * usual(weights))),
        np.array([usual(np.sqrt(moments[:, 0, 0])) * (ndim == 3), usual(across), usual(across)]),
        usual(heights),
        np.append([0] * (3 - ndim), middles[:, np.argmin(abs(weights - usual(weights)))]),
        usual(_outline_slopes(found) * half_radii / tops),
        usual(sizes / UNIT_BALL[ndim] / np.sqrt(np.linalg.det(moments))),
        usual(long / short),
        usual(heights) / max(float(middle - low) / 1.28, 1e-6 * usual(heights)),
    )


def _outline_slopes(found: Segmentation) -> Floats:
    """Return the mean slope of the light within the planes, where each object meets the background."""
    labels, light = found.labels, found.light
    sums, steps = np.zeros((2, labels.max() + 1))
    for near, far in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[..., 1:], np.s_[..., :-1])):
        edge = (labels[near] > 0) != (labels[far] > 0)
        owners = labels[near][edge] + labels[far][edge]
        sums += np.bincount(owners, abs(light[near][edge] - light[far][edge]), len(sums))
        steps += np.bincount(owners, minlength=len(sums))
    return np.asarray(sums / np.maximum(steps, 1) * 4 / np.pi)[1:]  # a step along an axis crosses it aslant
