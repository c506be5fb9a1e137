"""A label image as runs of equal pixels along its rows, in which labels of any size cost the same."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints
from kinlink.core.errors import InvalidInput
from kinlink.core.kernel import kernel

_LARGEST_LABEL = 2**63 - 1
_PIXELS_A_PIECE = 1 << 18


class Runs(NamedTuple):
    shape: tuple[int, ...]
    starts: Ints
    """The place of each run's first pixel in the flat image. The background has no runs."""
    lengths: Ints
    labels: Ints

    @classmethod
    def of(cls, image: NDArray[Any], binary: bool = False) -> Self:
        """Labels of 0 or less are background. If ``binary`` and of one value, each piece is numbered."""
        if binary and not has_several_values(image):
            from scipy import ndimage

            image = ndimage.label(image)[0]
        flat = np.ascontiguousarray(image).reshape(-1)
        starts = _run_starts(flat, image.shape[-1])
        values = flat[starts]
        objects = np.flatnonzero(values > 0)
        values = values[objects]
        if values.dtype.kind in "uf" and len(values):
            odd = values[values > _LARGEST_LABEL if values.dtype.kind == "u" else values % 1 != 0]
            if len(odd):
                raise InvalidInput(
                    f"The image has a pixel of {odd[0]}, and labels are whole numbers below 2^63. Give the "
                    "segmentation's masks, or leave out labels (--labels) to find spots."
                )
        lengths = np.diff(starts, append=len(flat))[objects]
        return cls(image.shape, starts[objects], lengths, values.astype(np.int64))

    def ranked(self) -> tuple[Ints, Ints]:
        """Return the labels in rising order, and the place of each run's label among them."""
        if self.labels.max(initial=0) > len(self.labels):
            labels = np.unique(self.labels)
            return labels, np.searchsorted(labels, self.labels)
        present = np.bincount(self.labels) > 0
        return np.flatnonzero(present), (np.cumsum(present) - 1)[self.labels]

    def measure(self) -> tuple[Ints, Floats, Ints]:
        """Return the labels in rising order, their centroids and their numbers of pixels.

        >>> [each.tolist() for each in Runs.of(np.array([[7, 7, 0], [0, 7, 2]])).measure()]
        [[2, 7], [[1.0, 2.0], [0.3333333333333333, 0.6666666666666666]], [1, 3]]
        """
        labels, ranks = self.ranked()
        return labels, *self.moments(ranks)[:2]

    def moments(self, ranks: Ints) -> tuple[Floats, Ints, Floats]:
        """Return each object's centroid, its number of pixels, and the covariance of their coordinates."""
        sums = np.zeros((ranks.max(initial=-1) + 1, 4, 4))
        _add_runs(self.starts, self.lengths, ranks, self.shape[-2], self.shape[-1], sums)
        space, counts = slice(3 - len(self.shape), 3), sums[:, 3:, 3:]
        firsts = sums[:, space, 3:]
        seconds = sums[:, space, space] + np.triu(sums[:, space, space], 1).swapaxes(-1, -2)
        covariances = (seconds * counts - firsts * firsts.swapaxes(-1, -2)) / counts**2
        return (firsts / counts)[..., 0], counts[:, 0, 0].astype(np.int64), covariances

    def painted(self, old: Ints, new: NDArray[Any]) -> NDArray[Any]:
        """Return the image with each ``old`` label as its ``new`` one, and without the others."""
        order = np.argsort(old)
        places = np.searchsorted(old[order], self.labels)
        known = np.append(old[order], 0)[places] == self.labels
        starts, values = self.starts[known], new[order[places[known]]]
        # Runs and the gaps between them take turns.
        bounds = np.column_stack((starts, starts + self.lengths[known])).ravel()
        fills = np.zeros(len(bounds) + 1, new.dtype)
        fills[1::2] = values
        return np.repeat(fills, np.diff(bounds, prepend=0, append=np.prod(self.shape))).reshape(self.shape)


def has_several_values(image: NDArray[Any]) -> bool:
    """Whether the objects differ in value, as labels do and a thresholded mask's do not."""
    return bool(((image > 0) & (image < image.max())).any())


def _run_starts(flat: NDArray[Any], width: int) -> Ints:
    """Return where the value changes or an object starts a row, in pieces that fit in the cache."""
    size = width * max(1, _PIXELS_A_PIECE // width)
    changes, starts = np.empty(min(size, len(flat)), bool), []
    for first in range(0, len(flat), size):
        piece = flat[first : first + size]
        np.not_equal(piece[1:], piece[:-1], out=changes[1 : len(piece)])
        changes[: len(piece) : width] |= piece[::width] != 0
        changes[0] = True
        starts.append(np.flatnonzero(changes[: len(piece)]) + first)
    return np.concatenate(starts)


@kernel
def _add_runs(starts: Ints, lengths: Ints, ranks: Ints, height: int, width: int, sums: Floats) -> None:
    """Sum the products of z, y, x and 1 over the pixels of each label, into an upper triangle."""
    z = y = row_start = 0
    for run in range(len(starts)):
        while starts[run] >= row_start + width:
            row_start += width
            z, y = (z + 1, 0) if y + 1 == height else (z, y + 1)
        rank, length = ranks[run], lengths[run]
        middle = (float(z), float(y), starts[run] - row_start + (length - 1) / 2, 1.0)
        for one in range(4):
            for other in range(one, 4):
                sums[rank, one, other] += length * middle[one] * middle[other]
        sums[rank, 2, 2] += length * (length**2 - 1.0) / 12
