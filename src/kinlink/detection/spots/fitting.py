"""Fits a Gaussian on a sloping background to each peak, with its neighbours taken out of the image.

Every term of the model is a product of one curve an axis, so the equations of a Newton step come from
short sums along the axes and a single pass over the spot's window.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import checkpoint, slices
from kinlink.core.search import Forest
from kinlink.detection.spots.filters import Volume

NARROWEST = 0.5
"""The least width, in voxels. A narrower Gaussian says nothing of where in its voxel it lies."""

_WINDOW = 3.2  # widths to either side of a peak
_SWEEPS = 16
_SETTLED = 0.03  # of a width: Newton's next step would be about the square of this
_NEIGHBOURLY = 5.0  # widths: spots this close disturb each other's fits
_VOXELS_A_CALL = 1 << 24

# The curve that each unknown has along z, y and x. With u the distance from the centre in widths and g
# the Gaussian, the curves are 0: g, 1: g u, 2: g u u, 3: 1, 4: u.
_CURVES = np.array(
    [
        *([3, 3, 3], [4, 3, 3], [3, 4, 3], [3, 3, 4]),  # the background and its slopes
        [0, 0, 0],  # the height
        *([1, 0, 0], [0, 1, 0], [0, 0, 1]),  # the centre
        *([2, 0, 0], [0, 2, 0], [0, 0, 2]),  # the widths
        *([1, 1, 0], [1, 0, 1], [0, 1, 1]),  # the shears, which are measured but are no part of the model
    ]
)
_HEIGHT, _CENTRE, _WIDTHS, _UNKNOWNS = 4, 5, 8, 11


class Model(NamedTuple):
    """What is expected of a spot."""

    widths: Floats
    focus: float = 0.55
    """Residuals are weighed by the spot's Gaussian to this power. Least squares (1) is best for a camera's
    noise, and the centroid (0) for the spot's own photon noise. The default is fair for both."""
    spread: float = 0.15
    """How much spots differ in width, which steadies the faint ones."""


class Fits(NamedTuple):
    heights: Floats
    centres: Floats
    widths: Floats
    shears: Floats
    """The correlation of z with y, z with x and y with x."""
    misfits: Floats
    """The root mean square of what the fit leaves unexplained in each window."""

    def take(self, which: NDArray[Any]) -> "Fits":
        return Fits(*(values[which] for values in self))

    def join(self, others: "Fits") -> "Fits":
        return Fits(*map(np.concatenate, zip(self, others, strict=True)))


class _Scratch(NamedTuple):
    curves: Floats
    """(axis, curve, voxel), as the model has them."""
    weights: Floats
    """The same, with the wider Gaussian."""
    overlaps: Floats
    equations: Floats


def fit_spots(image: Volume, centres: Floats, heights: Floats, model: Model) -> Fits:
    """Refine spots of about these ``centres`` and ``heights``, and subtract them from ``image``."""
    n, usual = len(centres), np.maximum(model.widths, NARROWEST)
    fits = Fits(
        heights.copy(), as_floats(centres).copy(), np.tile(usual, (n, 1)), np.zeros((n, 3)), np.zeros(n)
    )
    windows, scratch = _workspace(image, centres, model.widths)
    settings = Model(usual, float(model.focus), float(model.spread))
    forest = Forest.of(centres / usual)
    near = forest.within(centres / usual, _NEIGHBOURLY)
    near = near.take(near.squared > 0)
    others = forest.rows[near.targets]
    sway = 10 * np.exp(-near.squared / 6) * heights[others] / heights[near.sources]
    in_memory_order = moving = np.lexsort(windows[:, ::-1, 0].T)
    for sweep in range(-1, _SWEEPS):
        steps = np.zeros(n)
        for part in slices(len(moving), max(1, _VOXELS_A_CALL // scratch.curves.shape[2] ** 3)):
            checkpoint()
            _sweep(image, windows, settings, fits, steps, moving[part], sweep < 0, scratch)
        if sweep >= 0:
            unrest = steps + np.bincount(near.sources, sway * steps[others], n)
            if len(moving := in_memory_order[unrest[in_memory_order] > _SETTLED]) == 0:
                break
    return fits


def put_back(residual: Volume, starts: Floats, fits: Fits, widths: Floats) -> None:
    """Undo the subtraction of spots that were fitted from ``starts``."""
    windows, scratch = _workspace(residual, starts, widths)
    negated, spots = fits._replace(heights=-fits.heights), np.arange(len(starts))
    _sweep(residual, windows, Model(widths), negated, np.zeros(0), spots, True, scratch)


def take_out(image: Volume, fits: Fits, widths: Floats) -> None:
    """Subtract spots that were fitted in another copy of the image."""
    put_back(image, fits.centres, fits._replace(heights=-fits.heights), widths)


def window_reach(widths: Floats) -> Ints:
    """Return how many voxels to either side of a spot its fit sees."""
    return np.asarray(np.ceil(_WINDOW * widths - 0.3), np.int64)


def _workspace(image: Volume, centres: Floats, widths: Floats) -> tuple[Ints, _Scratch]:
    reach = window_reach(widths)
    voxels = np.rint(centres).clip(0, np.array(image.shape) - 1)
    windows = np.stack((np.maximum(voxels - reach, 0), np.minimum(voxels + reach + 1, image.shape)), 2)
    curves = np.zeros((3, 5, 2 * reach.max() + 1))
    equations = np.zeros((len(_CURVES), _UNKNOWNS + 1))
    return as_ints(windows), _Scratch(curves, curves.copy(), np.zeros((3, 5, 5)), equations)


@kernel
def _sweep(
    residual: Volume,
    windows: Ints,
    model: Model,
    fits: Fits,
    steps: Floats,
    spots: Ints,
    fresh: bool,
    scratch: _Scratch,
) -> None:
    """Take one Newton step for each of ``spots``, or if they are ``fresh``, only subtract them."""
    for spot in spots:
        window, centre, widths = windows[spot], fits.centres[spot], fits.widths[spot]
        before = 0.0 if fresh else fits.heights[spot]
        if not fresh:
            _draw_curves(window, centre, widths, model.focus, scratch)
            fits.misfits[spot] = _set_equations(residual, window, scratch)
            _read_shears(before, scratch, fits.shears[spot])
            _steady(window, widths, model, (fits.misfits[spot] / before) ** 2, before, scratch.equations)
            _solve(scratch.equations)
            steps[spot] = _move(fits, spot, window, model.widths, scratch.equations)
        _redraw(residual, window, before, fits.heights[spot], centre, widths, scratch)


@lean_kernel
def _draw_bell(bell: Floats, ends: Ints, centre: float, width: float) -> None:
    """Each value is the last times a ratio that itself falls by a fixed ratio, which spares exponentials."""
    first, rate = ends[0] - centre, -0.5 / (width * width)
    value, ratio, fall = math.exp(rate * first * first), 1.0, 1.0
    if ends[1] - ends[0] > 1:
        ratio, fall = math.exp(rate * (2 * first + 1)), math.exp(2 * rate)
    for i in range(ends[1] - ends[0]):
        bell[i], value, ratio = value, value * ratio, ratio * fall


@lean_kernel
def _draw_curves(window: Ints, centre: Floats, widths: Floats, focus: float, scratch: _Scratch) -> None:
    curves, weights = scratch.curves, scratch.weights
    for axis in range(3):
        length = window[axis, 1] - window[axis, 0]
        _draw_bell(curves[axis, 0], window[axis], centre[axis], widths[axis])
        _draw_bell(weights[axis, 0], window[axis], centre[axis], widths[axis] / math.sqrt(focus))
        for i in range(length):
            u = (window[axis, 0] + i - centre[axis]) / widths[axis]
            for table in (curves, weights):
                table[axis, 1, i], table[axis, 2, i] = table[axis, 0, i] * u, table[axis, 0, i] * u * u
                table[axis, 3, i], table[axis, 4, i] = 1.0, u
        for one in range(5):
            for other in range(5):
                total = 0.0
                for i in range(length):
                    total += weights[axis, one, i] * curves[axis, other, i]
                scratch.overlaps[axis, one, other] = total


@lean_kernel
def _set_equations(residual: Volume, window: Ints, scratch: _Scratch) -> float:
    """Fill the equations, with the right-hand side last, and return the residual's spread about a slope."""
    equations, overlaps, weights = scratch.equations, scratch.overlaps, scratch.weights
    for row in range(len(_CURVES)):
        equations[row, _UNKNOWNS] = 0.0
    for row in range(_UNKNOWNS):
        for column in range(_UNKNOWNS):
            product = 1.0
            for axis in range(3):
                product *= overlaps[axis, _CURVES[row, axis], _CURVES[column, axis]]
            equations[row, column] = product
    squares = 0.0
    level = np.float64(residual[window[0, 0], window[1, 0], window[2, 0]])
    for k in range(window[0, 1] - window[0, 0]):
        # The plane's sums, named by their curves along y and x.
        p00 = p01 = p02 = p10 = p11 = p20 = p33 = p34 = p43 = 0.0
        for j in range(window[1, 1] - window[1, 0]):
            line = residual[window[0, 0] + k, window[1, 0] + j, window[2, 0] : window[2, 1]]
            s0 = s1 = s2 = s3 = s4 = squared = 0.0
            for i in range(len(line)):
                value = line[i] - level
                s0 += value * weights[2, 0, i]
                s1 += value * weights[2, 1, i]
                s2 += value * weights[2, 2, i]
                s3 += value
                s4 += value * weights[2, 4, i]
                squared += value * value
            squares += squared
            w0, w1, w2, w4 = weights[1, 0, j], weights[1, 1, j], weights[1, 2, j], weights[1, 4, j]
            p00, p01, p02 = p00 + w0 * s0, p01 + w0 * s1, p02 + w0 * s2
            p10, p11, p20 = p10 + w1 * s0, p11 + w1 * s1, p20 + w2 * s0
            p33, p34, p43 = p33 + s3, p34 + s4, p43 + w4 * s3
        sums = p33, p33, p43, p34, p00, p00, p10, p01, p00, p20, p02, p10, p01, p11  # in the order of _CURVES
        for row in range(len(_CURVES)):
            equations[row, _UNKNOWNS] += weights[0, _CURVES[row, 0], k] * sums[row]
    count, total = equations[0, 0], equations[0, _UNKNOWNS]
    squares -= total * total / count
    for row in range(1, _HEIGHT):
        mean = equations[row, 0] / count
        spread = equations[row, row] - mean * equations[row, 0]
        squares -= (equations[row, _UNKNOWNS] - mean * total) ** 2 / max(spread, 1e-9)
    return math.sqrt(max(squares, 0.0) / count)


@lean_kernel
def _read_shears(height: float, scratch: _Scratch, shears: Floats) -> None:
    """By symmetry, a shear has no part in any other equation."""
    for row in range(_UNKNOWNS, len(_CURVES)):
        norm = height
        for axis in range(3):
            norm *= scratch.overlaps[axis, _CURVES[row, axis], _CURVES[row, axis]]
        shears[row - _UNKNOWNS] = scratch.equations[row, _UNKNOWNS] / norm if norm > 0 else 0.0


@lean_kernel
def _steady(
    window: Ints, widths: Floats, model: Model, doubt: float, height: float, equations: Floats
) -> None:
    """Pull the widths towards the usual ones, and hold what a short or cut window cannot tell."""
    scale, usual = equations[_HEIGHT, _HEIGHT], model.widths
    for axis in range(3):
        length = window[axis, 1] - window[axis, 0]
        pull = (doubt / model.spread**2 + 1e-3 * scale) * (1 if length > 5 * usual[axis] else 100)
        equations[_WIDTHS + axis, _WIDTHS + axis] += pull
        equations[_WIDTHS + axis, _UNKNOWNS] += pull * height * np.log(usual[axis] / widths[axis])
        equations[_CENTRE + axis, _CENTRE + axis] += 1e-3 * scale + 4 * doubt
        if length < max(4, 3 * usual[axis]):
            equations[1 + axis, 1 + axis] += 1e6 * scale


@lean_kernel
def _solve(equations: Floats) -> None:
    """Gaussian elimination, which leaves the solution in the last column."""
    for pivot in range(_UNKNOWNS):
        for row in range(pivot + 1, _UNKNOWNS):
            if equations[row, pivot] == 0:  # as for all that concerns z in a plane
                continue
            factor = equations[row, pivot] / equations[pivot, pivot]
            for column in range(pivot + 1, _UNKNOWNS + 1):
                equations[row, column] -= factor * equations[pivot, column]
    for row in range(_UNKNOWNS - 1, -1, -1):
        for column in range(row + 1, _UNKNOWNS):
            equations[row, _UNKNOWNS] -= equations[row, column] * equations[column, _UNKNOWNS]
        equations[row, _UNKNOWNS] /= equations[row, row]


@lean_kernel
def _move(fits: Fits, spot: int, window: Ints, usual: Floats, solved: Floats) -> float:
    """Apply as much of the step as is safe, and return its size in widths."""
    height: float = fits.heights[spot]
    size = 0.0
    for unknown in range(_HEIGHT, _UNKNOWNS):
        size += (solved[unknown, _UNKNOWNS] / height) ** 2
    if not 0 < size < np.inf:
        return 0.0
    size = math.sqrt(size)
    share = min(1.0, 0.6 / size) / height
    fits.heights[spot] *= 1 + share * solved[_HEIGHT, _UNKNOWNS]
    for axis in range(3):
        centre = (
            fits.centres[spot, axis] + share * solved[_CENTRE + axis, _UNKNOWNS] * fits.widths[spot, axis]
        )
        fits.centres[spot, axis] = min(max(centre, window[axis, 0] - 2.0), window[axis, 1] + 1.0)
        width = fits.widths[spot, axis] * np.exp(share * solved[_WIDTHS + axis, _UNKNOWNS])
        fits.widths[spot, axis] = min(max(width, NARROWEST, usual[axis] / 2.5), usual[axis] * 2)
    return size


@lean_kernel
def _redraw(
    residual: Volume,
    window: Ints,
    before: float,
    after: float,
    centre: Floats,
    widths: Floats,
    scratch: _Scratch,
) -> None:
    """Put back the spot as its curves were last drawn, and take it out as it is now."""
    old, new = scratch.curves, scratch.weights
    for axis in range(3):
        _draw_bell(new[axis, 0], window[axis], centre[axis], widths[axis])
    for k in range(window[0, 1] - window[0, 0]):
        for j in range(window[1, 1] - window[1, 0]):
            line = residual[window[0, 0] + k, window[1, 0] + j, window[2, 0] : window[2, 1]]
            added, taken = before * old[0, 0, k] * old[1, 0, j], after * new[0, 0, k] * new[1, 0, j]
            for i in range(len(line)):
                line[i] += added * old[2, 0, i] - taken * new[2, 0, i]
