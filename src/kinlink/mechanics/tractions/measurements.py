"""The displacements that forces are fitted to, in µm, whether they come from beads or from pixels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.spatial import KDTree

from kinlink.core.arrays import Bools, Floats, Ints, as_floats, as_ints
from kinlink.core.dense_field import DenseField
from kinlink.core.errors import InvalidInput
from kinlink.core.matches import Matches
from kinlink.core.points import Points
from kinlink.formats.images.pixels import in_micrometres
from kinlink.formats.reading import spelled
from kinlink.mechanics.tractions.false_matches import screen

FEWEST_BEADS = 30
_MEDIAN_DEVIATION = 0.6745  # of a normal variable
_NEIGHBOURS_AN_AXIS = 8
_OFF_CENTRE = 0.35  # of a box's width
_TEXTURED = 0.25  # of the mean weight of a box
_OUTLIER = 4.0  # standard errors
_MODEL_ERROR = 0.15  # a misfit of this share of the displacement is no sign of a false match
_LEAST_NOISE = 1e-2  # of the usual displacement, for data with no noise at all


@dataclass(frozen=True, eq=False)
class Measurements:
    """Vectors have their components first, which keeps the arithmetic on them fast."""

    places: Floats
    """(n, d)"""
    displacements: Floats
    """(d, n)"""
    information: Floats
    """(d, d, n): the inverse covariance. For beads it is relative, and their noise is yet to be learnt."""
    from_pixels: bool = False

    @classmethod
    def of_beads(cls, matches: Matches) -> Self:
        scale, trust = micrometres_per_unit(matches), np.nan_to_num(matches.confidence, nan=1.0)
        information = np.eye(len(matches.axes))[..., None] * np.clip(trust, 0.01, 1)
        return cls(scale * matches.positions, scale * matches.displacements.T, information)

    @classmethod
    def of_pixels(cls, dense: DenseField, scale: float, coarsening: int = 1, by_bead: bool = False) -> Self:
        """Return a measurement for every ``coarsening``-th node, which pools the boxes around it."""
        ndim, every = len(dense.shape), slice(None, None, coarsening)
        kept = (..., every, every)
        smooth = as_floats(np.moveaxis(dense.displacements, -1, 0))
        information = as_floats(np.moveaxis(dense.information, (-2, -1), (0, 1)))
        pull: Floats = np.moveaxis(dense.right_side, -1, 0) - np.einsum(
            "ij...,j...->i...", information, smooth
        )
        if by_bead:
            information, pull = _by_bead(information, pull)
        information, pull = (
            _pooled(each, coarsening)[kept].reshape(*each.shape[:-ndim], -1) for each in (information, pull)
        )
        # Along a direction of which a box says nothing, it takes the smooth field's value.
        ridge = np.eye(ndim)[..., None] * (1e-6 * np.trace(information) + 1e-30)
        own = smooth[kept].reshape(ndim, -1) + _solved(information + ridge, pull[:, None])[:, 0]
        # A box stands for its centre, but its beads lie anywhere in it and do not stretch with the gel.
        slopes = np.swapaxes(np.gradient(smooth[kept], axis=range(1, ndim + 1)), 0, 1).reshape(
            information.shape
        )
        blur = np.einsum("ikn,jkn->ijn", slopes, slopes) * (_OFF_CENTRE / coarsening) ** 2
        information = _solved(
            np.eye(ndim)[..., None] + np.einsum("ikn,kjn->ijn", information, blur), information
        )
        places = np.moveaxis(dense.positions, -1, 0)[kept].reshape(ndim, -1).T
        return cls(scale * places, scale * own, information / scale**2, from_pixels=True)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def weights(self) -> Floats:
        """(n,): the mean information along y and x."""
        return as_floats((self.information[-1, -1] + self.information[-2, -2]) / 2)

    @property
    def textured(self) -> Bools:
        """(n,): where there is a bead."""
        return self.weights > (_TEXTURED * self.weights.mean() if self.from_pixels else 0)

    def take(self, rows: Ints | Bools) -> Self:
        parts = self.displacements[:, rows], self.information[..., rows]
        return replace(self, places=self.places[rows], displacements=parts[0], information=parts[1])

    def check_count(self) -> None:
        if (count := np.count_nonzero(self.weights)) < FEWEST_BEADS:
            raise InvalidInput(
                f"The gel's displacement is known at {count} places, and forces need "
                f"{FEWEST_BEADS}. Give a wider field of view, or check the mask."
            )

    def first_noise_and_trust(self) -> tuple[Floats, Floats]:
        """Return a rough :meth:`noise`, and 0 for a false match or else 1."""
        if self.from_pixels:
            return np.ones(len(self.displacements)), np.ones(len(self))
        misses, true = screen(as_floats(self.places), as_floats(self.displacements.T), self.neighbours())
        return self.noise(misses.T), true.round()

    def neighbours(self) -> Ints:
        count = _NEIGHBOURS_AN_AXIS * self.places.shape[1]
        return as_ints(KDTree(self.places).query(self.places, range(2, count + 2))[1])

    def noise(self, residuals: Floats, n_fitted: float = 0.0) -> Floats:
        """Return the (d,) factor by which the errors exceed what :attr:`information` says."""
        if self.from_pixels:
            return np.ones(len(residuals))
        sizes = np.abs(residuals) * np.sqrt(self.weights)
        noise = np.median(sizes, axis=1)
        noise[-2:] = np.median(sizes[-2:])
        noise /= _MEDIAN_DEVIATION * np.sqrt(max(1 - n_fitted / residuals.size, 0.25))
        return as_floats(np.maximum(noise, _LEAST_NOISE * self.displacements.std(axis=1).max() + 1e-6))

    def trust(self, residuals: Floats, noise: Floats) -> Floats:
        """Return Huber's weights. They never reach 0, since a fit that is still smooth misses true peaks."""
        scaled = residuals / noise[:, None]
        misfit = np.einsum("in,ijn,jn->n", scaled, self.information, scaled)
        moved = np.square((self.displacements - residuals) / noise[:, None]).sum(axis=0) * self.weights
        return as_floats(1 / np.sqrt(1 + misfit / (_OUTLIER**2 + _MODEL_ERROR**2 * moved)))


def _pooled(images: Floats, factor: int) -> Floats:
    """Share each node among the ``factor``-th nodes on either side of it."""
    tent = 1 - np.abs(np.arange(1 - factor, factor)) / factor
    for axis in (-2, -1)[: 2 * (factor > 1)]:
        images = ndimage.correlate1d(images, tent, axis, mode="constant")
    return images


def _by_bead(information: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """Hand each box's evidence to the best of the boxes around it.

    The boxes of one bead all move with its centre. Apart, they would claim that the gel has no strain there.
    """
    weights = np.trace(information)
    windows = sliding_window_view(np.pad(weights, 1, constant_values=-1), (3, 3)).reshape(-1, 9)
    down, across = np.divmod(windows.argmax(axis=1), 3)
    best = np.arange(weights.size) + (down - 1) * weights.shape[1] + across - 1

    def summed(images: Floats) -> Floats:
        sums = [np.bincount(best, each, weights.size) for each in images.reshape(-1, weights.size)]
        return as_floats(np.reshape(sums, images.shape))

    return summed(information), summed(pull)


def _solved(matrices: Floats, right_sides: Floats) -> Floats:
    """Solve (d, d, n) systems for (d, k, n), by an elimination that is far quicker than n calls of LAPACK."""
    rows = np.concatenate((matrices, right_sides), axis=1)
    for axis in range(len(rows)):
        pivot = rows[axis] / rows[axis, axis]
        rows -= rows[:, axis, None] * pivot
        rows[axis] = pivot
    return rows[:, len(rows) :]


def micrometres_per_unit(matches: Matches | Points) -> float:
    """A spacing that is given for an input with no unit is in µm."""
    if scale := in_micrometres(1, matches.unit):
        return scale
    if matches.spacing is None:
        raise InvalidInput(
            f"Forces need the pixel size, and the input states none. Give {spelled('spacing')} in µm when "
            "you match the beads; for positions that are in µm already, give 1."
        )
    return 1.0
