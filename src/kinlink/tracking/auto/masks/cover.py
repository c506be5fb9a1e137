"""Shares out belief among events so that each object is explained once before it and once after it.

This is a linear programme with an entropy term, solved by scaling one constraint at a time (Darroch and
Ratcliff 1972). Unlike belief propagation it counts no evidence twice where two events share several objects.
"""

from typing import NamedTuple, Self

import numpy as np

from kinlink.core.arrays import Floats, Ints, group_by
from kinlink.core.kernel import lean_kernel
from kinlink.core.parallel import checkpoint

# Rival explanations differ in about three events, and each event adds an entropy of its own.
_SHARPNESS = 3.0
_STAGES, _SWEEPS_A_STAGE = 12, 8
_SMALLEST = 1e-100


class Cover(NamedTuple):
    """Constraints on the shares of events. A port's events sum to 1. A balance's two sides have one sum."""

    events: Ints
    starts: Ints
    """Where the events of each port start, and then those of each side of each balance."""
    n_ports: int

    @classmethod
    def of(cls, ports: Ints, sides: Ints) -> Self:
        """Each row holds an event's ports or sides, or -1. Sides ``2 k`` and ``2 k + 1`` must balance."""
        port_events, side_events = np.nonzero(ports >= 0)[0], np.nonzero(sides >= 0)[0]
        ports, sides = ports[ports >= 0], sides[sides >= 0]
        (port_numbers, n_ports), (balances, n_balances) = _renumbered(ports), _renumbered(sides // 2)
        keys = np.concatenate((port_numbers, n_ports + 2 * balances + sides % 2))
        order, starts = group_by(keys, n_ports + 2 * n_balances)
        return cls(np.concatenate((port_events, side_events))[order], starts, n_ports)

    def shares(self, scores: Floats) -> Floats:
        """Return each event's share, given its log likelihood. The scores are let in by stages."""
        shares, factors = np.ones(len(scores)), np.exp(scores * _SHARPNESS / _STAGES)
        for stage in range(_STAGES):
            checkpoint()
            shares = np.maximum(shares * factors, _SMALLEST)
            before = shares.copy()
            _scale(self.events, self.starts, self.n_ports, shares, _SWEEPS_A_STAGE * (1 + (stage == 0)))
            # The next stage will need much the same scaling, so it starts from there.
            factors = factors * shares / before if stage else factors
        _scale(self.events, self.starts, self.n_ports, shares, 2 * _SWEEPS_A_STAGE)
        return shares.clip(max=1)


def _renumbered(numbers: Ints) -> tuple[Ints, int]:
    used = np.bincount(numbers) > 0
    return (np.cumsum(used) - 1)[numbers], int(used.sum())


@lean_kernel
def _scale(events: Ints, starts: Ints, n_ports: int, shares: Floats, n_sweeps: int) -> None:
    for _ in range(n_sweeps):
        for side in range(n_ports, len(starts) - 1, 2):
            ratio = np.sqrt(_total(events, starts, side + 1, shares) / _total(events, starts, side, shares))
            _multiply(events, starts, side, shares, ratio)
            _multiply(events, starts, side + 1, shares, 1 / ratio)
        for port in range(n_ports):
            _multiply(events, starts, port, shares, 1 / _total(events, starts, port, shares))


@lean_kernel
def _total(events: Ints, starts: Ints, constraint: int, shares: Floats) -> float:
    total = 1e-200
    for place in range(starts[constraint], starts[constraint + 1]):
        total += shares[np.uint64(events[np.uint64(place)])]
    return total


@lean_kernel
def _multiply(events: Ints, starts: Ints, constraint: int, shares: Floats, factor: float) -> None:
    for place in range(starts[constraint], starts[constraint + 1]):
        shares[np.uint64(events[np.uint64(place)])] *= factor
