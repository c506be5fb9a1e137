"""The most probable tractions on a gel, and others that the data allow as well."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints, as_floats
from kinlink.core.parallel import checkpoint
from kinlink.matching.pixels.filters import Singles, as_singles, times
from kinlink.mechanics.tractions.measurements import Measurements
from kinlink.mechanics.tractions.surface_model import SurfaceModel
from kinlink.mechanics.tractions.surface_prior import Learner, Prior

_FIRST_ALIGNED_ROUND = 3
_DRAW_STEPS = 20
_CONVERGED = 1e-2  # the squared gradient of the log probability
_DAMPING = 0.01  # the preconditioner evens out only the patches that the data fix far better than the prior
_RELAXATION = 3.0  # the penalty that chose the patches should not shrink them in the end


class Stage(NamedTuple):
    model: SurfaceModel
    data: Measurements
    n_rounds: int
    n_steps: int
    """Of conjugate gradients, in each round."""


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Weighs residuals, after taking out the shift, rotation and even stretch that fit them best.

    Those come from the stage, from swelling and from cells far outside the field of view.
    """

    measured: Singles
    """(d, n)"""
    information: Singles
    """(d, d, n)"""
    background: Singles
    """(3, n): 1, y and x."""

    @classmethod
    def of(cls, data: Measurements, noise: Floats, trust: Floats, background: Singles | None = None) -> Self:
        information = data.information * (trust / np.outer(noise, noise)[..., None])
        measured, weighted = (
            each.astype(np.float32, order="C") for each in (data.displacements, information)
        )
        return cls(
            measured, weighted, _affine_terms(data.places, data.places) if background is None else background
        )

    @cached_property
    def _inverse(self) -> Floats:
        terms, ndim = self.background.astype(float), len(self.information)
        normal = (
            self.information.reshape(ndim**2, -1).astype(float) @ (terms * terms[:, None]).reshape(9, -1).T
        )
        normal = normal.reshape(ndim, ndim, 3, 3).swapaxes(1, 2)
        return np.linalg.pinv(normal.reshape(3 * ndim, 3 * ndim), hermitian=True)

    def background_of(self, residuals: Singles) -> Singles:
        """Return the (d, 3) coefficients."""
        moments = np.matvec(self.background, times(self.information, residuals))
        return as_singles(self._inverse @ moments.ravel()).reshape(-1, 3)

    def without_background(self, residuals: Singles) -> Singles:
        return residuals - self.background_of(residuals) @ self.background

    def weigh(self, residuals: Singles) -> Singles:
        return times(self.information, self.without_background(residuals))


@dataclass(frozen=True, eq=False)
class SurfaceFit:
    learner: Learner
    data: Measurements
    plausible: Floats
    """(n,): 1 for a bead that others bear out, else 0. Narrow patches could explain any stray one."""
    noise: Floats
    likelihood: Likelihood
    prior: Prior
    amplitudes: Singles

    @classmethod
    def of(cls, stages: Iterable[Stage]) -> Self:
        """Fit the tractions, learn the prior and the noise from them, and repeat, on ever finer grids."""
        fit, n_rounds = None, 0
        for model, data, rounds, n_steps in stages:
            fit = cls._begun(Learner.of(model, data), data, fit)
            for _ in range(rounds):
                checkpoint()
                n_rounds += 1
                fit = fit._solved(n_steps)._relearnt(aligned=n_rounds > _FIRST_ALIGNED_ROUND)
        assert fit is not None
        return fit._relaxed(n_steps)

    def refitted(self, data: Measurements, n_steps: int) -> Self:
        """Go on for one round with better measurements of the same places."""
        likelihood = Likelihood.of(data, self.noise, self.plausible, self.likelihood.background)
        fit = replace(self, learner=Learner.of(self.model, data), data=data, likelihood=likelihood)
        return fit._solved(n_steps)._relearnt(aligned=True)._relaxed(n_steps)

    def _relaxed(self, n_steps: int) -> Self:
        relaxed = self.prior._replace(variances=_RELAXATION * self.prior.variances)
        return replace(self, prior=relaxed)._solved(n_steps)

    @classmethod
    def _begun(cls, learner: Learner, data: Measurements, coarse: Self | None) -> Self:
        noise, trust = data.first_noise_and_trust()
        likelihood = Likelihood.of(data, noise, trust)
        amplitudes = np.zeros((len(noise), learner.model.n_patches), np.float32)
        if coarse is None:
            squares = np.square(likelihood.without_background(likelihood.measured)).mean(axis=0)
            prior = learner.first(
                float(np.average(squares, weights=data.weights * trust)) + 1e-12, len(noise)
            )
        else:
            prior = learner.refined(coarse.prior, coarse.model)
        return cls(learner, data, trust, noise, likelihood, prior, amplitudes)

    def _relearnt(self, aligned: bool) -> Self:
        prior, n_fitted = self.learner.next(self.prior, self.amplitudes, self.noise[-1], aligned)
        residuals = self.likelihood.without_background(self._residuals(self.amplitudes)).astype(float)
        noise = self.data.noise(residuals, n_fitted)
        trust = self.plausible * self.data.trust(residuals, noise)
        likelihood = Likelihood.of(self.data, noise, trust, self.likelihood.background)
        return replace(self, noise=noise, likelihood=likelihood, prior=prior)

    @property
    def model(self) -> SurfaceModel:
        return self.learner.model

    @property
    def fitted(self) -> Singles:
        """(d, n): the displacement at the measurements, with the background."""
        return self.likelihood.measured - self.likelihood.without_background(self._residuals(self.amplitudes))

    def _residuals(self, amplitudes: Singles) -> Singles:
        return self.likelihood.measured - self.model.displace(*_in_use(amplitudes))

    def surface(self, amplitudes: Singles) -> tuple[Floats, Floats]:
        """Return the traction at each node in units of the shear modulus, and the displacement there."""
        model = self.learner.model
        traction, moved = (
            each.reshape(len(each), -1).astype(float) for each in model.surface(*_in_use(amplitudes))
        )
        slopes = self.likelihood.background_of(self._residuals(amplitudes))[-2:, 1:]
        moved[-2:] += (slopes + slopes.T) / 2 @ _affine_terms(model.grid.positions, self.data.places)[1:]
        return traction.T, moved.T

    def draw(self, seed: int) -> Singles:
        """Return amplitudes that differ from the best as the truth may (Papandreou and Yuille 2010)."""
        random, doubtful = np.random.default_rng(seed), replace(self, prior=self._doubtful_prior)
        roots = self._information_roots
        shaken = np.einsum("nij,jn->in", roots, random.standard_normal(roots.shape[1::-1], np.float32))
        pull = random.standard_normal(doubtful.prior.directions.shape, np.float32)
        # Noise that the background would take up must not push on the patches.
        moments = self.likelihood._inverse @ (shaken @ self.likelihood.background.T).ravel()
        shaken -= times(
            self.likelihood.information,
            moments.reshape(-1, 3).astype(np.float32) @ self.likelihood.background,
        )
        return self.amplitudes + doubtful._descend(shaken, pull, _DRAW_STEPS)

    @cached_property
    def _information_roots(self) -> Singles:
        information = np.moveaxis(self.likelihood.information, -1, 0).astype(float)
        ridge = 1e-5 * np.trace(information, axis1=1, axis2=2) + 1e-60
        return np.linalg.cholesky(information + ridge[:, None, None] * np.eye(len(self.noise))).astype(
            np.float32
        )

    @cached_property
    def _doubtful_prior(self) -> Prior:
        return self.learner.doubtful(self.prior, self.noise[-1])

    def _solved(self, n_steps: int) -> Self:
        kept = np.zeros_like(self.amplitudes)
        kept[:, self.prior.patches] = own = self.amplitudes.take(self.prior.patches, axis=1)
        along, across = self.prior.deviations()
        pull = -times(_stretches(self.prior.directions, np.reciprocal(along), np.reciprocal(across)), own)
        loads = self.likelihood.weigh(self._residuals(kept))
        return replace(self, amplitudes=kept + self._descend(loads, pull, n_steps))

    def _descend(self, loads: Singles, pull: Singles, n_steps: int) -> Singles:
        """Return the change of amplitudes that balances the data's ``loads`` and the prior's ``pull``.

        Conjugate gradients run on amplitudes in units of the prior's deviations.
        """
        model, prior = self.model, self.prior
        spread = partial(times, _stretches(prior.directions, *prior.deviations()))

        def gather(loads: Singles) -> Singles:
            return spread(model.gather(prior.patches, loads))

        stiffness = prior.variances * self.learner.sensitivities[prior.patches] / float(self.noise[-1]) ** 2
        damping, gradient = 1 / (1 + _DAMPING * stiffness), gather(loads) + pull
        change, heading = np.zeros_like(gradient), damping * gradient
        size = float(np.vdot(gradient, heading))
        seen = np.empty((n_steps, gradient.size), np.float32)
        for done in range(n_steps):
            if size < _CONVERGED:
                break
            seen[done] = gradient.ravel() / size**0.5
            bent = heading + gather(self.likelihood.weigh(model.displace(prior.patches, spread(heading))))
            length = size / float(np.vdot(heading, bent))
            change += length * heading
            gradient -= length * bent
            # In single precision, the stiffest modes would otherwise come back again and again.
            gradient -= (seen[: done + 1] @ (damping * gradient).ravel() @ seen[: done + 1]).reshape(
                gradient.shape
            )
            last, size = size, float(np.vdot(gradient, damped := damping * gradient))
            heading = damped + size / last * heading
        amplitudes = np.zeros_like(self.amplitudes)
        amplitudes[:, prior.patches] = spread(change)
        return amplitudes


def _in_use(amplitudes: Singles) -> tuple[Ints, Singles]:
    patches = np.flatnonzero(amplitudes.any(axis=0))
    return patches, amplitudes.take(patches, axis=1)


def _stretches(directions: Singles, along: Singles, across: Singles) -> Singles:
    """Return the (d, d, n) matrices that stretch by so much along and across the ``directions``."""
    identity = np.eye(len(directions), dtype=np.float32)[..., None]
    return as_singles(across * identity + (along - across) * directions * directions[:, None])


def _affine_terms(places: Floats, frame: Floats) -> Singles:
    own, framed = (as_floats(each[:, -2:].T) for each in (places, frame))
    centred = (own - framed.mean(axis=1, keepdims=True)) / np.ptp(framed, axis=1).max()
    return as_singles(np.vstack((np.ones(len(places)), centred)))
