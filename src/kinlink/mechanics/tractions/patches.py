"""Gaussian patches of traction of several widths, and the Fourier transform of their sum.

The patches of each width, a *level*, sit on a grid of their own, and all grids cover one periodic square. Few
patches are in use. So those of three levels, a *tier*, are drawn on the grid of the narrowest, and share its
transform.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import fused_kernel
from kinlink.matching.pixels.filters import Indices, Singles, as_singles

type Spectrum = NDArray[np.complex64]
type Footprints = tuple[Indices, Singles]
"""Along one axis: the nodes under each patch of a level, and its weight on them."""

LEVELS_A_TIER = 3
_REACH = 3.3  # widths


class Level(NamedTuple):
    """The patches of one width."""

    width: float
    shape: tuple[int, ...]
    part: slice
    """Its place among the patches of all levels."""


class Tier(NamedTuple):
    levels: list[Level]
    footprints: list[tuple[Footprints, Footprints]]
    """Of each level along y and x. They hold what its width adds to that of the narrowest."""
    blur: Spectrum
    """The spectrum of the narrowest patch."""

    @classmethod
    def of(cls, levels: list[Level], extent: Floats) -> Self:
        """``extent`` is the size of the periodic square."""
        width, shape, _ = levels[0]
        steps = extent / shape
        footprints = []
        for level in levels:
            down, across = map(
                _footprints, level.shape, shape, np.sqrt(level.width**2 - width**2) / steps, strict=True
            )
            footprints.append((down, across))
        ky, kx = wavevectors(shape, steps)
        blur = np.exp(-(ky**2 + kx**2) * width**2 / 2).astype(np.complex64)
        blur[shape[0] // 2] = blur[:, -1] = 0  # the shortest wave of a grid has no direction
        return cls(levels, footprints, blur)

    def spectrum(self, patches: Ints, amplitudes: Singles) -> Spectrum:
        """Return the transform of the tier's own among the sorted ``patches``, of (d, n) ``amplitudes``."""
        image = np.zeros((len(amplitudes), *self.levels[0].shape), np.float32)
        line = np.zeros(image.shape[2], np.float32)
        for level, (down, across) in zip(self.levels, self.footprints, strict=True):
            _draw(
                patches,
                level.part.start,
                *self._span(level, patches),
                *down,
                *across,
                amplitudes,
                image,
                line,
            )
        waves: Spectrum = fft.rfft2(image, norm="ortho")
        waves *= self.blur
        return waves

    def read(self, patches: Ints, waves: Spectrum, amplitudes: Singles) -> None:
        """Write into ``amplitudes`` the transpose of :meth:`spectrum`. The ``waves`` are used up."""
        waves *= self.blur
        columns = fft.ifft(waves, axis=1, norm="ortho", overwrite_x=True)
        image = fft.irfft(columns, self.levels[0].shape[1], norm="ortho")
        line = np.empty(image.shape[2], np.float32)
        for level, (down, across) in zip(self.levels, self.footprints, strict=True):
            _read(
                patches,
                level.part.start,
                *self._span(level, patches),
                *down,
                *across,
                amplitudes,
                image,
                line,
            )

    @staticmethod
    def _span(level: Level, patches: Ints) -> tuple[int, int]:
        start, stop = patches.searchsorted((level.part.start, level.part.stop)).tolist()
        return start, stop


def wavevectors(shape: tuple[int, ...], step: Floats) -> tuple[Floats, Floats]:
    return 2 * np.pi * fft.fftfreq(shape[0], step[0])[:, None], 2 * np.pi * fft.rfftfreq(shape[1], step[1])


def _footprints(n_patches: int, n_nodes: int, width: float) -> Footprints:
    """The weights are scaled so that a level's amplitudes are as if on a grid of their own."""
    centres, count = np.arange(n_patches)[:, None] * n_nodes / n_patches, int(2 * _REACH * width) + 1
    nodes = np.ceil(centres - count / 2) + np.arange(count)
    weights = np.exp(-0.5 * np.square((nodes - centres) / (width or 1)))
    weights *= np.sqrt(n_nodes / n_patches) / weights.sum(axis=1, keepdims=True)
    return (nodes % n_nodes).astype(np.uint64), as_singles(weights)


@fused_kernel
def _draw(
    patches: Ints,
    first: int,
    start: int,
    stop: int,
    rows: Indices,
    row_weights: Singles,
    columns: Indices,
    column_weights: Singles,
    amplitudes: Singles,
    image: Singles,
    line: Singles,
) -> None:
    """Sum a row of patches in the empty ``line`` and add it to the image. The level starts at ``first``."""
    for axis in range(len(image)):
        for place in range(start, stop):
            row, column = divmod(np.uint64(patches[place] - first), np.uint64(len(columns)))
            for tap in range(columns.shape[1]):
                line[columns[column, tap]] += column_weights[column, tap] * amplitudes[axis, place]
            if place + 1 == stop or patches[place + 1] - patches[place] + column >= len(columns):
                for tap in range(rows.shape[1]):
                    y, weight = rows[row, tap], row_weights[row, tap]
                    for x in range(len(line)):
                        image[axis, y, x] += weight * line[x]
                for x in range(len(line)):
                    line[x] = 0


@fused_kernel
def _read(
    patches: Ints,
    first: int,
    start: int,
    stop: int,
    rows: Indices,
    row_weights: Singles,
    columns: Indices,
    column_weights: Singles,
    amplitudes: Singles,
    image: Singles,
    line: Singles,
) -> None:
    for axis in range(len(image)):
        for place in range(start, stop):
            row, column = divmod(np.uint64(patches[place] - first), np.uint64(len(columns)))
            if place == start or patches[place] - patches[place - 1] > column:
                for x in range(len(line)):
                    line[x] = 0
                for tap in range(rows.shape[1]):
                    y, weight = rows[row, tap], row_weights[row, tap]
                    for x in range(len(line)):
                        line[x] += weight * image[axis, y, x]
            total = np.float32(0)
            for tap in range(columns.shape[1]):
                total += column_weights[column, tap] * line[columns[column, tap]]
            amplitudes[axis, place] = total
