"""Splines on ever coarser grids, whose coefficients lie end to end in one array, the finest first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import comb, prod
from typing import Self

import numpy as np

from kinlink.matching.pixels.filters import Filter, Singles, as_singles, filtered, spline_at

MARGIN = 3
"""The coefficients beyond each end of the boxes, with which a spline is as free there as in the middle."""

_SUBDIVISION = np.array([comb(7, k) for k in range(8)]) / 64
_COARSEST = 4  # boxes


@dataclass(frozen=True, eq=False)
class Scales:
    shapes: list[tuple[int, ...]]
    up: list[list[Filter]]
    """For each scale but the last, the filters that write the next one's spline in its coefficients."""
    down: list[list[Filter]]
    """Their transposes."""

    @classmethod
    def of(cls, boxes: Sequence[int], factors: Sequence[Sequence[int]]) -> Self:
        """``factors`` says by how much each axis shrinks at the first scales. After those, all are halved."""
        counts, steps = [np.array(boxes)], list[Sequence[int]]()
        while len(steps) < len(factors) or counts[-1].max() > _COARSEST:
            steps.append(factors[len(steps)] if len(steps) < len(factors) else (2,) * len(boxes))
            counts.append(-(-counts[-1] // steps[-1]))
        shapes = [tuple((each + 2 * MARGIN).tolist()) for each in counts]
        up = [
            list(map(_subdivision, *each, strict=True))
            for each in zip(shapes, shapes[1:], steps, strict=False)
        ]
        return cls(
            shapes,
            up,
            [list(map(Filter.transposed, *each, strict=True)) for each in zip(up, shapes[1:], strict=True)],
        )

    def from_level(self, level: int) -> Scales:
        return Scales(self.shapes[level:], self.up[level:], self.down[level:])

    @property
    def size(self) -> int:
        return sum(map(prod, self.shapes))

    def split(self, flat: Singles) -> list[Singles]:
        """Return a view of each scale."""
        parts, start = [], 0
        for shape in self.shapes:
            parts.append(flat[..., start : (start := start + prod(shape))].reshape(*flat.shape[:-1], *shape))
        return parts

    def spline(self, coefficients: Singles) -> Singles:
        """Return the sum of all scales, as the coefficients of the finest."""
        *parts, coarsest = self.split(coefficients)
        total = coarsest.copy()
        for part, up in zip(reversed(parts), reversed(self.up), strict=True):
            total = filtered(total, up)
            total += part
        return total

    def nodes(self, coefficients: Singles) -> Singles:
        """Return that sum at the centres of the boxes."""
        return filtered(self.spline(coefficients), self._to_nodes)

    def gathered(self, nodes: Singles) -> Singles:
        """The transpose of :meth:`nodes`."""
        parts = [filtered(nodes, self._from_nodes)]
        for down in self.down:
            parts.append(filtered(parts[-1], down))
        return np.concatenate([each.reshape(len(nodes), -1) for each in parts], axis=1)

    def plus_finer(self, flat: Singles, share: float) -> Singles:
        """Add to each scale a ``share`` of the one below."""
        result = flat.copy()
        for part, finer, down in zip(self.split(result)[1:], self.split(flat), self.down, strict=False):
            part += share * filtered(as_singles(finer), down)
        return result

    def plus_coarser(self, flat: Singles, share: float) -> Singles:
        """The transpose of :meth:`plus_finer`, which is done in place."""
        parts = self.split(flat)
        for part, coarser, up in zip(parts, parts[1:], self.up, strict=False):
            part += filtered(share * coarser, up)
        return flat

    @cached_property
    def _to_nodes(self) -> list[Filter]:
        return [spline_at(np.arange(MARGIN, n - MARGIN, dtype=float), n) for n in self.shapes[0]]

    @cached_property
    def _from_nodes(self) -> list[Filter]:
        return list(map(Filter.transposed, self._to_nodes, self.shapes[0], strict=True))


def _subdivision(n_fine: int, n_coarse: int, factor: int) -> Filter:
    fine = np.arange(n_fine)[:, None] - MARGIN
    if factor == 1:
        return Filter.of(fine + MARGIN, 1.0, n_coarse)
    coarse = (fine - 3) // 2 + np.arange(4)
    return Filter.of(coarse + MARGIN, _SUBDIVISION[fine - 2 * coarse + 3], n_coarse)
