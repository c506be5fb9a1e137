"""Binning, erosion and distances on (z, y, x) images, for the short reaches that a binned nucleus needs.

At such reaches, plain vector loops are several times faster than SciPy's general filters.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import checkpoint
from kinlink.detection.compact import compact
from kinlink.detection.spots.filters import Volume
from kinlink.formats.images.pixels import Image

type Labels = NDArray[np.int32]


def binned(image: Image, factors: Ints) -> Volume:
    """Return the means of blocks of ``factors`` voxels. What is left over at the far borders is dropped."""
    for axis, factor in enumerate(factors.tolist()):
        if factor > 1:
            lines = image.swapaxes(0, axis)
            end = len(lines) // factor * factor
            total = np.add(lines[:end:factor], lines[1:end:factor], dtype=np.float32)
            for start in range(2, factor):
                total += lines[start:end:factor]
            image = total.swapaxes(0, axis)
    return np.ascontiguousarray(image * np.float32(1 / factors.prod()), np.float32)


def enlarged(image: Volume, factors: Ints, shape: tuple[int, ...]) -> Volume:
    """Undo :func:`binned` by linear interpolation."""
    for axis in np.flatnonzero(factors > 1)[::-1]:
        below, shares = _between(shape[axis], image.shape[axis], factors[axis])
        steps = np.diff(image, axis=axis, append=image.take([-1], axis)).take(below, axis)
        steps *= shares.reshape(-1, *(1,) * (2 - axis))
        image = np.add(steps, image.take(below, axis), out=steps)
    return image


def outlined(labels: Labels, margins: Volume, factors: Ints, shape: tuple[int, ...]) -> Labels:
    """Return binned labels at full size, with their outlines where the interpolated ``margins`` pass 0."""
    (z, dz), (y, dy), (x, dx) = map(_between, shape, labels.shape, factors, strict=True)
    result = np.zeros(shape, np.int32)
    for plane, (k, share) in enumerate(zip(z.tolist(), dz.tolist(), strict=True)):
        checkpoint()
        own, level = labels[k], margins[k]
        if share > 0:
            near, far = (labels[k], labels[k + 1]) if share < 0.5 else (labels[k + 1], labels[k])
            own, level = np.where(near > 0, near, far), level + share * (margins[k + 1] - level)
        _outline_plane(own, level, y, dy, x, dx, result[plane])
    return result


def outline_slopes(labels: Labels, light: Volume) -> tuple[Floats, Floats]:
    """Return for each label from 1 the mean slope in the planes where it meets the background, and how much
    of its outline does so."""
    sums, free, shared = np.zeros((3, labels.max() + 1))
    for near, far in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[..., 1:], np.s_[..., :-1])):
        edge = np.nonzero(labels[near] != labels[far])
        one, other = labels[near][edge], labels[far][edge]
        meet, owners = (one > 0) & (other > 0), np.maximum(one, other)
        sums += np.bincount(owners, abs(light[near][edge] - light[far][edge]) * ~meet, len(sums))
        free += np.bincount(owners, ~meet, len(sums))
        shared += np.bincount(one, meet, len(sums)) + np.bincount(other, meet, len(sums))
    aslant = 4 / np.pi  # as a step along an axis crosses an outline
    return (aslant * sums / free.clip(1))[1:], (free / (free + shared).clip(1))[1:]


def eroded(image: Volume, reach: Floats) -> Volume:
    """Return the least value within ``reach`` voxels along each axis."""
    for axis, steps in enumerate(np.rint(reach).astype(int).tolist()):
        image = _erode_along(image, axis, np.zeros(steps))
    return image


def dilated(image: Volume, reach: Floats) -> Volume:
    return -eroded(-image, reach)


def depths(inside: Bools, radii: Floats, most: float) -> Volume:
    """Return the distance to the nearest voxel outside, in ``radii``, up to ``most``."""
    squared = inside * np.float32(most**2)
    for axis, radius in enumerate(radii.tolist()):
        squared = _erode_along(squared, axis, (np.arange(1, int(most * radius) + 1) / max(radius, 1e-9)) ** 2)
    return np.asarray(np.sqrt(squared))


def _between(n: int, n_binned: int, factor: int) -> tuple[Ints, Volume]:
    """Return the binned voxel before each of ``n`` voxels, and the share of the way to the next."""
    places = ((np.arange(n) + 0.5) / factor - 0.5).clip(0, n_binned - 1)
    return places.astype(np.int64), (places % 1).astype(np.float32)


def _erode_along(image: Volume, axis: int, costs: Floats) -> Volume:
    if len(costs := costs[: image.shape[axis] - 1]) == 0:
        return image
    checkpoint()
    lines = np.ascontiguousarray(image).reshape(math.prod(image.shape[:axis]), -1)
    return _erode(lines, math.prod(image.shape[axis + 1 :]), costs.astype(np.float32)).reshape(image.shape)


@lean_kernel
def _outline_plane(
    labels: Labels, margins: Volume, rows: Ints, downs: Volume, columns: Ints, rights: Volume, result: Labels
) -> None:
    """Give each pixel inside an outline the label of the nearest of its four corners that has one."""
    compact()
    for y in range(len(rows)):
        j0, j1, down = rows[y], min(rows[y] + 1, len(labels) - 1), downs[y]
        for x in range(len(columns)):
            i0, i1, right = columns[x], min(columns[x] + 1, labels.shape[1] - 1), rights[x]
            a, b, c, d = labels[j0, i0], labels[j0, i1], labels[j1, i0], labels[j1, i1]
            if a == b == c == d:
                result[y, x] = a
                continue
            upper = margins[j0, i0] + right * (margins[j0, i1] - margins[j0, i0])
            lower = margins[j1, i0] + right * (margins[j1, i1] - margins[j1, i0])
            if upper + down * (lower - upper) > 0:
                nearest = labels[j1 if down > 0.5 else j0, i1 if right > 0.5 else i0]
                result[y, x] = nearest if nearest else max(a, b, c, d)


@kernel
def _erode(lines: Volume, stride: int, costs: Volume) -> Volume:
    """Lower each value to that of one k strides away in its line, plus the k-th cost."""
    result, length, piece = np.empty_like(lines), lines.shape[1], 4096  # a piece stays in the cache
    for line in range(len(lines)):
        for start in range(0, length, piece):
            stop = min(start + piece, length)
            out, source = result[line, start:stop], lines[line, start:stop]
            for i in range(len(out)):
                out[i] = source[i]
            for k in range(2 * len(costs)):
                shift, cost = (k // 2 + 1) * stride * (1 - k % 2 * 2), costs[k // 2]
                first, last = max(start, -shift), min(stop, length - shift)
                if first < last:
                    out, source = result[line, first:last], lines[line, first + shift : last + shift]
                    for i in range(len(out)):
                        value = source[i] + cost
                        out[i] = value if value < out[i] else out[i]
    return result
