"""How a linear elastic gel answers a force. Displacements are for a shear modulus of 1."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, as_floats

_BOTTOMLESS = 40.0  # wavenumber times thickness, past which the glass is not felt


@dataclass(frozen=True)
class Gel:
    """Pa, and µm. A gel with no thickness is a half-space; one with a thickness is bonded to glass."""

    young_modulus: float
    poisson_ratio: float
    thickness: float | None = None

    @property
    def shear_modulus(self) -> float:
        return self.young_modulus / (2 * (1 + self.poisson_ratio))


class Response(NamedTuple):
    """The displacement under a wave of surface traction, along and across the wave and down into the gel."""

    across: Floats
    along: Floats
    down: Floats
    along_from_down: Floats
    down_from_along: Floats


def layer_response(gel: Gel, wavenumbers: Floats, depth: float = 0.0) -> Response:
    """Solve Navier's equation in a layer, for positive ``wavenumbers`` (as in del Álamo et al. 2013).

    Motion along the wave goes as its sine, and motion downwards as its cosine.

    >>> round(float(layer_response(Gel(1, 0.5), np.array([2.0])).along[0]), 6)  # Boussinesq's (1 - ratio) / k
    0.25
    """
    ratio, down = gel.poisson_ratio, wavenumbers * depth
    bottom = np.minimum(wavenumbers * (gel.thickness or np.inf), down + _BOTTOMLESS)

    def decaying(s: Floats) -> Floats:
        """Rows: motion along and down, shear and normal stress. Columns: Papkovich's two solutions."""
        one, kappa = np.ones_like(s), 3 - 4 * ratio
        rows = [[one, s], [one, s + kappa], [-2 * one, 1 - 2 * s - kappa], [-2 * one, 4 * ratio - 4 - 2 * s]]
        return as_floats(np.moveaxis(np.array(rows) * np.exp(-s), -1, 0))

    def solutions(s: Floats) -> Floats:
        return np.concatenate((decaying(s), decaying(bottom - s) * [[1], [-1], [-1], [1]]), axis=2)

    conditions = np.concatenate((-solutions(0 * down)[:, 2:], solutions(bottom)[:, :2]), axis=1)
    moved = solutions(down)[:, :2] @ np.linalg.inv(conditions)[:, :, :2] / wavenumbers[:, None, None]
    across = (np.exp(-down) - np.exp(down - 2 * bottom)) / (1 + np.exp(-2 * bottom)) / wavenumbers
    return Response(across, moved[:, 0, 0], moved[:, 1, 1], moved[:, 0, 1], moved[:, 1, 0])


def kelvin(offsets: Floats, poisson_ratio: float, width: Floats | float = 0.0) -> Floats:
    """Return the (..., 3, 4) displacement at (..., 3) ``offsets`` from a source inside an unbounded gel.

    The columns are a unit force along each axis, and a unit gain of volume. A ``width`` spreads the source
    over a blob (Cortez 2001; de Goes and James 2017), which leaves the far field as it is.
    """
    spread = np.square(width)
    inverse = 1 / np.sqrt(np.square(offsets).sum(axis=-1) + spread)
    cubed, b = inverse**3, 1 / (4 * (1 - poisson_ratio))
    moved = np.empty((*offsets.shape, 4))
    moved[..., :3] = (b * cubed[..., None] * offsets)[..., None] * offsets[..., None, :]
    for axis in range(3):
        moved[..., axis, axis] += (1 - b) * inverse + spread * cubed / 2
    moved[..., 3] = offsets * (cubed * (1 + 1.5 * spread * inverse**2))[..., None]
    return moved / (4 * np.pi)


def kelvin_traction(offsets: Floats, normals: Floats, poisson_ratio: float) -> Floats:
    """Return the stress of :func:`kelvin`'s point sources times ``normals``, in the same layout."""
    distance = np.linalg.norm(offsets, axis=-1)[..., None, None]
    away = offsets[..., None] / distance
    normal = np.broadcast_to(normals, offsets.shape)[..., None]
    facing = away.swapaxes(-1, -2) @ normal
    skew = facing * np.eye(3) + away * normal.swapaxes(-1, -2) - normal * away.swapaxes(-1, -2)
    force = -(3 * facing * away * away.swapaxes(-1, -2) + (1 - 2 * poisson_ratio) * skew) / (
        2 * (1 - poisson_ratio)
    )
    volume = 2 * (normal - 3 * facing * away) / distance
    return as_floats(np.concatenate((force, volume), axis=-1) / (4 * np.pi * distance**2))
