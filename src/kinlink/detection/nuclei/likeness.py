"""Measures how much the objects of a segmentation look like nuclei: oval, with an edge, on a dark ground."""

from typing import Any, NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.search import UNIT_BALL
from kinlink.detection.nuclei.background import trend_of
from kinlink.detection.nuclei.morphology import Labels, outline_slopes
from kinlink.detection.nuclei.segmenter import Segmentation
from kinlink.detection.spots.band_pass import blurred

_CORE = 0.6  # of the way from the middle to the outline


class Likeness(NamedTuple):
    """Each figure is that of the usual object, in binned voxels."""

    n_objects: int
    radii: Floats
    """Within the planes, it is the shorter one."""
    height: float
    middle: Floats
    """Of one such object."""
    steepness: float
    """The slope at the outline, times the radius at half height, over the height. A Gaussian has 0.8."""
    ovalness: float
    """Its volume over that of the ellipsoid with its moments. Arcs, stars and networks have little."""
    texture: float
    """The spread of the light in its core, over its height."""
    elongation: float
    """Its length over its width, within the planes."""
    freedom: float
    """The share of its outline that meets the background and no other object."""
    shadows: float
    """The depth of what is darker than the ground around it, over its height. Fluorescence has none."""


def likeness(found: Segmentation) -> Likeness:
    labels, light = found.labels, found.light
    places = np.flatnonzero(labels)
    owners, values = labels.ravel()[places] - 1, light.ravel()[places]
    ndim, sizes = 2 + (len(labels) > 1), np.bincount(owners)
    voxels = np.unravel_index(places, labels.shape)[-ndim:]

    def means(each: Any) -> Floats:
        return np.asarray(np.bincount(owners, each) / sizes)

    heights = means(values)
    # Specks count little, and a clump or a very bright cell no more than the usual object.
    weights = sizes * np.sqrt(heights)
    ranked = np.sort(weights)
    weights = np.minimum(weights, ranked[np.searchsorted(np.cumsum(ranked), 0.25 * ranked.sum())])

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
    slopes, freedoms = outline_slopes(labels, light)
    half_radii = across * means(values > tops[owners] / 2) ** (1 / ndim)
    return Likeness(
        int(np.count_nonzero(weights > 0.2 * usual(weights))),
        usual(short) * np.array([_flattening(labels), 1, 1]),
        usual(heights),
        np.append([0] * (3 - ndim), middles[:, int(np.argmin(abs(across - usual(across))))]),
        usual(slopes * half_radii / tops),
        usual(sizes / UNIT_BALL[ndim] / np.sqrt(np.linalg.det(moments))) ** (2 / ndim),
        usual(_textures(values[core] / tops[owners[core]], owners[core], len(sizes))),
        usual(long / short),
        usual(freedoms),
        _shadows(found, usual(short)) / usual(heights),
    )


def _textures(values: Floats, owners: Ints, count: int) -> Floats:
    """Return each object's spread between its quartiles, which a nucleolus or a few foci do not sway."""
    ranked, sizes = np.append(values[np.lexsort((values, owners))], 0), np.bincount(owners, minlength=count)
    starts = np.cumsum(sizes) - sizes
    return np.asarray((ranked[starts + sizes * 3 // 4] - ranked[starts + sizes // 4]) / 1.35)


def _shadows(found: Segmentation, radius: float) -> float:
    planes = slice(None, None, len(found.labels) // 4 + 1)
    outside = (found.labels[planes] == 0).astype(np.float32)
    image, widths = found.light[planes] + found.background[planes], radius * np.array([0, 1.5, 1.5])
    image -= trend_of(found.background[planes].min(axis=0))  # a slope would leave a shadow at the border
    excess = image - blurred(image * outside, widths) / np.maximum(blurred(outside, widths), 1e-6)
    excess = np.sort(np.append(excess[outside > 0], 0))
    return float(-excess[len(excess) // 50] - 2 * found.noise)


def _flattening(labels: Labels) -> float:
    """Return the objects' depth over their width, from how often lines along each axis cross them."""
    if len(labels) == 1:
        return 0.0
    along_z, along_y, along_x = (float((np.diff(labels, axis=axis) != 0).mean()) for axis in range(3))
    return (along_y + along_x) / 2 / max(along_z, 1e-9)
