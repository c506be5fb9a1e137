"""Learns where the cell pulls, how sharply and in which direction: the prior of each patch of traction.

This is sparse Bayesian learning (Tipping 2001) with MacKay's update, which sets a patch's variance to its
squared amplitude over the share of it that the data fix. Patches that noise would explain as well die out.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.matching.pixels.filters import Filter, Singles, as_singles, filtered
from kinlink.mechanics.tractions.elasticity import layer_response
from kinlink.mechanics.tractions.measurements import Measurements
from kinlink.mechanics.tractions.patches import Level
from kinlink.mechanics.tractions.surface_model import SurfaceModel

_N_BANDS = 16
_BLUR_REACH = 2.5  # widths
_IN_REACH = 0.02  # of the mean weight of the data; patches with less around them are left out
_POOLING = 0.4  # in widths of a patch, as is the next
_DIRECTION_POOLING = 3.0
_MOST_ALIGNMENT = 0.9
_PENALTY = 2.0
_FIRST_SLOPE = 0.5
_INHERITED = 0.6
_FINER_DETAIL = 0.5
_UNSEEN = 0.3
_NARROWEST_UNSEEN = 2.5
_DEAD = 1e-3  # variance over that of the noise in the patch's amplitude


class Prior(NamedTuple):
    """The patches that are alive. Each is likelier to pull along its direction than across it."""

    patches: Ints
    variances: Singles
    directions: Singles
    """(d, n): unit vectors."""
    alignments: Singles
    """From 0, for no preferred direction, towards 1."""

    @classmethod
    def isotropic(cls, patches: Ints, variances: Singles, ndim: int) -> Self:
        return cls(patches, variances, np.zeros((ndim, len(patches)), np.float32), np.zeros_like(variances))

    def deviations(self) -> tuple[Singles, Singles]:
        """Return the standard deviations along and across the directions."""
        along = 1 + (len(self.directions) - 1) * self.alignments
        return np.sqrt(self.variances * along), np.sqrt(self.variances * (1 - self.alignments))


@dataclass(frozen=True, eq=False)
class Learner:
    """Judges what the data fix as if each patch's surroundings went on for ever, band by band."""

    model: SurfaceModel
    weights: Singles
    """The weight of the data per node around each patch, for a noise of 1."""
    gains: Singles
    """(levels, bands): the squared displacement per squared amplitude."""
    counts: Singles
    """(bands,): the number of waves."""

    @classmethod
    def of(cls, model: SurfaceModel, data: Measurements) -> Self:
        grid, levels = model.grid, model.levels
        nodes = np.ravel_multi_index(grid.nearest(data.places), model.shape)
        density = np.bincount(nodes, data.weights, int(np.prod(model.shape)))
        image, weights = density.reshape(model.shape).astype(np.float32), []
        for level in levels:
            image = _resized(_blurred(image, model, level, 1.0), level.shape)
            weights.append(_blurred(image, model, level, 1.0).ravel())
        extent = grid.step * model.shape
        edges = np.geomspace(np.pi / extent.max(), 2 * np.sqrt(np.pi / grid.step.prod()), _N_BANDS + 1)
        k = np.sqrt(edges[1:] * edges[:-1])
        counts = np.tile(np.diff(edges**2) * extent.prod() / (4 * np.pi), 2) / 2
        depths = np.quantile(data.places[:, 0], np.linspace(0.01, 0.99, 20)) if len(model.depths) > 1 else [0]
        elastic = np.mean([np.square(layer_response(model.gel, k, depth)[:2]) for depth in depths], axis=0)
        blurs = np.exp(-np.square(np.outer([level.width for level in levels], np.tile(k, 2))))
        gains = (blurs * elastic.ravel()).astype(np.float32)
        return cls(model, np.concatenate(weights), gains, counts.astype(np.float32))

    @cached_property
    def sensitivities(self) -> Singles:
        """The information on each patch if it were the only one, for a noise of 1."""
        sizes = [np.prod(level.shape) for level in self.model.levels]
        return self.weights * np.repeat(self.gains @ self.counts / sizes, sizes).astype(np.float32)

    @cached_property
    def in_reach(self) -> Ints:
        usual = self.weights[self.model.levels[0].part].mean() / self.model.coverage
        return np.flatnonzero(self.weights > _IN_REACH * usual)

    def first(self, mean_square: float, ndim: int) -> Prior:
        """Return a prior under which every width has a share in a displacement of this ``mean_square``."""
        levels = self.model.levels
        shares = np.array([level.width for level in levels]) ** _FIRST_SLOPE
        variances = (
            mean_square * np.prod(self.model.shape) * shares / shares.sum() / (self.gains @ self.counts)
        )
        spread = np.repeat(variances, [np.prod(level.shape) for level in levels]).astype(np.float32)
        return Prior.isotropic(self.in_reach, spread[self.in_reach], ndim)

    def refined(self, prior: Prior, coarse: SurfaceModel) -> Prior:
        """Return the prior of a ``coarse`` model, with narrower patches wherever its narrowest are alive."""
        model, variances = self.model, np.zeros(self.model.n_patches, np.float32)
        variances[-coarse.n_patches :][prior.patches] = (
            prior.variances * (model.shape[0] / coarse.shape[0]) ** 2
        )
        for place in reversed(range(len(model.levels) - len(coarse.levels) + 1)):
            self._inherit(variances, place, _INHERITED)
        return self._prior(variances, len(prior.directions))

    def doubtful(self, prior: Prior, noise: float) -> Prior:
        """Allow for what the data could not have shown: faint patches anywhere, and finer detail."""
        variances, levels = self._sharpened(prior), self.model.levels
        wide = [each for each in levels if each.width >= _NARROWEST_UNSEEN * self.model.grid.step.max()]
        unseen = self.in_reach[self.in_reach >= (wide or levels)[0].part.start]
        variances[unseen] += _UNSEEN * noise**2 / self.sensitivities[unseen]
        patches = np.flatnonzero(variances)
        return Prior.isotropic(patches, variances[patches], len(prior.directions))

    def _sharpened(self, prior: Prior) -> Singles:
        variances = np.zeros(self.model.n_patches, np.float32)
        variances[prior.patches] = prior.variances
        for place in range(len(self.model.levels) - 1):
            self._inherit(variances, place, _FINER_DETAIL)
        return variances

    def _inherit(self, variances: Singles, place: int, share: float) -> None:
        """Let the patches of a level move the gel by a ``share`` of what the next wider ones do."""
        (level, wider), (own, theirs) = (
            self.model.levels[place : place + 2],
            self.gains[place : place + 2] @ self.counts,
        )
        variances[level.part] += (
            share * theirs / own * _resized(variances[wider.part].reshape(wider.shape), level.shape).ravel()
        )

    def _prior(self, variances: Singles, ndim: int) -> Prior:
        alive = self.in_reach[(variances * self.sensitivities)[self.in_reach] > _DEAD]
        return Prior.isotropic(alive, variances[alive], ndim)

    def next(self, prior: Prior, amplitudes: Singles, noise: float, aligned: bool) -> tuple[Prior, float]:
        """Return a better prior, and the number of parameters that the data fixed under the last."""
        model, ndim = self.model, len(amplitudes)
        fixed = self._fixed_shares(prior, noise)
        variances, means = np.zeros(model.n_patches, np.float32), np.zeros_like(amplitudes)
        for level in model.levels:
            share, own = (
                fixed[level.part].reshape(level.shape),
                amplitudes[:, level.part].reshape(-1, *level.shape),
            )
            if not share.any():
                continue
            # The rarer the patches of a width, the likelier that one more is a peak of the noise.
            penalty = max(1.0, _PENALTY * np.log1p(model.coverage * share.size / (share.sum() + 0.5)))
            squares = np.square(own).sum(axis=0)
            pooled = _blurred(np.array([squares / ndim, share]), model, level, _POOLING)
            variances[level.part] = (pooled[0] / (penalty * pooled[1] + 1e-12)).ravel()
            if aligned:
                pooled = _blurred(np.array([*own, np.sqrt(squares)]), model, level, _DIRECTION_POOLING)
                means[:, level.part] = (pooled[:-1] / (pooled[-1] + 1e-20)).reshape(ndim, -1)
        alive = self.in_reach
        alive = alive[variances[alive] * self.sensitivities[alive] > _DEAD * noise**2]
        lengths = np.linalg.norm(means[:, alive], axis=0)
        learnt = Prior(
            alive, variances[alive], means[:, alive] / (lengths + 1e-20), _MOST_ALIGNMENT * lengths**2
        )
        return learnt, ndim * float(fixed.sum())

    def _fixed_shares(self, prior: Prior, noise: float) -> Singles:
        """Return how far the data, and not the prior, fix each patch: from 0 to about 1."""
        model = self.model
        variances, shares = np.zeros((2, model.n_patches), np.float32)
        variances[prior.patches] = prior.variances
        images = [variances[level.part].reshape(level.shape) for level in model.levels]
        around = np.empty((0, *images[0].shape), np.float32)
        for place, (level, image, gains) in enumerate(zip(model.levels, images, self.gains, strict=True)):
            around = _blurred(np.concatenate((_resized(around, level.shape), image[None])), model, level, 1.0)
            alive = np.flatnonzero(image > 0)
            rows, columns = np.divmod(alive, level.shape[1]) / np.array(level.shape)[:, None]
            wider = [
                each[_nearest(rows, len(each)), _nearest(columns, each.shape[1])]
                for each in images[place + 1 :]
            ]
            rivals = np.vstack((around.reshape(len(around), -1)[:, alive], *wider))
            weights = self.weights[level.part][alive] / np.float32(noise**2)
            unexplained = 1 / (1 + weights * (self.gains.T @ rivals))
            shares[level.part][alive] = (
                image.ravel()[alive] * weights * ((gains * self.counts) @ unexplained) / image.size
            )
        return shares


def _nearest(shares: Floats, length: int) -> Ints:
    return (shares * length + 0.5).astype(np.int64) % length


def _blurred(images: Singles, model: SurfaceModel, level: Level, widths: float) -> Singles:
    shares = widths * level.width / (model.grid.step * model.shape)
    return filtered(as_singles(images), list(map(_gaussian, images.shape[-2:], shares, strict=True)))


@lru_cache(256)
def _gaussian(length: int, share: float) -> Filter:
    """A periodic blur, whose width is a ``share`` of the period."""
    width = share * length
    reach = round(_BLUR_REACH * width)
    offsets = np.arange(-reach, reach + 1)
    taps = np.exp(-0.5 * np.square(offsets / width))
    return Filter.of((np.arange(length)[:, None] + offsets) % length, taps / taps.sum(), length)


def _resized(images: Singles, shape: tuple[int, ...]) -> Singles:
    """Interpolate periodic images linearly."""
    if images.shape[-2:] == shape:
        return images
    return filtered(as_singles(images), list(map(_linear, images.shape[-2:], shape, strict=True)))


@lru_cache(256)
def _linear(length: int, count: int) -> Filter:
    below, shares = np.divmod(np.arange(count)[:, None] * length, count)
    return Filter.of((below + np.arange(2)) % length, np.hstack((count - shares, shares)) / count, length)
