"""The shape of labelled objects, under the names and definitions of scikit-image's ``regionprops``."""

from itertools import combinations_with_replacement

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.formats.images.label_runs import Runs

# The length that a border pixel stands for, by its numbers of side and corner neighbours on the border
# (Benkrid and Crookes 2000).
_BORDER_LENGTHS = np.zeros((5, 5))
_BORDER_LENGTHS[2:4, :3] = 1
_BORDER_LENGTHS[0, 2] = _BORDER_LENGTHS[1, 3] = np.sqrt(2)
_BORDER_LENGTHS[1, 1:3] = (1 + np.sqrt(2)) / 2
_ROWS_KEPT = 4  # a pixel's length needs the border one row on, which needs the labels two rows on


def measure_shapes(
    runs: Runs, ranks: Ints, areas: Ints, moments: Floats, spacing: tuple[float, ...] | None
) -> dict[str, Floats]:
    """Return the columns of shape. Lengths are physical, and the moments are in voxels, as positions are."""
    ndim = len(runs.shape)
    voxel = np.array(spacing or (1.0,) * ndim)
    sizes, physical = areas * voxel.prod(), moments * np.outer(voxel, voxel)
    columns = {} if spacing is None else {"area_um2" if ndim == 2 else "volume_um3": sizes}
    variances = np.linalg.eigvalsh(physical).clip(min=0)
    lengths = 2 * np.sqrt((ndim + 2) * variances)  # of the ellipse or ellipsoid with these moments
    columns |= {
        "equivalent_diameter_area": (2 * ndim * sizes / np.pi) ** (1 / ndim),
        "axis_major_length": lengths[:, -1],
        "axis_minor_length": lengths[:, 0],
    }
    if ndim == 2:
        least, most = variances.T
        yy, yx, xx = physical[:, 0, 0], physical[:, 0, 1], physical[:, 1, 1]
        columns["eccentricity"] = np.sqrt(1 - np.divide(least, most, out=np.ones(len(most)), where=most > 0))
        diagonal = np.where(yx > 0, np.pi / 4, -np.pi / 4)
        columns["orientation"] = np.where(yy == xx, diagonal, np.arctan2(2 * yx, yy - xx) / 2)
        if np.isclose(voxel[0], voxel[1], rtol=1e-3, atol=0):
            columns["perimeter"] = voxel[0] * _perimeters(runs, ranks, len(areas))
    axes = "zyx"[-ndim:]
    entries = combinations_with_replacement(range(ndim), 2)
    return columns | {f"moment_{axes[one]}{axes[other]}": moments[:, one, other] for one, other in entries}


def _perimeters(runs: Runs, ranks: Ints, n_objects: int) -> Floats:
    height, width = runs.shape
    first_runs = np.searchsorted(runs.starts, np.arange(-2, height + 3) * width)
    perimeters, rows = np.zeros(n_objects), np.full((2, _ROWS_KEPT, width + 2), -1, np.int32)
    _add_borders(runs.starts, runs.lengths, ranks, first_runs, rows[0], rows[1], _BORDER_LENGTHS, perimeters)
    return perimeters


@lean_kernel
def _add_borders(
    starts: Ints,
    lengths: Ints,
    ranks: Ints,
    first_runs: Ints,
    objects: Ints,
    borders: Ints,
    border_lengths: Floats,
    perimeters: Floats,
) -> None:
    """Go down the image: paint a row, find the border in the one above, and measure the one above that.

    ``objects`` and ``borders`` hold the last rows, with a margin. Row y starts at ``first_runs[y + 2]``.
    """
    width = objects.shape[1] - 2
    for y in range(len(first_runs) - 3):
        new, last, second, third = y % 4, (y - 1) % 4, (y - 2) % 4, (y - 3) % 4
        for x in range(width + 2):
            objects[new, np.uint64(x)] = borders[last, np.uint64(x)] = -1
        for run in range(first_runs[y + 2], first_runs[y + 3]):
            left = starts[run] - y * width + 1
            for x in range(left, left + lengths[run]):
                objects[new, np.uint64(x)] = ranks[run]
        for run in range(first_runs[y + 1], first_runs[y + 2]):
            left, rank = starts[run] - (y - 1) * width + 1, ranks[run]
            for x in range(left, left + lengths[run]):
                inside = (objects[new, np.uint64(x)] == rank) & (objects[second, np.uint64(x)] == rank)
                borders[last, np.uint64(x)] = -1 if inside else rank
            borders[last, left] = borders[last, left + lengths[run] - 1] = rank
        for run in range(first_runs[y], first_runs[y + 1]):
            left, rank = starts[run] - (y - 2) * width + 1, ranks[run]
            for x in range(left, left + lengths[run]):
                if borders[second, np.uint64(x)] == rank:
                    sides = (borders[last, x] == rank) + (borders[third, x] == rank)
                    corners = 0
                    for beside in (x - 1, x + 1):
                        sides += borders[second, beside] == rank
                        corners += (borders[last, beside] == rank) + (borders[third, beside] == rank)
                    perimeters[rank] += border_lengths[sides, corners]
