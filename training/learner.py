"""Fits the networks so that the probabilities from belief propagation match the truth.

The loss is the negative log likelihood of the whole true solution, with the propagation's free energy for the
normaliser. Its gradient for a score is simply that hypothesis' probability less its truth.
"""

from itertools import pairwise

import numba
import numpy as np

from kinlink.tracking.auto.scoring.network import Model, Network
from kinlink.tracking.auto.scoring.propagation import Hypotheses, Propagation

_NEGLIGIBLE = 2e-3
_DECAY = 0.03
_HALF_TO_SINGLE = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@numba.njit(cache=True)
def _standardise(halves, table, centres, scales):
    """NumPy's own conversion from half precision would take longer than the network."""
    values = np.empty(halves.shape, np.float32)
    for row in range(len(halves)):
        for column in range(halves.shape[1]):
            values[row, column] = (table[halves[row, column]] - centres[column]) * scales[column]
    return values


class Perceptron:
    """Rectified layers, fitted by AdamW, with a running average of the weights as the result."""

    def __init__(self, examples, widths, random):
        examples = examples.astype(np.float32)
        self.centres, self.scales = examples.mean(axis=0), 1 / examples.std(axis=0).clip(min=0.4)
        shapes = list(pairwise((examples.shape[1], *widths)))
        self.weights = [np.float32(random.normal(0, np.sqrt(1 / n), (n, m))) for n, m in shapes]
        self.biases = [np.zeros(m, np.float32) for _, m in shapes]
        self.parameters = self.weights + self.biases
        self.momenta, self.energies = ([np.zeros_like(each) for each in self.parameters] for _ in range(2))
        self.averages, self.n_steps = [each.copy() for each in self.parameters], 0

    def forward(self, features):
        self.inputs = [_standardise(features.view(np.uint16), _HALF_TO_SINGLE, self.centres, self.scales)]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            outputs = self.inputs[-1] @ weights
            outputs += biases
            if weights is self.weights[-1]:
                return 3 * outputs
            self.inputs.append(np.maximum(outputs, 0, out=outputs))
        raise AssertionError

    def gradients(self, errors, weights):
        """Skip the rows that are already right, which are most."""
        rows = np.flatnonzero(np.abs(errors).max(axis=1) > _NEGLIGIBLE)
        errors, for_weights, for_biases = errors[rows] * weights[rows, None], [], []
        for layer, inputs in zip(self.weights[::-1], self.inputs[::-1], strict=True):
            inputs = inputs[rows]
            for_weights.insert(0, inputs.T @ errors)
            for_biases.insert(0, errors.sum(axis=0))
            if layer is not self.weights[0]:
                errors = errors @ layer.T * (inputs > 0)
        return for_weights + for_biases

    def descend(self, gradients, rate):
        self.n_steps += 1
        states = zip(self.parameters, gradients, self.momenta, self.energies, self.averages, strict=True)
        for parameter, gradient, momentum, energy, average in states:
            momentum += 0.1 * (gradient - momentum)
            energy += max(0.002, 1 / self.n_steps) * (gradient**2 - energy)
            parameter -= rate * (momentum / (np.sqrt(energy) + 1e-6) + _DECAY * parameter)
            average += max(0.002, 1 / (1 + self.n_steps / 10)) * (parameter - average)

    def layers(self):
        """Return the averaged layers, with the scaling of inputs and outputs folded in."""
        depth = len(self.weights)
        weights, biases = self.averages[:depth], self.averages[depth:]
        weights[0] = weights[0] * self.scales[:, None]
        biases[0] = biases[0] - self.centres @ weights[0]
        layers = [np.ascontiguousarray(np.vstack(layer).T) for layer in zip(weights, biases, strict=True)]
        return [*layers[:-1], 3 * layers[-1]]


def _excess(scores, most):
    """Pull back scores so high that the propagation would no longer tell them apart."""
    return np.float32(0.01) * (scores - most).clip(min=0)


class Learner:
    def __init__(self, examples, names, hidden_units, random):
        self.names, (for_links, for_divisions) = names, hidden_units
        self.links = Perceptron(examples.link_features, (*for_links, 2), random)
        self.divisions = Perceptron(examples.division_features, (*for_divisions, 1), random)

    def learn(self, example, rate):
        """Take one step, and return the weighted squared error of the links before it."""
        moves, parts = self.links.forward(example.link_features).T
        divisions = self.divisions.forward(example.division_features)[:, 0] + parts[example.pairs].sum(axis=0)
        beliefs = Propagation(Hypotheses(*example[:3])).infer(np.ascontiguousarray(moves), divisions)
        division_errors = beliefs.divisions - example.true_divisions + _excess(divisions, 27)
        part_errors = np.bincount(example.pairs.ravel(), np.tile(division_errors, 2), len(moves))
        move_errors = beliefs.moves - example.true_moves + _excess(moves, 17)
        link_errors = np.column_stack((move_errors, part_errors)).astype(np.float32)
        self.links.descend(self.links.gradients(link_errors, example.weight), rate)
        self.divisions.descend(
            self.divisions.gradients(division_errors[:, None], example.weight[example.pairs[0]]), rate
        )
        is_true = example.true_moves + np.bincount(
            example.pairs.ravel(), np.tile(example.true_divisions, 2), len(moves)
        )
        return float((beliefs.probabilities - is_true) ** 2 @ example.weight)

    def model(self, recipe):
        layers = self.links.layers(), self.divisions.layers()
        return Model(*map(Network, self.names, layers, strict=True), recipe)
