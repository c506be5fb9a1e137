"""Fits a Gaussian on a sloping background to each peak, with its neighbours taken out of the image.

Every term of the model is a product of one curve an axis, so the equations of a Newton step come from
short sums along the axes and a single pass over the spot's window.
"""

from typing import NamedTuple

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats, as_ints
from kinlink.core.kernel import kernel, lean_kernel
from kinlink.core.parallel import checkpoint, slices
from kinlink.detection.filters import Volume

NARROWEST = 0.5
"""The least width, in voxels. A narrower Gaussian says nothing of where in its voxel it lies."""

_WINDOW = 3.2  # widths to either side of a peak
_SWEEPS = 12
_SETTLED = 0.004  # of a width: a smaller step ends a spot's fit
_WIDTH_SPREAD = 0.15  # how much spots are expected to differ in width, which steadies the faint ones
_VOXELS_A_CALL = 1 << 24

# Residuals are weighed by a Gaussian somewhat wider than the spot. Least squares (1) is best for camera
# noise and the centroid (0) for photon noise; this is within a fifth of the best error for either.
_FOCUS = 0.55

# The curve that each unknown has along z, y and x. With u the distance from the centre in widths and g
# the Gaussian, the curves are 0: g, 1: g u, 2: g u u, 3: 1, 4: u.
_CURVES = np.array(
    [
        *([3, 3, 3], [4, 3, 3], [3, 4, 3], [3, 3, 4]),  # the background and its slopes
        [0, 0, 0],  # the height
        *([1, 0, 0], [0, 1, 0], [0, 0, 1]),  # the centre
        *([2, 0, 0], [0, 2, 0], [0, 0, 2]),  # the widths
    ]
)
_HEIGHT, _CENTRE, _WIDTHS, _UNKNOWNS = 4, 5, 8, 11


class Fits(NamedTuple):
    heights: Floats
    centres: Floats
    widths: Floats
    misfits: Floats
    """The root mean square of what the fit leaves unexplained in each window."""


class _Scratch(NamedTuple):
    curves: Floats
    """(axis, curve, voxel), as the model has them."""
    weights: Floats
    """The same, with the wider Gaussian."""
    overlaps: Floats
    equations: Floats


def fit_spots(image: Volume, voxels: Ints, heights: Floats, widths: Floats) -> Fits:
    """Refine spots of about these ``heights`` and ``widths``, and subtract them from ``image``."""
    reach = np.ceil(_WINDOW * widths - 0.3).astype(np.int64)
    windows = as_ints(
        np.stack((np.maximum(voxels - reach, 0), np.minimum(voxels + reach + 1, image.shape)), 2)
    )
    usual = np.maximum(widths, NARROWEST)
    fits = Fits(heights.copy(), as_floats(voxels), np.tile(usual, (len(voxels), 1)), np.zeros(len(voxels)))
    curves = np.zeros((3, 5, 2 * reach.max() + 1))
    scratch = _Scratch(curves, curves.copy(), np.zeros((3, 5, 5)), np.zeros((_UNKNOWNS, _UNKNOWNS + 1)))
    steps = np.full(len(voxels), np.inf)
    in_memory_order = np.argsort(np.ravel_multi_index(tuple(voxels.T), image.shape))
    for sweep in range(-1, _SWEEPS):
        # All take the first steps, since a neighbour that moves can unsettle a spot.
        moving = in_memory_order[steps[in_memory_order] > (_SETTLED if sweep > 2 else -1)]
        for part in slices(len(moving), max(1, _VOXELS_A_CALL // int(np.prod(2 * reach + 1)))):
            checkpoint()
            _sweep(image, windows, usual, fits, steps, moving[part], sweep < 0, scratch)
    return fits


@kernel
def _sweep(
    residual: Volume,
    windows: Ints,
    usual: Floats,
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
            _draw_curves(window, centre, widths, scratch)
            fits.misfits[spot] = _set_equations(residual, window, scratch)
            _steady(window, widths, usual, (fits.misfits[spot] / before) ** 2, before, scratch.equations)
            _solve(scratch.equations)
            steps[spot] = _move(fits, spot, window, usual, scratch.equations)
        _redraw(residual, window, before, fits.heights[spot], centre, widths, scratch)


@lean_kernel
def _draw_curves(window: Ints, centre: Floats, widths: Floats, scratch: _Scratch) -> None:
    curves, weights = scratch.curves, scratch.weights
    for axis in range(3):
        length = window[axis, 1] - window[axis, 0]
        for i in range(length):
            u = (window[axis, 0] + i - centre[axis]) / widths[axis]
            for table, bell in ((curves, np.exp(-0.5 * u * u)), (weights, np.exp(-0.5 * _FOCUS * u * u))):
                table[axis, 0, i], table[axis, 1, i], table[axis, 2, i] = bell, bell * u, bell * u * u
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
    for row in range(_UNKNOWNS):
        equations[row, _UNKNOWNS] = 0.0
        for column in range(_UNKNOWNS):
            product = 1.0
            for axis in range(3):
                product *= overlaps[axis, _CURVES[row, axis], _CURVES[column, axis]]
            equations[row, column] = product
    squares = 0.0
    level = np.float64(residual[window[0, 0], window[1, 0], window[2, 0]])
    for k in range(window[0, 1] - window[0, 0]):
        for j in range(window[1, 1] - window[1, 0]):
            line = residual[window[0, 0] + k, window[1, 0] + j, window[2, 0] : window[2, 1]]
            s0 = s1 = s2 = s3 = s4 = 0.0
            for i in range(len(line)):
                value = line[i] - level
                s0 += value * weights[2, 0, i]
                s1 += value * weights[2, 1, i]
                s2 += value * weights[2, 2, i]
                s3 += value
                s4 += value * weights[2, 4, i]
                squares += value * value
            sums = s0, s1, s2, s3, s4
            for row in range(_UNKNOWNS):
                across = weights[0, _CURVES[row, 0], k] * weights[1, _CURVES[row, 1], j]
                equations[row, _UNKNOWNS] += across * sums[_CURVES[row, 2]]
    count, total = equations[0, 0], equations[0, _UNKNOWNS]
    squares -= total * total / count
    for row in range(1, _HEIGHT):
        mean = equations[row, 0] / count
        spread = equations[row, row] - mean * equations[row, 0]
        squares -= (equations[row, _UNKNOWNS] - mean * total) ** 2 / max(spread, 1e-9)
    return np.sqrt(max(squares, 0.0) / count)


@lean_kernel
def _steady(
    window: Ints, widths: Floats, usual: Floats, doubt: float, height: float, equations: Floats
) -> None:
    """Pull the widths towards the usual ones, and hold what a short or cut window cannot tell."""
    scale = equations[_HEIGHT, _HEIGHT]
    for axis in range(3):
        length = window[axis, 1] - window[axis, 0]
        pull = (doubt / _WIDTH_SPREAD**2 + 1e-3 * scale) * (1 if length > 5 * usual[axis] else 100)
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
    height = fits.heights[spot]
    size = 0.0
    for unknown in range(_HEIGHT, _UNKNOWNS):
        size += (solved[unknown, _UNKNOWNS] / height) ** 2
    if not 0 < size < np.inf:
        return 0.0
    size = np.sqrt(size)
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
        for i in range(window[axis, 1] - window[axis, 0]):
            new[axis, 0, i] = np.exp(-0.5 * ((window[axis, 0] + i - centre[axis]) / widths[axis]) ** 2)
    for k in range(window[0, 1] - window[0, 0]):
        for j in range(window[1, 1] - window[1, 0]):
            line = residual[window[0, 0] + k, window[1, 0] + j, window[2, 0] : window[2, 1]]
            added, taken = before * old[0, 0, k] * old[1, 0, j], after * new[0, 0, k] * new[1, 0, j]
            for i in range(len(line)):
                line[i] += added * old[2, 0, i] - taken * new[2, 0, i]
