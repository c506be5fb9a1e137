"""The two small fitted networks, and their evaluation."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinlink.core.kernel import lean_kernel
from kinlink.tracking.auto.vectors import Array

WEIGHTS = Path(__file__).with_name("weights.npz")
_BLOCK = 256  # items at a time, so that a layer's inputs stay in the cache

Network = list[Array]
"""One (outputs, inputs + 1) matrix a layer, with the bias last. Rectifiers lie between them."""


class Model(NamedTuple):
    links: Network
    """Gives the log odds of a link as a move, and its part in those of a division."""
    divisions: Network
    """Gives the rest of the log odds of a division."""

    def save(self, path: Path) -> None:
        named = {
            f"{name} {depth}": layer
            for name, net in self._asdict().items()
            for depth, layer in enumerate(net)
        }
        np.savez_compressed(path, allow_pickle=False, **named)


@cache
def load_model(path: Path = WEIGHTS) -> Model:
    with np.load(path, allow_pickle=False) as layers:
        return Model(
            *([layers[key] for key in sorted(layers) if key.startswith(name)] for name in Model._fields)
        )


def evaluate(network: Network, features: Array) -> Array:
    """Return (outputs, m) for (inputs, m) features."""
    assert len(features) == network[0].shape[1] - 1, "The weights were fitted to other features."
    for depth, layer in enumerate(network):
        outputs = np.empty((len(layer), features.shape[1]), np.float32)
        _apply(layer, features, outputs, np.float32(0 if depth < len(network) - 1 else -np.inf))
        features = outputs
    return features


@lean_kernel
def _apply(layer: Array, inputs: Array, outputs: Array, floor: np.float32) -> None:
    """Take four inputs at a time along a block of items: a loop that the compiler turns into vector code."""
    n_inputs, n_items = inputs.shape
    for first in range(0, n_items, _BLOCK):
        block = slice(first, min(first + _BLOCK, n_items))
        for unit in range(len(layer)):
            weights, total = layer[unit], outputs[unit, block]
            for item in range(len(total)):
                total[item] = weights[n_inputs]
            for row in range(0, n_inputs - 3, 4):
                a, b, c, d = (
                    inputs[row, block],
                    inputs[row + 1, block],
                    inputs[row + 2, block],
                    inputs[row + 3, block],
                )
                wa, wb, wc, wd = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
                for item in range(len(total)):
                    total[item] += (wa * a[item] + wb * b[item]) + (wc * c[item] + wd * d[item])
            for row in range(n_inputs - n_inputs % 4, n_inputs):
                a, wa = inputs[row, block], weights[row]
                for item in range(len(total)):
                    total[item] += wa * a[item]
            for item in range(len(total)):
                total[item] = total[item] if total[item] > floor else floor
