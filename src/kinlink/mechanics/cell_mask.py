"""The space that a cell fills, through which one bead says nothing of another."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from kinlink.core.arrays import Bools, Floats, Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.kernel import lean_kernel
from kinlink.core.points import Points, Spacing
from kinlink.core.search import in_3d
from kinlink.formats.images.movie import ImageSource, open_movie
from kinlink.formats.reading import spelled

_LEAST_OVERLAP = 0.5
_RIM = 2  # pixels, by which an outline may be too wide
_LEAST_DENSITY = 0.25  # of the beads under a cell, over that of all


@dataclass(frozen=True, eq=False)
class CellMask:
    """An image that is not zero in the cell. The centre of its first voxel is at the origin."""

    voxels: Bools
    """(z, y, x), with one plane for 2D: the box around the cell."""
    corner: Floats
    """The place of that box in the image."""
    sizes: Floats
    """The physical size of a voxel on each of three axes."""
    sources: tuple[Path, ...]
    on_top: bool = False
    """Whether the cell lies on a plane of beads, and so hides none of them."""

    @classmethod
    def of(cls, source: ImageSource, beads: Points, spacing: Spacing | None = None) -> Self:
        """Read a mask. Its voxels are of size ``spacing``, or else those of the beads, or else its file's."""
        axes = "".join(beads.axes).upper()
        movie = open_movie(
            source, axes=axes if np.ndim(source) == len(axes) else None, labels=True, timed=False
        )
        if movie.space != axes or len(movie) > 1:
            raise InvalidInput(
                f"The mask has shape {movie.pixels.shape}. Give one frame with the axes {axes}."
            )
        stated = beads.with_spacing(spacing).spacing or movie.spacing
        sizes = np.ones(len(axes)) if stated is None else np.array(stated)
        if spacing is None:
            _check_overlap(beads.physical, sizes * movie.shape)
        image = movie.read(0).reshape((1, *movie.shape)[-3:]) != 0
        if not image.any() or image.mean() > 0.5:
            raise InvalidInput(
                f"The mask marks {image.mean():.0%} of the image. Give one that is zero in the gel, and "
                "not zero in the cell."
            )
        filled = [np.flatnonzero(image.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        box = np.array(image[tuple(slice(each[0], each[-1] + 1) for each in filled)], order="C")
        corner = np.array([each[0] for each in filled], float)
        mask = cls(box, corner, np.append(1.0, sizes)[-3:], tuple(movie.pixels.files))
        return replace(mask, on_top=len(axes) == 2 and mask._has_beads_under(beads.physical))

    def _has_beads_under(self, beads: Floats) -> bool:
        from scipy.ndimage import binary_erosion

        inner = replace(self, voxels=binary_erosion(self.voxels[0], iterations=_RIM)[None])
        count, area = inner.covers(beads).sum(), inner.voxels.sum() * self.sizes.prod()
        return bool(count * np.ptp(beads, axis=0).prod() > _LEAST_DENSITY * len(beads) * area)

    def covers(self, positions: Floats) -> Bools:
        """Return which physical positions lie in the cell."""
        places = np.floor(self._in_box(positions))
        covered: Bools = np.asarray(((places >= 0) & (places < self.voxels.shape)).all(axis=1))
        covered[covered] = self.voxels[tuple(places[covered].astype(np.int64).T)]
        return covered

    def in_sight(self, queries: Floats, beads: Floats, neighbours: Ints, most: int) -> Ints:
        """Return the first ``most`` of each query's ``neighbours`` that the cell does not hide, then -1."""
        if self.on_top:
            return neighbours[:, :most]
        seen = np.full((len(queries), most), -1)
        places = self._in_box(beads[neighbours.ravel()])
        _list_seen(self.voxels, self._in_box(queries), places, neighbours, seen)
        return seen

    def _in_box(self, positions: Floats) -> Floats:
        return in_3d(positions) / self.sizes + (0.5 - self.corner)


def _check_overlap(beads: Floats, extent: Floats) -> None:
    """A mask that is not about as wide as the cloud of beads is in other units. Depth is often cropped."""
    low, high, width = beads.min(axis=0)[-2:], beads.max(axis=0)[-2:], extent[-2:]
    shared = np.minimum(high, width) - np.maximum(low, 0)
    if (shared < _LEAST_OVERLAP * np.maximum(high - low, width)).any():
        raise InvalidInput(
            f"The mask spans x from 0 to {width[1]:.4g} and y to {width[0]:.4g}, but the beads span x from "
            f"{low[1]:.4g} to {high[1]:.4g} and y from {low[0]:.4g} to {high[0]:.4g}. Give the size of its "
            f"voxels as {spelled('mask_spacing')}."
        )


@lean_kernel
def _list_seen(voxels: Bools, queries: Floats, places: Floats, neighbours: Ints, seen: Ints) -> None:
    for query in range(len(queries)):
        count = 0
        for rank in range(neighbours.shape[1]):
            if count == seen.shape[1] or neighbours[query, rank] < 0:
                break
            if not _crosses(voxels, queries[query], places[query * neighbours.shape[1] + rank]):
                seen[query, count] = neighbours[query, rank]
                count += 1


@lean_kernel
def _crosses(voxels: Bools, start: Floats, end: Floats) -> bool:
    """Walk the part of a segment that is in the box, in steps of at most half a voxel."""
    enter, leave, longest = 0.0, 1.0, 0.0
    for axis in range(3):
        length = end[axis] - start[axis]
        one, other = -start[axis] / length, (voxels.shape[axis] - start[axis]) / length
        enter, leave = max(enter, min(one, other)), min(leave, max(one, other))
        longest = max(longest, abs(length))
    if not enter < leave:
        return False
    n_steps = int(2 * longest * (leave - enter)) + 1
    for step in range(n_steps):
        along = enter + (leave - enter) * (step + 0.5) / n_steps
        z = min(int(start[0] + along * (end[0] - start[0])), voxels.shape[0] - 1)
        y = min(int(start[1] + along * (end[1] - start[1])), voxels.shape[1] - 1)
        x = min(int(start[2] + along * (end[2] - start[2])), voxels.shape[2] - 1)
        if voxels[z, y, x]:
            return True
    return False
