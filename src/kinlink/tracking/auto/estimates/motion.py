"""How points move, by the present beliefs: what they share with their neighbours, and the size of the rest.

Whatever is said of a point leaves out its own step, so that a wrong link cannot vouch for itself.
"""

from functools import cached_property

import numpy as np

from kinlink.core.arrays import Ints
from kinlink.core.search import Forest
from kinlink.matching.local_fit import fit_locally
from kinlink.tracking.auto.layout import CLOSE
from kinlink.tracking.auto.scene import Scene
from kinlink.tracking.auto.scoring.beliefs import Beliefs
from kinlink.tracking.auto.vectors import Array, dot, length, mean, pick, totals

_LEAST_NOISE = 2e-3  # spacings
_MOST_ANISOTROPY = 3.0
_FIRST_NOISE = 0.1  # spacings, until the movie shows otherwise
_HALVED = 2.5  # the usual misfits at which a step counts half
_OUTLIER, _FAR_OUTLIER = 4, 6  # the mean misfits beyond which a step counts no more
_POSSIBLE = 0.02  # the probability from which a link is heard
_FIT_REACH, _MOST_LEVERAGE, _MOST_SHARE = 0.9, 1.5, 1.2
# How many steps each estimate needs before it outweighs the broader one that it leans on.
_FOR_AN_AXIS, _FOR_FRAME_NOISE, _FOR_LOCAL_NOISE, _FOR_ANY_FLOW, _FOR_A_FRAMES_FLOW = 20, 6, 8, 10, 30


class Motion:
    """Vectors run from a point to the next frame that has points."""

    def __init__(self, scene: Scene, beliefs: Beliefs) -> None:
        self.scene = scene
        self.steps, self.weights = _believed_steps(scene, beliefs)
        self.frame_drift, self.drift = self._drift()
        relative = self.steps - self.drift
        weights = self._robust(relative - self._nearby(relative, self.weights))
        nearby = self._nearby(relative, weights)
        smooth = self._smooth(relative, weights, nearby)
        self.nearby, self.smooth = self.drift + nearby, self.drift + smooth
        self.flow = self.drift + self._blend(relative, nearby, smooth, weights)
        """The best guess at each point's step from the steps of the others."""

        residuals = self.steps - self.flow
        weights = self._robust(residuals)
        overall = mean(np.abs(residuals).mean(axis=0), weights, 0.01, 0.01) + 1e-6
        spreads = np.array(
            [mean(np.abs(axis), weights, overall, _FOR_AN_AXIS) for axis in residuals], np.float32
        )
        spreads = (spreads / np.sqrt(np.mean(spreads**2))).clip(1 / _MOST_ANISOTROPY, _MOST_ANISOTROPY)
        self.axis_scales = 1 / spreads[:, None]
        """Scales each axis so that steps are alike along all."""
        self.misfits = length(residuals * self.axis_scales)
        self.movie_noise, self.frame_noise, self.noise = self._noise()

    @cached_property
    def landings(self) -> Forest:
        """Where the flow takes each point, grouped by the index of the frame there."""
        return Forest.of(self.scene.landings(np.arange(self.scene.n), self.flow), self.scene.frame_index + 1)

    def expected(self, sources: Ints, hops: Ints) -> Array:
        """Return the shared motion from each source to the frame ``hops`` frames on."""
        shifts = pick(self.flow, sources)
        if (far := np.flatnonzero(hops > 1)).size:
            frame_index = self.scene.frame_index[sources[far]]
            local = shifts[:, far] - pick(self.drift, sources[far])
            # Local currents fade, so they count for half beyond the first frame.
            shifts[:, far] += (
                self.drifted(frame_index + 1, frame_index + hops[far]) + local * (hops[far] - 1) / 2
            )
        return shifts

    def drifted(self, firsts: Ints, lasts: Ints) -> Array:
        """Return the drift from one frame to another, forwards or back. Neither may be the movie's first."""
        travelled = np.cumsum(self.frame_drift, axis=1, dtype=np.float64)
        return np.asarray(pick(travelled, lasts - 1) - pick(travelled, firsts - 1))

    def residuals(self, sources: Ints, targets: Ints, steps: Array) -> Array:
        """Return what the shared motion leaves of each step, evened over the axes."""
        hops = self.scene.frame_index[targets] - self.scene.frame_index[sources]
        return np.asarray((steps - self.expected(sources, hops)) * self.axis_scales)

    def _robust(self, residuals: Array) -> Array:
        sizes = length(residuals)
        usual = np.exp(mean(np.log(sizes + 0.01), self.weights, -3, 0.01))
        return np.asarray(self.weights / (1 + (sizes / np.float32(_HALVED * usual)) ** 2))

    def _drift(self) -> tuple[Array, Array]:
        """Return each frame's mean step, and the same without each point, as far as it exceeds chance."""
        frame_index, n_frames = self.scene.frame_index, self.scene.n_frames
        weights = self.weights
        for _ in range(2):
            centres = totals(frame_index, self.steps * weights, n_frames) / (
                totals(frame_index, weights, n_frames) + 1e-6
            )
            weights = self._robust(self.steps - pick(centres, frame_index)) + 1e-3 * self.weights
        terms = np.vstack((weights, weights**2, weights * dot(self.steps, self.steps), weights * self.steps))
        sums = totals(frame_index, terms, n_frames).astype(np.float64)

        def significant(sums: Array) -> Array:
            (weight, squared_weight, squared_step), step = sums[:3], sums[3:]
            weight = weight.clip(min=1e-4)
            count, centre = weight**2 / squared_weight.clip(min=1e-8), step / weight
            size = dot(centre, centre)
            scatter = (squared_step / weight - size).clip(min=0) + size / count.clip(min=1) ** 3
            return np.asarray(
                centre * (1 - scatter / (count.clip(min=1) * size + 1e-12)).clip(0, 1), np.float32
            )

        return significant(sums), significant(pick(sums, frame_index) - terms)

    def _nearby(self, relative: Array, weights: Array) -> Array:
        sums = self.scene.surroundings.sums(np.vstack((weights, weights * relative)), CLOSE)
        return np.asarray(sums[1:] / (sums[0] + 0.1))

    def _smooth(self, relative: Array, weights: Array, nearby: Array) -> Array:
        """Fit a local affine field, and fall back on the nearby steps as far as the fit is ill determined."""
        places = self.scene.places
        fit = fit_locally(
            places, relative.T, places, self.scene.surroundings.neighbours, weights=weights, reach=_FIT_REACH
        )
        trust = (fit.support > 0) / (1 + (fit.leverage / _MOST_LEVERAGE) ** 2)
        return (trust * fit.values.T + (1 - trust) * nearby).astype(np.float32)

    def _blend(self, relative: Array, nearby: Array, smooth: Array, weights: Array) -> Array:
        """Mix the two local guesses as far as they predict the steps: in the movie, then in each frame."""
        frame_index = self.scene.frame_index
        guesses = (nearby, smooth)
        products = [weights * dot(one, other) for one in guesses for other in (*guesses, relative)]
        sums = (
            totals(frame_index, np.stack(products), self.scene.n_frames)
            .T.reshape(-1, 2, 3)
            .astype(np.float64)
        )
        total = sums.sum(axis=0)
        ridge = np.eye(2) * (_FOR_ANY_FLOW * mean(dot(relative, relative), weights) + 1e-9)
        usual = np.linalg.solve(total[:, :2] + ridge, total[:, 2:])
        prior = 2 * ridge + _FOR_A_FRAMES_FLOW * total[:, :2] / (weights.sum() + 1)
        shares = np.linalg.solve(sums[:, :, :2] + prior, sums[:, :, 2:] + prior @ usual)[:, :, 0].T
        of_nearby, of_smooth = pick(shares.clip(0, _MOST_SHARE).astype(np.float32), frame_index)
        return np.asarray(of_nearby * nearby + of_smooth * smooth)

    def _noise(self) -> tuple[float, Array, Array]:
        """Return the mean misfit of the movie, a point's frame and its neighbours. Each leans on the last."""
        scene, weights = self.scene, self.weights
        movie = mean(self.misfits, weights, _FIRST_NOISE, 0.1)
        movie = mean(np.minimum(self.misfits, _OUTLIER * movie), weights, _FIRST_NOISE, 0.1) + _LEAST_NOISE
        terms = np.stack((weights, weights * np.minimum(self.misfits, _FAR_OUTLIER * movie)))
        weight, misfit = (
            pick(totals(scene.frame_index, terms, scene.n_frames), scene.frame_index) - terms
        ).clip(min=0)
        frame = (misfit + _FOR_FRAME_NOISE * movie) / (weight + _FOR_FRAME_NOISE)
        weight, misfit = scene.surroundings.sums(
            np.stack((weights, weights * np.minimum(self.misfits, _OUTLIER * frame)))
        )
        return (
            movie,
            frame,
            (misfit + _FOR_LOCAL_NOISE * frame) / (weight + _FOR_LOCAL_NOISE) + _LEAST_NOISE / 2,
        )


def _believed_steps(scene: Scene, beliefs: Beliefs) -> tuple[Array, Array]:
    """Return each point's likeliest step, to its daughters' midpoint if it divides, and a weight for it."""
    likely = np.flatnonzero(beliefs.probabilities > _POSSIBLE)
    likely = likely[scene.are_direct(beliefs.sources[likely], beliefs.targets[likely])]
    sources, moves, daughters = beliefs.sources[likely], beliefs.moves[likely], beliefs.daughters[likely]
    favour = (moves + daughters) ** 4
    steps = totals(sources, scene.moves(sources, beliefs.targets[likely]) * favour, scene.n)
    weights = totals(sources, moves**2 + daughters**2 / 6, scene.n)
    return steps / (totals(sources, favour, scene.n) + 1e-12), weights
