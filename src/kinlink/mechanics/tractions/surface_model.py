"""The displacement that patches of traction cause on a gel.

They lie in a periodic square, which is wider than the field of view, so that the elasticity is a product of
Fourier transforms.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse

from kinlink.core.arrays import Floats, Ints
from kinlink.core.parallel import slices
from kinlink.matching.pixels.filters import Singles
from kinlink.mechanics.tractions.elasticity import Gel, Response, layer_response
from kinlink.mechanics.tractions.patches import LEVELS_A_TIER, Level, Spectrum, Tier, wavevectors

_PADDING, _MARGIN = 1.15, 24  # the period over the field of view, and nodes more
_MOST_COARSENING = 4
_NARROWEST = 0.72  # in steps of the finest grid
_WIDTH_IN_STEPS = 0.9  # patches this wide add up to a smooth field on their grid
_WIDTH_RATIO = 2 ** (2 / 3)
_WIDEST = 1 / 6  # of the field of view
_N_WAVENUMBERS = 200


class Grid(NamedTuple):
    """The nodes that cover the field of view, in µm."""

    origin: Floats
    step: Floats
    shape: tuple[int, ...]

    @property
    def positions(self) -> Floats:
        return self.origin + self.step * np.indices(self.shape).reshape(2, -1).T

    def coarsened(self, factor: int) -> Grid:
        return Grid(self.origin, self.step * factor, tuple(-(-each // factor) for each in self.shape))

    def nearest(self, places: Floats) -> tuple[Ints, ...]:
        """Return the row and the column of the node over each place."""
        return tuple(np.rint((places[:, -2:] - self.origin) / self.step).astype(np.int64).T)


@dataclass(frozen=True, eq=False)
class SurfaceModel:
    """Vectors have their components first: (down,) y, x. Tractions are in units of the shear modulus."""

    gel: Gel
    grid: Grid
    shape: tuple[int, ...]
    """The nodes of the periodic square."""
    tiers: list[Tier]
    depths: Floats
    kernels: Spectrum
    """(depths, d, d, *spectrum): the displacement that each wave of traction causes."""
    sampler: Any
    """Interpolates from the layers of nodes to the measurements; ``None`` if these are the nodes."""

    @classmethod
    def of(cls, gel: Gel, finest: Grid, places: Floats, on_nodes: bool, coarsening: int = 1) -> Self:
        """``places`` are (depth,) y, x. In 2D, those that are ``on_nodes`` are all the nodes, in order.

        A coarser model has the same period and the same patches, but for the narrowest.
        """
        period = [_fast_length(_PADDING * each + _MARGIN, 2 * _MOST_COARSENING) for each in finest.shape]
        grid, ndim = finest.coarsened(coarsening), places.shape[1]
        shape = tuple(each // coarsening for each in period)
        ky, kx = wavevectors(shape, grid.step)
        depths = np.zeros(1) if ndim == 2 else _layers(places[:, 0], grid.step.min())
        kernels = np.array([_kernel(gel, ky, kx, depth, ndim) for depth in depths])
        if not on_nodes:  # this makes the nodes the coefficients of a cubic spline through the displacement
            kernels *= 9 / ((2 + np.cos(ky * grid.step[0])) * (2 + np.cos(kx * grid.step[1])))
        sampler = None if on_nodes and ndim == 2 else _sampler(places, grid, shape, depths, on_nodes)
        levels = _levels(finest, period, shape)
        tiers = [Tier.of(levels[part], grid.step * shape) for part in slices(len(levels), LEVELS_A_TIER)]
        return cls(gel, grid, shape, tiers, depths, kernels, sampler)

    @cached_property
    def levels(self) -> list[Level]:
        return [level for tier in self.tiers for level in tier.levels]

    @property
    def n_patches(self) -> int:
        return int(self.levels[-1].part.stop)

    @property
    def coverage(self) -> float:
        """The share of the periodic square that is in view."""
        return float(np.prod(self.grid.shape) / np.prod(self.shape))

    def spectrum(self, patches: Ints, amplitudes: Singles) -> Spectrum:
        """Return the Fourier transform of the traction of sorted ``patches`` with (d, n) ``amplitudes``."""
        total: Spectrum
        *wider, total = (tier.spectrum(patches, amplitudes) for tier in reversed(self.tiers))
        if total.shape[1:] != self.kernels.shape[-2:]:
            wider, total = [*wider, total], np.zeros((len(total), *self.kernels.shape[-2:]), np.complex64)
        for waves in wider:
            half, columns = waves.shape[1] // 2, waves.shape[2]
            total[:, :half, :columns] += waves[:, :half]
            total[:, -half:, :columns] += waves[:, half:]
        return total

    def displace(self, patches: Ints, amplitudes: Singles) -> Singles:
        """Return the (d, n) displacement at the measurements."""
        waves = _product(self.kernels, self.spectrum(patches, amplitudes))
        if self.sampler is None:
            return self._on_grid(waves[0]).reshape(len(amplitudes), -1)
        layers = fft.irfft2(waves, self.shape, norm="ortho").swapaxes(0, 1)
        return np.array([self.sampler @ each.ravel() for each in layers])

    def gather(self, patches: Ints, loads: Singles) -> Singles:
        """Apply the transpose of :meth:`displace`."""
        if self.sampler is None:
            rows = fft.rfft(loads.reshape(-1, 1, *self.grid.shape), self.shape[1], norm="ortho")
            waves = fft.fft(rows, self.shape[0], axis=-2, norm="ortho", overwrite_x=True)
        else:
            layers = np.array([each @ self.sampler for each in loads]).reshape(len(loads), -1, *self.shape)
            waves = fft.rfft2(layers, norm="ortho")
        total = reduce(np.add, map(_product, self._adjoints, waves.swapaxes(0, 1), strict=True))
        amplitudes = np.empty((len(loads), len(patches)), np.float32)
        for tier in reversed(self.tiers):
            rows, columns = tier.blur.shape
            halves = total[:, : rows // 2, :columns], total[:, -rows // 2 :, :columns]
            is_whole = tier is self.tiers[0] and tier.blur.shape == total.shape[1:]
            tier.read(patches, total if is_whole else np.concatenate(halves, axis=1), amplitudes)
        return amplitudes

    @cached_property
    def _adjoints(self) -> Spectrum:
        return self.kernels.swapaxes(1, 2).conj()

    def surface(self, patches: Ints, amplitudes: Singles) -> tuple[Singles, Singles]:
        """Return the (d, *grid) traction, and the displacement of the surface under it."""
        waves = self.spectrum(patches, amplitudes)
        return self._on_grid(waves.copy()), self._on_grid(_product(self._surface_kernel, waves))

    @cached_property
    def _surface_kernel(self) -> Spectrum:
        if self.sampler is None:
            return np.asarray(self.kernels[0])
        return _kernel(self.gel, *wavevectors(self.shape, self.grid.step), 0.0, self.kernels.shape[1])

    def _on_grid(self, waves: Spectrum) -> Singles:
        rows = fft.ifft(waves, axis=-2, norm="ortho", overwrite_x=True)[:, : self.grid.shape[0]]
        image: Singles = fft.irfft(rows, self.shape[1], norm="ortho")[..., : self.grid.shape[1]]
        return image


def _product(kernel: Spectrum, waves: Spectrum) -> Spectrum:
    total: Spectrum = kernel[..., 0, :, :] * waves[0]
    for axis in range(1, len(waves)):
        total += kernel[..., axis, :, :] * waves[axis]
    return total


def _fast_length(least: float, divisor: int = 2) -> int:
    return divisor * int(fft.next_fast_len(int(np.ceil(least / divisor)), real=True))


def _levels(finest: Grid, period: list[int], most: tuple[int, ...]) -> list[Level]:
    """Return the levels whose grids have at ``most`` so many nodes."""
    levels: list[Level] = []
    width, start = _NARROWEST * float(finest.step.max()), 0
    while not levels or width < _WIDEST * (finest.step * finest.shape).max():
        wanted = np.multiply(period, np.minimum(finest.step * _WIDTH_IN_STEPS / width, 1))
        ny, nx = shape = tuple(map(_fast_length, wanted))
        if ny <= most[0] and nx <= most[1]:
            levels.append(Level(width, shape, slice(start, start + ny * nx)))
            start += ny * nx
        width *= _WIDTH_RATIO
    return levels


def _kernel(gel: Gel, ky: Floats, kx: Floats, depth: float, ndim: int) -> Spectrum:
    """The mean displacement is left at zero, since nothing tells it from drift."""
    k = np.hypot(ky, kx)
    k[0, 0] = k[0, 1]
    table = np.geomspace(k.min(), k.max(), _N_WAVENUMBERS)
    tabled = layer_response(gel, table, depth)
    response = Response(*(np.interp(k, table, each * table) / k for each in tabled))
    heading = np.array([ky / k, kx / k])
    kernel = np.zeros((ndim, ndim, *k.shape), np.complex64)
    kernel[-2:, -2:] = (response.along - response.across) * heading[:, None] * heading
    kernel[[-2, -1], [-2, -1]] += response.across
    if ndim == 3:
        kernel[0, 0] = response.down
        kernel[0, 1:] = 1j * response.down_from_along * heading
        kernel[1:, 0] = -1j * response.along_from_down * heading
    kernel[..., 0, 0] = 0
    return kernel


def _layers(depths: Floats, step: float) -> Floats:
    """Layers lie farther apart with depth, where only long waves are left."""
    top, bottom = depths.min() + 2 * step, max(depths.max(), depths.min() + step) + 2 * step
    return np.geomspace(top, bottom, max(4, int(np.ceil(3 * np.log(bottom / top))) + 1)) - 2 * step


def _sampler(places: Floats, grid: Grid, shape: tuple[int, ...], depths: Floats, on_nodes: bool) -> Any:
    """Cubic splines across the gel, and the cubic through four layers in depth."""
    nodes: Ints = np.zeros((len(places), 1), np.int64)
    weights: NDArray[Any] = np.ones((len(places), 1))
    if len(depths) > 1:
        nodes = np.clip(np.searchsorted(depths, places[:, :1]) - 2, 0, len(depths) - 4) + np.arange(4)
        powers = (depths[nodes] - places[:, :1])[:, None] ** np.arange(4)[:, None]
        weights = np.linalg.inv(powers)[..., 0]
    for steps, length in zip(((places[:, -2:] - grid.origin) / grid.step).T, shape, strict=True):
        near = np.floor(steps).astype(np.int64)[:, None] + np.arange(-1, 3)
        apart = np.abs(near - steps[:, None])
        spline = ((2 - apart) ** 3 - 4 * np.maximum(1 - apart, 0) ** 3) / 6
        if on_nodes:
            near, spline = np.rint(steps).astype(np.int64)[:, None], np.ones((len(steps), 1))
        nodes = (nodes[:, :, None] * length + near[:, None] % length).reshape(len(places), -1)
        weights = (weights[:, :, None] * spline[:, None]).reshape(len(places), -1)
    starts = nodes.shape[1] * np.arange(len(places) + 1)
    size = len(places), len(depths) * shape[0] * shape[1]
    return sparse.csr_array((weights.astype(np.float32).ravel(), nodes.ravel(), starts), size)
