"""A mask that says which cell is where."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.points import Points, Spacing
from kinlink.formats.images.movie import ImageSource, open_movie
from kinlink.formats.reading import spelled
from kinlink.mechanics.tractions.measurements import micrometres_per_unit

_BINARY = (1, 255, 65535)  # what a threshold writes; any other value is a cell's own label
_LEAST_OVERLAP = 0.5
_MARGIN = 3.0  # µm; adhesions sit at a cell's edge, and their traction is blurred past it
_MARGIN_IN_NODES = 3


@dataclass(frozen=True, eq=False)
class CellLabels:
    """The centre of the first voxel is at the origin."""

    voxels: NDArray[Any]
    sizes: Floats
    """Of a voxel, in µm."""
    sources: tuple[Path, ...]

    @classmethod
    def of(cls, source: ImageSource, matches: Matches, spacing: Spacing | None, flat: bool) -> Self:
        """Read the mask of one frame. The separate parts of a binary mask are separate cells.

        A ``flat`` mask is for cells on a gel: a plane, or a stack that is seen from above.
        """
        rank = len(source.shape) if hasattr(source, "shape") else None
        axes = {2: "YX", 3: "ZYX" if len(matches.axes) == 3 else "TYX", 4: "TZYX"}.get(rank or 0)
        movie = open_movie(
            source, axes=axes, labels=True, timed=len(matches.axes) == 2 and matches.frame is not None
        )
        frame = (matches.frame or 0) if len(movie) > 1 else 0
        unmatched = len(movie) > 1 and (matches.frame is None or frame >= len(movie))
        if unmatched or len(movie.space) > len(matches.axes) or (movie.space == "YX" and not flat):
            raise InvalidInput(
                f"The mask has shape {movie.pixels.shape}. Give one with the axes "
                f"{''.join(matches.axes).upper()}, "
                "or one such for each frame of the movie."
            )
        voxels = movie.read(frame)
        if not voxels.any() or voxels.min() < 0 or (voxels.dtype.kind == "f" and (voxels % 1).any()):
            raise InvalidInput(
                "The mask marks no cell. Give one that is 0 in the gel, and a whole number above 0 in "
                "each cell."
            )
        sizes = _voxel_sizes(matches, spacing, movie.spacing, voxels.shape)
        if flat and voxels.ndim == 3:
            voxels, sizes = voxels.max(axis=0), sizes[1:]
        if voxels[voxels != 0].min() == voxels.max() and voxels.max() in _BINARY:
            voxels = ndimage.label(voxels, np.ones((3,) * voxels.ndim))[0]
        return cls(voxels, sizes, tuple(movie.pixels.files))

    def at(self, places: Floats) -> Ints:
        """Return the label at each of (..., d) places, which is 0 outside the image."""
        nodes = np.rint(places / self.sizes).astype(np.int64)
        kept = np.clip(nodes, 0, np.subtract(self.voxels.shape, 1))
        return as_ints(self.voxels[tuple(np.moveaxis(kept, -1, 0))] * (kept == nodes).all(axis=-1))

    def on_grid(self, positions: Floats, shape: tuple[int, ...], step: float) -> Ints:
        """Return the cell that each node on a gel belongs to: the nearest, if it is within a margin."""
        labels = self.at(positions[:, -2:]).reshape(shape)
        apart, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
        return as_ints(labels[tuple(nearest)] * (apart <= max(_MARGIN / step, _MARGIN_IN_NODES))).ravel()


def _voxel_sizes(
    matches: Matches, given: Spacing | None, stated: Spacing | None, shape: tuple[int, ...]
) -> Floats:
    """Unless they are given, the sizes are those that make the mask about as wide as the field of beads."""
    scale, ndim = micrometres_per_unit(matches), len(matches.axes)
    if given is not None:
        return scale * as_floats(
            Points.from_frames([np.zeros((1, len(shape)))]).with_spacing(given).spacing or ()
        )
    places = matches.before.physical if matches.dense is None else matches.dense.positions.reshape(-1, ndim)
    low, high = scale * places.min(axis=0)[-2:], scale * places.max(axis=0)[-2:]
    own = scale * np.array(matches.spacing or np.ones(3))[-len(shape) :]
    in_pixels = matches.spacing is not None and set(matches.spacing) != {1}
    choices = (own, stated) if in_pixels else (stated, own)
    for sizes in (as_floats(each) for each in choices if each is not None):
        width = (sizes * shape)[-2:]
        if (
            np.minimum(high, width) - np.maximum(low, 0) >= _LEAST_OVERLAP * np.maximum(high - low, width)
        ).all():
            return sizes
    raise InvalidInput(
        f"The mask is {shape[-1]} x {shape[-2]} pixels, and the beads span x from {low[1]:.4g} to "
        f"{high[1]:.4g} and y from "
        f"{low[0]:.4g} to {high[0]:.4g} µm. Give the size of its voxels as {spelled('mask_spacing')}."
    )
