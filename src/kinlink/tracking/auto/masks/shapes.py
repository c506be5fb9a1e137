"""Each object as an ellipse or ellipsoid. Moments add up, so several objects can be weighed as one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.points import Points
from kinlink.core.search import UNIT_BALL, Forest
from kinlink.core.tables import wrap

_VOXEL_VARIANCE = 1 / 12  # which keeps an object that is one voxel thin from being flat
_CLOSEST_SHARE = 0.05  # without outlines, this share of the objects is taken to touch a neighbour
_SAMPLE = 5_000


@dataclass(frozen=True)
class Shapes:
    centres: Floats
    """(n, d), physical."""
    sizes: Floats
    """Areas or volumes."""
    moments: Floats
    """(n, d, d): the covariance of the places inside each object."""
    outlined: bool
    """Whether the moments were measured. If not, they are those of a ball."""

    @classmethod
    def of(cls, points: Points, sizes: Floats, movie: Forest) -> Self:
        """Return the shapes in the order of ``movie``. ``sizes`` has one for each row, in any unit."""
        ndim = len(points.axes)
        centres, sizes = points.physical[movie.rows], sizes[movie.rows]
        if (measured := _measured_moments(points)) is not None:
            moments = measured[movie.rows]
            volumes = UNIT_BALL[ndim] * np.sqrt(np.linalg.det((ndim + 2) * moments))
            return cls(centres, sizes * np.median(volumes / sizes), moments, True)
        radii = sizes ** (1 / ndim)
        sizes = UNIT_BALL[ndim] * (radii * _unit_of_radii(radii, movie)) ** ndim
        return cls(centres, sizes, ball_moments(sizes, ndim), False)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def ndim(self) -> int:
        return int(self.centres.shape[1])

    @cached_property
    def radii(self) -> Floats:
        return np.asarray((self.sizes / UNIT_BALL[self.ndim]) ** (1 / self.ndim))

    @cached_property
    def forms(self) -> Floats:
        """The logarithm of the moments over a ball's: how spread out, then how stretched along each way.

        There are no columns without outlines.
        """
        if not self.outlined:
            return np.empty((len(self), 0))
        variances, axes = np.linalg.eigh(self.moments)
        logs = np.log(variances * (self.ndim + 2) / self.radii[:, None] ** 2)
        spread = logs.mean(axis=1, keepdims=True)
        stretch = (axes * (logs - spread)[:, None]) @ axes.swapaxes(-1, -2)
        rows, columns = np.triu_indices(self.ndim)
        return np.column_stack((spread, stretch[:, rows[:-1], columns[:-1]]))

    def take(self, which: Ints) -> Shapes:
        return Shapes(self.centres[which], self.sizes[which], self.moments[which], self.outlined)

    def with_unions(self, parts: Ints) -> Shapes:
        """Return these shapes, followed by the union of each row of ``parts``, in which -1 is no object."""
        sizes = self.sizes[parts] * (parts >= 0)
        shares = sizes / sizes.sum(axis=1, keepdims=True)
        centres = np.einsum("mk,mkd->md", shares, self.centres[parts])
        moments = np.zeros((len(parts), self.ndim, self.ndim))
        for part, share in zip(parts.T, shares.T, strict=True):
            offsets = self.centres[part] - centres
            moments += share[:, None, None] * (self.moments[part] + offsets[:, :, None] * offsets[:, None])
        return Shapes(
            np.concatenate((self.centres, centres)),
            np.concatenate((self.sizes, sizes.sum(axis=1))),
            np.concatenate((self.moments, moments)),
            self.outlined,
        )

    def extents(self, objects: Ints, directions: Floats) -> Floats:
        """Return how far each object stretches from its centre along a unit direction."""
        variances = np.einsum("ni,nij,nj->n", directions, self.moments[objects], directions)
        return np.asarray(np.sqrt((self.ndim + 2) * variances))

    def separations(self, one: Ints, other: Ints) -> Floats:
        """Return the factor by which two objects must grow to touch (Perram and Wertheim 1985)."""
        apart = self.centres[other] - self.centres[one]
        if not self.outlined:
            return np.asarray(np.linalg.norm(apart, axis=1) / (self.radii[one] + self.radii[other]))
        share = self.radii[one] / (self.radii[one] + self.radii[other])
        blend = (1 - share)[:, None, None] * self.moments[one] + share[:, None, None] * self.moments[other]
        squared = (apart * np.linalg.solve(blend, apart[..., None])[..., 0]).sum(axis=1)
        return np.asarray(np.sqrt(share * (1 - share) * squared / (self.ndim + 2)))


def ball_moments(sizes: Floats, ndim: int) -> Floats:
    return np.asarray((sizes[:, None, None] / UNIT_BALL[ndim]) ** (2 / ndim) / (ndim + 2) * np.eye(ndim))


def _measured_moments(points: Points) -> Floats | None:
    """Read the columns ``moment_yy``, ``moment_yx`` and so on, which are in the unit of the positions."""
    ndim = len(points.axes)
    names = [f"moment_{max(pair)}{min(pair)}" for pair in product(points.axes, repeat=2)]
    if not set(names) <= set(wrap(points.table).columns):
        return None
    moments = np.column_stack([points.column(name) for name in names]).reshape(-1, ndim, ndim)
    voxel = np.array(points.spacing or (1.0,) * ndim)
    moments = (moments + _VOXEL_VARIANCE * np.eye(ndim)) * np.outer(voxel, voxel)
    are_shapes = np.isfinite(moments).all() and all(
        (np.linalg.det(moments[:, :size, :size]) > 0).all() for size in range(1, ndim + 1)
    )
    return moments if are_shapes else None


def _unit_of_radii(radii: Floats, movie: Forest) -> float:
    """A table does not say how its sizes relate to its positions, so the closest neighbours set the unit."""
    sample = np.arange(0, len(radii), len(radii) // _SAMPLE + 1)
    frame_index = np.searchsorted(movie.starts, sample, "right") - 1
    found, squared = movie.nearest(movie.positions[sample], 2, group_index=frame_index)
    separations = np.sqrt(squared[:, 1]) / (radii[sample] + radii[found[:, 1]])
    separations = separations[np.isfinite(separations) & (separations > 0)]
    return float(np.quantile(separations, _CLOSEST_SHARE)) if len(separations) else 1.0
