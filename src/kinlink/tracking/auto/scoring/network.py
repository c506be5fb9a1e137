"""The two small fitted networks, and their evaluation."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinlink.core.kernel import fused_kernel
from kinlink.tracking.auto.vectors import Array, Features

WEIGHTS = Path(__file__).with_name("weights.npz")
LARGEST_FEATURE = 10.0  # the networks were fitted on nothing beyond this
_BLOCK = 256  # items at a time, so that a layer's inputs stay in the cache
_TILE = 4  # inputs and outputs at a time, so that their weights stay in registers


class Network(NamedTuple):
    features: tuple[str, ...]
    """The name of each input."""
    layers: list[Array]
    """One (outputs, inputs + 1) matrix a layer, with the bias last. Rectifiers lie between them."""

    def evaluate(self, features: Features, n: int) -> Array:
        """Return (outputs, n). Features that are one number for all items go into the bias."""
        if features.keys() != set(self.features):
            odd = sorted(features.keys() ^ set(self.features))
            raise LookupError(f"The weights were fitted to other features: {', '.join(odd)}.")
        values = [features[name] for name in self.features]
        varying = [place for place, each in enumerate(values) if isinstance(each, np.ndarray)]
        shared = np.array([0 if isinstance(each, np.ndarray) else each for each in values], np.float32)
        first = self.layers[0]
        bias = first[:, -1] + (first[:, :-1] * shared.clip(-LARGEST_FEATURE, LARGEST_FEATURE)).sum(axis=1)
        items = _room(len(varying), n)
        for row, place in zip(items, varying, strict=False):
            row[:n] = values[place]
        items.clip(-LARGEST_FEATURE, LARGEST_FEATURE, out=items)
        for depth, layer in enumerate([np.column_stack((first[:, varying], bias)), *self.layers[1:]]):
            outputs = _room(len(layer), n)
            weights = np.zeros((len(outputs), len(items) + 1), np.float32)
            weights[: len(layer), : layer.shape[1] - 1], weights[: len(layer), -1] = (
                layer[:, :-1],
                layer[:, -1],
            )
            _apply(weights, items, outputs, np.float32(0 if depth < len(self.layers) - 1 else -np.inf))
            items = outputs
        return items[: len(layer), :n]


class Model(NamedTuple):
    links: Network
    """Gives the log odds of a link as a move, and its part in those of a division."""
    divisions: Network
    """Gives the rest of the log odds of a division."""
    recipe: dict[str, Any]
    """How the weights were fitted."""

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {"recipe": json.dumps(self.recipe)}
        for name, network in (("links", self.links), ("divisions", self.divisions)):
            arrays[f"{name} features"] = np.array(network.features)
            arrays |= {f"{name} layer {depth}": layer for depth, layer in enumerate(network.layers)}
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)


@cache
def load_model(path: Path = WEIGHTS) -> Model:
    with np.load(path, allow_pickle=False) as saved:
        links, divisions = (
            Network(
                tuple(saved[f"{name} features"].tolist()),
                [saved[key] for key in sorted(saved) if key.startswith(f"{name} layer")],
            )
            for name in ("links", "divisions")
        )
        return Model(links, divisions, json.loads(str(saved["recipe"])))


def _room(n_rows: int, n: int) -> Array:
    """Return zeros in whole tiles. With an odd number of cache lines, rows do not evict each other."""
    return np.zeros((-(-n_rows // _TILE) * _TILE, (n // 32 + 1) * 32 + 16), np.float32)


@fused_kernel
def _apply(layer: Array, inputs: Array, outputs: Array, floor: np.float32) -> None:
    """The innermost loop runs along a block of items, which the compiler turns into vector code."""
    n_inputs, n_items = inputs.shape
    for first in range(0, n_items, _BLOCK):
        block = slice(first, min(first + _BLOCK, n_items))
        for unit in range(0, len(layer), _TILE):
            p, q, r, s = (
                outputs[unit, block],
                outputs[unit + 1, block],
                outputs[unit + 2, block],
                outputs[unit + 3, block],
            )
            for row in range(0, n_inputs, _TILE):
                a, b, c, d = (
                    inputs[row, block],
                    inputs[row + 1, block],
                    inputs[row + 2, block],
                    inputs[row + 3, block],
                )
                wp, wq = _four(layer, unit, row), _four(layer, unit + 1, row)
                wr, ws = _four(layer, unit + 2, row), _four(layer, unit + 3, row)
                for item in range(len(p)):
                    values = a[item], b[item], c[item], d[item]
                    p[item], q[item] = _add(p[item], wp, values), _add(q[item], wq, values)
                    r[item], s[item] = _add(r[item], wr, values), _add(s[item], ws, values)
        for unit in range(len(layer)):
            total, bias = outputs[unit, block], layer[unit, n_inputs]
            for item in range(len(total)):
                total[item] = total[item] + bias if total[item] + bias > floor else floor


type Four = tuple[np.float32, np.float32, np.float32, np.float32]


@fused_kernel
def _four(layer: Array, unit: int, row: int) -> Four:
    return layer[unit, row], layer[unit, row + 1], layer[unit, row + 2], layer[unit, row + 3]


@fused_kernel
def _add(total: np.float32, weights: Four, values: Four) -> np.float32:
    return (
        total
        + weights[0] * values[0]
        + weights[1] * values[1]
        + weights[2] * values[2]
        + weights[3] * values[3]
    )
