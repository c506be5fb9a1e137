"""The displacement that two images show, on a grid of nodes, with the evidence that it was fitted to."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, as_floats

type Measure = Callable[[Floats], tuple[Floats, Floats]]
"""Given a change of the field in pixels, returns the information and the pull that each box then has."""


@dataclass(frozen=True, eq=False)
class FrameImage:
    """One time point of an image, whose channels are read on demand."""

    read: Callable[[int], NDArray[Any]] = field(repr=False)
    """Returns a channel as a (z,) y, x array. The centre of its first voxel is at the origin."""
    spacing: tuple[float, ...]
    """The physical size of a voxel, or ones where it is not known."""
    channel: int = 0
    """The channel of the beads."""
    n_channels: int = 1


@dataclass(frozen=True, eq=False, repr=False)
class DenseField:
    """The displacement on a grid, fitted to the pixels of two images.

    Nodes lie in the first frame. Lengths are physical, and all axes run in (z,) y, x order.

    Each node is the centre of a box of pixels, ``step`` wide, and the boxes tile the image. With no prior,
    the pixels give any field ``u`` the log likelihood ``sum(right_side . u - u . information . u / 2)`` over
    the nodes. It is scaled to the noise that the images show, and boxes count as independent.
    """

    origin: Floats
    """(d,): where the first node is."""
    step: Floats
    """(d,): the distance between nodes."""
    displacements: Floats
    """(*shape, d): the estimate, free of drift. It is finite even where it is not supported."""
    information: Floats
    """(*shape, d, d): the inverse covariance of each box's own measurement; singular where it is blank."""
    right_side: Floats
    """(*shape, d): ``information`` times that measurement, free of drift."""
    supported: Bools
    """(*shape,): where the images bear the estimate out. Elsewhere ``information`` is zero."""
    noise_floor: Floats
    """(d,): the usual standard error of the estimate along each axis."""
    agreement: float
    """The correlation of the images' fine detail, once the second is warped back onto the first."""
    before: FrameImage
    after: FrameImage
    from_pixels: Floats
    """(d, d): turns a change of the field that warps the images into one of ``displacements``."""
    rewarp: Callable[[], Measure] | None = None
    """Makes the images ready for :meth:`about`. They take much memory, so they are not kept ready."""

    def __repr__(self) -> str:
        return (
            f"<DenseField: {' x '.join(map(str, self.shape))} nodes, {self.supported.mean():.0%} supported>"
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.supported.shape

    @property
    def positions(self) -> Floats:
        """(*shape, d): where the nodes are."""
        return as_floats(self.origin + self.step * np.moveaxis(np.indices(self.shape), 0, -1))

    def minus(self, motion: Floats) -> Self:
        """Return the field and its evidence without ``motion``, which is (d,) or (*shape, d)."""
        pull = np.einsum("...ij,...j->...i", self.information, motion)
        return replace(self, displacements=self.displacements - motion, right_side=self.right_side - pull)

    def about(self, displacements: Floats, measure: Measure) -> Self:
        """Return the evidence of the images once they are warped by other ``displacements``."""
        information, pull = measure((displacements - self.displacements) @ np.linalg.inv(self.from_pixels).T)
        own = replace(
            self,
            displacements=np.zeros_like(pull),
            information=information * self.supported[..., None, None],
            right_side=pull * self.supported[..., None],
            from_pixels=np.eye(len(self.shape)),
        )
        return replace(own.mapped(displacements, self.from_pixels), noise_floor=self.noise_floor)

    def mapped(self, displacements: Floats, matrix: Floats) -> Self:
        """Return the evidence about other ``displacements``, whose changes are ``matrix`` times ours."""
        inverse, ndim = np.linalg.inv(matrix), len(matrix)
        pull = self.right_side - np.einsum("...ij,...j->...i", self.information, self.displacements)
        information = (self.information.reshape(-1, ndim**2) @ np.kron(inverse, inverse)).reshape(
            self.information.shape
        )
        right_side = np.einsum("...ij,...j->...i", information, displacements)
        right_side += (pull.reshape(-1, ndim) @ inverse).reshape(pull.shape)
        floor = np.sqrt(matrix**2 @ self.noise_floor**2)
        return replace(
            self,
            displacements=displacements,
            information=information,
            right_side=right_side,
            noise_floor=floor,
            from_pixels=matrix @ self.from_pixels,
        )
