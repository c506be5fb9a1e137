"""Linearises a level a tile at a time: tiles fit the cache, share out to threads, and settle one by one."""

from itertools import pairwise, product, starmap
from typing import Any, NamedTuple

import numpy as np

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.parallel import parallel_map
from kinlink.matching.pixels.evidence import Evidence, weigh
from kinlink.matching.pixels.filters import Singles, as_singles, enlarged, slope
from kinlink.matching.pixels.linearise import BoxSums
from kinlink.matching.pixels.pyramid import Level, Pyramid
from kinlink.matching.pixels.scales import MARGIN

_SIDE = {2: 72, 3: 32}  # boxes
_OVERLAP = 2
_GRAIN = 12  # boxes: half the least part of a tile in which the noise can be measured
_RESOLVING = 2  # in images that are shrunk further, a stray bead has merged with the others
_AMONG_STRAYS = 2.0  # so those count less, or the field would pair strays with one another
_LINEAR = 0.2  # pixels, which the field may move before a box is warped again

type Index = tuple[Any, ...]


class _Tile(NamedTuple):
    """Boxes, in the last axes of an array."""

    own: Index
    wider: Index
    """With the overlap."""
    own_in_wider: Index


class Tiles:
    """The sums of every box of a level, from when its tile was last linearised."""

    def __init__(self, pyramid: Pyramid, level: Level, affine: Floats) -> None:
        self._level, self._box = level, pyramid.box
        self._caution = pyramid.caution * bool(level.shrink[-1] <= _RESOLVING)
        self._weights = pyramid.cleanness(level) / (1 + _AMONG_STRAYS * (pyramid.caution - self._caution))
        self._affine = as_floats(np.linalg.solve(level.to_full, affine @ level.to_full))
        self._sizes = pyramid.aspect * level.shrink
        boxes = tuple(-(-n // side) for n, side in zip(level.shape, pyramid.box, strict=True))
        self._tiles = list(product(*(_spans(n, _SIDE[len(boxes)]) for n in boxes)))
        self._linearised_at = np.full((len(boxes), *boxes), np.inf, np.float32)
        self.sums = [BoxSums.zeros(boxes) for _ in level.channels]

    def evidence(self, spline: Singles, nodes: Singles) -> Evidence:
        """Return the evidence for a change from the field with this ``spline``, and these ``nodes``."""
        sizes = as_singles(self._sizes).reshape(-1, *(1,) * len(nodes))
        moved = (np.abs(nodes - self._linearised_at) > _LINEAR * sizes).any(axis=0)
        stale = [_part_with(moved, spans) for spans in self._tiles if moved[spans].any()]
        parallel_map(lambda tile: self._linearise(tile, spline, sizes), stale)
        for tile in stale:
            self._linearised_at[tile.own] = nodes[tile.own]
        information, pull = (sum(each[1:], each[0]) for each in zip(*map(weigh, self.sums), strict=True))
        evidence = Evidence(information, pull).times(self._weights)
        return evidence.in_units(self._sizes).after(nodes - self._linearised_at)

    def _linearise(self, tile: _Tile, spline: Singles, sizes: Singles) -> None:
        ndim, spans = len(self._box), tile.wider[1:]
        spline = as_singles(spline[:, *(slice(each.start, each.stop + 2 * MARGIN) for each in spans)] / sizes)
        pixels = tuple(
            slice(each.start * side, min(each.stop * side, n))
            for each, side, n in zip(spans, self._box, self._level.shape, strict=True)
        )
        steps = enlarged(spline, self._box, [each.stop - each.start for each in pixels], MARGIN)
        inner: Index = (..., *(slice(MARGIN, -MARGIN),) * ndim)
        gradients = np.stack(
            [slope(spline, axis - ndim)[inner] / side for axis, side in enumerate(self._box)], 1
        )
        for pair, sums in zip(self._level.channels, self.sums, strict=True):
            found = pair.linearise(pixels, steps, as_singles(gradients), self._affine, self._caution)
            for whole, part in zip(sums, found, strict=True):
                whole[tile.own] = part[tile.own_in_wider]


def _spans(length: int, most: int) -> list[slice]:
    """Cut one axis into tiles."""
    count = -(-length // most)
    return list(starmap(slice, pairwise(length * part // count for part in range(count + 1))))


def _part_with(stale: Bools, spans: tuple[slice, ...]) -> _Tile:
    """Return the part of the tile at ``spans`` that holds its ``stale`` boxes, in one of a few sizes."""
    fields = []
    for span, places, length in zip(spans, np.nonzero(stale[spans]), stale.shape, strict=True):
        first, last = span.start + int(places.min()), span.start + int(places.max())
        size = min((last - first) // _GRAIN * _GRAIN + 2 * _GRAIN, span.stop - span.start)
        start = min(max((first + last + 1 - size) // 2, span.start), span.stop - size)
        low, high = max(start - _OVERLAP, 0), min(start + size + _OVERLAP, length)
        fields.append((slice(start, start + size), slice(low, high), slice(start - low, start + size - low)))
    return _Tile(*((..., *each) for each in zip(*fields, strict=True)))
