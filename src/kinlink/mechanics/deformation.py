"""Displacement, deformation gradient and strain: at the beads, at any points, or on a grid."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.errors import InvalidInput, InvalidNeighbours, InvalidOption
from kinlink.core.matches import Matches
from kinlink.core.method import GATE, Rule, whole_number
from kinlink.core.points import Points, Spacing
from kinlink.core.tables import Table, new_table
from kinlink.formats.exchange import vtk
from kinlink.formats.files import FilePath
from kinlink.formats.images.movie import ImageSource
from kinlink.formats.sources import Source, read_points
from kinlink.formats.tables.match_table import save_measured
from kinlink.matching.pixels.sampling import sample
from kinlink.mechanics.cell_mask import CellMask
from kinlink.mechanics.interpolation import Interpolator

MOST_NODES = 10_000_000

_USUAL_NEIGHBOURS = {2: 20, 3: 32}
FIT_NEIGHBOURS = Rule(
    "a whole number from 12 to 500",
    lambda value: whole_number(12).accepts(value) and value <= 500,
    error=InvalidNeighbours,
).or_none()


@dataclass(frozen=True, eq=False, repr=False)
class Deformation:
    """How the gel is deformed at some places of the first frame. NaN marks what the data do not support.

    Lengths are physical, and all axes of vectors and tensors run in (z,) y, x order.
    """

    matches: Matches
    positions: Floats
    """(n, 2|3): where it was measured."""
    displacements: Floats
    """(n, 2|3): how far the gel moved there."""
    gradients: Floats
    """(n, 2|3, 2|3): the deformation gradient. ``F[i, j]`` is how i after varies with j before."""
    sources: tuple[Path, ...]
    """The files that were read, which no output may replace."""
    shape: tuple[int, ...] | None = None
    """For a grid, the nodes along each axis: ``displacements.reshape(*shape, -1)`` is an image."""
    step: float | None = None
    """For a grid, the distance between nodes."""

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<Deformation: {len(self):,} places, {self.supported.sum():,} supported>"

    @property
    def axes(self) -> tuple[str, ...]:
        return self.matches.axes

    @property
    def unit(self) -> str | None:
        return self.matches.unit

    @property
    def supported(self) -> Bools:
        """(n,): where the gradient is known along some axis."""
        return np.asarray(np.isfinite(self.gradients[:, 0]).any(axis=1))

    @cached_property
    def strain(self) -> Floats:
        """(n, 2|3, 2|3): the Green-Lagrange strain (F'F - I) / 2, which no rotation changes."""
        return as_floats((self.gradients.swapaxes(-1, -2) @ self.gradients - np.eye(len(self.axes))) / 2)

    @property
    def small_strain(self) -> Floats:
        """(n, 2|3, 2|3): the strain of linear elasticity, (F + F') / 2 - I."""
        return as_floats((self.gradients + self.gradients.swapaxes(-1, -2)) / 2 - np.eye(len(self.axes)))

    @property
    def volume_ratio(self) -> Floats:
        """(n,): the volume (or area) after over that before, det F."""
        with np.errstate(invalid="ignore"):
            return as_floats(np.linalg.det(self.gradients))

    @cached_property
    def table(self) -> Table:
        """One row a place, with :meth:`columns`. It is of the input's type, or else a polars table."""
        return new_table(self.columns(), self.matches.before.source_table)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the place, displacement, F, strain and volume ratio. Masked entries are empty cells."""
        axes = list(enumerate(self.axes))
        measured = {f"d{name}": self.displacements[:, axis] for axis, name in axes}
        measured |= {f"F_{a}{b}": self.gradients[:, i, j] for (i, a), (j, b) in product(axes, axes)}
        for (i, a), (j, b) in combinations_with_replacement(axes, 2):
            measured[f"strain_{b}{a}"] = self.strain[:, i, j]
        measured["volume_ratio"] = self.volume_ratio
        places = dict(zip(self.axes, self.positions.T, strict=True))
        return self.matches.with_frame(
            places | {name: np.ma.masked_invalid(values) for name, values in measured.items()}
        )

    def summary(self) -> list[str]:
        """Return a few lines that tell a person what was found."""
        grid = (
            f", on a grid of {' x '.join(map(str, self.shape))} with step {self.step:g}" if self.shape else ""
        )
        by = "beads" if self.matches.dense is None else "the images"
        lines = [f"{self.supported.sum():,} of {len(self):,} places are supported by {by}{grid}"]
        if self.supported.any():
            largest = np.fmax.reduce(np.abs(self.strain[self.supported]), axis=(1, 2))
            lines.append(
                f"largest part of the strain: median {np.median(largest):.3g}, most {largest.max():.3g}"
            )
        return lines

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Write the result, whole or not at all, as a table or for ParaView (``.vtk``)."""
        save_measured(self.matches, self.columns, self._write_vtk, path, format, self.sources)

    def _write_vtk(self, path: Path) -> None:
        gradients = np.tile(np.eye(3), (len(self), 1, 1))  # a plane keeps its thickness
        gradients[:, -len(self.axes) :, -len(self.axes) :] = self.gradients
        fields = {
            "displacement": self.displacements,
            "strain": self.strain,
            "supported": as_floats(self.supported),
            "deformation_gradient": gradients,
            "volume_ratio": self.volume_ratio,
        }
        if self.shape and self.step:
            vtk.write_grid(self.shape, self.positions[0], self.step, fields, path)
        else:
            vtk.write_points(self.positions, fields, path)


def deformation(
    matches: Matches,
    at: Source | None = None,
    *,
    mask: ImageSource | None = None,
    mask_spacing: Spacing | None = None,
    n_neighbours: int | None = None,
) -> Deformation:
    """Measure the deformation at the paired beads, or ``at`` physical places: an array, a table or a path.

    Matches from images give the field that was fitted to their pixels. Otherwise, or given ``n_neighbours``,
    a quadratic is fitted to the displacements of so many beads around each place (by default 32 in 3D and 20
    in 2D); more of them give a smoother result. A bead keeps its own, measured displacement.
    ``mask`` is an image of the first frame that is not zero in the cell, with voxels of size ``mask_spacing``
    (by default those of the beads). No fit reaches across it, and it is blank itself, unless it lies on a
    plane of beads.

    >>> import kinlink as kl
    >>> gel = kl.simulation.gels.still(500, ndim=2).moved(stretch=1.01)
    >>> found = deformation(kl.match(gel.before, gel.after, kl.Fvrm()), at=[[0, 0], [0, 9]])
    >>> found.gradients[:, 1, 1].round(4).tolist()
    [1.01, nan]
    """
    if not isinstance(matches, Matches):
        raise InvalidInput(
            "Give the result of kinlink.match, or series.matches(frame) for a frame of a series."
        )
    if matches.failed:
        raise InvalidInput(f"No deformation can be measured. {matches.doubt}")
    FIT_NEIGHBOURS.check("n_neighbours", n_neighbours)
    if mask is None and mask_spacing is not None:
        raise InvalidOption("mask_spacing is given without a mask. Give both, or neither.")
    cell = None if mask is None else CellMask.of(mask, matches.before, mask_spacing)
    sources = matches.sources + (cell.sources if cell else ())
    if at is None:
        places = matches.positions
    else:
        points = read_points(at, single_frame=True)
        if points.axes != matches.axes:
            raise InvalidInput(
                f"The places lack or add an axis. Give {', '.join(matches.axes)}, as the beads have."
            )
        places, sources = points.physical, sources + points.sources
    ndim = len(matches.axes)
    if matches.dense is not None and n_neighbours is None:
        displacements, slopes = sample(matches.dense, places)
        if cell is not None and ndim == 3:
            inside = cell.covers(places)
            displacements[inside], slopes[inside] = np.nan, np.nan
        return Deformation(matches, places, displacements, slopes + np.eye(ndim), sources)
    field = Interpolator.of(
        matches.positions, matches.displacements, n_neighbours or _USUAL_NEIGHBOURS[ndim], cell
    )
    displacements, slopes = field.at(places)
    displacements = matches.displacements if at is None else displacements
    return Deformation(matches, places, displacements, slopes + np.eye(ndim), sources)


def deformation_grid(matches: Matches, step: float | None = None, **options: Any) -> Deformation:
    """Measure the deformation on a grid over the beads, with the ``options`` of :func:`deformation`.

    ``step`` is physical; the default gives about one node a bead, or from images one for every four pixels
    along x. Nodes lie on its whole multiples, so that the grids of a series coincide. An axis along which
    the beads span less than a step gets one layer.
    """
    GATE.or_none().check("step", step)
    if not isinstance(matches, Matches) or matches.failed:
        return deformation(matches)  # which says why not
    dense = matches.dense
    beads = (
        matches.before.physical
        if dense is None
        else dense.origin + dense.step * np.outer([0, 1], np.subtract(dense.shape, 1))
    )
    low, high = beads.min(axis=0), beads.max(axis=0)
    usual = _usual_step(high - low, len(beads)) if dense is None else float(dense.step[-1])
    step = float(step or usual)
    flat = high - low < step
    origin = np.where(flat, np.median(beads, axis=0), np.ceil(low / step) * step)
    counts = np.where(flat, 1, np.floor((high - origin) / step) + 1)
    if (nodes := math.prod(counts.tolist())) > MOST_NODES:
        raise InvalidOption(
            f"A grid step of {step:g} gives {nodes:.3g} nodes, and the limit is {MOST_NODES:,}. A step of "
            f"{usual:g} shows all that was measured."
        )
    shape = tuple(map(int, counts))
    places = origin + step * np.indices(shape).reshape(len(shape), -1).T
    return replace(deformation(matches, Points.from_frames([places]), **options), shape=shape, step=step)


def _usual_step(extents: Floats, n_beads: int) -> float:
    """Return the side of the cube that holds one bead; or of the square, if the beads lie in a thin layer."""
    sides = (np.cumprod(np.sort(extents)[::-1]) / n_beads) ** (1 / np.arange(1, len(extents) + 1))
    return float(f"{sides.max():.2g}") or 1.0
