"""A cell inside a gel, from the beads alone: the fewest blobs of force that explain how they moved.

Blobs are added or split one at a time, and all are moved and resized to fit, until another would only fit
noise. Where the beads cannot tell the blobs apart, the far field still fixes their dipole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from kinlink.core.arrays import Bools, Floats, as_floats
from kinlink.core.parallel import checkpoint
from kinlink.mechanics.tractions.elasticity import Gel, kelvin_field
from kinlink.mechanics.tractions.in_gel import Whitening, most_telling
from kinlink.mechanics.tractions.loads import Loads, Solution
from kinlink.mechanics.tractions.measurements import Measurements

_MOST_BLOBS = 24
_N_WORST = 30  # beads, at which a new blob is tried
_N_STRONGEST = 100  # beads, which show where the cell is
_PATIENCE = 2
_LEAST_GAIN = 35.0  # in chi squared; the best of all blobs gains about 25 on noise
_LEAST_SHARE = 0.004  # of chi squared
_STEPS = 15
_NEARLY_INCOMPRESSIBLE, _INCOMPRESSIBLE = 0.48, 0.499
_NUDGE = 1e-6
_N_SPLITS = 3
_AXES = np.vstack((np.eye(3), np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)))
_DRAW_SCALE = 1e-3
# A blob is a row of: its place, the logarithm of its width, its force, and the volume that it gains.
_PLACE, _WIDTH, _FORCE, _VOLUME, _STRENGTH = slice(3), 3, slice(4, 7), 7, slice(4, 8)
_FREE = np.array([[1, 1, 1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 0, 0, 0, 1]], bool)  # of a force, and of a volume


@dataclass(frozen=True, eq=False)
class _Problem:
    data: Measurements
    poisson_ratio: float
    means: Floats
    """(8,): with ``deviations``, a wide prior that keeps blobs from running away."""
    deviations: Floats
    lattice: Floats
    """(k, 3): places all over the cell, at which a new blob is tried."""

    @classmethod
    def of(cls, data: Measurements, poisson_ratio: float) -> Self:
        strongest = data.places[: min(_N_STRONGEST, len(data) // 5)]
        centre, radius = np.median(strongest, axis=0), float(np.linalg.norm(strongest.std(axis=0)))
        lattice = centre + radius * (np.indices((4, 4, 4)).reshape(3, -1).T - 1.5) / 3
        force = (
            4 * np.pi * radius * np.linalg.norm(data.displacements[:, : len(strongest)].std(axis=1)) + 1e-9
        )
        means = np.array([*centre, np.log(radius / 10), 0, 0, 0, 0])
        deviations = np.array([radius] * 3 + [1.0] + [force] * 3 + [force * radius])
        return cls(data, poisson_ratio, means, deviations, lattice)

    def _fields(self, blobs: Floats) -> Floats:
        """Return the (3, n, k) displacement that each blob causes."""
        numbers = as_floats(blobs.T)[:, None]
        offsets = as_floats(self.data.places.T)[..., None] - numbers[_PLACE]
        return kelvin_field(offsets, self.poisson_ratio, np.exp(numbers[_WIDTH]), numbers[_STRENGTH])

    def residuals(self, blobs: Floats) -> Floats:
        return as_floats(self.data.displacements - self._fields(blobs).sum(axis=2))

    def cost(self, blobs: Floats, whiten: Whitening) -> float:
        strayed = (blobs - self.means) / self.deviations
        return float(np.square(whiten(self.residuals(blobs)[..., None])).sum() + np.square(strayed).sum())

    def with_new(self, blobs: Floats, free: Bools, whiten: Whitening, kinds: Bools) -> tuple[Floats, Bools]:
        """Add the blob that explains most of what is left."""
        left = whiten(self.residuals(blobs)[..., None])[:, 0]
        worst = np.argsort(np.square(left).reshape(3, -1).sum(axis=0))[-_N_WORST:]
        places = np.vstack((self.lattice, self.data.places[worst]))
        widths = KDTree(self.data.places).query(places, [3])[0] / 3 + self.deviations[0] / 100
        starts = np.column_stack((places, np.log(widths), np.zeros((len(places), 4))))
        strengths, gains = np.zeros((2, *starts.shape))
        for column in range(8)[_STRENGTH]:
            fields = whiten(self._fields(starts + self.deviations * np.eye(8)[column]))
            strengths[:, column] = left @ fields / (1 + np.square(fields).sum(axis=0))
            gains[:, column] = left @ fields * strengths[:, column]
        best, kind = np.unravel_index((gains @ kinds.T).argmax(), (len(starts), len(kinds)))
        new = (starts + strengths * self.deviations)[best] * kinds[kind]
        return np.vstack((blobs, new)), np.vstack((free, kinds[kind]))

    def splits(self, blobs: Floats, free: Bools, whiten: Whitening) -> Iterator[tuple[Floats, Bools]]:
        """Cut a blob in two along the axis that helps most, trying the widest and strongest first."""
        left, widths = whiten(self.residuals(blobs)[..., None])[:, 0], np.exp(blobs[:, _WIDTH])
        for row in np.argsort(-widths * np.linalg.norm(blobs[:, _FORCE], axis=1))[:_N_SPLITS]:
            halves = np.tile(blobs[row], (2, len(_AXES), 1))
            halves[..., _PLACE] += np.array([_AXES, -_AXES]) * widths[row] / 2
            halves[..., _WIDTH] -= np.log(2) / 2
            halves[..., _STRENGTH] /= 2
            gain = left @ whiten(self._fields(halves[0]) + self._fields(halves[1]))
            yield (
                np.vstack((np.delete(blobs, row, axis=0), halves[:, gain.argmax()])),
                np.vstack((np.delete(free, row, axis=0), free[[row, row]])),
            )

    def _jacobian(self, blobs: Floats, free: Bools, whiten: Whitening) -> tuple[Floats, Floats]:
        """Return the slopes of the whitened field, in units of the prior's deviations, and its residuals."""
        fields, (rows, columns) = self._fields(blobs), np.nonzero(free)
        slopes = self._fields(blobs[rows] + _NUDGE * np.diag(self.deviations)[columns])
        slopes -= fields[..., rows]
        left = whiten(self.data.displacements[..., None] - fields.sum(axis=2, keepdims=True))[:, 0]
        return whiten(slopes) / _NUDGE, left

    def linearised(self, blobs: Floats, free: Bools, whiten: Whitening) -> tuple[Floats, Floats]:
        """Return the curvature and the downhill gradient of the cost, in units of the prior's deviations."""
        (jacobian, left), strayed = (
            self._jacobian(blobs, free, whiten),
            ((blobs - self.means) / self.deviations)[free],
        )
        return jacobian.T @ jacobian + np.eye(len(strayed)), left @ jacobian - strayed

    def refined(self, blobs: Floats, free: Bools, whiten: Whitening) -> Floats:
        """Levenberg and Marquardt's descent."""
        cost, damping = self.cost(blobs, whiten), 1e-3
        for _ in range(_STEPS):
            checkpoint()
            (curvature, gradient), last = self.linearised(blobs, free, whiten), cost
            while cost == last and damping < 1e3:
                step = np.linalg.solve(curvature + damping * np.diag(curvature.diagonal()), gradient)
                tried = _moved(blobs, free, step / max(1, np.abs(step).max()), self.deviations)
                if (lower := self.cost(tried, whiten)) < cost:
                    blobs, cost, damping = tried, lower, damping / 40
                damping *= 4
            if last - cost < max(0.5, 1e-4 * cost):
                break
        return blobs


class _Fit(NamedTuple):
    blobs: Floats
    free: Bools
    whiten: Whitening


def _grown(problem: _Problem, kinds: Bools) -> _Fit:
    """Add blobs while they pay. One that does not may open the way for the next, so one more is tried."""
    data = problem.data
    best = fit = _Fit(np.empty((0, 8)), np.empty((0, 8), bool), Whitening.of(data, data.displacements, 0))
    while len(fit.blobs) < min(_MOST_BLOBS, len(data) // 10, len(best.blobs) + _PATIENCE):
        tries = []
        for blobs, free in chain([problem.with_new(*fit, kinds)], problem.splits(*fit)):
            tries.append(_Fit(problem.refined(blobs, free, fit.whiten), free, fit.whiten))
            if _better(problem, fit, tries[-1]) is not fit:
                break
        blobs, free, _ = min(tries, key=lambda each: problem.cost(each.blobs, each.whiten))
        fit = _Fit(blobs, free, Whitening.of(data, problem.residuals(blobs), free.sum()))
        best = _better(problem, best, fit)
    return _thinned(problem, best)


def _thinned(problem: _Problem, fit: _Fit) -> _Fit:
    """Drop blobs that later ones have made needless, trying the most easily replaced first."""
    while len(fit.blobs) > 1:
        covariance = np.linalg.inv(problem.linearised(*fit)[0])
        rows, columns = np.nonzero(fit.free)
        scaled = (fit.blobs / problem.deviations)[fit.free]
        strengths = [np.flatnonzero((rows == row) & (columns > _WIDTH)) for row in range(len(fit.blobs))]
        losses = [
            scaled[own] @ np.linalg.solve(covariance[np.ix_(own, own)], scaled[own]) for own in strengths
        ]
        for row in np.argsort(losses)[:_PATIENCE]:
            blobs, free = np.delete(fit.blobs, row, axis=0), np.delete(fit.free, row, axis=0)
            fewer = _Fit(problem.refined(blobs, free, fit.whiten), free, fit.whiten)
            if _better(problem, fewer, fit) is fewer:
                fit = fewer
                break
        else:
            break
    return fit


def _better(problem: _Problem, one: _Fit, other: _Fit) -> _Fit:
    costs = [problem.cost(each.blobs, other.whiten) for each in (one, other)]
    price = max(_LEAST_GAIN, _LEAST_SHARE * min(costs))
    return other if costs[0] - costs[1] > price * (len(other.blobs) - len(one.blobs)) else one


def solve_point_forces(data: Measurements, gel: Gel) -> Solution:
    problem = _Problem.of(most_telling(data), gel.poisson_ratio)
    fit = _grown(problem, _FREE)
    if fit.free[:, _VOLUME].any():  # which may only have stood in for forces that were not yet found
        fit = _better(problem, fit, _grown(problem, _FREE[:1]))
    blobs, free, whiten = fit
    notes = ["tractions and strain energy need a mask of the cell"]
    if not len(blobs):  # blobs of no strength say how large a dipole could have been missed
        notes.append("the beads show no force above their noise")
        blobs = np.tile(problem.means, (6, 1))
        blobs[:, _PLACE] += np.vstack((np.eye(3), -np.eye(3))) * problem.deviations[_PLACE] / 4
        free = np.tile(_FREE[0], (6, 1))
    else:
        blobs = problem.refined(blobs, free, whiten)
    if gel.poisson_ratio > _NEARLY_INCOMPRESSIBLE:
        notes.append(
            "an even pull hardly moves a gel of this Poisson's ratio, so the moment is less sure than stated"
        )
    if blobs[:, _VOLUME].any():
        notes.append(
            f"the cell's volume changed by {blobs[:, _VOLUME].sum():.3g} µm³, which counts in the dipole"
        )
    root = as_floats(np.linalg.cholesky(problem.linearised(blobs, free, whiten)[0]))
    loads = _loads(blobs, free, gel, problem.deviations[0] / 2)
    return Solution(
        loads,
        partial(_draw, blobs, free, gel, problem.deviations, root),
        np.full(len(loads.forces), np.nan),
        np.ones(len(loads.forces), bool),
        whiten.noise,
        draw_scale=_DRAW_SCALE,
        notes=tuple(notes),
    )


def _draw(blobs: Floats, free: Bools, gel: Gel, deviations: Floats, root: Floats, seed: int) -> Loads:
    step = np.linalg.solve(root.T, np.random.default_rng(seed).standard_normal(len(root)))
    return _loads(_moved(blobs, free, _DRAW_SCALE * step, deviations), free, gel, deviations[0] / 2)


def _moved(blobs: Floats, free: Bools, step: Floats, deviations: Floats) -> Floats:
    change = np.zeros_like(blobs)
    change[free] = step
    return blobs + deviations * change


def _loads(blobs: Floats, free: Bools, gel: Gel, radius: float) -> Loads:
    """A change of volume becomes six forces around its blob, with the dipole that would cause it.

    No force changes the volume of an incompressible gel, so there the dipole is that on the wall of a hollow.
    """
    ratio, swelling = gel.poisson_ratio, free[:, _VOLUME]
    modulus = 4 / 3 if ratio > _INCOMPRESSIBLE else 2 * (1 - ratio) / (1 - 2 * ratio)
    outwards = np.vstack((np.eye(3), -np.eye(3)))
    places = (blobs[swelling, None, _PLACE] + radius * outwards).reshape(-1, 3)
    pushes = np.multiply.outer(modulus * blobs[swelling, _VOLUME] / (2 * radius), outwards).reshape(-1, 3)
    forces = gel.shear_modulus * np.vstack((blobs[~swelling, _FORCE], pushes))
    return Loads(np.vstack((blobs[~swelling, _PLACE], places)), forces, np.full_like(forces, np.nan))
