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


def kelvin_field(offsets: Floats, poisson_ratio: float, width: Floats | float, strengths: Floats) -> Floats:
    """Return the (3, ...) displacement at (3, ...) ``offsets`` from a source inside an unbounded gel.

    Its (4, ...) ``strengths`` are a force and a gain of volume. A ``width`` spreads the source over a blob
    (Cortez 2001; de Goes and James 2017), which leaves the far field as it is.
    """
    spread, force, b = np.square(width), strengths[:3], 1 / (4 * (1 - poisson_ratio))
    squared = 1 / (np.einsum("i...,i...->...", offsets, offsets) + spread)
    inverse, core = np.sqrt(squared) / (4 * np.pi), spread * squared
    outwards = b * np.einsum("i...,i...->...", offsets, force) + (1 + 1.5 * core) * strengths[3]
    moved = offsets * (inverse * squared * outwards)
    moved += inverse * (1 - b + core / 2) * force
    return as_floats(moved)


def kelvin(offsets: Floats, poisson_ratio: float, width: Floats | float = 0.0) -> Floats:
    """Return the (..., 3, 4) displacement at (..., 3) ``offsets``, for a unit of each of those strengths."""
    offsets, units = (
        as_floats(np.moveaxis(offsets, -1, 0)),
        np.eye(4).reshape(4, 4, *[1] * (offsets.ndim - 1)),
    )
    moved = np.array([kelvin_field(offsets, poisson_ratio, width, each) for each in units])
    return np.moveaxis(moved, (0, 1), (-1, -2))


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
