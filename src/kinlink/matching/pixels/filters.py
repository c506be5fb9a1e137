"""Separable filters that blur, shrink, enlarge or differentiate: a sparse matrix along each axis."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kinlink.core.arrays import Floats, Ints, as_ints
from kinlink.core.kernel import kernel

Singles = NDArray[np.float32]

_LANES = 32  # rows that are filtered side by side, so that the last axis is vectorised too
_SLOPE_TAPS = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60
_SPLINE_POLE = np.sqrt(3) - 2


def as_singles(values: ArrayLike) -> Singles:
    return np.require(values, np.float32, ["C", "W", "A", "E"])


class Filter(NamedTuple):
    """A matrix in compressed rows. Output ``i`` sums the entries from ``starts[i]`` to ``starts[i + 1]``."""

    starts: Ints
    sources: Ints
    weights: Singles

    @classmethod
    def of(cls, sources: Ints, weights: ArrayLike, length: int) -> Self:
        """Take (outputs, taps) ``sources`` in an input of ``length``, whose ends are mirrored."""
        folded = sources % (2 * length)
        folded = np.minimum(folded, 2 * length - 1 - folded)
        starts = sources.shape[1] * np.arange(len(sources) + 1)
        return cls(
            starts, as_ints(folded.ravel()), as_singles(np.broadcast_to(weights, sources.shape).ravel())
        )

    def transposed(self, length: int) -> "Filter":
        order = np.argsort(self.sources, kind="stable")
        outputs = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        starts = np.searchsorted(self.sources[order], np.arange(length + 1))
        return Filter(as_ints(starts), outputs[order], self.weights[order])

    def along(self, array: Singles, axis: int) -> Singles:
        """Filter one axis, which is counted from the end."""
        head, tail = array.shape[:axis], array.shape[axis:][1:]
        result = np.empty((*head, len(self.starts) - 1, *tail), np.float32)
        blocks = prod(head), -1, prod(tail)
        (_filter_rows if tail else _filter_last)(*self, array.reshape(blocks), result.reshape(blocks))
        return result


def filtered(array: Singles, filters: Sequence[Filter]) -> Singles:
    """Apply one filter to each of the last axes. The very last is slowest, so it gets the smaller array."""
    axes = range(-len(filters), 0)
    for axis in reversed(axes) if len(filters[-1].starts) > array.shape[-1] + 1 else axes:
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
    *planes, rows, _ = boxes = [-(-n // side) for n, side in zip(weights.shape, box, strict=True)]
    volume = weights.reshape(-1, *weights.shape[-2:])
    sums = np.zeros((len(fields), len(fields), prod(planes), rows, weights.shape[-1]), np.float32)
    _sum_products(fields.reshape(-1, *volume.shape), volume, box[0] if planes else 1, box[-2], sums)
    first, second = np.tril_indices(len(fields))
    lower = box_sums(sums[first, second], box[-1:]).reshape(-1, *boxes)
    products = np.empty((len(fields), len(fields), *boxes), np.float32)
    products[first, second] = products[second, first] = lower
    return products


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
    taps = _SPLINE_POLE ** np.abs(np.arange(-6, 7))
    return filtered(image, [convolution(n, taps / taps.sum()) for n in image.shape])


@kernel
def _sum_products(fields: Singles, weights: Singles, depth: int, height: int, sums: Singles) -> None:
    for z in range(weights.shape[0]):
        for y in range(weights.shape[1]):
            for i in range(len(fields)):
                for j in range(i + 1):
                    row = sums[i, j, z // depth, y // height]
                    for x in range(len(row)):
                        row[x] += weights[z, y, x] * fields[i, z, y, x] * fields[j, z, y, x]


@kernel
def _filter_rows(starts: Ints, sources: Ints, weights: Singles, array: Singles, result: Singles) -> None:
    for block in range(len(array)):
        for row in range(len(starts) - 1):
            for x in range(array.shape[2]):
                result[block, row, x] = 0
            for entry in range(starts[row], starts[row + 1]):
                weight, source = weights[entry], np.uint64(sources[entry])
                for x in range(array.shape[2]):
                    result[block, row, x] += weight * array[block, source, x]


@kernel
def _filter_last(starts: Ints, sources: Ints, weights: Singles, array: Singles, result: Singles) -> None:
    turned = np.zeros((1, array.shape[1], _LANES), np.float32)
    sums = np.empty((1, result.shape[1], _LANES), np.float32)
    for first in range(0, len(array), _LANES):
        lanes = min(_LANES, len(array) - first)
        for lane in range(lanes):
            for x in range(array.shape[1]):
                turned[0, x, lane] = array[np.uint64(first + lane), x, 0]
        _filter_rows(starts, sources, weights, turned, sums)
        for lane in range(lanes):
            for x in range(result.shape[1]):
                result[np.uint64(first + lane), x, 0] = sums[0, x, lane]
