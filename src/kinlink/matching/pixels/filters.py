"""Separable filters that blur, shrink, enlarge or differentiate: a sparse matrix along each axis."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlink.core.arrays import Floats, Ints, as_ints
from kinlink.core.kernel import fused_kernel

type Singles = NDArray[np.float32]
type Indices = NDArray[np.uint64]  # unsigned, which spares the test for a negative one

BOX = 4
"""The pixels along x that share a node."""

_TAPS = 4  # are summed in one pass
_MOSTLY = 0.8
_LANES = 64  # rows that are filtered side by side, so that the last axis is vectorised too
_SLOPE_TAPS = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60
_SPLINE_POLE = np.sqrt(3) - 2


def as_singles(values: ArrayLike) -> Singles:
    array = np.asarray(values, np.float32, order="C")
    return array if array.flags.carray else array.copy()


class Filter(NamedTuple):
    """A sparse matrix: each output is a weighted sum of a row of ``sources``."""

    sources: Indices
    """(outputs, taps), with a multiple of four taps."""
    weights: Singles
    sliding: range
    """The outputs, if they are nearly all, that only move the same taps on by one sample."""

    @classmethod
    def of(cls, sources: Ints, weights: ArrayLike, length: int) -> Self:
        """Take (outputs, taps) ``sources`` in an input of ``length``, whose ends are mirrored."""
        spare, middle = ((0, 0), (0, -sources.shape[1] % _TAPS)), len(sources) // 2
        taps = as_singles(np.pad(np.broadcast_to(weights, sources.shape), spare))
        folded = np.pad(sources, spare, "edge") % (2 * length)
        folded = np.minimum(folded, 2 * length - 1 - folded)
        offsets = folded - np.arange(len(folded))[:, None]
        odd = np.flatnonzero(((offsets != offsets[middle]) | (taps != taps[middle])).any(axis=1))
        run = range(odd[odd < middle].max(initial=-1) + 1, odd[odd > middle].min(initial=len(taps)))
        return cls(
            folded.astype(np.uint64, order="C"), taps, run if len(run) > _MOSTLY * len(taps) else range(0)
        )

    def transposed(self, length: int) -> Filter:
        outputs, taps = np.nonzero(self.weights)
        order = np.argsort(self.sources[outputs, taps], kind="stable")
        outputs, taps = outputs[order], taps[order]
        rows = as_ints(self.sources[outputs, taps])
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        sources, weights = np.zeros((2, length, places.max() + 1))
        sources[rows, places], weights[rows, places] = outputs, self.weights[outputs, taps]
        return Filter.of(as_ints(sources), weights, len(self.sources))

    def along(self, array: Singles, axis: int) -> Singles:
        """Filter one axis, which is counted from the end."""
        sources, weights, sliding = self
        shape, count = array.shape, len(sources)
        if axis < -1:
            blocks = array.reshape(-1, shape[axis], prod(shape[axis + 1 :]))
            result = np.empty((len(blocks), count, blocks.shape[2]), np.float32)
            _filter_rows(sources, weights, blocks, result)
            return result.reshape(*shape[:axis], count, *shape[axis + 1 :])
        rows = array.reshape(-1, shape[-1])
        result = np.empty((len(rows), count), np.float32)
        if sliding:
            _slide(sources, weights, sliding.start, sliding.stop, rows, result)
        else:
            turned = np.zeros((shape[-1] + count, _LANES), np.float32)
            _filter_turned(sources, weights, rows, turned[count:][None], turned[:count][None], result)
        return result.reshape(*shape[:-1], count)


def filtered(array: Singles, filters: Sequence[Filter]) -> Singles:
    """Apply one filter to each of the last axes. The very last is slowest, so it gets the smaller array."""
    axes = range(-len(filters), 0)
    for axis in reversed(axes) if len(filters[-1].sources) > array.shape[-1] else axes:
        array = filters[axis].along(array, axis)
    return array


def convolution(length: int, taps: Floats, stride: int = 1) -> Filter:
    """Return the filter that lays ``taps`` over the middle of each run of ``stride`` samples."""
    offsets = np.arange(len(taps)) - (len(taps) - stride) // 2
    return Filter.of(np.arange(0, length, stride)[:, None] + offsets, taps, length)


@lru_cache(256)
def _gaussian(length: int, width: float, stride: int) -> Filter:
    count = 2 * round(2.5 * width) + 2 - stride % 2
    taps = np.exp(-0.5 * np.square((np.arange(count) - (count - 1) / 2) / width))
    return convolution(length, taps / taps.sum(), stride)


def blurred(array: Singles, width: float, strides: Sequence[int]) -> Singles:
    """Blur the last axes by a Gaussian of ``width`` strides, and keep one sample a stride."""
    lengths = array.shape[-len(strides) :]
    return filtered(
        array, [_gaussian(n, width * each, each) for n, each in zip(lengths, strides, strict=True)]
    )


def box_sums(array: Singles, box: Sequence[int]) -> Singles:
    """Sum the boxes that tile the last axes."""
    return filtered(array, [_box(n, side) for n, side in zip(array.shape[-len(box) :], box, strict=True)])


def box_products(fields: Singles, weights: Singles, box: Sequence[int]) -> Singles:
    """Return the (k, k, *boxes) weighted sums of the products of (k, *shape) ``fields``."""
    *planes, rows, columns = boxes = [-(-n // side) for n, side in zip(weights.shape, box, strict=True)]
    volume, line = weights.reshape(-1, *weights.shape[-2:]), np.zeros(columns * BOX, np.float32)
    sums = np.empty((len(fields), len(fields), prod(planes), rows, columns), np.float32)
    _sum_products(fields.reshape(-1, *volume.shape), volume, box[0] if planes else 1, box[-2], line, sums)
    return sums.reshape(*sums.shape[:2], *boxes)


def times(matrices: Singles, vectors: Singles) -> Singles:
    """Multiply (d, d, ...) ``matrices`` by (d, ...) ``vectors``, at each place."""
    ndim, result = len(vectors), np.empty(vectors.shape, np.float32)
    _times(matrices.reshape(ndim, ndim, -1), vectors.reshape(ndim, -1), result.reshape(ndim, -1))
    return result


@lru_cache(256)
def _box(length: int, side: int) -> Filter:
    sources = np.arange(0, length, side)[:, None] + np.arange(side)
    return Filter.of(sources, sources < length, length)


def spline_at(places: Floats, length: int) -> Filter:
    """Return the filter that evaluates a cubic B-spline of ``length`` coefficients at ``places``."""
    sources = np.floor(places).astype(np.int64)[:, None] + np.arange(-1, 3)
    away = np.abs(places[:, None] - sources)
    return Filter.of(sources, ((2 - away) ** 3 - 4 * np.maximum(1 - away, 0) ** 3) / 6, length)


def enlarged(array: Singles, box: Sequence[int], shape: Sequence[int], margin: int = 0) -> Singles:
    """Evaluate at each pixel the spline with one coefficient a box, and ``margin`` more at each end."""
    sizes = zip(shape, box, array.shape[-len(box) :], strict=True)
    return filtered(array, [_enlarging(*each, margin) for each in sizes])


@lru_cache(256)
def _enlarging(n_pixels: int, side: int, length: int, margin: int) -> Filter:
    return spline_at((np.arange(n_pixels) + 0.5) / side - 0.5 + margin, length)


def slope(image: Singles, axis: int) -> Singles:
    return _slope(image.shape[axis]).along(image, axis)


@lru_cache(256)
def _slope(length: int) -> Filter:
    return convolution(length, _SLOPE_TAPS)


def slope_gain(frequencies: Floats) -> Floats:
    """Return what :func:`slope` makes of a wave of height 1, at ``frequencies`` in cycles a pixel."""
    offsets = np.arange(len(_SLOPE_TAPS)) - len(_SLOPE_TAPS) // 2
    return np.asarray(np.sin(2 * np.pi * frequencies[..., None] * offsets) @ _SLOPE_TAPS)


def spline_coefficients(image: Singles) -> Singles:
    """Return the coefficients of the cubic B-spline that passes through the pixels (Unser et al. 1991)."""
    return filtered(image, list(map(_spline_prefilter, image.shape)))


@lru_cache(256)
def _spline_prefilter(length: int) -> Filter:
    taps = _SPLINE_POLE ** np.abs(np.arange(-6, 7))
    return convolution(length, taps / taps.sum())


@fused_kernel
def _times(matrices: Singles, vectors: Singles, result: Singles) -> None:
    for i in range(len(vectors)):
        for x in range(vectors.shape[1]):
            result[i, x] = matrices[i, 0, x] * vectors[0, x] + matrices[i, 1, x] * vectors[1, x]
        for x in range(vectors.shape[1] if len(vectors) == 3 else 0):
            result[i, x] += matrices[i, 2, x] * vectors[2, x]


@fused_kernel
def _sum_products(
    fields: Singles, weights: Singles, depth: int, height: int, line: Singles, sums: Singles
) -> None:
    for band in range(sums.shape[2] * sums.shape[3]):
        plane, row = divmod(band, sums.shape[3])
        for i in range(len(fields)):
            for j in range(i + 1):
                for z in range(plane * depth, min((plane + 1) * depth, weights.shape[0])):
                    for y in range(row * height, min((row + 1) * height, weights.shape[1])):
                        for x in range(weights.shape[2]):
                            line[x] += weights[z, y, x] * fields[i, z, y, x] * fields[j, z, y, x]
                for box in range(sums.shape[4]):
                    total = np.float32(0)
                    for x in range(BOX):
                        total += line[BOX * box + x]
                        line[BOX * box + x] = 0
                    sums[i, j, plane, row, box] = sums[j, i, plane, row, box] = total


@fused_kernel
def _filter_rows(sources: Indices, weights: Singles, array: Singles, result: Singles) -> None:
    for block in range(len(array)):
        for row in range(len(sources)):
            for tap in range(0, sources.shape[1], _TAPS):
                i, j, k, m = (
                    sources[row, tap],
                    sources[row, tap + 1],
                    sources[row, tap + 2],
                    sources[row, tap + 3],
                )
                a, b, c, d = (
                    weights[row, tap],
                    weights[row, tap + 1],
                    weights[row, tap + 2],
                    weights[row, tap + 3],
                )
                for x in range(array.shape[2]):
                    total = a * array[block, i, x] + b * array[block, j, x]
                    total += c * array[block, k, x] + d * array[block, m, x]
                    result[block, row, x] = result[block, row, x] + total if tap else total


@fused_kernel
def _slide(sources: Indices, weights: Singles, start: int, stop: int, rows: Singles, result: Singles) -> None:
    """Filter the last axis, whose outputs from ``start`` to ``stop`` have the same taps."""
    first, count = np.uint64(start), np.uint64(stop - start)
    for y in range(len(rows)):
        for tap in range(0, sources.shape[1], _TAPS):
            i, j, k, m = (
                sources[first, tap],
                sources[first, tap + 1],
                sources[first, tap + 2],
                sources[first, tap + 3],
            )
            a, b, c, d = (
                weights[first, tap],
                weights[first, tap + 1],
                weights[first, tap + 2],
                weights[first, tap + 3],
            )
            for x in range(count):
                total = a * rows[y, i + x] + b * rows[y, j + x] + (c * rows[y, k + x] + d * rows[y, m + x])
                result[y, first + x] = result[y, first + x] + total if tap else total
        for end in range(len(sources) - stop + start):
            at = np.uint64(end if end < start else end + stop - start)
            total = np.float32(0)
            for tap in range(sources.shape[1]):
                total += weights[at, tap] * rows[y, sources[at, tap]]
            result[y, at] = total


@fused_kernel
def _filter_turned(
    sources: Indices, weights: Singles, rows: Singles, turned: Singles, sums: Singles, result: Singles
) -> None:
    """Filter the last axis by turning rows into the columns of ``turned``."""
    for first in range(0, len(rows), _LANES):
        lanes = _LANES if first + _LANES < len(rows) else len(rows) - first
        for lane in range(lanes):
            for x in range(rows.shape[1]):
                turned[0, x, lane] = rows[np.uint64(first + lane), x]
        _filter_rows(sources, weights, turned, sums)
        for lane in range(lanes):
            for x in range(result.shape[1]):
                result[np.uint64(first + lane), x] = sums[0, x, lane]
