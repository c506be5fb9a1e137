"""The Newton step that fits a Gaussian on a sloping background to the window about one spot.

With u the distance from the centre in widths, every term of the model is a product of one curve an axis: a
power of u, times the Gaussian or not. So the equations come from a few moments along each axis, and from a
single pass over the window. They weigh the residuals by the same terms, but with a wider Gaussian.
"""

import math

import numpy as np

from kinlink.core.arrays import Floats, Ints
from kinlink.core.kernel import lean_kernel
from kinlink.detection.compact import compact
from kinlink.detection.spots.filters import Volume

NARROWEST = 0.5
"""The least width, in voxels. A narrower Gaussian says nothing of where in its voxel it lies."""

# Whether each term has the Gaussian, and its powers of u along z, y and x. A plane needs the first eight.
_TERMS = np.array(
    [
        *([0, 0, 0, 0], [1, 0, 0, 0]),  # the background and the height
        *([0, 0, 0, 1], [1, 0, 0, 1], [1, 0, 0, 2]),  # the slope, centre and width along x
        *([0, 0, 1, 0], [1, 0, 1, 0], [1, 0, 2, 0]),  # along y
        *([0, 1, 0, 0], [1, 1, 0, 0], [1, 2, 0, 0]),  # along z
        *([1, 1, 1, 0], [1, 1, 0, 1], [1, 0, 1, 1]),  # the shears, which are measured but not fitted
    ],
    np.uint8,
)
_HEIGHT, _SHEARS = 1, 11
_SLOPES = (8, 5, 2)  # the place of each axis's slope, which its centre and width follow
_SUM = _SHEARS  # the column of the equations' right-hand side, and later of their solution
_FLAT, _WEIGHT, _BELL, _BOTH, _OFFSET = range(
    5
)  # curves: 1, the wider Gaussian, the spot's, their product, u

# Where the moments of each axis hold the sum of one term's weight times another term.
_OVERLAPS = (
    np.uint8(5) * (_WEIGHT * _TERMS[:, None, :1] + _BELL * _TERMS[:, :1])
    + _TERMS[:, None, 1:]
    + _TERMS[:, 1:]
)


def workspace(reach: Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """Return room for a window's ends, its curves, their moments and the equations."""
    curves = np.ones((3, _OFFSET + 1, 2 * max(reach.tolist()) + 1))
    return np.empty((3, 2), np.int64), curves, np.empty((3, 5 * _OFFSET)), np.empty((len(_TERMS), _SUM + 1))


@lean_kernel
def sweep(
    residual: Volume,
    spots: Ints,
    starts: Floats,
    reach: Ints,
    fits: tuple[Floats, Floats, Floats, Floats, Floats],
    model: tuple[Floats, float, float],
    steps: Floats,
    room: tuple[Ints, Floats, Floats, Floats],
) -> None:
    """Move each of ``spots`` by one step, and note its size in ``steps``. Without any, only subtract them.

    ``fits`` and ``model`` hold the fields of :class:`Fits` and :class:`Model`.
    """
    compact()
    (heights, centres, widths, shears, misfits), (usual, focus, spread) = fits, model
    window, curves, moments, equations = room
    first_axis, n_unknowns = (0, _SHEARS) if len(residual) > 1 else (1, _SLOPES[0])
    for spot in spots:
        for axis in range(3):
            last = residual.shape[axis] - 1
            middle = min(max(int(np.rint(starts[spot, axis])), 0), last)
            window[axis, 0], window[axis, 1] = (
                max(middle - reach[axis], 0),
                min(middle + reach[axis], last) + 1,
            )
        centre, width, before = centres[spot], widths[spot], 0.0
        if len(steps):
            before = heights[spot]
            _draw_bells(curves[:, _BELL], window, centre, width, 1.0)
            _draw_bells(curves[:, _WEIGHT], window, centre, width, focus)
            _set_overlaps(window, centre, width, curves, moments, n_unknowns, equations)
            _read_sums(residual, window, curves, equations, misfits[spot:])
            _read_shears(before, moments, equations, shears[spot])
            doubt = (misfits[spot] / before) ** 2
            _steady(window, width, usual, spread, doubt, before, first_axis, equations)
            _solve(equations, n_unknowns)
            steps[spot] = _move(heights[spot:], centre, width, window, usual, first_axis, equations)
        _draw_bells(curves[:, _WEIGHT], window, centre, width, 1.0)
        _redraw(residual, window, before, curves[:, _BELL], heights[spot], curves[:, _WEIGHT])


@lean_kernel
def _draw_bells(bells: Floats, window: Ints, centre: Floats, widths: Floats, power: float) -> None:
    """Each value is the last times a ratio that itself falls by a fixed ratio, which spares exponentials."""
    compact()
    for axis in range(3):
        first, rate = window[axis, 0] - centre[axis], -0.5 * power / (widths[axis] * widths[axis])
        length, value, ratio, fall = (
            window[axis, 1] - window[axis, 0],
            math.exp(rate * first * first),
            1.0,
            1.0,
        )
        if length > 1:
            ratio, fall = math.exp(rate * (2 * first + 1)), math.exp(2 * rate)
        for i in range(length):
            bells[axis, i], value, ratio = value, value * ratio, ratio * fall


@lean_kernel
def _set_overlaps(
    window: Ints, centre: Floats, widths: Floats, curves: Floats, moments: Floats, n: int, equations: Floats
) -> None:
    """Complete the curves, and fill the left-hand side of ``n`` equations from their moments."""
    compact()
    for axis in range(3):
        length, own = window[axis, 1] - window[axis, 0], curves[axis]
        first, step = window[axis, 0] - centre[axis], 1 / widths[axis]
        for i in range(length):
            own[_BOTH, i], own[_OFFSET, i] = own[_WEIGHT, i] * own[_BELL, i], (first + i) * step
        for curve in range(_OFFSET):
            m0 = m1 = m2 = m3 = m4 = 0.0
            for i in range(length):
                value, u = own[curve, i], own[_OFFSET, i]
                m0, m1, m2 = m0 + value, m1 + value * u, m2 + value * u * u
                m3, m4 = m3 + value * u * u * u, m4 + value * u * u * u * u
            sums = moments[axis, 5 * curve :]
            sums[0], sums[1], sums[2], sums[3], sums[4] = m0, m1, m2, m3, m4
    for row in range(n):
        for column in range(n):
            at = _OVERLAPS[row, column]
            equations[row, column] = moments[0, at[0]] * moments[1, at[1]] * moments[2, at[2]]


@lean_kernel
def _read_sums(residual: Volume, window: Ints, curves: Floats, equations: Floats, misfit: Floats) -> None:
    """Fill the right-hand side, and give ``misfit`` the residual's spread about a slope."""
    compact()
    for row in range(len(_TERMS)):
        equations[row, _SUM] = 0.0
    squares, level = 0.0, np.float64(residual[window[0, 0], window[1, 0], window[2, 0]])
    for k in range(window[0, 1] - window[0, 0]):
        # The plane's sums, flat and weighted, named by their powers along y and x.
        f00 = f01 = f10 = w00 = w01 = w02 = w10 = w11 = w20 = 0.0
        for j in range(window[1, 1] - window[1, 0]):
            line = residual[window[0, 0] + k, window[1, 0] + j, window[2, 0] : window[2, 1]]
            f0 = f1 = w0 = w1 = w2 = squared = 0.0
            for i in range(len(line)):
                value, u = line[i] - level, curves[2, _OFFSET, i]
                weighted = value * curves[2, _WEIGHT, i]
                f0, f1, squared = f0 + value, f1 + value * u, squared + value * value
                w0, w1, w2 = w0 + weighted, w1 + weighted * u, w2 + weighted * u * u
            w, u = curves[1, _WEIGHT, j], curves[1, _OFFSET, j]
            f00, f01, f10, squares = f00 + f0, f01 + f1, f10 + u * f0, squares + squared
            w00, w01, w02 = w00 + w * w0, w01 + w * w1, w02 + w * w2
            w10, w11, w20 = w10 + w * u * w0, w11 + w * u * w1, w20 + w * u * u * w0
        sums = f00, w00, f01, w01, w02, f10, w10, w20, f00, w00, w00, w10, w01, w11  # in the order of _TERMS
        u = curves[0, _OFFSET, k]
        for row in range(len(_TERMS)):
            along_z = curves[0, _TERMS[row, 0], k] * (1.0, u, u * u)[_TERMS[row, 1]]
            equations[row, _SUM] += along_z * sums[row]
    count, total = equations[0, 0], equations[0, _SUM]
    squares -= total * total / count
    for axis in range(3):
        if window[axis, 1] - window[axis, 0] > 1:
            row = _SLOPES[axis]
            mean = equations[row, 0] / count
            squares -= (equations[row, _SUM] - mean * total) ** 2 / (
                equations[row, row] - mean * mean * count
            )
    misfit[0] = math.sqrt(max(squares, 0.0) / count)


@lean_kernel
def _read_shears(height: float, moments: Floats, equations: Floats, shears: Floats) -> None:
    """By symmetry, a shear has no part in any other equation."""
    compact()
    for row in range(_SHEARS, len(_TERMS)):
        at = _OVERLAPS[row, row]
        norm = height * moments[0, at[0]] * moments[1, at[1]] * moments[2, at[2]]
        shears[row - _SHEARS] = equations[row, _SUM] / norm if norm > 0 else 0.0


@lean_kernel
def _steady(
    window: Ints,
    widths: Floats,
    usual: Floats,
    spread: float,
    doubt: float,
    height: float,
    first_axis: int,
    equations: Floats,
) -> None:
    """Pull the widths towards the usual ones, and hold what a short or cut window cannot tell."""
    compact()
    scale = equations[_HEIGHT, _HEIGHT]
    for axis in range(first_axis, 3):
        length, slope = window[axis, 1] - window[axis, 0], _SLOPES[axis]
        pull = (doubt / spread**2 + 1e-3 * scale) * (1 if length > 5 * usual[axis] else 100)
        equations[slope + 2, slope + 2] += pull
        equations[slope + 2, _SUM] += pull * height * math.log(usual[axis] / widths[axis])
        equations[slope + 1, slope + 1] += 1e-3 * scale + 4 * doubt
        if length < max(4.0, 3 * usual[axis]):
            equations[slope, slope] += 1e6 * scale


@lean_kernel
def _solve(equations: Floats, n: int) -> None:
    """Gaussian elimination of the first ``n`` equations."""
    compact()
    for pivot in range(n):
        above = equations[pivot]
        above[pivot] = inverse = 1 / above[pivot]
        for row in range(pivot + 1, n):
            own, factor = equations[row], equations[row, pivot] * inverse
            own[_SUM] -= factor * above[_SUM]
            for column in range(np.uint64(pivot + 1), np.uint64(n)):  # unsigned skips the wrap-around test
                own[column] -= factor * above[column]
    for pivot in range(n - 1, -1, -1):
        equations[pivot, _SUM] = solved = equations[pivot, _SUM] * equations[pivot, pivot]
        for row in range(pivot):
            equations[row, _SUM] -= equations[row, pivot] * solved


@lean_kernel
def _move(
    height: Floats,
    centre: Floats,
    widths: Floats,
    window: Ints,
    usual: Floats,
    first_axis: int,
    solved: Floats,
) -> float:
    """Apply as much of the step as is safe, and return its size in widths."""
    compact()
    squared = solved[_HEIGHT, _SUM] ** 2
    for axis in range(first_axis, 3):
        squared += solved[_SLOPES[axis] + 1, _SUM] ** 2 + solved[_SLOPES[axis] + 2, _SUM] ** 2
    size: float = math.sqrt(squared) / abs(height[0])
    if not 0 < size < np.inf:
        return 0.0
    share = min(1.0, 0.6 / size) / height[0]
    height[0] *= 1 + share * solved[_HEIGHT, _SUM]
    for axis in range(first_axis, 3):
        moved = centre[axis] + share * solved[_SLOPES[axis] + 1, _SUM] * widths[axis]
        centre[axis] = min(max(moved, window[axis, 0] - 2.0), window[axis, 1] + 1.0)
        width = widths[axis] * math.exp(share * solved[_SLOPES[axis] + 2, _SUM])
        widths[axis] = min(max(width, max(NARROWEST, usual[axis] / 2.5)), usual[axis] * 2)
    return size


@lean_kernel
def _redraw(residual: Volume, window: Ints, before: float, old: Floats, after: float, new: Floats) -> None:
    """Put back the spot as it was, with the ``old`` bells, and take it out as it is now."""
    compact()
    for k in range(window[0, 1] - window[0, 0]):
        for j in range(window[1, 1] - window[1, 0]):
            line = residual[window[0, 0] + k, window[1, 0] + j, window[2, 0] : window[2, 1]]
            added, taken = before * old[0, k] * old[1, j], after * new[0, k] * new[1, j]
            for i in range(len(line)):
                line[i] += added * old[2, i] - taken * new[2, i]
