"""Random draws that the simulators share."""

import numpy as np


class Chance(np.random.Generator):
    def __init__(self, seed):
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability):
        return self.random() < probability

    def scale(self, low, high, size=None):
        """Draw evenly on a logarithmic scale."""
        return np.exp(self.uniform(np.log(low), np.log(high), size))

    def maybe(self, probability, low, high):
        return self.scale(low, high) if self.happens(probability) else 0.0

    def directions(self, n, ndim):
        return unit(self.normal(size=(n, ndim)))

    def kicks(self, n, ndim, freedom):
        """Draw steps with Student's tails."""
        return self.normal(size=(n, ndim)) / np.sqrt(self.chisquare(freedom, (n, 1)) / freedom)


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


class Current:
    """A smooth flow that changes with time: drift, a linear part and a few waves. Lengths are in spacings."""

    def __init__(self, chance, ndim, size):
        self.chance, self.memory = chance, chance.choice([0, 0.7, 0.95, 1])
        self.drift = chance.maybe(0.4, 0.01, 0.5) * chance.directions(1, ndim)
        self.gradient = chance.normal(size=(ndim, ndim)) * chance.maybe(0.4, 0.02, 0.6) / size
        self.gradient -= (
            self.gradient.T if chance.happens(0.6) else np.eye(ndim) * self.gradient.trace() / ndim
        )
        self.waves = chance.directions(8, ndim) * 2 * np.pi / chance.scale(4, 30)
        across = chance.directions(8, ndim)
        across -= unit(self.waves) * (across * unit(self.waves)).sum(axis=1, keepdims=True)
        self.sways = across * chance.maybe(0.6, 0.005, 0.13)
        self.phases, self.strength = chance.uniform(0, 2 * np.pi, 8), 1.0

    def step(self, positions):
        self.phases += self.chance.normal(size=8) * 2 * np.sqrt(1 - self.memory)
        self.strength = self.memory * self.strength + np.sqrt(1 - self.memory**2) * self.chance.normal()
        centred = positions - positions.mean(axis=0) if len(positions) else positions
        linear = self.drift + centred @ self.gradient
        return self.strength * linear + np.sin(positions @ self.waves.T + self.phases) @ self.sways
