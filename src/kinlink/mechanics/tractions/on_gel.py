"""A cell on top of a gel, seen in one plane of beads or in a stack."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import fft, ndimage

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.dense_field import DenseField
from kinlink.core.errors import InvalidInput, InvalidOption
from kinlink.core.matches import Matches
from kinlink.core.parallel import worker_count
from kinlink.matching.pixels.filters import Singles
from kinlink.mechanics.tractions.elasticity import Gel
from kinlink.mechanics.tractions.hidden_work import hidden_work
from kinlink.mechanics.tractions.loads import Loads, Solution
from kinlink.mechanics.tractions.measurements import Measurements, micrometres_per_unit
from kinlink.mechanics.tractions.surface_fit import Stage, SurfaceFit
from kinlink.mechanics.tractions.surface_model import Grid, SurfaceModel

_ONE_STAGE = (12, 30)  # rounds, and steps in each
_STAGES = {4: (2, 15), 2: (4, 15), 1: (3, 15)}  # the same for each coarsening
_MOST_WARPS = 6
_LINEAR = 0.5  # pixels, within which the images need no new warp
_SETTLED = 0.2  # the same once they have needed one: a peak then grows by a little in each round
_APART = 0.68  # beads stand apart if they fill less than this share of the boxes
_ROUNDS_APART = 6
_NODES_BETWEEN_BEADS = 2.5
_FEWEST_NODES = 48  # along the longer side
_NARROWEST_FIELD = 0.02  # its width over its length
_REACH = 3.0  # in the usual distances between measurements
_STRAY_SHARE = 0.002  # of the beads, which may lie above the surface
_SURFACE_ERROR = 1.0  # µm


def solve_on_gel(matches: Matches, gel: Gel, surface: float | None) -> Solution:
    """``surface`` is the z of the gel's top in µm, for a stack."""
    scale, dense = micrometres_per_unit(matches), matches.dense
    data = Measurements.of_beads(matches) if dense is None else Measurements.of_pixels(dense, scale)
    data.check_count()
    turn, notes = np.ones(len(matches.axes)), []
    if len(turn) == 3:
        surface, turn[0] = _find_surface(matches, data, surface)
        data = _by_depth(data, surface, turn, gel)
        side = "lower" if turn[0] > 0 else "higher"
        notes.append(f"the gel's surface is at z = {surface:.4g} µm, with the cell at {side} z")
    grid = (
        _grid_over(scale * matches.before.physical)
        if dense is None
        else Grid(scale * dense.origin[-2:], scale * dense.step[-2:], dense.shape[-2:])
    )
    with fft.set_workers(worker_count()):
        if dense is None or len(dense.shape) == 3:
            fit = SurfaceFit.of(
                [Stage(SurfaceModel.of(gel, grid, data.places, data.from_pixels), data, *_ONE_STAGE)]
            )
        else:
            fit = _fit_plane(gel, grid, data, dense, scale)
    positions = grid.positions if surface is None else np.insert(grid.positions, 0, surface, axis=1)
    supported = _near_data(grid, data)
    loads = _loads(fit, positions, turn, fit.amplitudes)
    hidden = hidden_work(loads.forces, grid, supported, fit.data, gel)
    return Solution(
        loads._replace(hidden_work=hidden),
        partial(_draw, fit, positions, turn, hidden),
        np.full(len(positions), grid.step.prod()),
        supported,
        noise=None if data.from_pixels else fit.noise,
        shape=grid.shape,
        notes=tuple(notes),
    )


def _fit_plane(gel: Gel, grid: Grid, data: Measurements, dense: DenseField, scale: float) -> SurfaceFit:
    """The images were compared under a smooth field, which falls short at a steep adhesion.

    Pixels tell a step only if it is small, so warp them by the elastic field and fit again until it settles.
    """
    by_bead = bool(data.textured.sum() < _APART * dense.supported.sum())
    data = Measurements.of_pixels(dense, scale, by_bead=True) if by_bead else data
    fit = SurfaceFit.of(_stages(gel, grid, data, dense, scale, by_bead))
    measure, warped, least = None, dense.displacements, _LINEAR / (1 + by_bead)
    for _ in range(_MOST_WARPS):
        elastic = as_floats(fit.fitted.T.reshape(warped.shape) / scale)
        pixels = np.linalg.norm((elastic - warped) / dense.before.spacing, axis=-1).ravel()
        if dense.rewarp is None or pixels[data.textured].max() < least:
            break
        measure, warped, least = measure or dense.rewarp(), elastic, _SETTLED
        better = Measurements.of_pixels(dense.about(warped, measure), scale, by_bead=by_bead)
        fit = fit.refitted(better, _STAGES[1][1])
    return fit


def _stages(
    gel: Gel, grid: Grid, data: Measurements, dense: DenseField, scale: float, by_bead: bool
) -> Iterator[Stage]:
    """Go from coarse to fine, since a step on a coarse grid costs little."""
    efforts = _STAGES | {1: (_ROUNDS_APART, _STAGES[1][1])} if by_bead else _STAGES
    for coarsening, effort in (efforts if min(grid.shape) >= _FEWEST_NODES else {1: _ONE_STAGE}).items():
        pooled = data if coarsening == 1 else Measurements.of_pixels(dense, scale, coarsening)
        yield Stage(SurfaceModel.of(gel, grid, pooled.places, True, coarsening), pooled, *effort)


def _loads(fit: SurfaceFit, positions: Floats, turn: Floats, amplitudes: Singles) -> Loads:
    model = fit.learner.model
    traction, moved = fit.surface(amplitudes)
    return Loads(
        positions, traction * (turn * model.gel.shear_modulus * model.grid.step.prod()), moved * turn
    )


def _draw(fit: SurfaceFit, positions: Floats, turn: Floats, hidden: Floats, seed: int) -> Loads:
    """The hidden work is an estimate that may be wrong by its own size."""
    return _loads(fit, positions, turn, fit.draw(seed))._replace(hidden_work=2 * (seed % 2) * hidden)


def _grid_over(places: Floats) -> Grid:
    """The grid follows from the reference alone, so that all frames of a series share it."""
    low, extents = places.min(axis=0)[-2:], np.ptp(places, axis=0)
    spreads = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(places[:, -2:].T))))
    if spreads[0] <= _NARROWEST_FIELD * spreads[1]:
        raise InvalidInput(
            "The beads lie along a line, which fixes no tractions. Give a wider field of view."
        )
    apart = max((extents[-n:].prod() / len(places)) ** (1 / n) for n in (2, len(extents)))
    step = float(f"{min(apart / _NODES_BETWEEN_BEADS, extents[-2:].max() / _FEWEST_NODES):.2g}")
    origin = np.floor(low / step) * step
    return Grid(origin, np.full(2, step), tuple(int(n) + 2 for n in (low + extents[-2:] - origin) // step))


def _near_data(grid: Grid, data: Measurements) -> Bools:
    empty = np.ones(grid.shape, bool)
    empty[grid.nearest(data.places[data.weights > 0])] = False
    return np.asarray(ndimage.distance_transform_edt(empty) <= _REACH / np.sqrt(1 - empty.mean())).ravel()


def _find_surface(matches: Matches, data: Measurements, stated: float | None) -> tuple[float, float]:
    """Return the z of the surface, and 1 if depth grows with z, else -1. The gel ends where its beads do."""
    heights = data.places[data.weights >= np.median(data.weights[data.weights > 0]), 0]
    if len(matches) * _STRAY_SHARE >= 0.2 or not data.from_pixels:
        heights = matches.positions[:, 0] * micrometres_per_unit(matches)
    low, middle, high = np.quantile(heights, (_STRAY_SHARE, 0.5, 1 - _STRAY_SHARE))
    if stated is not None:
        return stated, 1.0 if stated < middle else -1.0
    # The gel moves most on the cell's side. If the two halves move alike, the stack was taken from below.
    squares = np.square(data.displacements - np.average(data.displacements, 1, data.weights)[:, None]).sum(
        axis=0
    )
    below = data.places[:, 0] < middle
    lower, upper = (np.average(squares, weights=data.weights * side + 1e-100) for side in (below, ~below))
    return (float(low), 1.0) if lower > 1.1 * upper and high - low > _SURFACE_ERROR else (float(high), -1.0)


def _by_depth(data: Measurements, surface: float, turn: Floats, gel: Gel) -> Measurements:
    """Return the measurements in the gel, with depth in the place of z."""
    places = (data.places - (surface, 0, 0)) * turn
    inside = (places[:, 0] > -_SURFACE_ERROR) & (places[:, 0] < (gel.thickness or np.inf) + _SURFACE_ERROR)
    if data.weights[inside].sum() < data.weights.sum() / 2:
        raise InvalidOption(
            f"Most beads lie outside a gel whose surface is at z = {surface:.4g} µm. Check the "
            "surface and the thickness, which are in µm."
        )
    places[:, 0] = np.clip(places[:, 0], 0, gel.thickness)
    information = data.information * np.outer(turn, turn)[..., None]
    turned = replace(
        data, places=places, displacements=data.displacements * turn[:, None], information=information
    )
    return turned.take(inside & (data.weights > 0))
