"""The local maxima of a filtered image that look like spots."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.detection.compact import compact
from kinlink.detection.spots.band_pass import SHARP, BandPass
from kinlink.detection.spots.filters import Volume, in_tiles, values_at

# Of a peak's height, what a ridge keeps for three widths to either side: everywhere, and on average.
_RIDGE_LEAST, _RIDGE_MEAN = 0.4, 0.65
_CLEAR_RIDGE = 1.8  # times the noise
_OWN_SKIRT = 0.15  # of a peak, what it may add to a ridge itself
_STEPS, _FAR_STEPS = np.array([3, -3, 2, -2, 1, -1]), 4  # widths; the first four are clear of the spot
_BESIDE = np.vstack(([0, 0, 0], -np.eye(3), np.eye(3))).astype(
    np.int64
)  # a voxel, and those before and after
_MARKS_A_WORD = 8


def find_peaks(response: Volume, floors: Floats, band: BandPass, quality: float = 4.0) -> tuple[Ints, Floats]:
    """Return the (n, 3) voxels and heights of the maxima that are not on a ridge, highest first.

    ``floors`` divides the image into equal blocks, and gives the height that a peak must pass in each,
    which is ``quality`` times the noise.
    """
    lines, width = _lines(*(band.widths[1:] * band.scales[0] / SHARP[0]).tolist()), response.shape[2]
    floors_along_x = floors.astype(np.float32).take(_block_of_each(width, floors.shape[2]), axis=2)

    def search(_: Volume, z0: int, z1: int, y0: int, y1: int) -> Ints:
        places = np.empty(
            (z1 - z0) * ((y1 - y0 + 1) // 2) * ((width + 1) // 2), np.int64
        )  # maxima never touch
        marks = np.zeros(width // _MARKS_A_WORD + 1, np.uint64)
        room = places, marks.view(np.uint8), marks
        return places[: _peaks(response, floors_along_x, lines, _CLEAR_RIDGE / quality, room, z0, z1, y0, y1)]

    places = np.concatenate(in_tiles(search, response))
    heights = response.ravel()[places].astype(np.float64)
    order = (-heights).argsort(kind="stable")
    return np.array(np.unravel_index(places[order], response.shape)).T, heights[order]


def vertices(response: Volume, voxels: Ints) -> Floats:
    """Return the top of the parabola through each peak and its two neighbours, along each axis."""
    around = values_at(response, voxels[:, None] + _BESIDE)
    before, after = around[:, 1:4], around[:, 4:]
    bend = 2 * around[:, :1] - before - after
    return np.asarray(voxels + (after - before) / (2 * np.where(bend > 0, bend, np.inf)), order="C")


@lru_cache(maxsize=64)
def _lines(*widths: float) -> Ints:
    """Return the (y, x) offsets of ``_STEPS`` along each of eight directions."""
    angles = np.arange(8) * np.pi / 8
    directions = np.column_stack((np.sin(angles), np.cos(angles))) * widths
    return np.asarray(np.rint(directions[:, None] * _STEPS[:, None]), np.int64)


@lru_cache(maxsize=64)
def _block_of_each(width: int, n_blocks: int) -> Ints:
    return np.arange(n_blocks).repeat(np.diff(np.arange(n_blocks + 1) * width // n_blocks))


@lean_kernel
def _peaks(
    response: Volume,
    floors: Volume,
    lines: Ints,
    clear: float,
    room: tuple[Ints, NDArray[np.uint8], NDArray[np.uint64]],
    z0: int,
    z1: int,
    y0: int,
    y1: int,
) -> int:
    """Count the peaks. ``room`` is for their places, and for the marks of a row, as bytes and as words."""
    compact()
    (depth, height, width), (places, likely, words) = response.shape, room
    count = 0
    for z in range(z0, z1):
        for y in range(y0, y1):
            floor = floors[z * floors.shape[0] // depth, y * floors.shape[1] // height]
            if not _mark_likely(response, floor, z, y, likely):
                continue
            for word in range(len(words)):
                if words[word]:
                    for x in range(word * _MARKS_A_WORD, (word + 1) * _MARKS_A_WORD):
                        if (
                            likely[x]
                            and _is_peak(response, z, y, x)
                            and not _on_ridge(response[z], lines, floor[x], clear, y, x)
                        ):
                            places[count] = (z * height + y) * width + x
                            count += 1
    return count


@lean_kernel
def _mark_likely(response: Volume, floor: Volume, z: int, y: int, likely: NDArray[np.uint8]) -> bool:
    """Mark the voxels of a row that top the floor and four neighbours, and tell if any do."""
    depth, height, _ = response.shape
    row, up, down = response[z, y], response[z, max(y - 1, 0)], response[z, min(y + 1, height - 1)]
    front, back = response[max(z - 1, 0), y], response[min(z + 1, depth - 1), y]
    some = False
    for x in range(len(row)):
        value = row[x]
        high = (value > floor[x]) & (value >= up[x]) & (value >= down[x])
        high &= (value >= front[x]) & (value >= back[x])
        likely[x] = high
        some |= high
    return some


@lean_kernel
def _is_peak(response: Volume, z: int, y: int, x: int) -> bool:
    """Of equal neighbours, the last one is the peak."""
    compact()
    depth, height, width = response.shape
    value = response[z, y, x]
    if response[z, y, max(x - 1, 0)] > value or response[z, y, min(x + 1, width - 1)] > value:
        return False
    later = False
    for k in range(max(z - 1, 0), min(z + 2, depth)):
        for j in range(max(y - 1, 0), min(y + 2, height)):
            for i in range(max(x - 1, 0), min(x + 2, width)):
                if response[k, j, i] > value or (later and response[k, j, i] == value):
                    return False
                later |= k == z and j == y and i == x
    return True


@lean_kernel
def _on_ridge(plane: Volume, lines: Ints, floor: float, clear: float, y: int, x: int) -> bool:
    """Tell whether a line through the peak stays nearly as high, or so high that noise can do the rest."""
    compact()
    height, width = plane.shape
    value = plane[y, x]
    for line in range(len(lines)):
        least, total, ahead, behind = value, 0.0, 0.0, 0.0
        for step in range(lines.shape[1]):
            j, i = y + lines[line, step, 0], x + lines[line, step, 1]
            inside = 0 <= j < height and 0 <= i < width
            beside = plane[j, i] if inside else value
            least, total = min(least, beside), total + beside
            if inside and step < _FAR_STEPS:
                ahead, behind = (ahead, behind + beside) if step % 2 else (ahead + beside, behind)
        ridge = min(ahead, behind) / (_FAR_STEPS // 2)
        if least >= _RIDGE_LEAST * value and total >= _RIDGE_MEAN * value * lines.shape[1]:
            return True
        if ridge > max(clear * floor, _OWN_SKIRT * value) and value - ridge < floor:
            return True
    return False
