"""The fixed pattern of a camera. Both images share it, so it would draw the field to no motion."""

from itertools import product
from math import comb
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kinlink.matching.pixels.filters import Singles, as_singles

# Along both axes, these taps pass only what is too fine for a lens, and keep the variance of white noise.
_FINEST = np.array([(-1) ** k * comb(6, k) for k in range(7)]) / comb(12, 6) ** 0.5
_MOVED = 0.05  # the share of the boxes in which the pattern is measured
_FEWEST_BOXES, _MOST_BOXES = 400, 1000
_FAINT, _BY_CHANCE = 0.1, 12.0  # a pattern must add so much to the variance, plus that over the sample's root
_MEDIAN_SQUARE = 0.455  # of a normal deviate
_LINES = 24  # in which stripes are looked for
_STRIPED, _BY_CHANCE_STRIPED = 0.3, 4.0  # the correlation of their two halves, as above
_DARK = 0.1  # the quantile of a line that lies between the beads


class Pattern(NamedTuple):
    striped: tuple[int, ...] = ()
    """The axes along which each row or column has an offset of its own."""
    variance: float = 0.0
    """Of the offsets of single pixels."""

    @classmethod
    def of(cls, images: list[Singles], steps: Singles, box: tuple[int, ...]) -> Self:
        """``steps`` is a first estimate of how far each ``box`` has moved."""
        striped = tuple(axis for axis in (-2, -1) if all(_is_striped(each, axis) for each in images))
        return cls(striped, _shared_variance(images, steps, box))

    def undone(self, images: list[Singles]) -> list[Singles]:
        """Stripes are taken off. The offsets of single pixels cannot be told from the beads over them.

        But as much noise, added to one image and taken from the other, makes them independent noise.
        """
        for axis in self.striped:
            others = tuple(each for each in range(-images[0].ndim, 0) if each != axis)
            images = [as_singles(each - np.quantile(each, _DARK, others, keepdims=True)) for each in images]
        if not self.variance:
            return images
        shape = np.maximum(*(each.shape[-2:] for each in images))
        noise = as_singles(np.random.default_rng(0).normal(0, self.variance**0.5, shape))
        return [
            each + sign * noise[: each.shape[-2], : each.shape[-1]]
            for each, sign in zip(images, (1, -1), strict=True)
        ]


def _is_striped(image: Singles, axis: int) -> bool:
    lines = np.moveaxis(image[len(image) // 2] if image.ndim == 3 else image, axis, -1)
    if min(lines.shape) < _LINES:
        return False
    edges = np.diff(lines[:: len(lines) // _LINES], 2)
    one, other = (np.median(half, axis=0) for half in np.array_split(edges, 2))
    least = _STRIPED + _BY_CHANCE_STRIPED / len(one) ** 0.5
    return bool(one @ other > least * np.linalg.norm(one) * np.linalg.norm(other))


def _shared_variance(images: list[Singles], steps: Singles, box: tuple[int, ...]) -> float:
    """Look where the gel has moved most, since there even a fine texture of its own is not shared."""
    if min(n for each in images for n in each.shape[-2:]) < _LINES:
        return 0.0
    lengths = np.square(steps[-2:]).sum(axis=0)
    count = min(max(int(_MOVED * lengths.size), _FEWEST_BOXES), lengths.size)
    boxes = np.argpartition(lengths, -count, axis=None)[-count:][:: count // _MOST_BOXES + 1]
    corners = np.transpose(np.unravel_index(boxes, lengths.shape)) * box
    offsets = np.pad(list(product((0, 2), repeat=2)), ((0, 0), (len(box) - 2, 0)))
    views = [sliding_window_view(each, (len(_FINEST),) * 2, (-2, -1)) for each in images]
    last = np.minimum(*(each.shape[:-2] for each in views)) - 1
    places = np.minimum(corners[:, None] + offsets, last).reshape(-1, len(box)).T
    one, other = (each[*places] @ _FINEST @ _FINEST for each in views)
    total, difference = np.median(np.square([one + other, one - other]), axis=1) / _MEDIAN_SQUARE
    is_there = total > difference * (1 + _FAINT + _BY_CHANCE / len(one) ** 0.5)
    return float(total - difference) / 4 if is_there else 0.0
